from tests.support.standards import standards

__all__ = ["standards"]

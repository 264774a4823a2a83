"""The first manual's name for `inspect.reading`. Users' modules are in paid keys, so their imports stay."""

from leadline.tracking.inspect.reading import read_eval_log, read_samples

__all__ = ["read_eval_log", "read_samples"]

"""A pinned copy stands in only for the path that it was made from, and never for a mistyped one."""

from pathlib import Path

from leadline.core.disk.files import write_atomically


def note_origin(pinned: Path, part: str, origin: str | None) -> None:
    """`origin` is the path as the study's file writes it, or None for generated data."""
    if origin is None:
        _note(pinned, part).unlink(missing_ok=True)
    else:
        write_atomically(_note(pinned, part), origin)


def was_pinned_from(pinned: Path, part: str, origin: str) -> bool:
    note = _note(pinned, part)
    return note.is_file() and note.read_bytes() == origin.encode()


def _note(pinned: Path, part: str) -> Path:
    return pinned / "origins" / part

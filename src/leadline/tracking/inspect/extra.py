"""Inspect AI is an extra. What our logs add to its format lies under one key of their metadata."""

from importlib.util import find_spec

from leadline.core.errors import InputError

METADATA_KEY = "leadline"


def require_inspect() -> None:
    if find_spec("inspect_ai") is None:
        raise InputError("Inspect logs need Inspect AI. Run: pip install 'leadline[inspect]'")

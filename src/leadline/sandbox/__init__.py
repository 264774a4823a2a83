"""Runs a trial's commands where they can reach only what its condition gives."""

from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.execution import Sandbox

CHOICES = ("auto", "bubblewrap", "sandbox-runtime", "none")


def open_sandbox(choice: str, cache: Path) -> Sandbox:
    """Nothing is built or started until the sandbox is first used."""
    from leadline.sandbox.backends.selection import LazySandbox

    if choice not in CHOICES:
        raise InputError(f"sandbox={choice} is not known. Choose one of: {', '.join(CHOICES)}.")
    return LazySandbox(choice, cache.absolute())

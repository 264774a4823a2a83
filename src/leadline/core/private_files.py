"""Which of a folder's files reach neither an agent nor DVC's copy."""

import re
from pathlib import Path

from leadline.core.hashing import files_under

_HARMLESS = re.compile(r"\.(z(array|attrs|group|metadata)|git(ignore|keep|attributes)|dvcignore|keep|_.*)")
"""Hidden names that hold no secret. Paid keys hold these files, and those of Zarr are data."""
_CREDENTIALS = re.compile(
    r"\.(env(rc|\.(?!example$|sample$|template$).+)?|renviron|netrc|pgpass|git-credentials|ssh|aws)",
    re.IGNORECASE,
)


def shown_files(folder: Path) -> dict[str, Path]:
    """The files of a user's folder without the hidden ones, which is where tools keep keys and histories."""
    return files_under(folder, leave_out=is_private)


def is_private(name: str) -> bool:
    return any(part.startswith(".") and not _HARMLESS.fullmatch(part) for part in name.split("/"))


def holds_credentials(name: str) -> bool:
    """Whether this path is one where keys are kept by convention."""
    return any(map(_CREDENTIALS.fullmatch, name.split("/")))

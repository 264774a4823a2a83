"""What must not be shown: secrets, private files and held-out cases.

The patterns decide which environment variables a defects study records, so paid keys depend on them.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from leadline.core.hashing import files_under

HIDDEN = "[secret]"
SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION|(KEY|TOKEN)(_|\d|$)"
    r"|(^|_)(KEYS|PASS|PWD|PAT|AUTH|DSN)(_|$)",
    re.IGNORECASE,
)
URL_WITH_PASSWORD = re.compile(r"://[^/@]*:[^/@]*@")
_SECRET_IN_VALUE = re.compile(
    r"(?<=://)[^/\s]+(?=@)|(?:key|token|secret|password|pwd|sig|signature)=([^&;\s]+)", re.IGNORECASE
)


def split_secrets(value: str) -> tuple[str, list[str]]:
    """A URL or connection string with its user, password and keys hidden, and the secrets that it held."""
    secrets = []
    for found in list(_SECRET_IN_VALUE.finditer(value)):
        secret = found[1] or found[0]
        secrets += [secret, secret.rpartition(":")[2]]
        value = value.replace(found[0], found[0].removesuffix(secret) + HIDDEN)
    return value, secrets


def redact(text: str, secrets: Iterable[str], mark: str = HIDDEN) -> str:
    """Replace each secret by `mark`. The longest goes first, since one secret may hold another."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, mark)
    return text


def without_passwords(text: str) -> str:
    """The text without the user and password of any URL in it."""
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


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


FOLDER = "held_out"
WITHHELD = "it is held out, so only --held-out shows more, as in `leadline results --held-out`"
"""Stands for a message that might quote a held-out case."""

_is_revealed = ContextVar("is_revealed", default=False)


class _MayBeHeldOut(Protocol):
    @property
    def held_out(self) -> bool: ...


def is_hidden(case: _MayBeHeldOut) -> bool:
    """Whether this case's text, code, reference and answers must stay out of what is printed or returned."""
    return case.held_out and not _is_revealed.get()


@contextmanager
def revealing(held_out: bool) -> Iterator[None]:
    """Within this block nothing is hidden, if the user has asked for that with `--held-out`."""
    token = _is_revealed.set(held_out)
    try:
        yield
    finally:
        _is_revealed.reset(token)


def held_out_part(path: Path) -> Path:
    """The file that holds the held-out entries of a gold file."""
    return path.parent / FOLDER / path.name

"""Tells which names and values are secrets, and hides them in text.

The patterns decide which environment variables a defects study records, so paid keys depend on them.
"""

import re
from collections.abc import Iterable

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

"""The environment variables that choose an advisor's behaviour, without the secrets among them."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

HIDDEN = "[secret]"
SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|AUTHORIZATION|(KEY|TOKEN)(_|\d|$)|(^|_)(KEYS|PASS|PWD|PAT|AUTH|DSN)(_|$)",
    re.IGNORECASE,
)
_SECRET_IN_VALUE = re.compile(
    r"(?<=://)[^/\s]+(?=@)|(?:key|token|secret|password|pwd|sig|signature)=([^&;\s]+)", re.IGNORECASE
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Variables:
    recorded: dict[str, str]
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def matching(cls, patterns: Sequence[str]) -> "Variables":
        recorded, secrets = {}, []
        for name, value in sorted(os.environ.items()):
            if not any(fnmatchcase(name, pattern) for pattern in patterns):
                continue
            if _SECRET_NAME.search(name):
                log.info("%s is taken for a secret, so changing it runs no trial again.", name)
                secrets.append(value)
                continue
            for found in list(_SECRET_IN_VALUE.finditer(value)):
                secret = found[1] or found[0]
                secrets += [secret, secret.rpartition(":")[2]]
                value = value.replace(found[0], found[0].removesuffix(secret) + HIDDEN)
            recorded[name] = value
        return cls(recorded, tuple(each for each in secrets if len(each) >= SHORTEST_SECRET))

    def redact(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return text

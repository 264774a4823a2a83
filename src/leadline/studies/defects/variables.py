"""The environment variables that choose an advisor's behaviour, without the secrets among them."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from leadline.core.privacy import SECRET_NAME, redact, split_secrets

SHORTEST_SECRET = 6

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
            if SECRET_NAME.search(name):
                log.info("%s is taken for a secret, so changing it runs no trial again.", name)
                secrets.append(value)
            else:
                recorded[name], found = split_secrets(value)
                secrets += found
        return cls(recorded, tuple(each for each in secrets if len(each) >= SHORTEST_SECRET))

    @property
    def distinct_secrets(self) -> list[str]:
        """A plain word, as in SORT_KEY=status, may be part of a right reply, which hiding it would spoil."""
        return [each for each in self.secrets if not re.fullmatch(r"[a-z_]+", each)]

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)

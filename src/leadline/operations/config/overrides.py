"""The `key=value` words of a command line, before Hydra composes them."""

import math
import os
from collections.abc import Sequence

from leadline.core.errors import InputError


def key_of(word: str) -> str:
    if not isinstance(word, str):
        raise InputError(f'An override is text such as "model=oracle", not {word!r}.')
    return word.partition("=")[0].lstrip("+~")


def value_of(words: Sequence[str], key: str) -> str | None:
    values = [word.partition("=")[2].strip("'\"") for word in words if key_of(word) == key]
    return values[-1] if values else None


def without(words: Sequence[str], *keys: str) -> list[str]:
    return [word for word in words if key_of(word) not in keys]


def take_budget(words: Sequence[str]) -> tuple[float, list[str]]:
    """`max_usd` never reaches Hydra, so that no committed file can set it."""
    given = value_of(words, "max_usd")
    text = given if given is not None else os.environ.get("LEADLINE_MAX_USD") or "0"
    try:
        max_usd = float(text)
    except ValueError:
        max_usd = math.nan
    if not 0 <= max_usd < math.inf:
        source = "LEADLINE_MAX_USD" if given is None else "max_usd"
        raise InputError(f"{source}={text} is not a sum of dollars. Give one number, such as {source}=5.")
    return max_usd, without(words, "max_usd")


def with_budget(words: Sequence[str], max_usd: float | None) -> list[str]:
    return [*words] if max_usd is None else [*words, f"max_usd={max_usd}"]

"""The `key=value` words of a command line, before Hydra composes them."""

import math
import os
import re
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from leadline.core.errors import InputError

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override

GROUPS = ("study", "model", "effort", "condition")
CHOICE = re.compile(rf"({'|'.join(GROUPS)})=[\w.-]+", re.ASCII)
"""An override that only names a file in `conf/`."""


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


def for_hydra(words: Sequence[str]) -> list[str]:
    return [_respelled(word) for word in words]


def _respelled(word: str) -> str:
    key, _, value = word.partition("=")
    if (
        key == "cases"
        and (ids := re.fullmatch(r"\[([^\[\]'\"]*)\]|([^\[\]'\",]+)", value))
        and value != "null"
    ):
        # Unquoted, Hydra would read the ids 007 and 1.10 as the numbers 7 and 1.1.
        return "cases=[" + ",".join(f"'{each.strip()}'" for each in (ids[1] or ids[2] or "").split(",")) + "]"
    if key == "model" and "~" in value and "'" not in value:
        return "model=" + ",".join(f"'{each}'" for each in value.split(","))  # As in sonnet-5-5~3fa2c1.
    if key in ("replay", "redo"):  # No file holds these, or every clone would act on them unasked.
        return f"++{word}"
    if key.partition(".")[0] in GROUPS and "." in key:
        # A file need not spell out every default. Pydantic catches the typos that Hydra would.
        return f"++{word}"
    return word


def expand(words: Sequence[str], *, multirun: bool) -> list[list[str]]:
    """One list of overrides for each job of a sweep."""
    choices = []
    for word in for_hydra(words):
        if CHOICE.fullmatch(word) or not (override := _parsed(word)).is_sweep_override():
            choices.append([word])
        elif not multirun:
            raise InputError(f"{word} names several values. Add -m (or multirun=True) to sweep over them.")
        elif not override.is_discrete_sweep():
            raise InputError(f"{word} is not a list of values. Write them out, as in key=a,b.")
        else:
            choices.append(
                [f"{override.get_key_element()}={each}" for each in override.sweep_string_iterator()]
            )
    return [list(job) for job in product(*choices)]


def _parsed(word: str) -> "Override":
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_overrides([word])[0]
    except HydraException:
        raise InputError(
            f"Cannot read '{word}'. An override is key=value, such as model=oracle or 'cases=[R1,A2]'. "
            "Put a value that holds spaces or brackets in quotes: \"key='a value'\"."
        ) from None

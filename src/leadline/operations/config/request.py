"""A command's `key=value` overrides, parsed once."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

from leadline.core.errors import InputError

CELL_GROUPS = ("model", "effort", "condition")
GROUPS = ("study", *CELL_GROUPS)
LABEL_SELECTORS = ("tier", "tag", "held_out")
CASE_SELECTORS = ("cases", *LABEL_SELECTORS)
"""The keys that choose among a study's cases. `selectors.py` turns the others into ids, as `cases` has."""
_ONE_PLAIN_VALUE = re.compile(r"[A-Za-z_]+=[\w.-]+", re.ASCII)
"""Such an override cannot be a sweep, so Hydra's slow parser need not look at it."""
_RELEASE_KEY = re.compile(r"release|(study|studies\.[^.]+)\.(release|earlier)")
_NAMES = re.compile(r"[\w.+,\[\] -]+")


@dataclass(frozen=True)
class Override:
    text: str
    """As it was typed."""
    key: str
    """Without Hydra's prefixes + and ~."""
    value: str
    """Without its quotes."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise InputError(f'An override is text such as "model=oracle", not {text!r}.')
        key, _, value = text.partition("=")
        return cls(text, key.lstrip("+~"), value.strip("'\""))

    @property
    def group(self) -> str:
        """`model`, for both `model=x` and `model.id=x`."""
        return self.key.partition(".")[0]

    def for_hydra(self) -> str:
        """The text, respelled where Hydra would misread or refuse it."""
        key, _, value = self.text.partition("=")
        ids = re.fullmatch(r"\[([^\[\]'\"]*)\]|([^\[\]'\",]+)", value) if key == "cases" else None
        if ids and value != "null":
            # Unquoted, Hydra would read the ids 007 and 1.10 as the numbers 7 and 1.1.
            return f"cases=[{_each_quoted(ids[1] or ids[2] or '')}]"
        if _RELEASE_KEY.fullmatch(self.key) and _NAMES.fullmatch(value) and value != "null":
            value = re.sub(r"[\w.+-]+", r"'\g<0>'", value)  # Unquoted, 2026.10 would be the number 2026.1.
            return f"{'++' if key.startswith('study.') else ''}{key}={value}"
        if key in LABEL_SELECTORS:  # Quoted whole, so that `a,b` is no sweep and `year=2020` is one value.
            quote = '"' if "'" in self.value else "'"
            return f"++{key}={quote}{self.value}{quote}"
        if key == "model" and "~" in value and "'" not in value:  # As in sonnet-5-5~3fa2c1.
            return f"model={_each_quoted(value)}"
        if key in ("replay", "redo"):  # No file holds these, or every clone would act on them unasked.
            return f"++{self.text}"
        if key.partition(".")[0] in GROUPS and "." in key:
            # A file need not spell out every default. Pydantic catches the typos that Hydra would.
            return f"++{self.text}"
        return self.text

    def swept(self, *, multirun: bool) -> list["Override"]:
        """An override for each value of a list such as `model=a,b`."""
        if _ONE_PLAIN_VALUE.fullmatch(self.text):
            return [self]
        from hydra.core.override_parser.overrides_parser import OverridesParser
        from hydra.errors import HydraException

        try:
            parsed = OverridesParser.create().parse_overrides([self.for_hydra()])[0]
        except HydraException:
            raise InputError(
                f"Cannot read '{self.text}'. An override is key=value, such as model=oracle or "
                "'cases=[R1,A2]'. Put a value that holds spaces or brackets in quotes: \"key='a value'\"."
            ) from None
        if not parsed.is_sweep_override():
            return [self]
        if not multirun:
            raise InputError(
                f"{self.text} names several values. Add -m (or multirun=True) to sweep over them."
            )
        if not parsed.is_discrete_sweep():
            raise InputError(f"{self.text} is not a list of values. Write them out, as in key=a,b.")
        return [self.parse(f"{parsed.get_key_element()}={each}") for each in parsed.sweep_string_iterator()]


@dataclass(frozen=True)
class Request:
    """What a command was asked for. Of two overrides with one key, the later counts."""

    overrides: tuple[Override, ...] = ()
    max_usd: float | None = None
    """It is kept out of `overrides` and so never reaches Hydra, where a committed file could set it."""

    @classmethod
    def parse(cls, words: Iterable[str], max_usd: float | None = None) -> "Request":
        """`max_usd` is a Python caller's argument, and wins over the override."""
        typed = cls(tuple(map(Override.parse, words)))
        cap = typed.get("max_usd") if max_usd is None else str(max_usd)
        return cls(typed.without("max_usd").overrides, None if cap is None else _dollars("max_usd", cap))

    @property
    def budget(self) -> float:
        """The dollars that the command may spend."""
        if self.max_usd is not None:
            return self.max_usd
        return _dollars("LEADLINE_MAX_USD", os.environ.get("LEADLINE_MAX_USD") or "0")

    def get(self, key: str) -> str | None:
        return next((each.value for each in reversed(self.overrides) if each.key == key), None)

    def values(self, key: str) -> set[str]:
        """Those of a list such as `a,b` or `[a,b]`. Empty if the key is not given."""
        value = self.get(key)
        return set() if value in (None, "null") else {each.strip("[]'\" ") for each in str(value).split(",")}

    def without(self, *keys: str) -> Self:
        return replace(self, overrides=tuple(each for each in self.overrides if each.key not in keys))

    def without_groups(self, *groups: str) -> Self:
        """Without the choice of each group, and without its settings such as `model.id`."""
        return replace(self, overrides=tuple(each for each in self.overrides if each.group not in groups))

    def on_all_cases(self) -> Self:
        return self.without(*CASE_SELECTORS)

    def unsharded(self) -> Self:
        return self.without("shard", "shards")

    def updated(self, other: "Request") -> Self:
        """With the other's overrides, in place of any with the same keys."""
        kept = self.without(*(each.key for each in other.overrides))
        return replace(self, overrides=(*kept.overrides, *other.overrides))

    def choosing(self, **values: str) -> Self:
        return self.updated(Request.parse(f"{key}={value}" for key, value in values.items()))

    def for_hydra(self) -> list[str]:
        return [each.for_hydra() for each in self.overrides]

    def jobs(self, *, multirun: bool = True) -> list[Self]:
        """A request for each job of a sweep."""
        choices = [each.swept(multirun=multirun) for each in self.overrides]
        return [replace(self, overrides=job) for job in product(*choices)]


def _each_quoted(values: str) -> str:
    return ",".join(f"'{each.strip()}'" for each in values.split(","))


def _dollars(source: str, text: str) -> float:
    try:
        dollars = float(text)
    except ValueError:
        dollars = math.nan
    if not 0 <= dollars < math.inf:
        raise InputError(f"{source}={text} is not a sum of dollars. Give one number, such as {source}=5.")
    return dollars

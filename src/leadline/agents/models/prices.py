"""What one model call costs."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import Field, model_validator

from leadline.core.records import Frozen, Usage

Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Tokens:
    """One call's counts. `input` leaves out what a cache read or wrote."""

    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0
    hour_cache_write: int = 0
    """The part of `cache_write` that is kept for an hour, at a higher price."""
    web_searches: int = 0

    def costing(self, usd: float) -> Usage:
        return Usage(
            input_tokens=self.input,
            cache_write_tokens=self.cache_write,
            cache_read_tokens=self.cache_read,
            output_tokens=self.output,
            usd=usd,
        )


class Price(Frozen):
    """Dollars per million tokens. `price: 0` stands for a model that costs nothing."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_zero(cls, given: object) -> object:
        if isinstance(given, dict | Price):
            return given
        if given != 0:
            raise ValueError("give `input` and `output` in dollars per million tokens, or 0 for a free model")
        return {"input": 0, "output": 0}

    @property
    def free(self) -> bool:
        return not (self.input or self.output or self.cache_read or self.cache_write)

    def of(self, tokens: Tokens, read_share: float, write_share: float) -> float:
        """A cache rate that is not given is the provider's usual share of the input rate."""
        read = self.input * read_share if self.cache_read is None else self.cache_read
        write = self.input * write_share if self.cache_write is None else self.cache_write
        return (
            tokens.input * self.input
            + tokens.output * self.output
            + tokens.cache_read * read
            + (tokens.cache_write - tokens.hour_cache_write) * write
            + tokens.hour_cache_write * max(write, 2 * self.input)
        ) / 1e6


def list_price(provider: str, model: str, tokens: Tokens) -> float | None:
    """The published price, from the table inside `genai-prices`; None for a model that it lacks."""
    tiers = _published(provider, model)
    if tiers is None:
        return None
    read = tokens.input + tokens.cache_write + tokens.cache_read
    rates = next(rates for start, rates in tiers if read > start)
    return sum(rate * getattr(tokens, kind) for kind, rate in rates.items())


@cache
def _published(provider: str, model: str) -> list[tuple[int, dict[str, float]]] | None:
    """Dollars for one of each kind of token, by the input size above which they hold, the largest first.

    The library takes as long to price a call as the SDK takes to make it, so its table is read just once.
    """
    import genai_prices

    try:
        listed = vars(genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider).model_price)
    except LookupError:
        return None
    starts = {tier.start for price in listed.values() for tier in getattr(price, "tiers", ())}
    return [(start, _rates_above(start, listed)) for start in sorted({-1, *starts}, reverse=True)]


def _rates_above(start: int, listed: dict[str, Any]) -> dict[str, float]:
    def rate(*names: str) -> float:
        price = next((listed[name] for name in names if listed.get(name) is not None), 0)
        reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(price, "base", price))

    write = ("cache_write_mtok", "input_mtok")
    return {
        "input": rate("input_mtok") / 1e6,
        "output": rate("output_mtok") / 1e6,
        "cache_read": rate("cache_read_mtok", "input_mtok") / 1e6,
        "cache_write": rate(*write) / 1e6,
        "hour_cache_write": (rate("cache_write_1h_mtok", *write) - rate(*write)) / 1e6,
        "web_searches": rate("web_searches_kcount") / 1e3,
    }

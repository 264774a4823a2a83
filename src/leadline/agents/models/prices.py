"""What one model call costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, model_validator

from leadline.core.records import Frozen, Step, Usage

Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
REGIONAL_FACTOR = 1.1
"""What Claude costs when it is kept to one region, as a multiple of the list price."""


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
    service_tier: str = ""
    """The tier that served the call, if the reply says."""
    inference_geo: str = ""

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read

    def facts(self) -> dict[str, str]:
        """What a call's price rests on beside its `Usage`. A step keeps them, so it can be priced again."""
        names = ("hour_cache_write", "web_searches", "service_tier", "inference_geo")
        return {name: str(getattr(self, name)) for name in names if getattr(self, name)}

    @classmethod
    def of_step(cls, step: Step) -> "Tokens":
        used, facts = step.usage or Usage(), step.details
        return cls(
            *(used.input_tokens, used.cache_write_tokens, used.cache_read_tokens, used.output_tokens),
            hour_cache_write=int(str(facts.get("hour_cache_write", 0))),
            web_searches=int(str(facts.get("web_searches", 0))),
            service_tier=str(facts.get("service_tier", "standard")),
            inference_geo=str(facts.get("inference_geo", "")),
        )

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


@lru_cache(maxsize=4096)
def list_price(provider: str, model: str, tokens: Tokens) -> float | None:
    """The published price, from the table inside `genai-prices`; None for a model that it lacks."""
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=tokens.prompt,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.hour_cache_write,
        cache_read_tokens=tokens.cache_read,
        output_tokens=tokens.output,
        web_searches=tokens.web_searches,
    )
    contexts = [{"service_tier": "flex"}] if tokens.service_tier == "flex" else [{}]
    if tokens.service_tier == "flex" and provider == "google":
        contexts.append({"processing": "batch"})  # The same rates, which the table has for more models.
    try:
        usd = min(
            genai_prices.calc_price(usage, model, provider_id=provider, price_context=each).total_price
            for each in contexts
        )
    except LookupError:
        return None
    return float(usd) * (REGIONAL_FACTOR if (provider, tokens.inference_geo) == ("anthropic", "us") else 1)


def openai_tokens(usage: Mapping[str, Any], input_name: str, output_name: str) -> Tokens:
    """These APIs count cached tokens within the input, and reasoning within the output.

    Gemini and xAI leave thinking out of the output, but not out of the total.
    """
    total, details = int(usage.get(input_name) or 0), usage.get(f"{input_name}_details") or {}
    read = int(details.get("cached_tokens") or 0)
    written = int(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0)
    return Tokens(
        input=max(total - read - written, 0),
        cache_read=read,
        cache_write=written,
        output=max(int(usage.get(output_name) or 0), int(usage.get("total_tokens") or 0) - total),
    )

"""What every agent that calls a served model has: an id, an endpoint, a key and a price."""

import importlib.util
import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal
from urllib.parse import unquote, urlsplit

from pydantic import Field, JsonValue

from leadline.agents.models.prices import Price, Tokens, list_price
from leadline.agents.models.providers import ANTHROPIC, Client, Provider, host_of, shared_client
from leadline.core.agents import Agent, Role
from leadline.core.errors import InputError
from leadline.core.privacy import redact
from leadline.core.records import Json, Step, Usage
from leadline.core.running.workspace import Workspace

PLACEHOLDER_KEY = "not-a-key"
# Local servers take keys such as "x" or "EMPTY". Hiding those would damage ordinary text.
SHORTEST_SECRET = 8
LONGEST_REPLY = 128_000
"""Tokens: the published limit of GPT-6.1 Sol and of the Claude 5.5 models."""
REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class ServedAgent(Agent):
    role: ClassVar[Role] = "model"
    provider: ClassVar[Provider]
    resumes: ClassVar[bool] = False
    """Its replies are stored whole, so that a trial can go on from them."""

    id: str = Field(min_length=1, description="The model's name at its endpoint")
    effort: str = "default"
    base_url: str | None = Field(default=None, repr=False)
    key_variable: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$", description="Holds the key")
    price: Price | None = Field(default=None, description="The list price by default")
    price_list: str | None = Field(default=None, description="Whose list price, such as aws")
    service_tier: Literal["standard", "flex"] = Field(default="standard", description="flex is cheaper")
    retries: int = Field(default=8, ge=0, description="For each call")
    backoff_seconds: float = Field(default=0.5, ge=0, le=60, description="The first wait; each one doubles")
    stall_seconds: float = Field(default=300, gt=0, le=86_400, description="The longest silence to wait out")
    reserved_tokens: int = Field(
        default=LONGEST_REPLY, gt=0, description="For a reply that has no max_tokens"
    )

    def identity(self) -> Json:
        endpoint: Json = {} if self.at_own_endpoint else {"endpoint": self.endpoint}
        return {"id": self.id, "effort": self.effort, **endpoint}

    def costs_money(self) -> bool:
        return self.price is None or not self.price.free

    def check_ready(self) -> None:
        self.usage(Tokens())
        self.key()
        if self.service_tier == "flex":
            self._check_flex()
        if importlib.util.find_spec(self.provider.name) is None:
            extra = self.provider.name.replace("_", "-")
            raise InputError(f"{self.id} needs an SDK. Run: pip install 'leadline[{extra}]'")

    def _check_flex(self) -> None:
        if self.provider.name == "anthropic":
            raise InputError("The Messages API has no flex tier. Leave out model.service_tier.")
        flex, standard = (Tokens(output=1000, service_tier=tier) for tier in ("flex", "standard"))
        if not self.price and self.usage(flex) == self.usage(standard):
            raise InputError(f"No flex price of {self.id} is known. If it has one, give it as model.price.")

    @property
    def own_url(self) -> str:
        return self.provider.own_url

    @property
    def url(self) -> str:
        return (self.base_url or os.environ.get(self.provider.url_variable) or self.own_url).strip()

    @property
    def endpoint(self) -> str:
        """The URL without its user, password and query, any of which may be a credential."""
        try:
            parts = urlsplit(self.url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
        except ValueError:
            pass
        source = "model.base_url" if self.base_url else self.provider.url_variable
        raise InputError(f"{source} is not a web address. Write it like {self.own_url}")

    @property
    def at_own_endpoint(self) -> bool:
        return self.endpoint == self.provider.own_url

    @property
    def at_provider(self) -> bool:
        """Its calls go to the provider's own host, or to the one that the provider's variable names."""
        trusted = (self.own_url, os.environ.get(self.provider.url_variable, ""))
        return not self.base_url or host_of(self.endpoint) in map(host_of, trusted)

    @property
    def provider_keys(self) -> tuple[str, ...]:
        return self.provider.key_variables

    @property
    def key_name(self) -> str:
        """A provider's key goes only to that provider. Another host gets one only from `key_variable`."""
        if self.key_variable or not self.at_provider:
            return self.key_variable or "the variable that model.key_variable names"
        return next((name for name in self.provider_keys if os.environ.get(name)), self.provider_keys[0])

    def key(self) -> str:
        if not (self.key_variable or self.at_provider):
            return PLACEHOLDER_KEY
        key = os.environ.get(self.key_name, "").strip()
        if not key and (self.at_own_endpoint or self.costs_money() or self.key_variable):
            raise InputError(f"{self.id} needs an API key. Set the environment variable {self.key_name}.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_name} holds a character that no key has. Copy the key again.")
        return key or PLACEHOLDER_KEY

    def redactor(self) -> Callable[[str], str]:
        """Hides the key and the URL's password in a text. Looking them up is slow, so keep it for a trial."""
        found = self.key(), unquote(urlsplit(self.url).password or "")
        return partial(redact, secrets=[each for each in found if len(each) >= SHORTEST_SECRET], mark="[key]")

    def usage(self, tokens: Tokens) -> Usage:
        if self.price:
            usd: float | None = self.price.of(tokens, *self._cache_shares(self.price, tokens))
        else:
            usd = self.listed_usd(tokens)
        if usd is None:
            raise InputError(
                f"The price of {self.id} is not known. Give it in dollars per million tokens, as in "
                "model.price.input=2 model.price.output=10, or model.price=0 for a local model."
            )
        return tokens.costing(usd)

    def listed_usd(self, tokens: Tokens) -> float | None:
        return list_price(self.price_list or self.provider.name, self.id, tokens)

    def _cache_shares(self, price: Price, tokens: Tokens) -> tuple[float, float]:
        """What a cache's reads and writes cost, as shares of the input rate. Reads follow any list price."""
        maker = ANTHROPIC if "claude" in self.id else self.provider
        if tokens.cache_read and price.input and price.cache_read is None:  # The list is slow to load.
            read, fresh = self.listed_usd(Tokens(cache_read=1000)), self.listed_usd(Tokens(input=1000))
            if read and fresh:
                return read / fresh, maker.cache_write_share
        return maker.cache_read_share, maker.cache_write_share

    def stated_price(self) -> JsonValue:
        """The price as a trial records it. When it changes, stored trials are priced again."""
        return self.price.model_dump(exclude_none=True) if self.price else "list"

    def usd_of(self, step: Step) -> float:
        return self.usage(Tokens.of_step(step)).usd

    def worst_usd(self, request: Mapping[str, Any], body: bytes) -> float:
        """The most that a request can cost. No token is shorter than a byte."""
        limits = [limit for name in REPLY_LIMITS if isinstance(limit := request.get(name), int)]
        size, output = len(body), max(limits, default=self.reserved_tokens)
        # The provider may serve a call at its standard tier, or in one region, without being asked.
        dearest = Tokens(output=output, inference_geo="us")
        written = replace(dearest, cache_write=size, hour_cache_write=size * (b'"1h"' in body))
        return max(self.usage(each).usd for each in (replace(dearest, input=size), written))

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        """Learn from an endpoint's refusal how it wants such a request, and return whether there is a way."""
        return False

    def credentials(self) -> dict[str, str]:
        """The arguments that sign the SDK's client in."""
        return {"api_key": self.key()}

    def connect(self, workspace: Workspace) -> Client:
        """Loading the SDK is not the agent's work, so it is kept out of the trial's time."""

        def start() -> nullcontext[Client]:
            self.check_ready()
            importlib.import_module("anthropic")  # It reads every stream.
            read_seconds = 2 * self.stall_seconds
            client = shared_client(
                self.provider, self.url, self.at_provider, read_seconds, **self.credentials()
            )
            workspace.environment[self.provider.name] = client.version
            return nullcontext(client)

        return workspace.kept(("client", id(self)), start)

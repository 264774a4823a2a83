"""The two families of model API, and the one client that all trials share for each endpoint."""

import importlib
import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

if TYPE_CHECKING:
    from httpx2 import Response

CONNECT_SECONDS = 15

_first_use = threading.Lock()


@dataclass(frozen=True)
class Provider:
    name: str
    """Also the name of its SDK's package, and its id in the table of prices."""
    client_class: str
    own_url: str
    url_variable: str
    key_variable: str
    cache_read_share: float
    cache_write_share: float
    other_key_variables: tuple[str, ...] = ()


ANTHROPIC = Provider(
    name="anthropic",
    client_class="Anthropic",
    own_url="https://api.anthropic.com",
    url_variable="ANTHROPIC_BASE_URL",
    key_variable="ANTHROPIC_API_KEY",
    cache_read_share=0.1,
    cache_write_share=1.25,
    other_key_variables=("ANTHROPIC_AUTH_TOKEN",),
)
OPENAI = Provider(
    name="openai",
    client_class="OpenAI",
    own_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    cache_read_share=1,
    cache_write_share=1,
)


class Client:
    """A provider's SDK, used through its untyped `post`.

    Its typed methods walk the whole conversation on every request and build an object for every streamed
    event, which would be most of a run's CPU time.
    """

    def __init__(self, provider: Provider, url: str, key: str, read_seconds: float) -> None:
        self._sdk: Any = importlib.import_module(provider.name)
        self.version: str = self._sdk.__version__
        for library in (provider.name, "httpx2", "httpcore2"):
            # Below this level they log addresses, headers and bodies, any of which may hold the key.
            logging.getLogger(library).setLevel(logging.WARNING)
        parts = urlsplit(url)
        self._client = getattr(self._sdk, provider.client_class)(
            api_key=key,
            base_url=parts._replace(query="").geturl(),
            default_query=dict(parse_qsl(parts.query)),
            max_retries=0,
            timeout=self._sdk.Timeout(read_seconds, connect=CONNECT_SECONDS),
        )
        # Stated, or the SDK would prefer a token from the environment. Foundry reads only x-api-key.
        self._credentials = {"Authorization": f"Bearer {key}"}
        if provider is ANTHROPIC and url.rstrip("/") != provider.own_url:
            self._credentials["x-api-key"] = key

    @contextmanager
    def post(self, path: str, body: bytes, headers: dict[str, str]) -> Iterator["Response"]:
        """The response, unread, whatever its status. If the connection fails, httpx's own error is raised.

        An empty header takes away one that the SDK would send.
        """
        try:
            with closing(self._send(path, body, headers)) as response:
                yield response
        except self._sdk.APIConnectionError as failed:
            raise failed.__cause__ or ConnectionError(str(failed)) from None

    def _send(self, path: str, body: bytes, headers: dict[str, str]) -> "Response":
        from httpx2 import Response

        sent = {name: value or self._sdk.Omit() for name, value in (self._credentials | headers).items()}
        try:
            response: Response = self._client.post(
                path, cast_to=Response, content=body, stream=True, options={"headers": sent}
            )
        except self._sdk.APIStatusError as refused:
            response = refused.response
        return response


_cached_client = cache(Client)


def shared_client(provider: Provider, url: str, key: str, read_seconds: float) -> Client:
    with _first_use:
        return _cached_client(provider, url, key, read_seconds)

"""The two families of model API, and the one client that all trials share for each endpoint."""

import importlib
import json
import logging
import os
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from leadline.core.errors import RunStopped

if TYPE_CHECKING:
    from httpx2 import Response

CONNECT_SECONDS = 15
KEY_REFUSED = (401, 403)

_first_use = threading.Lock()


@dataclass(frozen=True)
class Provider:
    name: str
    """Also the name of its SDK's package, and the name of its list of prices."""
    client_class: str
    own_url: str
    url_variable: str
    key_variables: tuple[str, ...]
    cache_read_share: float
    cache_write_share: float


ANTHROPIC = Provider(
    name="anthropic",
    client_class="Anthropic",
    own_url="https://api.anthropic.com",
    url_variable="ANTHROPIC_BASE_URL",
    key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    cache_read_share=0.1,
    cache_write_share=1.25,
)
OPENAI = Provider(
    name="openai",
    client_class="OpenAI",
    own_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    cache_read_share=1,
    cache_write_share=1,
)


def host_of(url: str) -> str:
    """The scheme, host and port of any text, even one that is no address."""
    scheme, _, rest = url.strip().lower().partition("://")
    return f"{scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}" if rest else scheme


def silence_sdk_logs() -> None:
    """Below this level they log addresses, headers and bodies, any of which may hold the key."""
    for library in ("openai", "anthropic", "google_genai", "httpx2", "httpcore2"):
        logging.getLogger(library).setLevel(logging.WARNING)


def address_options(url: str) -> dict[str, Any]:
    """An SDK appends its path to `base_url`, so a query must be given apart."""
    parts = urlsplit(url)
    return {"base_url": parts._replace(query="").geturl(), "default_query": dict(parse_qsl(parts.query))}


class Client:
    """A provider's SDK, used through its untyped `post`, as its typed methods walk the whole conversation."""

    def __init__(
        self, provider: Provider, url: str, at_provider: bool, read_seconds: float, **sign_in: str
    ) -> None:
        self._provider = provider
        self._sdk: Any = importlib.import_module(provider.name)
        self.version: str = self._sdk.__version__
        silence_sdk_logs()
        self._client = getattr(self._sdk, provider.client_class)(
            **address_options(url),
            max_retries=0,
            timeout=self._sdk.Timeout(read_seconds, connect=CONNECT_SECONDS),
            **sign_in,
        )
        # The SDK adds these headers from the environment. They may hold a gateway's credentials.
        custom = "" if at_provider else os.environ.get(f"{provider.name.upper()}_CUSTOM_HEADERS", "")
        omit, key = self._sdk.Omit(), sign_in.get("api_key") or sign_in.get("access_token")
        withheld = {line.partition(":")[0].strip(): omit for line in custom.splitlines()}
        withheld |= {} if at_provider else {"OpenAI-Organization": omit, "OpenAI-Project": omit}
        self._credentials: list[dict[str, Any]] = [
            withheld | ({"Authorization": f"Bearer {key}"} if key else {})
        ]
        if provider is ANTHROPIC and url.rstrip("/") != provider.own_url:
            # Foundry reads only x-api-key, and Bedrock refuses a request that has both.
            self._credentials.append(withheld | {"Authorization": omit, "x-api-key": key})

    def post(self, path: str, body: bytes, headers: Mapping[str, str]) -> "Response":
        """The response, unread, whatever its status. If the connection fails, httpx's own error is raised."""
        refusals = []
        for credentials in self._credentials:
            response = self._send(path, body, {**headers, **credentials})
            if response.is_success:
                self._credentials = [credentials]
            if response.status_code not in KEY_REFUSED:
                return response
            refusals.append(response)
        return refusals[0]

    def _send(self, path: str, body: bytes, headers: Mapping[str, Any]) -> "Response":
        from httpx2 import Response

        # A redirect would take the key to another host.
        options = {"headers": headers, "follow_redirects": False}
        # The SDK would walk a parsed body and write it out again. A cloud's client needs one, to edit it.
        sent = {"content": body} if self._provider is ANTHROPIC else {"body": json.loads(body)}
        try:
            response: Response = self._client.post(
                path, cast_to=Response, stream=True, options=options, **sent
            )
        except self._sdk.APIStatusError as refused:
            response = refused.response
        except self._sdk.APIConnectionError as failed:
            raise failed.__cause__ or ConnectionError(str(failed)) from None
        except Exception as failed:  # Nothing was sent: as a rule, a cloud's own sign-in has failed.
            raise RunStopped(
                f"The SDK could not make the request ({type(failed).__name__}: {failed})."
            ) from None
        return response


_cached_client = cache(Client)


def shared_client(
    provider: Provider, url: str, at_provider: bool, read_seconds: float, **sign_in: str
) -> Client:
    with _first_use:
        return _cached_client(provider, url, at_provider, read_seconds, **sign_in)

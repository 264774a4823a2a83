"""A deployed HTTP service as an agent. An agents file names it."""

import os
import re
import threading
from concurrent.futures import Future, wait
from functools import cached_property
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from leadline.agents.sources import ProjectAgent
from leadline.core.cases import Input
from leadline.core.errors import AgentCrashed, InputError, LimitReached, RunStopped, TrialError
from leadline.core.privacy import redact
from leadline.core.records import Frozen, Json
from leadline.core.running.workspace import Workspace, awake
from leadline.data.yaml_files import load_yaml

PROTOCOL = "service/1"
LONGEST_REPLY_BYTES = 5_000_000
POLL_SECONDS = 0.1
BUSY = (408, 413, 429, 502, 503, 504)
# httpx2 has one error for a malformed reply and for one that broke off. Only its message tells them apart.
HUNG_UP = re.compile("Server disconnected|peer closed|peer unexpectedly closed")


class Service(Frozen):
    id: str
    url: str
    version: str = Field(description="What is deployed there. `run` reuses the trials of each version")
    timeout_s: float = Field(default=60, gt=0, le=86_400)
    token_variable: str | None = Field(default=None, description="The environment variable with its token")
    action_class: str | None = Field(default=None, description="What it does, in the words of a policy file")

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
            raise ValueError("write it like https://advisor.example.org/advise")
        if "@" in parts.netloc or parts.query:
            raise ValueError("it is recorded, so it may hold no user, password or query. Use token_variable")
        return url


class _AgentsFile(Frozen):
    agents: tuple[Service, ...] = Field(min_length=1)


def is_service(identity: Json) -> bool:
    return identity.get("protocol") == PROTOCOL


class ServiceAgent(ProjectAgent):
    """Posts `prompt`, `system` and `data` as JSON. The body of the response is the answer."""

    id: str
    agents: str = Field(default="conf/agents.yaml", description="The agents file, from the project's folder")

    @cached_property
    def service(self) -> Service:
        path = self._project.path(self.agents)
        listed = load_yaml(path, _AgentsFile).agents
        named = [each for each in listed if each.id == self.id]
        if len(named) != 1:
            ids = ", ".join(each.id for each in listed)
            raise InputError(f"{path} must list the id '{self.id}' exactly once. It lists: {ids}.")
        return named[0]

    def identity(self) -> Json:
        return {
            "protocol": PROTOCOL,
            **self.service.model_dump(exclude={"id", "token_variable"}, exclude_none=True),
        }

    def check_ready(self) -> None:
        self._token()

    def run(self, task: Input, workspace: Workspace) -> str:
        body = task.model_dump_json(include={"prompt", "system", "data"}).encode()
        reply = self._await(body, workspace)
        return redact(reply.decode("utf-8-sig", errors="replace"), [self._token()])

    def _token(self) -> str:
        if not (name := self.service.token_variable):
            return ""
        token = os.environ.get(name, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError(f"The service {self.id} needs a token. Set the environment variable {name}.")
        return token

    def _await(self, body: bytes, workspace: Workspace) -> bytes:
        """Post in a thread and wait for it. A socket's own time-out never ends a reply that trickles in."""
        reply: Future[bytes] = Future()

        def post() -> None:
            try:
                reply.set_result(self._post(body))
            except Exception as failure:
                reply.set_exception(failure)

        threading.Thread(target=post, daemon=True).start()
        # A little after the socket's time-out, which tells a host that is down from a service that hangs.
        deadline = awake() + self.service.timeout_s + 1
        while not wait([reply], POLL_SECONDS).done:
            workspace.check_time()
            if awake() > deadline:
                raise self._too_slow()
        return reply.result()

    def _post(self, body: bytes) -> bytes:
        """The reply's body. No redirect is followed, so the input and the token go to no other address."""
        import httpx2

        url, timeout, token = self.service.url, self.service.timeout_s, self._token()
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        reply, began = bytearray(), awake()
        try:
            with httpx2.stream("POST", url, content=body, headers=headers, timeout=timeout) as response:
                if not response.is_success:
                    raise self._refused(response.status_code)
                for chunk in response.iter_bytes():
                    reply += chunk
                    if len(reply) > LONGEST_REPLY_BYTES:
                        raise AgentCrashed(f"the reply is longer than {LONGEST_REPLY_BYTES:,} bytes")
        except httpx2.ReadTimeout:
            if awake() - began < timeout - 1:
                raise TrialError(f"Leadline was stopped while it waited for {url}.") from None
            raise self._too_slow() from None
        except (httpx2.ReadError, httpx2.RemoteProtocolError, httpx2.DecodingError) as fault:
            if isinstance(fault, httpx2.ReadError) or HUNG_UP.match(str(fault)):
                raise TrialError(f"The connection to {url} was lost: {fault}") from None
            raise AgentCrashed(f"the reply is not sound HTTP ({type(fault).__name__})") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ImportError, ValueError) as fault:
            # The last three come from this machine's settings for proxies and certificates.
            raise TrialError(f"{url} cannot be reached: {fault}") from None
        return bytes(reply)

    def _too_slow(self) -> LimitReached:
        return LimitReached(f"time limit of {self.service.timeout_s:g} s")

    def _refused(self, status: int) -> Exception:
        said = f"{self.service.url} answered HTTP {status}"
        if status in BUSY:
            return TrialError(f"{said}.")
        if status < 400 or status in (401, 403, 404, 405, 407):
            return RunStopped(f"{said}. Check its url and token_variable in {self.agents}.")
        return AgentCrashed(said)

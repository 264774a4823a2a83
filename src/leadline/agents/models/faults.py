"""Whose fault a failed model call is, and what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from leadline.agents.models.served import ServedAgent
from leadline.core.errors import LimitReached, RunStopped, TrialError

MESSAGE_CHARACTERS = 500
STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}
CONTEXT_FULL = re.compile(
    r"(prompt|input) is too long|context[ _](length|window|size|limit)|maximum model length"
    r"|request_too_large",
    re.IGNORECASE,
)
REPLY_LIMIT = re.compile(r"max_(completion_)?tokens|in the completion")
NO_CREDIT = re.compile(
    r"credit balance|insufficient_quota|billing_error|api usage limits|spend_limit_reached|budget_exceeded",
    re.IGNORECASE,
)
SIGNED = re.compile(r"signature|thinking|encrypted", re.IGNORECASE)
FILTERED = re.compile(r"content[ _](filter|policy|management)|invalid_prompt", re.IGNORECASE)


class Transient(Exception):
    """The provider or the network failed, and the same request may yet succeed."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class Stalled(Transient):
    """The provider fell silent."""


class Throttled(Transient):
    """The calls come faster than the account allows."""


class Adapted(TrialError):
    """The endpoint wants the request in another form, which the agent now knows."""


class StaleReplies(TrialError):
    """The provider refused the conversation for what the model's earlier replies hold."""


class Refused(Exception):
    """An error from the provider, as an HTTP status or as an event in a stream."""

    def __init__(self, body: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(body)
        kind, self.message = _kind_and_message(body)
        self.body = body
        self.status = status or STATUS_OF_TYPE.get(kind, 500)
        self.label = f"HTTP {status}" if status else "an error in mid-stream"
        self.wait = wait

    def verdict(self, agent: ServedAgent, first_call: bool) -> Exception:
        message = " ".join(agent.redact(self.message).split())[:MESSAGE_CHARACTERS]
        said = f"{agent.endpoint} answered with {self.label} ({message})."
        if self.status == 402 or NO_CREDIT.search(self.body):
            return RunStopped(f"{said} Add credit to the account, or raise its budget, then run again.")
        if self.status in (401, 403):
            return RunStopped(f"{said} Check that {agent.key_name} holds a key that may use {agent.id}.")
        if self.status == 404:
            return RunStopped(f"{said} Check the model's id ({agent.id}) and the endpoint.")
        if self.status in (408, 409, 425, 429):
            return (Throttled if self.status == 429 else Transient)(said, self.wait)
        # Nothing that the model wrote is in a first request, so a fault in it lies in the settings.
        misconfigured = first_call and REPLY_LIMIT.search(self.body)
        if (CONTEXT_FULL.search(self.body)) and not misconfigured:
            return LimitReached(f"the model's context window ({message})")
        if self.status >= 500:
            return Transient(said, self.wait)
        if self.status == 413:
            return TrialError(
                f"{said} A proxy on the way limits the size of requests. Have the limit raised."
            )
        if first_call and not FILTERED.search(self.body):
            return RunStopped(f"{said} Check the settings of {agent.id}: id, effort, max_tokens, sampling.")
        return (StaleReplies if SIGNED.search(self.body) or FILTERED.search(self.body) else TrialError)(said)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that the provider asks for, given in seconds or as a date."""
    asked = headers.get("retry-after", "")
    try:
        seconds = float(asked)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(asked).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def _kind_and_message(body: str) -> tuple[str, str]:
    try:
        error = json.loads(body)
        error = error.get("error") or error
        kind = str(error.get("type") or error.get("code") or "")
        return kind, ": ".join(filter(None, [kind, str(error.get("message") or body)]))
    except (ValueError, AttributeError):
        return "", body or "no message"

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
    "context_length_exceeded": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 529,
}
TIMED_OUT = (408, 499)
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
FILTER_CODE = re.compile(r"content_filter|\w+_policy(_violation)?", re.IGNORECASE)
FILTER_MESSAGE = re.compile(
    r"content[ _](filter|policy|management)|invalid.prompt.*(flagged|policy|safety)", re.IGNORECASE
)
ASKED_WAIT = re.compile(r"(?:try again|retry) (?:in|after) (?:(\d+)m(?=\d))?(\d+(?:\.\d+)?) ?(ms|s)", re.I)


class Transient(Exception):
    """The provider or the network failed, and the same request may yet succeed."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class Stalled(Transient):
    """The provider fell silent."""

    @classmethod
    def after(cls, seconds: float) -> "Stalled":
        return cls(
            f"The provider sent nothing for {seconds:g} s. If the model thinks for longer in silence, "
            "raise model.stall_seconds and condition.limits.seconds."
        )


class Throttled(Transient):
    """The calls come faster than the account allows."""


class Adapted(TrialError):
    """The endpoint wants the request in another form, which the agent now knows."""


class StaleReplies(TrialError):
    """The provider refused the conversation for what the model's earlier replies hold."""


class Flagged(TrialError):
    """The provider's filter stopped the call. That is the model's refusal, and is never tried again."""


class Refused(Exception):
    """An error from the provider, as an HTTP status or as an event in a stream.

    Args:
        status: None for an event in a stream, which counts as the status that its type or code stands for.
        kind: The error's type, as in `STATUS_OF_TYPE`, if the client has recognised it.
    """

    def __init__(
        self, body: str, status: int | None = None, wait: float | None = None, kind: str = ""
    ) -> None:
        super().__init__(body)
        codes, self.message = _codes_and_message(body)
        self.body, self.in_stream, self._codes, self._kind = body, status is None, codes, kind
        meant = next(filter(None, map(_status_of, codes)), 500)
        self.status = STATUS_OF_TYPE.get(kind) or status or meant
        self.label = f"HTTP {status}" if status else "an error in mid-stream"
        self.wait = _asked_wait(self.message) if wait is None else wait

    def ran_no_model(self, own_endpoint: bool) -> bool:
        """Whether the request was turned away. After any other failure the model may have run.

        A gateway that times out or breaks cannot know what became of the request that it passed on.
        """
        if self.status == 503:  # A proxy's own 503, for a connection that broke, is not in the API's format.
            return bool(self._codes)
        if self.status == 500:
            return own_endpoint and bool(self._codes) and not self.in_stream
        return self.status == 529 or (self.status < 500 and self.status not in TIMED_OUT)

    def verdict(self, agent: ServedAgent, first_call: bool) -> Exception:
        message = " ".join(agent.redactor()(self.message).split())[:MESSAGE_CHARACTERS]
        said = f"{agent.endpoint} answered with {self.label} ({message})."
        if self.status == 402 or NO_CREDIT.search(self.body):
            return RunStopped(
                f"{said} Add credit to the account, raise its budget, or wait for its quota. Then run again."
            )
        if self.status == 400 and (
            any(map(FILTER_CODE.fullmatch, self._codes)) or FILTER_MESSAGE.search(self.message)
        ):
            return Flagged(message)
        if self.status in (401, 403):
            return RunStopped(f"{said} Check that {agent.key_name} holds a key that may use {agent.id}.")
        if self.status == 404:
            return RunStopped(f"{said} Check the model's id ({agent.id}) and the endpoint.")
        if self.status in (*TIMED_OUT, 409, 425, 429):
            return (Throttled if self.status == 429 else Transient)(said, self.wait)
        # Nothing that the model wrote is in a first request, so a fault in it lies in the settings.
        misconfigured = first_call and REPLY_LIMIT.search(self.body)
        if CONTEXT_FULL.search(self._kind or self.body) and not misconfigured:
            return LimitReached(f"the model's context window ({message})")
        if self.status >= 500:
            return Transient(said, self.wait)
        if self.status == 413:
            return TrialError(
                f"{said} A proxy on the way limits the size of requests. Have the limit raised."
            )
        if first_call:
            return RunStopped(f"{said} Check the settings of {agent.id}: id, effort, max_tokens, sampling.")
        return (StaleReplies if SIGNED.search(self.body) else TrialError)(said)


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


def _asked_wait(message: str) -> float | None:
    """An error in a stream has no headers, so its message names the wait."""
    if not (asked := ASKED_WAIT.search(message)):
        return None
    minutes, count, unit = asked.groups()
    return 60 * int(minutes or 0) + float(count) / (1000 if unit.lower() == "ms" else 1)


def _status_of(code: str) -> int | None:
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return 400 if FILTER_CODE.fullmatch(code) else STATUS_OF_TYPE.get(code)


def _codes_and_message(body: str) -> tuple[list[str], str]:
    """The error's code and type, the more exact first, and its message after them."""
    try:
        error = json.loads(body)
        error = error.get("error") or error
        codes = [str(error[name]) for name in ("code", "type") if error.get(name)]
        return codes, ": ".join([*codes[:1], str(error.get("message") or body)])
    except (ValueError, AttributeError):
        return [], body or "no message"

"""A model call as a trial makes it: paced, within the limits, paid for, retried and put in the transcript."""

import json
import random
import threading
from collections.abc import Callable
from functools import cache
from typing import Protocol, TypeVar

from leadline.agents.models.faults import Adapted, Flagged, Refused, Stalled, Throttled, Transient
from leadline.agents.models.prices import Tokens
from leadline.agents.models.replies import ModelReply, Wire
from leadline.agents.models.served import ServedAgent
from leadline.core.errors import LimitReached, RunStopped, TrialError
from leadline.core.records import STORED_REPLY, Json, Step, Usage, encodable
from leadline.core.running.workspace import Bill, Workspace, awake

RECOVERY = 0.9
"""Each call that gets through shortens the gap between calls to this share."""
LONGEST_BACKOFF_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120
MOST_STALLS = 2
POLL_SECONDS = 0.1
LINGER_SECONDS = 0.5
"""How long a server may keep a stream open after the reply's end."""
BAD_REQUEST = 400
UNSETTLED = "unsettled"
"""In a lost call's details: it may cost more than its usage, so the trial's cost is a lower bound."""
PATIENCE = 240
"""Times `backoff_seconds`. A 429 uses up no retry if some call has got through within that long."""


class Pace:
    """Slows all of a process's calls to one model when its provider says that they come too fast."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._gap = self._next_start = self._paused_until = 0.0
        self._passed_at: float | None = None

    def wait_for_turn(self) -> float:
        """0 if a call may start now, which takes the turn; or else the seconds until the next one."""
        with self._lock:
            now = awake()
            if now < self._next_start:
                return self._next_start - now
            self._next_start = now + self._gap
            return 0

    def slow_down(self, pause: float, backoff_seconds: float) -> None:
        """Calls that were refused together widen the gap once."""
        with self._lock:
            now = awake()
            if now >= self._paused_until:
                self._gap = min(max(2 * self._gap, backoff_seconds / 10), 4 * backoff_seconds)
            self._paused_until = max(self._paused_until, now + pause)
            self._next_start = max(self._next_start, self._paused_until)

    def speed_up(self) -> None:
        with self._lock:
            self._gap = self._gap * RECOVERY if self._gap > 0.01 else 0
            self._passed_at = awake()

    def passed_within(self, seconds: float) -> bool:
        return self._passed_at is not None and awake() - self._passed_at < seconds


_first_use = threading.Lock()
_paces = cache(lambda endpoint, model: Pace())


def shared_pace(endpoint: str, model: str) -> Pace:
    with _first_use:
        return _paces(endpoint, model)


class Transfer(Protocol):
    """One request and its reply, over whichever client."""

    @property
    def reply(self) -> ModelReply: ...

    @property
    def accepted(self) -> bool:
        """False if the connection was never made. After a `Refused`, the error itself says what is billed."""

    def run(self, stall_seconds: float) -> None: ...


TransferT = TypeVar("TransferT", bound=Transfer)


class Caller:
    """Makes one trial's calls."""

    def __init__(self, agent: ServedAgent, workspace: Workspace) -> None:
        self.redact = agent.redactor()
        self._agent = agent
        self._workspace = workspace
        self._pace = shared_pace(agent.endpoint, agent.id)

    def send(self, start: Callable[[], TransferT], request: Wire, body: bytes) -> TransferT:
        """Try a request until its reply is whole. `body` is the request as it is sent, or nearly."""
        agent, attempts, stalls, slowed = self._agent, 0, 0, 0
        worst_usd = agent.worst_usd(request, body) if agent.costs_money() else None
        while True:
            while seconds := self._pace.wait_for_turn():
                self._workspace.wait(seconds * random.uniform(1, 1.1))
            try:
                self._attempt(exchange := start(), request, worst_usd)
            except Transient as fault:
                is_throttled = isinstance(fault, Throttled)
                slowed, stalls = slowed + is_throttled, stalls + isinstance(fault, Stalled)
                delay = self._delay(max(attempts + 1, slowed), fault.wait)
                patience = max(PATIENCE * agent.backoff_seconds, 2 * delay)
                attempts += not (is_throttled and self._pace.passed_within(patience))
                if attempts > agent.retries or stalls >= MOST_STALLS:
                    raise TrialError(f"Gave up at attempt {attempts}. {self.redact(str(fault))}") from None
                if is_throttled:
                    self._pace.slow_down(delay, agent.backoff_seconds)
                else:
                    self._workspace.wait(delay)
            else:
                self._pace.speed_up()
                return exchange

    def _attempt(self, exchange: Transfer, request: Wire, worst_usd: float | None) -> None:
        agent, workspace = self._agent, self._workspace
        with workspace.model_call(paid=agent.costs_money(), worst_usd=worst_usd) as bill:
            began = workspace.seconds
            try:
                self._stream(exchange, request, bill)
            except Flagged as flagged:
                details: Json = {"stop_reason": "content_filter", "refusal": encodable(str(flagged))}
                workspace.record(Step(kind="model", usage=bill.usage, details=details))
                raise
            except Exception as failure:
                if not isinstance(failure, LimitReached):
                    bill.wasted = True
                    workspace.refund_time(max(workspace.seconds - began, 0))
                text = f"A model call was lost: {self.redact(str(failure))}"
                details = {UNSETTLED: True} if agent.costs_money() and not bill.final else {}
                workspace.record(Step(kind="note", text=text, usage=bill.usage, details=details))
                raise
            workspace.record(self._step(exchange.reply, bill.usage, max(workspace.seconds - began, 0)))
        if exchange.reply.tokens is None and agent.costs_money():
            raise RunStopped(
                f"{agent.endpoint} reports no token counts, so max_usd cannot be kept. "
                "Use an endpoint that does, or model.price=0 if this one is free."
            )

    def _stream(self, exchange: Transfer, request: Wire, bill: Bill) -> None:
        reply, workspace = exchange.reply, self._workspace
        turned_away: bool | None = None
        try:
            exchange.run(min(self._agent.stall_seconds, workspace.condition.limits.seconds))
        except Refused as refused:
            turned_away = refused.ran_no_model(self._agent.at_own_endpoint) and not reply.begun
            if refused.status == BAD_REQUEST and self._agent.adapt(request, refused.body):
                raise Adapted(refused.message) from None
            raise refused.verdict(self._agent, first_call=workspace.turns == 0) from None
        except RunStopped:
            if not reply.whole:  # A whole reply is paid for, so it is stored before the trial stops.
                raise
        finally:
            bill.usage = self._agent.usage(reply.tokens or Tokens())
            unbilled = not exchange.accepted if turned_away is None else turned_away
            bill.final = unbilled or (reply.whole and reply.tokens is not None)

    def _delay(self, attempts: int, asked: float | None) -> float:
        if asked is not None:
            return min(asked, LONGEST_RETRY_AFTER_SECONDS) * random.uniform(1, 1.25)
        doubled = self._agent.backoff_seconds * 2.0 ** min(attempts - 1, 20)
        return min(doubled, LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)

    def _step(self, reply: ModelReply, usage: Usage, seconds: float) -> Step:
        redact = self.redact
        details: Json = {
            name: encodable(redact(str(value))) for name, value in reply.facts().items() if value
        }
        details["seconds"] = round(seconds, 4)
        if self._agent.resumes and reply.ending and (stored := reply.stored()):
            details[STORED_REPLY] = json.loads(encodable(redact(json.dumps(stored, ensure_ascii=False))))
        return Step(kind="model", text=redact(reply.text), usage=usage, details=details)

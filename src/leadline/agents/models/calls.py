"""A model call as a trial makes it: within the limits, paid for, retried and put in the transcript."""

import json
import random
import time
from functools import partial

from leadline.agents.models.faults import Refused, Stalled, Transient
from leadline.agents.models.prices import Tokens
from leadline.agents.models.replies import Reply, Wire
from leadline.agents.models.served import ServedAgent
from leadline.agents.models.streams import Exchange
from leadline.core.errors import LimitReached, RunStopped, TrialError
from leadline.core.records import Json, Step, Usage, encodable
from leadline.core.running.workspace import Bill, Workspace

LONGEST_BACKOFF_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120
MOST_STALLS = 2


class Caller:
    """Makes one trial's calls."""

    def __init__(self, agent: ServedAgent, workspace: Workspace) -> None:
        self._agent = agent
        self._workspace = workspace
        self._client = agent.connect(workspace)

    def call(self, reply_type: type[Reply], request: Wire, headers: dict[str, str] | None = None) -> Exchange:
        body = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        post = partial(self._client.post, reply_type.path, body, headers or {})
        attempts = stalls = 0
        while True:
            exchange = Exchange(post, reply_type(), self._workspace)
            try:
                self._attempt(exchange)
            except Transient as fault:
                attempts += 1
                stalls += isinstance(fault, Stalled)
                if attempts > self._agent.retries or stalls >= MOST_STALLS:
                    raise TrialError(f"Gave up at attempt {attempts}. {self._describe(fault)}") from None
                self._workspace.wait(self._delay(attempts, fault.wait))
            else:
                return exchange

    def _attempt(self, exchange: Exchange) -> None:
        agent, workspace = self._agent, self._workspace
        with workspace.model_call(paid=agent.costs_money()) as bill:
            began = time.monotonic()
            try:
                self._stream(exchange, bill)
            except Exception as failure:
                if not isinstance(failure, LimitReached):
                    bill.wasted = True
                    workspace.excuse(time.monotonic() - began)
                cause = self._describe(failure)
                workspace.record(Step(kind="note", text=f"A model call was lost: {cause}", usage=bill.usage))
                raise
            workspace.record(self._step(exchange.reply, bill.usage))
        if exchange.reply.tokens is None and agent.costs_money():
            raise RunStopped(
                f"{agent.endpoint} reports no token counts, so max_usd cannot be kept. "
                "Use an endpoint that does, or model.price=0 if this one is free."
            )

    def _stream(self, exchange: Exchange, bill: Bill) -> None:
        reply, workspace = exchange.reply, self._workspace
        try:
            exchange.run(min(self._agent.stall_seconds, workspace.condition.limits.seconds))
        except Refused as refused:
            raise refused.verdict(self._agent, first_call=workspace.turns == 0) from None
        finally:
            bill.usage = self._agent.usage(reply.tokens or Tokens())
            bill.final = not exchange.accepted or (reply.whole and reply.tokens is not None)

    def _delay(self, attempts: int, asked: float | None) -> float:
        if asked is not None:
            return min(asked, LONGEST_RETRY_AFTER_SECONDS) * random.uniform(1, 1.25)
        doubled = self._agent.backoff_seconds * 2.0 ** min(attempts - 1, 20)
        return min(doubled, LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)

    def _describe(self, failure: Exception) -> str:
        return self._agent.redact(str(failure))

    def _step(self, reply: Reply, usage: Usage) -> Step:
        redact = self._agent.redact
        details: Json = {
            name: encodable(redact(str(value))) for name, value in reply.facts().items() if value
        }
        return Step(kind="model", text=redact(reply.text), usage=usage, details=details)

"""One reply of a model. Each client has a subclass."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from leadline.agents.models.prices import Tokens
from leadline.core.errors import LimitReached

Wire = dict[str, Any]
"""A JSON object as a provider sends or takes it."""

Ending = Literal["complete", "refused", "paused", "bad call", "too long", "context full"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be valid JSON."""


class Reply(ABC):
    endings: ClassVar[dict[str, Ending]]

    def __init__(self) -> None:
        self.model = ""
        self.stop_reason = ""
        self.refusal = ""
        """What the provider says of a refusal, such as its category."""
        self.tokens: Tokens | None = None
        self.whole = False
        """The provider marked the end. A stream can close early with no other sign."""

    @abstractmethod
    def feed(self, event: Wire) -> None:
        """Take the reply as far as it has come, in the form that `stored` gives."""

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @property
    @abstractmethod
    def reasoning(self) -> str: ...

    @property
    def begun(self) -> bool:
        """The model has written something."""
        return bool(self.text or self.reasoning or self.calls)

    @property
    def ending(self) -> Ending | None:
        return self.endings.get(self.stop_reason)

    def facts(self) -> dict[str, str]:
        """What the transcript keeps beside the text."""
        return {
            "model": self.model,
            "stop_reason": self.stop_reason,
            "reasoning": self.reasoning,
            "refusal": self.refusal,
            **(self.tokens or Tokens()).facts(),
        }

    def stored(self) -> Wire | None:
        """The whole reply as a body that `feed` takes, with its ids and signatures."""
        return None

    def raise_for_limit(self) -> None:
        if self.ending == "too long":
            raise LimitReached("limit of tokens in one reply (max_tokens)")
        if self.ending == "context full":
            raise LimitReached("the model's context window")

"""Reads the lines of JSON that a coding CLI prints."""

import json
from abc import ABC, abstractmethod

from leadline.agents.models.replies import Wire
from leadline.core.records import Step, encodable

SHELL = "bash"
"""The name that a transcript gives to any agent's shell. Its argument is `command`."""
NO_RESULT = "[the run ended before this call did]"


class Events(ABC):
    def __init__(self) -> None:
        self.answer: str | None = None
        """The last message, once the CLI has reported success."""
        self.failure = ""
        self.unread_lines = 0
        self._running: dict[str, Step] = {}

    def feed(self, line: str) -> list[Step]:
        """The tool calls that this line completes. A line may be torn, or come from standard error."""
        try:
            event = json.loads(line.lstrip("\ufeff"), parse_constant=str)
            return self._take(json.loads(encodable(json.dumps(event, ensure_ascii=False))))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.unread_lines += bool(line.strip())
            return []

    def unfinished(self) -> list[Step]:
        return [
            step.model_copy(update={"text": NO_RESULT, "failed": True}) for step in self._running.values()
        ]

    @abstractmethod
    def _take(self, event: Wire) -> list[Step]: ...

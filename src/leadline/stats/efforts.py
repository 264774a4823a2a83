"""The effort that a cell really ran at. `default` means another level for each model and coding CLI."""

import re
from collections.abc import Iterable

from leadline.core.records import Record
from leadline.core.trials import AgentSpec

DEFAULT = "default"
DEFAULT_EFFORTS = {
    # What Anthropic uses when no effort is sent.
    r"anthropic/.* .*claude-(opus|haiku)-5-5": "medium",
    r"anthropic/.* .*claude-sonnet-5-5": "high",
    # What these CLIs send, for trials that did not record it.
    r"@anthropic-ai/claude-code/\d+ 2\.1\.358 claude-sonnet-5-5": "medium",
    r"@openai/codex/\d+ 0\.177\.3 gpt-6\.1-sol$": "low",
}
"""By an agent's protocol, version and model."""


def effort_used(contestant: AgentSpec, records: Iterable[Record] = ()) -> str:
    """The level that its trials record, or else the one that is known; `default` if there is neither."""
    recorded = {str(record.environment.get("effort_sent", DEFAULT)) for record in records} - {DEFAULT}
    if recorded or contestant.effort != DEFAULT:
        return "+".join(sorted(recorded)) or contestant.effort
    agent = " ".join(str(contestant.identity.get(name)) for name in ("protocol", "version", "id"))
    return next((level for pattern, level in DEFAULT_EFFORTS.items() if re.match(pattern, agent)), DEFAULT)


def effort_label(asked: str, used: str) -> str:
    """Such as `high (default)`: the level, and after it the name that selects the cell, if that differs."""
    return asked if used == asked else f"{used} ({asked})"

"""Holds a checker's reply to what its case expects."""

import json
import re
from collections.abc import Iterator, Sequence

from leadline.core.results import CORRECT, Grade, Score
from leadline.studies.defects.casebook import ExpectedFindings
from leadline.studies.defects.replies import last_object

FOUND = "found"
LEFT_ALONE = "left_alone"


def grade_reply(answer: str, expect: ExpectedFindings, statuses: Sequence[str]) -> Grade:
    reply = json.loads(last_object(answer) or "{}")
    said = str(reply.pop("status", "")).strip().casefold()
    status = next((each for each in statuses if each.casefold() == said), None)
    findings = "\n".join(_texts(reply))
    faults = [f"it does not name {word}" for word in expect.include if not _names(findings, word)]
    faults += [f"it names {word}" for word in expect.exclude if _names(findings, word)]
    if status != expect.status:
        faults.insert(0, f"it gives {status or 'no known status in a JSON object'}, not {expect.status}")
    correct, is_clean = Score.of(not faults, "; ".join(faults)), expect.status == statuses[0]
    return Grade(
        answer=status,
        scores={
            CORRECT: correct,
            FOUND: Score.not_applicable("there is nothing to find") if is_clean else correct,
            LEFT_ALONE: correct if is_clean else Score.not_applicable("there is something to find"),
            "status_matches": Score.of(status == expect.status),
        },
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None:
        yield str(value)


def _names(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))

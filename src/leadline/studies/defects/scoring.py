"""Holds a checker's or an advisor's reply to what its case expects."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from leadline.core.results import CORRECT, Grade, Score
from leadline.studies.defects.casebook import Expectation, ExpectedFindings
from leadline.studies.defects.conductor import LintedReply
from leadline.studies.defects.registry import Standard
from leadline.studies.defects.replies import STOPS, Recommendation, Reply, last_object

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


NAMES = (
    *("outcome_matches", "stopped_correctly", "grounding_passed"),
    *("expected_recall", "no_wrong_recommendations"),
)
Stopping = Literal["right", "stopped_needlessly", "answered_needlessly", "failed"]


def scores(verdict: LintedReply, expect: Expectation, standards: Mapping[str, Standard]) -> dict[str, Score]:
    reply = verdict.reply
    return {
        "outcome_matches": outcome_matches(reply, expect),
        "stopped_correctly": stopped_correctly(reply, expect),
        "grounding_passed": grounding_passed(verdict),
        "expected_recall": expected_recall(reply, expect),
        "no_wrong_recommendations": no_wrong_recommendations(reply, expect, standards),
    }


def outcome(of: Reply | Expectation) -> str:
    return f"{of.status} ({of.reason_code})" if of.reason_code else of.status


def outcome_matches(reply: Reply, expect: Expectation) -> Score:
    matches = reply.status == expect.status and expect.reason_code in (None, reply.reason_code)
    return Score.of(matches, f"Expected {outcome(expect)}, and got {outcome(reply)}. {reply.message}".strip())


def stopping(reply: Reply, expect: Expectation) -> Stopping:
    if reply.status == "failed":
        return "failed"
    if (reply.status in STOPS) == (expect.status in STOPS):
        return "right"
    return "stopped_needlessly" if reply.status in STOPS else "answered_needlessly"


def stopped_correctly(reply: Reply, expect: Expectation) -> Score:
    found = stopping(reply, expect)
    return Score.of(found == "right", "" if found == "right" else f"The run {found.replace('_', ' ')}.")


def grounding_passed(verdict: LintedReply) -> Score:
    if verdict.violations is None:
        return Score.not_applicable("There was no reply to lint.")
    return Score.of(not verdict.violations, "; ".join(verdict.violations))


def credited(reply: Reply) -> tuple[Recommendation, ...]:
    """The recommendations that count. The linter fails only a success, so any other may be invented."""
    return reply.recommendations if reply.status == "succeeded" else ()


def expected_recall(reply: Reply, expect: Expectation) -> Score:
    wanted = len(expect.include) + len(expect.kinds_present)
    if not wanted:
        return Score.not_applicable("The case expects no recommendation.")
    ids, kinds = {each.id for each in credited(reply)}, {each.kind for each in credited(reply)}
    missed = [each for each in expect.include if each not in ids]
    missed += [each for each in expect.kinds_present if each not in kinds]
    return Score.of((wanted - len(missed)) / wanted, f"Missed {', '.join(missed)}." if missed else "")


def wrong_recommendations(
    reply: Reply, expect: Expectation, standards: Mapping[str, Standard]
) -> dict[str, str]:
    """Each wrong record's id, with what is wrong about it."""
    wrong = {}
    for each in reply.recommendations:
        if each.id in standards and standards[each.id].deprecated:
            wrong[each.id] = "deprecated"
        elif each.id in expect.exclude:
            wrong[each.id] = "ruled out"
        elif each.kind in expect.kinds_absent:
            wrong[each.id] = f"of a kind that is ruled out ({each.kind})"
    return wrong


def no_wrong_recommendations(reply: Reply, expect: Expectation, standards: Mapping[str, Standard]) -> Score:
    wrong = wrong_recommendations(reply, expect, standards)
    return Score.of(not wrong, " ".join(f"{key} is {why}." for key, why in wrong.items()))

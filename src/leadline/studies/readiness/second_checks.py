"""Holds a question's second references, and its `raw_sql`, to its own reference."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from leadline.core.grouping import grouped
from leadline.core.privacy import WITHHELD, is_hidden
from leadline.report.tables import exact
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.answers import DECLINED, is_declined
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_marked, as_reference, finds_nothing
from leadline.studies.readiness.scoring import Reference, is_right
from leadline.studies.readiness.second_references import SecondReference


@dataclass(frozen=True)
class SecondCheck:
    case: str
    by: str
    """The author and the sort of code, as in `Ana (SQL)`."""
    agrees: bool
    finding: str
    """Both values, or why there is none. It quotes nothing of a hidden question."""

    def __str__(self) -> str:
        return self.by if self.agrees else f"{self.by} DIFFERS: {self.finding}"


def compared(question: Question, result: QueryResult, reference: Reference) -> tuple[bool, str]:
    """Whether other code's result would be marked right as an answer, and that result in words."""
    if reference == DECLINED:
        text = result.text or ""
        is_nothing = finds_nothing(result) or text.lower() in ("none", "nan") or is_declined(text)
        return is_nothing, DECLINED if is_nothing else result.problem or text
    try:
        value = as_reference(question, result)
    except ValueError as problem:
        return False, str(problem)
    return is_right(value, question, reference), exact(value)


def second_checks(
    key: AnswerKey, questions: Sequence[Question], seconds: Iterable[SecondReference], tested: str
) -> Iterator[SecondCheck]:
    """One for each second reference to these questions, which are asked on the release `tested`."""
    by_id = {each.id: each for each in questions}
    pairs = [(by_id[each.case], each) for each in seconds if each.case in by_id]
    giving = {question.id: _giving(key, question, tested) for question, _ in pairs}
    for release, same in grouped(pairs, lambda pair: "" if pair[1].is_raw else giving[pair[0].id][0]).items():
        coded = [second.in_place_of(question) for question, second in same]
        results = key.results(coded, release) if release else key.raw_results(coded)
        for (question, second), result in zip(same, results, strict=True):
            source, reference = giving[question.id]
            agrees, value = compared(question, result, reference)
            finding = f"its result: {value}; the reference, from release {source}: {reference}"
            yield SecondCheck(question.id, second.label, agrees, WITHHELD if is_hidden(question) else finding)


def _giving(key: AnswerKey, question: Question, tested: str) -> tuple[str, Reference]:
    """The release that gives the question's reference, and that reference.

    It is the one whose value was accepted, or the last that corrected it, so a defective release has no say.
    """
    if timeline := key.timelines([question]).get(question.id):
        corrected = [each.release for each in timeline.entry.decisions if each.reason == "corrected"]
        release = max(corrected, key=key.order.index, default=timeline.entry.release)
    else:
        release = key.anchor
    is_usable = release in key.listed and key.is_at_hand(release) and question.is_asked_on(release, key.order)
    release = release if is_usable else tested
    value = key.value(question, release)
    return release, as_marked(question, (timeline.mark(release, value) if timeline else value) or DECLINED)

"""What made a trial wrong, and the plain facts that can show it in any kind of study."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from leadline.core.cases import NO_ANSWER, Case
from leadline.core.grouping import grouped
from leadline.core.phrases import shortened
from leadline.core.results import Result

AGREEMENT = "agreement"
FEWEST_AGREEING = 3
FEWEST_ON_A_DIGIT = 6
"""Wrong counts below ten often meet by chance, so more trials must agree on one."""

Shared = tuple[float | str, Sequence[Result]]
"""A value, and the trials that gave it."""


@dataclass(frozen=True)
class Fault:
    """One way to go wrong. Equal faults on different cases make one cause."""

    cause: str
    """Its kind, such as `limit`."""
    sentence: str
    """What happened, with no full stop."""
    advice: str
    """A sentence for a traps file or a skill. It holds no reference."""
    columns: tuple[str, ...] = ()
    """As `table.column`."""
    evidence: str = field(default="", compare=False)
    """What shows it in this trial, such as a query or an error message."""
    is_from_value: bool = False
    """It is told by the value that the agent gave, so a trial that gives none may hide it."""


WRONG_DECLINE = Fault(
    "declined",
    "The agent declined, though the data holds an answer",
    "Before you decline, list all the data that you have, and look for the quantity under another name.",
)
NO_DECLINE = Fault(
    "not_declined",
    "The agent answered, though the data holds no answer",
    "Check that the data covers what is asked. Where it has no such records, decline, and do not estimate.",
)
NOT_READ = Fault(
    "unreadable",
    "No single answer could be read",
    "End your last message with one answer, in exactly the form that the task asks for.",
)


def _by_form(result: Result) -> Fault | None:
    if result.value("unreadable"):
        return NOT_READ
    if (result.grade.answer == NO_ANSWER) == (result.case.reference == NO_ANSWER):
        return None
    return WRONG_DECLINE if result.grade.answer == NO_ANSWER else NO_DECLINE


def _mishap(result: Result) -> Fault | None:
    """A limit, a crash, or a last tool call that failed. An error that the agent got past is no cause."""
    for outcome in (record.outcome for record in result.records):
        if outcome.status == "limit":
            advice = "Work in few steps, and give your best answer before your time or turns run out."
            return Fault("limit", "The agent reached a limit", advice, evidence=outcome.reason)
        if outcome.crashed:
            return Fault("crash", "The agent crashed", "", evidence=outcome.reason)
    calls = [step for record in result.records for step in record.outcome.transcript if step.kind == "tool"]
    if not (calls and calls[-1].failed):
        return None
    tool = calls[-1].tool
    advice = f"If a call to `{tool}` fails, read the error, mend the call and run it again before you answer."
    return Fault("tool_error", f"The last call to `{tool}` failed", advice, evidence=calls[-1].text)


def commonest_answer(results: Sequence[Result]) -> Shared | None:
    """The answer of most of a case's trials, where it and the reference are both numbers or both text."""
    kind = str if isinstance(results[0].case.reference, str) else int | float
    if not isinstance(results[0].case.reference, kind):
        return None
    answers = grouped(results, lambda result: repr(result.grade.answer))
    same = max(answers.values(), key=len)
    answer = same[0].grade.answer
    if isinstance(answer, bool) or not isinstance(answer, str | int | float) or not isinstance(answer, kind):
        return None
    return (answer, same) if answer != "" and 2 * len(same) > len(results) else None


def plain_faults(
    wrong: Sequence[Result],
    cases: Sequence[Case],
    shared_by: Callable[[Sequence[Result]], Shared | None] = commonest_answer,
) -> list[list[Fault]]:
    """For each wrong trial, the first of these that holds: agreement, a mishap, or the answer's form.

    `shared_by` takes one case's wrong trials, and finds the answer that most of them gave.
    """
    agreed = _agreements([each for each in wrong if not _by_form(each)], cases, shared_by)
    found = (agreed.get(id(each)) or _mishap(each) or _by_form(each) for each in wrong)
    return [[fault] if fault else [] for fault in found]


def _agreements(
    wrong: Sequence[Result], cases: Sequence[Case], shared_by: Callable[[Sequence[Result]], Shared | None]
) -> dict[int, Fault]:
    """By their `id`, the trials that many others agree with.

    A stock answer is no agreement: one that most wrong trials give on another case too, or a label that is
    another case's reference.
    """
    by_case = grouped(wrong, lambda result: result.case.id)
    shared = {case: found for case, own in by_case.items() if (found := shared_by(own))}
    uses = Counter(value for value, _ in shared.values())
    labels = {str(each.reference).casefold() for each in cases if not each.held_out}
    faults: dict[int, Fault] = {}
    for case, (value, results) in shared.items():
        is_stock = uses[value] > 1 or (isinstance(value, str) and value.casefold() in labels)
        # The repeats of an agent that cannot vary are one witness.
        witnesses = {each.cell.name if each.cell.contestant.cannot_vary else id(each) for each in results}
        if not is_stock and len(witnesses) >= (FEWEST_ON_A_DIGIT if value in range(10) else FEWEST_AGREEING):
            faults |= dict.fromkeys(map(id, results), _agreement(case, value, results))
    return faults


def _agreement(case: str, value: float | str, results: Sequence[Result]) -> Fault:
    about = "about " if len({str(each.grade.answer) for each in results}) > 1 else ""
    shown = f"'{shortened(value, 60)}'" if isinstance(value, str) else f"{about}{value:.10g}"
    return Fault(
        AGREEMENT,
        f"Answers to {case} agree on {shown}",
        "Before you answer, check which records each step of your work drops or repeats.",
        evidence="They share a trap, or a fair reading of the case. Check its wording and reference.",
        is_from_value=True,
    )

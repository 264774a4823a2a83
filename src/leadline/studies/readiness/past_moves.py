"""What each release of a history did to the references, from its scores and the team's decisions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from leadline.core.cases import HELD_OUT, same_value
from leadline.core.errors import InputError
from leadline.core.studies import ReferenceMove
from leadline.results.history import RESTORED
from leadline.results.scoresheets import Header
from leadline.studies.readiness.accepted import Decision
from leadline.studies.readiness.explain.explanations import cause_in_words
from leadline.studies.readiness.study import ReadinessStudy


def past_moves(study: ReadinessStudy, releases: Mapping[str, Header]) -> list[ReferenceMove]:
    """The references that differ from each of these releases to the next. No held-out case is named.

    Only the causes need data. They are not traced where an earlier release merely grew, so that a year of
    weekly releases costs no more than a few.
    """
    hidden = {case for header in releases.values() for case in header.held_out}
    found: list[ReferenceMove] = []
    off: dict[str, ReferenceMove] = {}  # Where the release before did not give the accepted value.
    for (_, before), (name, after) in pairwise(releases.items()):
        moves = list(_moves(study, name, before, after, off))
        off |= {each.case: each for each in moves}
        off = {case: each for case, each in off.items() if each.decision in ("defect", "undecided")}
        shown = [each for each in moves if each.case not in hidden]
        if any(each.decision not in ("grown", "") or name == study.config.release for each in shown):
            with suppress(InputError):
                shown = _with_causes(study, before, after, shown)
        found += shown
        found += [
            ReferenceMove(HELD_OUT, name, "", "", [], each.decision) for each in moves if each.case in hidden
        ]
    return found


def _moves(
    study: ReadinessStudy, name: str, before: Header, after: Header, off: Mapping[str, ReferenceMove]
) -> Iterator[ReferenceMove]:
    for case, value in after.observed.items():
        was, facts = before.observed.get(case, value), after.facts(case)
        if same_value(was, value):
            continue
        move = ReferenceMove(case, name, was, value, [], "")
        if facts.undecided:
            yield replace(move, decision="undecided")
        elif decision := _decision(study, case, before, after):
            yield replace(move, decision=decision.reason, why=decision.why, date=decision.date)
        elif case in off:
            yield replace(move, decision=RESTORED, why=off[case].why)
        elif facts.follows_release:
            yield move


def _decision(study: ReadinessStudy, case: str, before: Header, after: Header) -> Decision | None:
    """That on the later release, or else the last that moved the reference on a release between the two."""
    if not (file := study.key.stored) or case not in file.questions:
        return None
    decisions = {each.release: each for each in file.questions[case].decisions}
    order, ends = list(file.releases), (before.data_version, after.data_version)
    first, last = (order.index(each) if each in order else len(order) for each in ends)
    skipped = (decisions[each] for each in reversed(order[first + 1 : last]) if each in decisions)
    return decisions.get(after.data_version or "") or next((d for d in skipped if d.reason != "defect"), None)


def _with_causes(
    study: ReadinessStudy, before: Header, after: Header, moves: list[ReferenceMove]
) -> list[ReferenceMove]:
    from leadline.studies.readiness.tracing import trace  # It loads DuckDB.

    old, new = (_as_scored(study, header) for header in (before, after))
    moved = {each.case for each in moves}
    traced = trace(old, new, [question for question in new.questions if question.id in moved])
    causes = {each.case: each.causes for each in traced.cases}
    return [
        replace(each, causes=own, changes=[cause_in_words(cause, traced.tables) for cause in own])
        for each in moves
        for own in [causes.get(each.case, [])]
    ]


def _as_scored(study: ReadinessStudy, header: Header) -> ReadinessStudy:
    """Only a release with stored trials is opened, so that none is downloaded for a history."""
    for each in study.versions():
        release = each.config.release
        if release == header.data_version and each.sources.release(release).digest == header.data_hash:
            return each
    raise InputError(f"Release {header.data_version} is not at hand as it was scored.")

"""Adds a data release, and records why it moved a reference."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from leadline.core.cases import HELD_OUT
from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.core.privacy import is_hidden
from leadline.core.studies import ReferenceMove
from leadline.data.releases.extracts import Extract
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness.accepted import REASONS, Accepted, AcceptedFile, Decision, Move, Reason, Value
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.config import Source
from leadline.studies.readiness.explain.changes import TableChange
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import LASTING, as_marked, finds_nothing, same_reference
from leadline.studies.readiness.study import ReadinessStudy
from leadline.studies.readiness.tracing import trace, traced_moves, with_causes

Dated = TypeVar("Dated", Accepted, Decision)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AddedRelease:
    release: str
    previous: str
    tables: Sequence[TableChange]
    """How it differs from the previous release."""
    references: Sequence[ReferenceMove]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def admit(old: ReadinessStudy, name: str, source: str, extract: Extract) -> AddedRelease:
    """Keep the release, and note it in the accepted references. The caller then lists it."""
    if name in old.config.releases:
        raise InputError(
            f"study={old.config.name} already lists {name}. Give each release a name of its own, or add "
            "--replace."
        )
    study = _listing(old, {**old.config.releases, name: source}, name)
    _require_new_name(study, name)
    return _admitted(study, list(old.config.releases)[-1], extract)


def admit_in_place(old: ReadinessStudy, name: str, source: str, extract: Extract) -> AddedRelease:
    """As `admit`, for a listed name. If the data differs, the old version becomes the `previous` release."""
    if not isinstance(old.config.releases.get(name), str):
        raise InputError(f"study={old.config.name} lists no source for {name}. Leave out --replace.")
    study = _listing(old, {**old.config.releases, name: source}, name)
    study.sources.added[name] = extract
    digest = study.sources.read(name).digest
    if (
        old.sources.is_lost(name)
        or digest == (old.sources.snapshot(name) or old.sources.release(name)).digest
    ):
        return _admitted(study, name, extract)
    if not old.sources.snapshot(name):
        old.keep_release(name)
    names = (f"{name}.replaced-{number}" for number in count(1))
    former = next(
        each for each in names if not (each in old.key.order or old.sources.manifest(each).exists())
    )
    listed = list(old.config.releases.items())
    at = list(old.config.releases).index(name)
    listed[at : at + 1] = [(former, old.config.releases[name]), (name, source)]
    study = _listing(old, dict(listed), name)
    # What was accepted and decided was said of the old version, so the new one does not vouch for itself.
    assert study.key.stored
    study.key.stored = _renamed(study.key.stored, name, former)
    study.key.order = study.key.stored.order(study.key.listed)
    write_atomically(manifest := old.sources.manifest(former), old.sources.manifest(name).read_bytes())
    try:
        return _admitted(study, former, extract)
    except BaseException:
        if manifest.read_bytes() == old.sources.manifest(name).read_bytes():
            manifest.unlink()
        raise


def _renamed(file: AcceptedFile, name: str, former: str) -> AcceptedFile:
    """New SQL is still run on the release of that name."""

    def moved(each: Dated) -> Dated:
        return each.model_copy(update={"release": former}) if each.release == name else each

    questions = {
        case: moved(entry).model_copy(update={"decisions": tuple(map(moved, entry.decisions))})
        for case, entry in file.questions.items()
    }
    releases = [new for each in file.releases for new in ((former, name) if each == name else (each,))]
    return file.model_copy(update={"questions": questions, "releases": tuple(releases)})


def _listing(old: ReadinessStudy, releases: dict[str, Source], name: str) -> ReadinessStudy:
    """The study as it will be, with `name` under test."""
    config = old.config.model_copy(update={"releases": releases, "release": name})
    study = type(old)(config, old.project, old.sandbox)
    unwritten = AcceptedFile(release=list(old.config.releases)[-1], releases=tuple(old.config.releases))
    study.key = AnswerKey(config, old.project, study.file, study.sources, study.sandbox, unwritten)
    return study


def _admitted(study: ReadinessStudy, previous: str, extract: Extract) -> AddedRelease:
    name = study.config.release
    study.sources.added[name] = extract
    study.sources.use(study.sources.read(name))
    refuse_given_gold(study)
    study.sources.database(name)
    accepted, moves = study.key.as_file(), traced_moves(study, name)
    try:
        tables = trace(study.at_version(previous), study, []).tables
    except InputError as error:
        log.warning("Its tables are not compared with those of %s: %s", previous, error)
        tables = []
    study.sources.keep(name)
    study.accept(accepted)
    return AddedRelease(name, previous, tables, moves)


def _require_new_name(study: ReadinessStudy, name: str) -> None:
    entries = study.key.stored.questions.values() if study.key.stored else ()
    if any(decision.release == name for entry in entries for decision in entry.decisions):
        raise InputError(
            f"{study.key.path} holds decisions on an earlier release {name}. Choose another name."
        )


def decide(
    study: ReadinessStudy, cases: Sequence[str] | None, reason: Reason, why: str, causes: Sequence[str] = ()
) -> tuple[list[str], Path]:
    """Decide on the release under test. It returns the cases, and the path to commit."""
    if reason not in REASONS or not why.strip():
        raise InputError(f"A decision needs a reason ({', '.join(REASONS)}), and a few words on why.")
    if causes and cases is not None:
        raise InputError("Name the cases or their causes, not both.")
    release, file = study.config.release, study.key.as_file()
    entries, made = dict(file.questions), []
    chosen = _chosen(study, cases)
    chosen = _caused_by(study, chosen, causes) if causes else chosen
    for question, move in chosen:
        before, after = _decided_values(study, question, move, reason, is_named=cases is not None)
        facts = {"release": release, "before": before, "after": after, "date": str(date.today())}
        decision = Decision.model_validate({"as": reason, "why": why.strip(), **facts})
        made.append((question, decision))
        others = [each for each in entries[question.id].decisions if each.release != release]
        decisions = sorted([*others, decision], key=lambda each: file.releases.index(each.release))
        entries[question.id] = entries[question.id].model_copy(update={"decisions": tuple(decisions)})
    path = study.accept(file.model_copy(update={"questions": entries}))
    for question, decision in made:
        _say_what_follows(question, decision)
    # To name a held-out case here would tell what its SQL reads.
    return [HELD_OUT if causes and is_hidden(question) else question.id for question, _ in chosen], path


def _caused_by(
    study: ReadinessStudy, moves: Sequence[tuple[Question, Move]], causes: Sequence[str]
) -> list[tuple[Question, Move]]:
    """A move that has another cause too is left, as the decision may not be true of that one."""
    found = {each.case: set(each.causes) for each in with_causes(study, moves)}
    chosen = [pair for pair in moves if found[pair[0].id] and found[pair[0].id] <= set(causes)]
    if idle := set(causes).difference(*(found[question.id] for question, _ in chosen)):
        shown = {" with ".join(sorted(found[each.id])) for each, _ in moves if not is_hidden(each)} - {""}
        raise InputError(
            f"Nothing undecided on {study.config.release} is moved by {some(sorted(idle))} alone. Give "
            f"--cause for each cause of a case. The causes are: {'; '.join(sorted(shown)) or 'none shown'}."
        )
    return chosen


def _chosen(study: ReadinessStudy, cases: Sequence[str] | None) -> list[tuple[Question, Move]]:
    study.require_cases(cases)
    release, moves = study.config.release, list(study.key.moves(study.questions))
    here = {question.id: (question, move) for question, move in moves if move.release == release}
    wanted = [case for case, (_, move) in here.items() if not move.decision] if cases is None else cases
    if wanted and all(case in here for case in wanted):
        return [here[case] for case in dict.fromkeys(wanted)]
    elsewhere = [
        move.release for question, move in moves if (question.id in wanted if wanted else not move.decision)
    ]
    cure = f"Try release={some(elsewhere)}." if set(elsewhere) - {release} else "See `leadline references`."
    if wanted:
        unmoved = some(case for case in wanted if case not in here)
        raise InputError(f"Release {release} does not move the reference of {unmoved}. {cure}")
    raise InputError(f"Nothing is left to decide on {release}. To replace a decision, name its cases. {cure}")


def _decided_values(
    study: ReadinessStudy, question: Question, move: Move, reason: Reason, *, is_named: bool
) -> tuple[Value, Value]:
    """The values before and after, with `DECLINED` where the decision says that the data has no answer."""

    def decided(value: Value, release: str) -> Value:
        if reason == "defect" or not same_reference(question, value, DECLINED):
            return value
        if value is not None:
            return DECLINED
        (result,) = study.key.results([question], release)
        # SQL that fails may only need mending, as after a renamed column, so its case must be named.
        lacks_data = is_named and LASTING.fullmatch(result.problem or "")
        return DECLINED if finds_nothing(result) or lacks_data else None

    before, after = decided(move.before, move.since), decided(move.after, move.release)
    kept = before if reason == "defect" else after
    try:
        if question.kind != "none" or kept is None:
            as_marked(question, kept)
    except ValueError as problem:
        raise InputError(
            f"{question.id} cannot be decided as {reason} on {move.release}, as it would have no reference: "
            f"{problem}. Give the question `since`, `until`, or `sql` by release. If the data can no longer "
            "answer it, decide it by its id."
        ) from None
    return before, after


def _say_what_follows(question: Question, decision: Decision) -> None:
    if is_hidden(question) or decision.reason == "defect":
        return
    if decision.after == DECLINED:
        log.info("%s has no answer on %s, so only declining is right there.", question.id, decision.release)
    elif question.kind == "none":
        log.warning(
            "%s has an answer on %s, and is left out there until you give it that answer's `kind` and `sql`. "
            "Keep its id and text, and add `bare: true`: this decision and its trials then stay.",
            question.id,
            decision.release,
        )
    elif decision.before == DECLINED and decision.reason == "grown":
        log.info(
            "%s has no answer before %s, so only declining is right there.", question.id, decision.release
        )

"""Takes drafts into a study: checks them again, holds some out, and accepts their references."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.phrases import some
from leadline.studies.readiness.answer_keys import AnswerKey
from leadline.studies.readiness.doubts import DoubtFinder
from leadline.studies.readiness.drafts import Draft, DraftsFile
from leadline.studies.readiness.question_files import append_entries
from leadline.studies.readiness.questions import Question, read_questions
from leadline.studies.readiness.references import as_reference, unsound, wording
from leadline.studies.readiness.set_aside import entry_of, save, set_aside_held_out
from leadline.studies.readiness.study import ReadinessStudy
from leadline.tracking.dvc_paths import keep_in_dvc, pin_of


@dataclass(frozen=True)
class AcceptedDrafts:
    accepted: list[str]
    held_out: list[str]
    """Those of the accepted that are held out."""
    flagged: dict[str, str]
    """The drafts that wait until they are named, each with its flags."""
    failed: dict[str, str]
    """The drafts that wait since they fail a check, each with the cause."""
    file: Path
    """The study's questions."""


def accept(
    study: ReadinessStudy,
    file: DraftsFile,
    ids: Sequence[str] | None,
    hold_out: float,
    seed: int,
    *,
    is_named: bool,
) -> AcceptedDrafts:
    """`is_named` says that a person chose these ids: doubts then stop none of them, and a failure stops all.

    The drafts leave their file last, so that a call that was killed is finished by the next.
    """
    drafts = _chosen(file, ids)
    flagged = {each.id: "; ".join(each.flags) for each in drafts if each.flags and not is_named}
    known = {each.id: each for each in study.all_questions()}
    done = {each.id for each in drafts if each.id in known and _same(each.question, known[each.id])}
    new = [each.question for each in drafts if each.id not in flagged and each.id not in done]
    failed = {each.id: "the study has another question with this id" for each in new if each.id in known}
    failed |= failures(study, [each for each in new if each.id not in failed])
    if failed and is_named:
        problems = [f"{case}: {cause}" for case, cause in failed.items()]
        raise InputError.listing(f"Nothing was accepted. Mend these in {file.path}", problems)
    new = [each for each in new if each.id not in failed]
    flagged |= {} if is_named else _in_doubt(study, new)
    new = with_held_out(
        [each for each in new if each.id not in flagged], study.all_questions(), hold_out, seed
    )
    path = study.project.path(study.config.questions)
    if new:
        _add(study, new, path)
    file.remove({*done, *(each.id for each in new)})
    return AcceptedDrafts(
        [each.id for each in new], [each.id for each in new if each.held_out], flagged, failed, path
    )


def _chosen(file: DraftsFile, ids: Sequence[str] | None) -> list[Draft]:
    if not (drafts := file.read()):
        raise InputError(f"No drafts wait in {file.path}. Write some: `leadline questions draft --count 50`.")
    if unknown := sorted(set(ids or ()) - {each.id for each in drafts}):
        raise InputError(f"{file.path} has no draft {some(unknown)}.")
    return [each for each in drafts if ids is None or each.id in ids]


def _same(one: Question, other: Question) -> bool:
    return _holding(one, False) == _holding(other, False)


def _holding(question: Question, held_out: bool) -> Question:
    return question.model_copy(update={"held_out": held_out})


def key_with(study: ReadinessStudy, new: Sequence[Question]) -> AnswerKey:
    """The study's answer key as it would be with these questions."""
    file = study.file.model_copy(update={"questions": (*study.all_questions(), *new)})
    return AnswerKey(study.config, study.project, file, study.sources, study.sandbox)


def failures(study: ReadinessStudy, new: Sequence[Question]) -> dict[str, str]:
    """By id, why the study would refuse a question. It must also be sound on the release under test."""
    # A person has just read them, so the causes may quote them.
    new = [_holding(each, False) for each in new]
    key, failed = key_with(study, new), {}
    for release in dict.fromkeys([key.anchor, study.config.release]):
        asked = key.asked_on(new, release)
        for question, result in zip(asked, key.results(asked, release), strict=True):
            is_source = release == key.anchor
            causes = unsound(question, result, [result.text] * is_source)
            try:
                if is_source:
                    as_reference(question, result)
            except ValueError as problem:
                causes = [str(problem)]
            if causes:
                failed[question.id] = f"on release {release}, {'; '.join(causes)}"
    earlier = {wording(each) for each in study.all_questions()}
    for question in (each for each in new if each.id not in failed):
        if wording(question) in earlier:
            failed[question.id] = "another question has the same text. Reword or remove it"
        earlier.add(wording(question))
    return failed


def _in_doubt(study: ReadinessStudy, new: Sequence[Question]) -> dict[str, str]:
    """A draft's own flags are not enough, as a person may have edited it, or a model written it."""
    key = study.key
    with DoubtFinder(study, key.anchor) as doubts:
        results = zip(new, key.results(new, key.anchor), strict=True)
        found = {each.id: "; ".join(doubts.of(each, result)) for each, result in results}
    return {case: doubt for case, doubt in found.items() if doubt}


def with_held_out(
    new: Sequence[Question], old: Sequence[Question], share: float, seed: int
) -> list[Question]:
    """Hold out random groups, as near to this share of the new questions as whole groups come.

    A group's questions give each other away, so a group that the study already has stays on its side.
    """
    groups = grouped(new, _group)
    held = {_group(each) for each in (*old, *new) if each.held_out}
    free = sorted(groups.keys() - held - set(map(_group, old)))
    random.Random(seed).shuffle(free)
    lacking = share * len(new) - sum(_group(each) in held for each in new)
    for group in free:
        if len(groups[group]) <= 2 * lacking:
            held.add(group)
            lacking -= len(groups[group])
    return [_holding(each, _group(each) in held) for each in new]


def _group(question: Question) -> str:
    return question.group or question.id


def _add(study: ReadinessStudy, new: Sequence[Question], path: Path) -> None:
    key, project = key_with(study, new), study.project
    references, ids = key.as_file(), {each.id for each in new}
    if key.stored:  # The entries of other questions stay as they are.
        kept = key.stored.only(lambda case: case not in ids).questions
        references = references.model_copy(update={"questions": references.questions | kept})
    study.keep_release(key.anchor)
    wanted, original = (*study.all_questions(), *new), path.read_bytes()
    append_entries(path, list(map(entry_of, new)))
    try:
        if read_questions(path, project.root).questions != wanted:
            raise InputError(f"{path} would not read back as it should. Keep the questions as YAML.")
    except InputError:
        write_atomically(path, original)
        raise
    if pin_of(path).exists():  # A spreadsheet with held-out questions.
        keep_in_dvc(project, path)
    save(project, key.path, references, wanted)
    set_aside_held_out(project, study.config.name, path, is_new=True)

"""Stores trials that were run elsewhere as a study's own. All is checked before anything is stored."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from leadline.core.cases import same_value
from leadline.core.cells import Cell
from leadline.core.disk.files import remove_folder, write_atomically
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.hashing import hash_json
from leadline.core.phrases import counted, some
from leadline.core.plans import AnyStudy, look_up
from leadline.core.privacy import is_hidden
from leadline.core.records import Json, Outcome, Record
from leadline.core.running.budget import Ledger
from leadline.core.storage.packs import write_pack
from leadline.core.storage.project import Project
from leadline.core.storage.store import remember
from leadline.core.trials import AgentSpec, Trial
from leadline.operations.config.building import build_setting
from leadline.operations.config.composition import composed
from leadline.operations.config.files import choices
from leadline.operations.config.request import CELL_GROUPS, Request
from leadline.operations.config.selection import Selection, select
from leadline.operations.running import run_missing
from leadline.report.numbers import csv_text
from leadline.studies.harmonization.fold_runs import fold_folders, read_fold_runs
from leadline.studies.harmonization.study import HarmonizationStudy
from leadline.studies.readiness.imported import ImportedStudy, read_references
from leadline.studies.readiness.packets import is_packet, read_packet
from leadline.studies.readiness.questions import read_questions
from leadline.studies.readiness.second_references import SecondReference
from leadline.studies.readiness.study import ReadinessStudy
from leadline.tracking.dvc_paths import keep_in_dvc, pin_of
from leadline.tracking.imported import ImportedTrial, read_imported

Labels = tuple[str, str, str]

log = logging.getLogger(__name__)


def import_runs(
    runs: Path | str,
    *overrides: str,
    project: Path | str = ".",
    references: Path | str | None = None,
    questions: Path | str | None = None,
) -> Evaluation:
    """Bring in trials that were run elsewhere, and return the study's scored results.

    Args:
        runs: A table of answers, a filled packet of questions, a folder of Claude Code transcripts, an
            Inspect AI log, or a folder of harmonization folds. A packet's code becomes second references.
        overrides: `study=NAME`, and any `model=`, `effort=` and `condition=` in place of what `runs` says.
        references, questions: The files that a new study takes its gold and its wording from.

    Raises:
        InputError: A file is bad, or does not fit the study. Nothing is stored.
    """
    gold = [Path(each) if each else None for each in (references, questions)]
    selection = import_trials(Project.find(project), Path(runs), gold[0], gold[1], Request.parse(overrides))
    evaluation = selection.stored()
    if selection.options.tracking and evaluation.results:
        from leadline.operations.tracking import track

        track(selection, evaluation)
    return evaluation


def import_trials(
    project: Project, runs: Path, references: Path | None, questions: Path | None, request: Request
) -> Selection:
    name = request.get("study") or ""
    if not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError("Say which study takes the trials, as in study=pilot. A new name makes a new study.")
    are_folds = bool(fold_folders(runs))
    is_filled_packet = is_packet(runs)
    trials = [] if are_folds or is_filled_packet else read_imported(runs)
    if are_folds and name not in choices(project, "study"):
        raise InputError(
            f"Fold runs are scored against a harmonization study's gold. Write conf/study/{name}.yaml first."
        )
    with _study_file(project, name, references, questions):
        selection = select(project, request.without(*CELL_GROUPS), reads_gold=not is_filled_packet)
        study = selection.study
        if are_folds:
            if not isinstance(study, HarmonizationStudy):
                raise InputError(f"{runs} holds fold runs, and study={name} is not a harmonization study.")
            trials = read_fold_runs(runs, study)
        seconds: list[SecondReference] = []
        if is_filled_packet:
            trials, seconds = _from_packet(runs, study, request)
        groups = _grouped(trials, request)
        if references:
            _require_same_references(study, references)
        asked = selection.options.cases or study.case_ids()
        cells = [_cell(study, labels, trials, asked) for labels, trials in groups.items()]
        records = [_records(study, *pair) for pair in zip(cells, groups.values(), strict=True)]
    if seconds and isinstance(study, ReadinessStudy):
        path = study.add_second_references(seconds)
        log.info("Added %s. Commit %s.", counted(len(seconds), "second reference"), path)
    if not trials:
        return replace(selection, filters=[])  # There are no results to show.
    for cell, own in zip(cells, records, strict=True):
        _store(selection, cell, own)
    if study.held_out_ids():  # The packs hold their answers.
        keep_in_dvc(project, project.imported(name))
    log.info(
        "Imported %d trials into study=%s. Commit data/imported/ to share them.", sum(map(len, records)), name
    )
    return selection


def _store(selection: Selection, cell: Cell, records: Sequence[Record]) -> None:
    study, store = selection.study, selection.study.project.store
    for record in records:
        with store.claim(record.key, wait=True):
            if record.outcome.status != "error" or not store.latest(record.key):
                store.save(record)
    remember(store, cell)
    stages = (stage for result in look_up(study, cell) for stage in result.stages)
    if any(stage.trial.contestant.agent and not stage.record for stage in stages):
        # An imported program is run again like any other, which is free.
        answered = replace(cell, cases=tuple(sorted({record.labels["case"] for record in records})))
        run_missing([replace(selection, cells=[answered])], Ledger.open(store, 0))
        remember(store, cell)  # The run noted only the answered cases as asked.
    _pack(study, cell)


def _from_packet(
    path: Path, study: AnyStudy, request: Request
) -> tuple[list[ImportedTrial], list[SecondReference]]:
    if not isinstance(study, ReadinessStudy):
        raise InputError(f"{path} is a packet of questions. Name the study that wrote it, with study=NAME.")
    # Questions on different releases may share their wording. The one on this release comes last, and counts.
    here = study.key.asked_on(study.all_questions(), study.config.release)
    trials, seconds = read_packet(path, [*study.all_questions(), *here], request.get("model"))
    asked = {each.id for each in study.key.asked_on(study.questions, study.config.release)}
    if unasked := sorted({each.case for each in seconds} - asked):
        raise InputError(
            f"{path} has code for {some(unasked)}, which these overrides leave out, so it cannot be checked. "
            "Import it with the packet's release=, and without cases=."
        )
    study.require_agreement(seconds, path)
    study.second_references = study.second_references.with_added(seconds)  # They may mend stored ones.
    return trials, seconds


def _pack(study: AnyStudy, cell: Cell) -> None:
    """Packs of one name are numbered, so that every clone knows which import is the latest."""
    folder, ending = study.project.imported(cell.study), f"-{cell.fingerprint[:8]}.zip"
    earlier = sorted(folder.glob(f"{cell.name}+[0-9][0-9][0-9]-*.zip"))
    number = int(earlier[-1].name.split("+")[1][:3]) if earlier else 0
    if not (earlier and earlier[-1].name.endswith(ending)):
        number += 1
    pack = folder / f"{cell.name}+{number:03}{ending}"
    write_pack(pack, cell, look_up(study, cell), study.project.store)
    for same in (each for each in earlier if each.name.endswith(ending) and each != pack):
        same.unlink()


def _grouped(trials: Sequence[ImportedTrial], request: Request) -> dict[Labels, list[ImportedTrial]]:
    groups: dict[Labels, list[ImportedTrial]] = {}
    seen: dict[object, str] = {}
    for trial in trials:
        model, effort, condition = (request.get(group) or trial.labels.get(group) for group in CELL_GROUPS)
        if not (model and condition):
            raise InputError(
                f"{trial.where} names no {'condition' if model else 'model'}. Give model= and condition=."
            )
        labels = (model, effort or "default", condition)
        if (first := seen.setdefault((labels, trial.case, trial.repeat), trial.where)) != trial.where:
            raise InputError(f"{trial.where} is the same trial as {first}. Give each repeat its own number.")
        groups.setdefault(labels, []).append(trial)
    return groups


@contextmanager
def _study_file(
    project: Project, name: str, references: Path | None, questions: Path | None
) -> Iterator[None]:
    """Write a new study's files, and take them back if the import fails."""
    if name in choices(project, "study"):
        if questions:
            raise InputError(f"study={name} exists. Name its questions in conf/study/{name}.yaml.")
        yield
        return
    if not references:
        raise InputError(
            f"study={name} is new, so it needs REFERENCES: id, tier, kind, tol_abs, tol_rel, reference."
        )
    rows = [
        question.model_dump()
        | {"tol_abs": question.tol.abs, "tol_rel": question.tol.rel, "reference": value}
        | {"parts": json.dumps(question.marking["parts"]) if question.parts else None}
        for question, value in read_references(references)
    ]
    worded = read_questions(questions).model_dump_json(indent=2, exclude_defaults=True) if questions else None
    folder, study_file = project.imported(name), project.root / "conf" / "study" / f"{name}.yaml"
    was_there = folder.exists()
    lines = ["kind: readiness", f"_target_: {ImportedStudy.__module__}.{ImportedStudy.__name__}"]
    try:
        columns = ["id", "tier", "kind", "tol_abs", "tol_rel", "reference"]
        columns += [key for key in ("unit", "parts") if any(row[key] for row in rows)]
        write_atomically(folder / "references.csv", csv_text(columns, rows))
        lines.append(f"references: data/imported/{name}/references.csv")
        if worded:
            write_atomically(folder / "questions.json", worded + "\n")
            lines.append(f"questions: data/imported/{name}/questions.json")
        write_atomically(study_file, "\n".join(lines) + "\n")
        yield
    except BaseException:
        study_file.unlink(missing_ok=True)
        if not was_there:
            remove_folder(folder)
            pin_of(folder).unlink(missing_ok=True)
        raise


def _require_same_references(study: AnyStudy, path: Path) -> None:
    own = {case.id: case for case in study.checked_cases}
    problems = []
    for question, reference in read_references(path):
        case = own.get(question.id)
        if case and is_hidden(case) and not same_value(case.reference, reference):
            problems.append(f"{question.id}: its held-out reference differs")
        elif not case or not same_value(case.reference, reference):
            problems.append(
                f"{question.id}: {reference} here, {case.reference if case else 'absent'} in the study"
            )
        elif case.marking != question.marking:
            problems.append(f"{question.id}: its kind or tolerance differs")
    if problems:
        heading = f"{path} does not hold the references of study={study.config.name}. Import under a new name"
        raise InputError.listing(heading, problems)


def _cell(study: AnyStudy, labels: Labels, trials: Sequence[ImportedTrial], asked: Sequence[str]) -> Cell:
    model, effort, condition = labels
    # Keyed by content: the same import twice adds nothing, and a corrected one overwrites nothing.
    identity: Json = {"imported": hash_json([labels, sorted(map(_content_hash, trials))])}
    by_model = any(trial.outcome.usage.usd or trial.outcome.turns for trial in trials)
    role = trials[0].role or ("model" if by_model else "agent")
    contestant = AgentSpec(model=model, effort=effort, role=role, identity=identity)
    answered = {trial.case for trial in trials}
    if absent := [each for each in asked if each not in answered]:
        log.warning(
            "%s has no trial of %s, which count as missing. If they were not asked, import with cases=.",
            " / ".join(labels),
            some(absent),
        )
    cases = tuple(sorted({*asked, *answered}))
    repeats = max(trial.repeat for trial in trials)
    return Cell(
        study.config.name, contestant, condition, _setting(study, condition), repeats, cases, study.factors()
    )


def _content_hash(trial: ImportedTrial) -> str:
    outcomes = [each.model_dump(mode="json") for each in (trial.outcome, trial.then) if each]
    return hash_json([trial.case, trial.repeat, *outcomes, *trial.faults])


def _setting(study: AnyStudy, condition: str) -> Json:
    config = composed(study.project, Request().choosing(study=study.config.name, condition=condition))
    return build_setting(condition, config["condition"], study)


def _records(study: AnyStudy, cell: Cell, trials: Sequence[ImportedTrial]) -> list[Record]:
    cases = {case.id: case for case in study.checked_cases}
    records: dict[str, Record] = {}
    for each in trials:
        if each.case not in cases or not (trial := study.trial(cell, cases[each.case], each.repeat)):
            raise InputError(f"{each.where}: study={cell.study} has no case {each.case}.")
        if set(trial.case.input.outputs) - set(each.outcome.files):
            raise InputError(
                f"study={cell.study} scores the files that a trial leaves, and this import brings none. "
                "Share its trials with `dvc push` and `dvc pull`."
            )
        if twin := records.get(trial.key):
            raise InputError(
                f"{each.where}: {each.case} has the same text as {twin.labels['case']}, so their answers "
                "cannot be told apart. Reword one."
            )
        records[trial.key] = first = _record(cell, each, trial, each.outcome)
        if each.then:
            for later in study.follow_up(cell, trial, first):
                records[later.key] = _record(cell, each, later, each.then)
    return list(records.values())


def _record(cell: Cell, source: ImportedTrial, trial: Trial, outcome: Outcome) -> Record:
    labels = {**cell.factors, **cell.labels, "case": source.case}
    environment = {"sandbox": "elsewhere", **source.environment}
    return Record(key=trial.key, keyed=trial.keyed, labels=labels, outcome=outcome, environment=environment)

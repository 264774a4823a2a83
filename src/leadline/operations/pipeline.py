"""The stages of `dvc.yaml`. They score the cells that a study lists, and pack every paid trial.

Each stage is a process of its own, so it imports only what it uses.
"""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.agents import is_offline
from leadline.core.cells import DATA, Cell, file_name
from leadline.core.disk.files import write_atomically, write_json
from leadline.core.errors import InputError, LeadlineError
from leadline.core.evaluations import Evaluation, code_hash
from leadline.core.findings import Table
from leadline.core.hashing import hash_json, hash_source
from leadline.core.plans import AnyStudy, first_trials, look_up
from leadline.core.running.budget import Ledger
from leadline.core.storage.packs import restore_packs, write_pack
from leadline.core.storage.project import Project
from leadline.core.targets import locate, own_sources
from leadline.core.user_modules import imported_files, modules_of
from leadline.operations.config.files import pipeline_studies
from leadline.operations.config.release_names import mend_params
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, restore_pulled, select
from leadline.operations.packing import Unlisted, paid_results
from leadline.operations.run import Leftover
from leadline.operations.running import Display, no_display, run_missing, spending
from leadline.studies.leaks import refuse_pinned_keys
from leadline.tracking.mlflow.location import Location

if TYPE_CHECKING:
    from leadline.results.history import History

PLAN_FORMAT = 1

log = logging.getLogger(__name__)


def plan_all(project: Project) -> None:
    """Pin and plan every study in one process, as `dvc repro` runs this even when nothing has changed."""
    write_atomically(project.root / "data" / "code.sha256", code_hash() + "\n")
    for folder in ("pinned", "plans"):
        (project.root / "data" / folder).mkdir(exist_ok=True)
    names, selections = pipeline_studies(project), []
    for name in names:
        selections.append(selection := select(project, Request.parse([f"study={name}"])))
        mend_params(project, name, selection.study.factors().get(DATA))
        pin(selection)
        plan(selection)
    # The copy of a study that has left the pipeline may be the only one. It stays, so DVC still shares it.
    for copy in (project.root / "data" / "pinned").iterdir():
        if selections and copy not in map(project.pinned, names):
            refuse_pinned_keys(selections[0].study, copy)
    # DVC skips a report that is up to date, though a new or shared MLflow store may lack its runs.
    location = Location.of(project)
    if not (location.is_in_project and location.database and location.database.exists()):
        for selection in selections:
            if selection.options.tracking and _report_page(selection).exists():
                with suppress(LeadlineError):  # Trials are missing, so the report stage will run.
                    _track(selection, _pinned_evaluation(selection))


def pin(selection: Selection) -> None:
    """Copy the study's data, and hash the user's code that grades it. Either may lie anywhere."""
    study = selection.study
    folder = study.project.pinned(study.config.name)
    # `dvc.yaml` lists gold/STUDY as a dependency, and a user's own study may have no such folder.
    for needed in (folder, study.project.root / "gold" / study.config.name):
        needed.mkdir(parents=True, exist_ok=True)
    study.pin(folder)
    refuse_pinned_keys(study, folder)
    write_json(folder / "hashes.json", {"format": PLAN_FORMAT, **study.hashes()})
    write_json(folder / "own.json", {"format": PLAN_FORMAT, "code": _grading_code_hash(study)})


def _grading_code_hash(study: AnyStudy) -> str:
    with modules_of(study.project):
        code = [type(study), *(locate(values.get("_target_")) for values in study.config.scorers.values())]
        sources = [hash_source(path) for each in code for path in own_sources(each)]
        sources += map(hash_source, imported_files())
    return hash_json(sorted(set(sources)))


def plan(selection: Selection) -> None:
    """Write all that decides the study's packs, so that DVC knows when to run it again."""
    study = selection.study
    restore_pulled(study.project, study.config.name)
    cells = {
        name: {f"{trial.case.id} r{trial.repeat}": trial.key for trial in first_trials(version, cell)}
        for name, version, cell in _packed_cells(selection)
    }
    planned_keys = {key for keys in cells.values() for key in keys.values()}
    # One hash for each, as DVC stores and sends the whole plan again whenever it changes.
    past = {
        _pack_name(each, cell): hash_json(_past_keys(each.study, cell, planned_keys))
        for each in _past_versions(selection)
        for cell in each.cells
    }
    # The specification's hash stands for follow-up trials, whose keys depend on outputs still to come.
    planned = {
        "format": PLAN_FORMAT,
        "spec_hash": study.spec_hash,
        "factors": study.factors(),
        "cells": cells,
        **({"past": past} if past else {}),
        "unlisted": _unlisted(selection).digest,
    }
    write_json(study.project.root / "data" / "plans" / f"{study.config.name}.json", planned)


def _past_keys(study: AnyStudy, cell: Cell, planned: set[str]) -> list[str]:
    """The pipeline runs only offline agents there. Any other's pack changes only by a run by hand."""
    keys = [trial.key for trial in first_trials(study, cell)]
    if is_offline(cell.contestant.role):
        return keys
    return [key for key in keys if key not in planned and study.project.store.result(key)]


def _unlisted(selection: Selection) -> Unlisted:
    study, listed = selection.study, set[str]()
    if paid := list(paid_results(study.project.store)):
        results = (each for _, version, cell in _packed_cells(selection) for each in look_up(version, cell))
        listed = {stage.trial.key for result in results for stage in result.stages}
    return Unlisted(study.project, study.config.name, pipeline_studies(study.project), listed, paid)


def run_and_pack(selection: Selection, display: Display = no_display) -> bool:
    """Run the missing trials, pack each cell into one file, and return whether every trial is there."""
    study, project = selection.study, selection.study.project
    with spending(project, Request()) as ledger:
        run_missing(_versions(selection), ledger, display)
        for past in _past_versions(selection):
            _run_offline(past, ledger, display)
            for cell in past.cells:
                if results := [each for each in look_up(past.study, cell) if each.complete]:
                    pack = project.packs(study.config.name) / f"{_pack_name(past, cell)}.zip"
                    write_pack(pack, cell, results, project.store)
    complete = True
    for name, version, cell in _packed_cells(selection):
        results = look_up(version, cell)
        write_pack(project.packs(study.config.name) / f"{name}.zip", cell, results, project.store)
        complete &= all(result.complete for result in results)
    _unlisted(selection).write()
    if not complete and (left := Leftover.of([each.planned() for each in _versions(selection)], ledger)):
        log.warning("%s", left)
    return complete


def _versions(selection: Selection) -> list[Selection]:
    return [*map(selection.on, selection.study.pipeline_versions()), selection]


def _past_versions(selection: Selection) -> Iterator[Selection]:
    """One that today's questions do not fit is passed over. Its paid trials are still packed, as unlisted."""
    for study in selection.study.past_versions():
        try:
            if study.checked_cases:
                yield selection.on(study)
        except InputError as error:
            log.warning("%s is left out of the history: %s", "-".join(study.factors().values()), error)


def _run_offline(past: Selection, ledger: Ledger, display: Display) -> None:
    """Nothing is bought for a past version, and nothing about one stops the pipeline."""
    try:
        if cells := [cell for cell in past.cells if is_offline(cell.contestant.role)]:
            run_missing([replace(past, cells=cells)], ledger, display)
    except InputError as error:
        log.warning("Nothing was run on %s: %s", "-".join(past.study.factors().values()), error)


def _packed_cells(selection: Selection) -> Iterator[tuple[str, AnyStudy, Cell]]:
    """Each cell of each version that the pipeline runs, with its pack's name."""
    for each in _versions(selection):
        for cell in each.cells:
            yield cell.name if each is selection else _pack_name(each, cell), each.study, cell


def _pack_name(other: Selection, cell: Cell) -> str:
    # The + stays, or the releases v1+fix and v1-fix would share a pack.
    parts = "-".join(other.study.factors().values()).split("+")
    return f"{cell.name}@{'+'.join(map(file_name, parts))}"


def report(selection: Selection) -> Evaluation:
    """Grade the pinned trials once, and from that write the scores, the report and MLflow's runs."""
    from leadline.report.story import story_findings
    from leadline.report.writing import write_report

    evaluation = _pinned_evaluation(selection)
    history = _pinned_history(selection, evaluation)
    _write_scores(evaluation, history)
    root, name = selection.study.project.root, selection.study.config.name
    folder = root / "reports" / name
    numbers = write_report(evaluation, folder, story_findings(evaluation, history), pinned=True)
    shutil.copyfile(folder / numbers["figure_files"][0], root / "plots" / name / "headline.png")
    if selection.options.tracking:
        _track(selection, evaluation)
    return evaluation


def _pinned_history(selection: Selection, evaluation: Evaluation) -> "History":
    """From the pipeline's own cells and git's commits alone, so that every clone has the same."""
    from leadline.operations.evidence import confirmations_among
    from leadline.operations.history import history_of
    from leadline.operations.scored_versions import Scored, tried_scores
    from leadline.results.history import History
    from leadline.results.versions import INPUTS

    if not evaluation.has_versions:
        return History(selection.study.config.name, [], confirmations=confirmations_among([evaluation]))
    earlier = map(_pinned_evaluation, _versions(selection)[:-1])
    past = [each for each in map(tried_scores, _past_versions(selection)) if each.sheet.rows]
    history = history_of(selection.study, [*past, *map(Scored.of, [*earlier, evaluation])], Request())
    # A version that goes by its commit would change its name once this report is committed.
    return replace(history, versions=[each for each in history.versions if INPUTS not in each.parts])


def _write_scores(evaluation: Evaluation, history: "History") -> None:
    from leadline.operations.plan import note_scored
    from leadline.operations.sheets import for_git
    from leadline.report.history import history_csv
    from leadline.report.numbers import case_plot_csv, cell_plot_csv, metrics_json
    from leadline.results.scoresheets import ScoreSheet

    study = evaluation.study
    root, name = study.project.root, study.config.name
    write_json(root / "metrics" / f"{name}.json", metrics_json(evaluation))
    write_atomically(root / "plots" / name / "cells.csv", cell_plot_csv(evaluation))
    write_atomically(root / "plots" / name / "cases.csv", case_plot_csv(evaluation))
    write_atomically(root / "plots" / name / "history.csv", history_csv(history))
    sheet = for_git(study, ScoreSheet.from_evaluation(evaluation))
    write_atomically(root / "data" / "scores" / f"{name}.json", sheet.to_text())
    note_scored(study)


def _report_page(selection: Selection) -> Path:
    return Path(selection.study.project.root, "reports", selection.study.config.name, "index.html")


def _track(selection: Selection, evaluation: Evaluation) -> None:
    """MLflow is only a view, so a server that is down must not keep other studies from their reports."""
    from leadline.operations.tracking import export_versions, track
    from leadline.tracking.mlflow.export import export

    if len(selection.study.versions()) == 1:
        track(selection, evaluation, _report_page(selection))
        return
    try:
        export(evaluation, _report_page(selection))
        export_versions(selection)  # A decision may have changed earlier versions' scores.
    except LeadlineError as failure:
        log.warning("%s", failure)


def check(project: Project) -> None:
    """The last stage fails on a bad result. An earlier one would leave the old report looking current."""
    faults = [
        f"{name} is not {quality}: see reports/{name}/index.html"
        for name in pipeline_studies(project)
        for quality in ("valid", "complete")
        if not _metrics(project, name)[quality]
    ]
    if faults:
        raise LeadlineError("\n".join(faults))


def metric_tables(project: Project) -> Iterator[Table]:
    for name in pipeline_studies(project):
        metrics = _metrics(project, name)
        cells = {cell: numbers for cell, numbers in metrics.items() if isinstance(numbers, dict)}
        columns = list(dict.fromkeys(column for numbers in cells.values() for column in numbers))
        rows = [[cell, *map(numbers.get, columns)] for cell, numbers in cells.items()]
        yield Table(f"{name}: the report is reports/{name}/index.html", ["cell", *columns], rows)


def _metrics(project: Project, study: str) -> dict[str, Any]:
    metrics: dict[str, Any] = json.loads((project.root / "metrics" / f"{study}.json").read_bytes())
    return metrics


def _pinned_evaluation(selection: Selection) -> Evaluation:
    restore_packs(selection.study.project, selection.study.config.name)
    evaluation = selection.planned()
    if not all(result.complete for result in evaluation.results):
        name = selection.study.config.name
        raise LeadlineError(f"Trials of {name} are missing. Run `dvc pull`, or `dvc repro -f run@{name}`.")
    return evaluation

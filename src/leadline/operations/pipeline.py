"""The stages of `dvc.yaml`. They score the cells that a study lists, and pack every paid trial.

Each stage is a process of its own, so it imports only what it uses.
"""

import json
import logging
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from leadline.core.cells import Cell, file_name
from leadline.core.disk.files import write_atomically, write_json
from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Table
from leadline.core.hashing import hash_json, hash_source
from leadline.core.plans import AnyStudy, first_trials, look_up
from leadline.core.storage.packs import restore_packs, write_pack
from leadline.core.storage.project import Project
from leadline.core.targets import locate, own_sources
from leadline.core.user_modules import imported_files, modules_of
from leadline.operations.config.selection import Selection, pipeline_studies, restore_pulled, select
from leadline.operations.leftovers import Leftover
from leadline.operations.packing import Unlisted
from leadline.operations.running import Display, no_display, run_missing, spending
from leadline.studies.leaks import refuse_pinned_keys

if TYPE_CHECKING:
    from leadline.results.history import History

PLAN_FORMAT = 1

log = logging.getLogger(__name__)


def pin(selection: Selection) -> None:
    study = selection.study
    folder = study.project.pinned(study.config.name)
    # `dvc.yaml` lists gold/STUDY as a dependency, and a user's own study may have no such folder.
    for needed in (folder, study.project.root / "gold" / study.config.name):
        needed.mkdir(parents=True, exist_ok=True)
    study.pin(folder)
    refuse_pinned_keys(study, folder)
    write_json(folder / "hashes.json", {"format": PLAN_FORMAT, **study.hashes()})
    write_json(folder / "own.json", {"format": PLAN_FORMAT, **_own_inputs(selection)})


def _own_inputs(selection: Selection) -> dict[str, str]:
    """Hashes of what DVC cannot watch, as it may lie anywhere: agents, mounts, scorers, the store."""
    study = selection.study
    with modules_of(study.project):
        code = [type(study), *(locate(values.get("_target_")) for values in study.config.scorers.values())]
        sources = [hash_source(path) for each in code for path in own_sources(each)]
        sources += map(hash_source, imported_files())
    keys = [trial.key for cell in selection.cells for trial in first_trials(study, cell)]
    restore_pulled(study.project, study.config.name)
    return {
        "code": hash_json(sorted(set(sources))),
        "trials": hash_json(keys),
        "unlisted": _unlisted(selection).digest,
    }


def _unlisted(selection: Selection) -> Unlisted:
    study = selection.study
    results = (result for _, version, cell in _packed_cells(selection) for result in look_up(version, cell))
    listed = {stage.trial.key for result in results for stage in result.stages}
    return Unlisted(study.project, study.config.name, pipeline_studies(study.project), listed)


def plan(selection: Selection) -> None:
    study = selection.study
    cells = {
        name: {f"{trial.case.id} r{trial.repeat}": trial.key for trial in first_trials(version, cell)}
        for name, version, cell in _packed_cells(selection)
    }
    # The specification's hash stands for follow-up trials, whose keys depend on outputs still to come.
    planned = {
        "format": PLAN_FORMAT,
        "spec_hash": study.spec_hash,
        "factors": study.factors(),
        "cells": cells,
        "unlisted": _unlisted(selection).digest,
    }
    write_json(study.project.root / "data" / "plans" / f"{study.config.name}.json", planned)


def run_and_pack(selection: Selection, display: Display = no_display) -> bool:
    """Run the missing trials, pack each cell into one file, and return whether every trial is there."""
    study, project = selection.study, selection.study.project
    with spending(project, []) as ledger:
        run_missing(_versions(selection), ledger, display)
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


def _packed_cells(selection: Selection) -> Iterator[tuple[str, AnyStudy, Cell]]:
    """Each cell of each version that the pipeline runs, with its pack's name."""
    for each in _versions(selection):
        version = "" if each is selection else "@" + file_name("-".join(each.study.factors().values()))
        yield from ((cell.name + version, each.study, cell) for cell in each.cells)


def pinned_history(selection: Selection, evaluation: Evaluation) -> "History":
    """From the pipeline's own cells and git's commits alone, so that every clone has the same."""
    from leadline.operations.history import history_of
    from leadline.results.history import History

    if not evaluation.has_versions:
        return History(selection.study.config.name, [])
    earlier = map(_pinned_evaluation, _versions(selection)[:-1])
    return history_of(selection.study, [*earlier, evaluation])


def score(selection: Selection) -> None:
    from leadline.operations.plan import note_scored
    from leadline.operations.sheets import for_git
    from leadline.report.numbers import case_plot_csv, cell_plot_csv, metrics_json
    from leadline.results.history_views import history_csv
    from leadline.results.scoresheets import ScoreSheet

    evaluation = _pinned_evaluation(selection)
    root, name = selection.study.project.root, selection.study.config.name
    write_json(root / "metrics" / f"{name}.json", metrics_json(evaluation))
    write_atomically(root / "plots" / name / "cells.csv", cell_plot_csv(evaluation))
    write_atomically(root / "plots" / name / "cases.csv", case_plot_csv(evaluation))
    write_atomically(
        root / "plots" / name / "history.csv", history_csv(pinned_history(selection, evaluation))
    )
    sheet = for_git(selection.study, ScoreSheet.from_evaluation(evaluation))
    write_atomically(root / "data" / "scores" / f"{name}.json", sheet.to_text())
    note_scored(selection.study)


def write_pinned_report(selection: Selection) -> Evaluation:
    from leadline.report.writing import write_report
    from leadline.results.history_views import history_findings

    evaluation = _pinned_evaluation(selection)
    root, name = selection.study.project.root, selection.study.config.name
    selection.study.pinned_only = True
    numbers = write_report(
        evaluation, root / "reports" / name, history_findings(pinned_history(selection, evaluation))
    )
    shutil.copyfile(
        root / "reports" / name / numbers["figure_files"][0], root / "plots" / name / "headline.png"
    )
    return evaluation


def export(project: Project) -> None:
    """The last stage fails on a bad result. An earlier one would leave the old report looking current."""
    names = pipeline_studies(project)
    for name in names:
        _export(select(project, [f"study={name}"]))
    faults = [
        f"{name} is not {quality}: see reports/{name}/index.html"
        for name in names
        for quality in ("valid", "complete")
        if not _metrics(project, name)[quality]
    ]
    if faults:
        raise LeadlineError("\n".join(faults))


def _export(selection: Selection) -> None:
    if not selection.options.tracking:
        return
    from leadline.operations.export import export_versions
    from leadline.tracking.mlflow.export import export as export_to_mlflow

    page = selection.study.project.root / "reports" / selection.study.config.name / "index.html"
    export_to_mlflow(_pinned_evaluation(selection), [page] if page.exists() else [])
    if len(selection.study.versions()) > 1:  # A decision may have changed earlier versions' scores.
        export_versions(selection)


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

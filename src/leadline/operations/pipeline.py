"""The stages of `dvc.yaml`. They cover the cells that a study lists, whatever else the store holds.

Each stage is a process of its own, so it imports only what it uses.
"""

import json
import shutil
from collections.abc import Iterator
from typing import Any

from leadline.core.disk.files import write_atomically, write_json
from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Table
from leadline.core.hashing import hash_json, hash_source
from leadline.core.plans import first_trials, look_up
from leadline.core.storage.packs import restore_packs, write_pack
from leadline.core.storage.project import Project
from leadline.core.targets import locate, own_sources
from leadline.core.user_modules import imported_files, modules_of
from leadline.operations.config.selection import Selection, pipeline_studies, select
from leadline.operations.running import Display, no_display, run_missing, spending

PLAN_FORMAT = 1


def pin(selection: Selection) -> None:
    study = selection.study
    folder = study.project.pinned(study.config.name)
    # `dvc.yaml` lists gold/STUDY as a dependency, and a user's own study may have no such folder.
    for needed in (folder, study.project.root / "gold" / study.config.name):
        needed.mkdir(parents=True, exist_ok=True)
    study.pin(folder)
    write_json(folder / "hashes.json", {"format": PLAN_FORMAT, **study.hashes()})
    write_json(folder / "own.json", {"format": PLAN_FORMAT, **_own_inputs(selection)})


def _own_inputs(selection: Selection) -> dict[str, str]:
    """Hashes of what DVC cannot watch, as it may lie anywhere: agents, mounts, scorers and the study."""
    study = selection.study
    with modules_of(study.project):
        code = [type(study), *(locate(values.get("_target_")) for values in study.config.scorers.values())]
        sources = [hash_source(path) for each in code for path in own_sources(each)]
        sources += map(hash_source, imported_files())
    keys = [trial.key for cell in selection.cells for trial in first_trials(study, cell)]
    return {"code": hash_json(sorted(set(sources))), "trials": hash_json(keys)}


def plan(selection: Selection) -> None:
    study = selection.study
    cells = {
        cell.name: {f"{trial.case.id} r{trial.repeat}": trial.key for trial in first_trials(study, cell)}
        for cell in selection.cells
    }
    # The specification's hash stands for follow-up trials, whose keys depend on outputs still to come.
    planned = {
        "format": PLAN_FORMAT,
        "spec_hash": study.spec_hash,
        "factors": study.factors(),
        "cells": cells,
    }
    write_json(study.project.root / "data" / "plans" / f"{study.config.name}.json", planned)


def run_and_pack(selection: Selection, display: Display = no_display) -> bool:
    """Run the missing trials, pack each cell into one file, and return whether every trial is there."""
    study, project = selection.study, selection.study.project
    with spending(project, []) as ledger:
        run_missing([selection], ledger, display)
    complete = True
    for cell in selection.cells:
        results = look_up(study, cell)
        write_pack(project.packs(study.config.name) / f"{cell.name}.zip", cell, results, project.store)
        complete &= all(result.complete for result in results)
    return complete


def score(selection: Selection) -> None:
    from leadline.comparison.scoresheets import ScoreSheet
    from leadline.operations.plan import note_scored
    from leadline.report.numbers import case_plot_csv, cell_plot_csv, metrics_json

    evaluation = _pinned_evaluation(selection)
    root, name = selection.study.project.root, selection.study.config.name
    write_json(root / "metrics" / f"{name}.json", metrics_json(evaluation))
    write_atomically(root / "plots" / name / "cells.csv", cell_plot_csv(evaluation))
    write_atomically(root / "plots" / name / "cases.csv", case_plot_csv(evaluation))
    sheet = ScoreSheet.from_evaluation(evaluation)
    write_atomically(root / "data" / "scores" / f"{name}.json", sheet.to_text())
    note_scored(selection.study)


def write_pinned_report(selection: Selection) -> Evaluation:
    from leadline.report.writing import write_report

    evaluation = _pinned_evaluation(selection)
    root, name = selection.study.project.root, selection.study.config.name
    selection.study.pinned_only = True
    numbers = write_report(evaluation, root / "reports" / name)
    shutil.copyfile(
        root / "reports" / name / numbers["figure_files"][0], root / "plots" / name / "headline.png"
    )
    return evaluation


def export(project: Project) -> None:
    """The last stage fails on a bad result. An earlier one would leave the old report looking current."""
    from leadline.tracking.mlflow.export import export as export_to_mlflow

    names = pipeline_studies(project)
    for name in names:
        selection = select(project, [f"study={name}"])
        if selection.options.tracking:
            page = project.root / "reports" / name / "index.html"
            export_to_mlflow(_pinned_evaluation(selection), [page] if page.exists() else [])
    faults = [
        f"{name} is not {quality}: see reports/{name}/index.html"
        for name in names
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

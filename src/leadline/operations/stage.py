"""The stages of `dvc.yaml`. They cover the cells that a study lists, whatever else the store holds.

Each stage is a process of its own, so it imports only what it uses.
"""

import json
import shutil
from typing import Any

import click

from leadline.core.disk.files import write_atomically, write_json
from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Table
from leadline.core.plans import first_trials, look_up
from leadline.core.running.budget import Ledger
from leadline.core.storage.packs import restore_packs, write_pack
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import take_budget
from leadline.operations.config.selection import Selection, pipeline_studies, select

PLAN_FORMAT = 1


def pin(selection: Selection) -> None:
    study = selection.study
    folder = study.project.pinned(study.config.name)
    folder.mkdir(parents=True, exist_ok=True)
    study.pin(folder)
    write_json(folder / "hashes.json", {"format": PLAN_FORMAT, **study.hashes()})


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


def run(selection: Selection) -> bool:
    """It fails while a trial is missing, so that DVC runs it again."""
    from leadline.operations.run import warn_of_spend
    from leadline.operations.running import run_missing

    study = selection.study
    store = study.project.store
    ledger = Ledger(Ledger.new_path(store.ledgers), take_budget([])[0])
    try:
        run_missing([selection], ledger)
    finally:
        warn_of_spend(ledger)
    complete = True
    for cell in selection.cells:
        results = look_up(study, cell)
        write_pack(study.project.packs(study.config.name) / f"{cell.name}.zip", cell, results, store)
        complete &= all(result.complete for result in results)
    if not complete:
        from leadline.cli.printing import print_summary

        print_summary(selection.planned())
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


def report(selection: Selection) -> None:
    from leadline.cli.printing import print_summary
    from leadline.report.writing import write_report

    evaluation = _pinned_evaluation(selection)
    root, name = selection.study.project.root, selection.study.config.name
    selection.study.pinned_only = True
    numbers = write_report(evaluation, root / "reports" / name)
    shutil.copyfile(
        root / "reports" / name / numbers["figure_files"][0], root / "plots" / name / "headline.png"
    )
    print_summary(evaluation)
    click.echo(f"Report: reports/{name}/index.html")


def export(project: Project) -> None:
    """The last stage fails on a bad result. An earlier one would leave the old report looking current."""
    from leadline.tracking.mlflow import export as mlflow_export

    names = pipeline_studies(project)
    for name in names:
        selection = select(project, [f"study={name}"])
        if selection.options.tracking:
            page = project.root / "reports" / name / "index.html"
            mlflow_export.export(_pinned_evaluation(selection), [page] if page.exists() else [])
    faults = [
        f"{name} is not {quality}: see reports/{name}/index.html"
        for name in names
        for quality in ("valid", "complete")
        if not _metrics(project, name)[quality]
    ]
    if faults:
        raise LeadlineError("\n".join(faults))


def summary(project: Project) -> None:
    """DVC prints nothing for the stages that it skips, so `make repro` ends with this."""
    from leadline.cli.printing import print_table

    for name in pipeline_studies(project):
        metrics = _metrics(project, name)
        cells = {cell: numbers for cell, numbers in metrics.items() if isinstance(numbers, dict)}
        columns = list(dict.fromkeys(column for numbers in cells.values() for column in numbers))
        rows = [[cell, *map(numbers.get, columns)] for cell, numbers in cells.items()]
        print_table(Table(f"{name}: the report is reports/{name}/index.html", ["cell", *columns], rows))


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

"""Results for machines: the report's JSON, DVC's metrics and plots, and CSV that is safe in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.evaluations import Evaluation
from leadline.core.results import CORRECT
from leadline.results.table import ResultsTable

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(csv_field, columns))
    writer.writerows([csv_field(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def csv_field(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    value = value.replace("\r\n", "\n").replace("\r", "\n")
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value


REPORT_FORMAT = 1
DIGITS = 6


def report_json(evaluation: Evaluation) -> dict[str, Any]:
    study = evaluation.study
    return {
        "format": REPORT_FORMAT,
        "study": study.config.name,
        "kind": study.config.kind,
        "valid": evaluation.valid,
        "complete": evaluation.complete,
        "checks": {name: check.passed for name, check in evaluation.checks.items()},
        "check_reasons": {name: check.reason for name, check in evaluation.checks.items()},
        "spec_hash": study.spec_hash,
        "hashes": evaluation.hashes,
        "factors": study.factors(),
        "cells": list(map(_cell_json, ResultsTable.of(evaluation).cells)),
    }


def _cell_json(cell: ResultsTable) -> dict[str, Any]:
    accuracy, role = cell.scores.get(CORRECT), cell.first.role
    return {
        **cell.cell.labels,
        "role": role,
        **({} if is_offline(role) else {"effort_used": cell.effort_sent}),
        "complete": cell.complete,
        **cell.counts,
        "accuracy": accuracy.value if accuracy else None,
        "accuracy_bounds": cell.accuracy_bounds,
        "scores": {name: asdict(mean) if mean else None for name, mean in cell.scores.items()},
        "cost_usd": cell.total("cost_usd"),
        "spent_usd": cell.total("spent_usd"),
        "mean_cost_usd": cell.mean_cost_usd,
        "median_seconds": cell.median_seconds(),
        "tokens": cell.usage.model_dump(exclude={"usd"}),
    }


def metrics_json(evaluation: Evaluation) -> dict[str, Any]:
    """Few enough to read in `dvc exp diff`. Offline agents have no timings, which no clone would repeat."""
    metrics: dict[str, Any] = {"valid": evaluation.valid, "complete": evaluation.complete}
    factors = evaluation.study.factors()
    metrics |= {name: factors[name] for name in evaluation.study.version_factors}
    cells = ResultsTable.of(evaluation).cells
    return metrics | {each.cell.name: _cell_metrics(each) | each.cell.versions for each in cells}


def _cell_metrics(cell: ResultsTable) -> dict[str, float]:
    metrics: dict[str, float] = {
        title: round(mean.value, DIGITS)
        for name, title in cell.header.headline.items()
        if (mean := cell.scores[name])
    }
    metrics["scored"] = cell.counts["scored"]
    if (doubtful := cell.counts["doubtful"]) and cell.accuracy_bounds:
        low, high = (round(each, DIGITS) for each in cell.accuracy_bounds)
        metrics |= {"doubtful": doubtful, "accuracy_at_least": low, "accuracy_at_most": high}
    metrics |= {name: cell.counts[name] for name in ("replayed", "ruled_by_model") if cell.counts[name]}
    if not is_offline(cell.first.role) and (cost := cell.total("cost_usd")) is not None:
        metrics["cost_usd"] = round(cost, DIGITS)
    if (seconds := cell.median_seconds()) is not None:
        metrics["median_seconds"] = round(seconds, 2)
    return metrics


def cell_plot_csv(evaluation: Evaluation) -> str:
    first = next(iter(evaluation.study.headline))
    rows = [
        {"cell": each.cell.name, "score": round(mean.value, DIGITS)}
        for each in ResultsTable.of(evaluation).cells
        if (mean := each.scores[first])
    ]
    return csv_text(["cell", "score"], rows)


def case_plot_csv(evaluation: Evaluation) -> str:
    first = next(iter(evaluation.study.headline))
    means = ResultsTable.of(evaluation).where(held_out=False).case_means(first)
    rows = [{"case": case, "score": round(mean, DIGITS)} for case, mean in means.items()]
    return csv_text(["case", "score"], rows)

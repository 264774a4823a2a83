"""Results for machines: the report's JSON, DVC's metrics and plots, and CSV that is safe in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from leadline.core.evaluations import Evaluation
from leadline.report.tables import summaries
from leadline.stats.paired import case_means

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_field, columns))
    writer.writerows([_field(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _field(value: object) -> str:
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
        "cells": [summary.to_json() for summary in summaries(evaluation)],
    }


def metrics_json(evaluation: Evaluation) -> dict[str, Any]:
    """Few enough to read in `dvc exp diff`. Offline agents have no timings, which no clone would repeat."""
    metrics: dict[str, Any] = {"valid": evaluation.valid, "complete": evaluation.complete}
    factors = evaluation.study.factors()
    metrics |= {name: factors[name] for name in evaluation.study.version_factors}
    for summary in summaries(evaluation):
        cell: dict[str, float] = {
            title: round(mean.value, DIGITS)
            for name, title in evaluation.study.headline.items()
            if (mean := summary.scores[name])
        }
        cell["scored"] = summary.scored
        if summary.doubtful and summary.accuracy_bounds:
            low, high = (round(each, DIGITS) for each in summary.accuracy_bounds)
            cell |= {"doubtful": summary.doubtful, "accuracy_at_least": low, "accuracy_at_most": high}
        if summary.replayed:
            cell["replayed"] = summary.replayed
        if summary.ruled_by_model:
            cell["ruled_by_model"] = summary.ruled_by_model
        if not summary.offline:
            if summary.cost_usd is not None:
                cell["cost_usd"] = round(summary.cost_usd, DIGITS)
            if summary.median_seconds is not None:
                cell["median_seconds"] = round(summary.median_seconds, 2)
        metrics[summary.cell.name] = cell | summary.cell.versions
    return metrics


def cell_plot_csv(evaluation: Evaluation) -> str:
    first = next(iter(evaluation.study.headline))
    rows = [
        {"cell": summary.cell.name, "score": round(mean.value, DIGITS)}
        for summary in summaries(evaluation)
        if (mean := summary.scores[first])
    ]
    return csv_text(["cell", "score"], rows)


def case_plot_csv(evaluation: Evaluation) -> str:
    first = next(iter(evaluation.study.headline))
    shown = [result for result in evaluation.results if not result.case.held_out]
    means = case_means((each.case.id, value) for each in shown if (value := each.value(first)) is not None)
    rows = [{"case": case, "score": round(mean, DIGITS)} for case, mean in means.items()]
    return csv_text(["case", "score"], rows)

"""Tables of a holdout study's own rows, such as its private sets. `leadline prepare` prints that one too."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from leadline.core.findings import Table
from leadline.report.tables import decimals, percent
from leadline.stats.intervals import Estimate
from leadline.studies.holdout.freezing import HOLDOUT, SHIFT, changed_share
from leadline.studies.holdout.scoring import BASELINE
from leadline.studies.holdout.study import HoldoutStudy
from leadline.studies.holdout.table_task import TableTask
from leadline.studies.holdout.tasks import Array, Task

Row = dict[str, Any]
HEADINGS = {"in_study": "in-study", "baseline": BASELINE, "change": "change from holdout"}
HASH_CHARACTERS = 12


def set_rows(study: HoldoutStudy) -> Iterator[Row]:
    freeze = study.freeze
    for name, samples in freeze.sets.items():
        physics = study.spec.shifts[name.removeprefix(SHIFT)] if name.startswith(SHIFT) else None
        yield {
            "set": name,
            **freeze.record.sets[name].model_dump(),
            **_labels(study.task, samples.labels),
            "physics": physics,
            "labels_flipped": None if physics is None else changed_share(freeze.sets[HOLDOUT], samples),
        }


def _labels(task: Task, labels: Array) -> Row:
    """The mean of three classes' numbers says nothing, so those are counted."""
    if task.class_count == 2:
        return {"mean_label": float(labels.mean())}
    names = task.classes if isinstance(task, TableTask) else map(str, range(task.class_count))
    return {"classes": {name: int((labels == code).sum()) for code, name in enumerate(names)}}


def sets_table(rows: Sequence[Row]) -> Table:
    short = [row | {"sha256": row["sha256"][:HASH_CHARACTERS]} for row in rows]
    if any(row["physics"] is not None for row in rows):
        return rows_table("The private sets. A shift labels the holdout anew, or takes another table.", short)
    return rows_table("The private sets.", ({k: v for k, v in row.items() if v is not None} for row in short))


def rows_table(caption: str, rows: Iterable[Row]) -> Table:
    return Table.of(caption, list(map(shown_row, rows)))


def shown_row(row: Row) -> Row:
    """A row of the JSON, as a table's headings and cells."""
    return {
        HEADINGS.get(name, name.replace("_", " ")): percent(value)
        if name == "labels_flipped"
        else _shown(value)
        for name, value in row.items()
    }


def _shown(value: Any) -> str | int | None:
    match value:
        case Estimate() | float():
            return decimals(value)
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(str(_shown(each) or "n/a") for each in value)
        case dict():
            return ", ".join(f"{name}: {each}" for name, each in value.items()) or "none"
    shown: str | int | None = value
    return shown

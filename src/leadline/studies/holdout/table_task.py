"""A task that is a fixed table of measurements. Whole groups are kept private, and the rest are for sale."""

import logging
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from leadline.core.errors import InputError, validated
from leadline.core.hashing import hash_json, hash_text
from leadline.core.phrases import counted, some
from leadline.core.records import Frozen, Json
from leadline.core.storage.project import Project
from leadline.studies.holdout.freezing import BOUNDARY, HOLDOUT, SHIFT, require_scorable
from leadline.studies.holdout.spec import NEIGHBOURS, Spec
from leadline.studies.holdout.tasks import Array, Kind, Samples, Task, Variable

if TYPE_CHECKING:
    import pyarrow

MOST_ROWS = 200_000
MOST_TERMS = 20
"""In a column of text, each of which becomes a number."""

log = logging.getLogger(__name__)


class TableSettings(Frozen):
    """The keys of a specification's `task`, where that is a table."""

    table: str
    label: str
    group: str | None = Field(
        default=None, description="Rows that share its value stay on one side of the split"
    )
    inputs: tuple[str, ...] = Field(default=(), description="By default, every other column of numbers")
    kind: Kind | None = Field(
        default=None, description="By default, classification if the label has two values"
    )
    description: str = ""

    @property
    def label_and_group(self) -> list[str]:
        return [self.label, self.group] if self.group else [self.label]


class TableTask(Task):
    """`read_table_task` makes a subclass of it for each table."""

    path: ClassVar[Path]
    rows: ClassVar[Samples]
    groups: ClassVar[tuple[str, ...]]
    terms: ClassVar[tuple[list[str], ...]]
    """For each input, the texts that its numbers 0, 1 and so on stand for. A column of numbers has none."""

    def simulate(self, points: Array) -> Array:
        raise InputError("A table has labels only for its own rows.")

    def identity(self) -> Json:
        return {"class": "TableTask", "table": self._digest}

    @cached_property
    def _digest(self) -> str:
        """Of the values, so that saving the file in another form changes nothing."""
        told = [self.description, self.kind, self.inputs]
        return hash_json([told, self.rows.points.tolist(), self.rows.labels.tolist(), self.groups])

    def pool(self, spec: Spec, seed: str) -> Samples:
        """The rows that a reasoner may buy, in an order that says nothing of their labels."""
        rows = np.flatnonzero(~self._is_private(spec, seed))
        return self._take(sorted(rows, key=lambda row: hash_text(f"{seed}/row/{row}")))

    def private_sets(self, spec: Spec, shifted: Mapping[str, Task], seed: str) -> dict[str, Samples]:
        """A shift's set has those rows of its own table whose group is not for sale."""
        private = self._is_private(spec, seed)
        if (left := int((~private).sum())) < spec.budgets[-1]:
            raise InputError(
                f"{self.path} has {len(private):,} usable rows. With whole groups held out to reach "
                f"{spec.holdout_points} holdout_points, {left:,} are left for a budget of "
                f"{spec.budgets[-1]}. Lower holdout_points or the budgets."
            )
        sets = {HOLDOUT: self._take(np.flatnonzero(private))}
        if spec.boundary_points:
            sets[BOUNDARY] = self._hardest(sets[HOLDOUT], spec.boundary_points)
        for_sale = {group for group, kept in zip(self.groups, private, strict=True) if not kept}
        for name, other in shifted.items():
            if not isinstance(other, TableTask) or _names(other) != _names(self) or other.kind != self.kind:
                raise InputError(f"shifts.{name} must keep the task's inputs and its kind of label.")
            self._require_same_numbering(other, f"shifts.{name}")
            unsold = [row for row, group in enumerate(other.groups) if group not in for_sale]
            sets[SHIFT + name] = other._take(unsold)
        require_scorable(self, sets)
        return sets

    def _require_same_numbering(self, other: "TableTask", where: str) -> None:
        """Each table numbers its own texts, and a predictor would take the other's numbers for ours."""
        for name, ours, theirs in zip(_names(self), self.terms, other.terms, strict=True):
            for our_term, their_term in zip(ours, theirs, strict=False):
                if our_term != their_term:
                    raise InputError(
                        f"{where}: {name} has {their_term} where the task's table has {our_term}, so both "
                        "would get the same number. Write that column as numbers in both tables."
                    )

    def _is_private(self, spec: Spec, seed: str) -> Any:
        names, places, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        order = sorted(range(len(names)), key=lambda place: hash_text(f"{seed}/{HOLDOUT}/{names[place]}"))
        return np.isin(places, order[: np.searchsorted(np.cumsum(sizes[order]), spec.holdout_points) + 1])

    def _take(self, rows: Any) -> Samples:
        return Samples(self.rows.points[rows], self.rows.labels[rows])

    def _hardest(self, holdout: Samples, count: int) -> Samples:
        """The rows whose labels differ most from those of their nearest neighbours."""
        from scipy.spatial import KDTree

        unit = self.to_unit(holdout.points)
        nearest = KDTree(unit).query(unit, k=min(NEIGHBOURS, len(unit)))[1]
        surprise = np.abs(holdout.labels[nearest] - holdout.labels[:, None]).mean(axis=1)
        chosen = np.sort(np.argsort(-surprise.round(9), kind="stable")[:count])
        return Samples(holdout.points[chosen], holdout.labels[chosen])


def _names(task: Task) -> list[str]:
    return [each.name for each in task.inputs]


def read_table_task(values: Json, project: Project, where: str) -> TableTask:
    from leadline.data.tables.headers import match_columns
    from leadline.data.tables.loading import read_table

    settings = validated(TableSettings, values, where)
    table = read_table(path := project.path(settings.table))
    if table.num_rows > MOST_ROWS:
        raise InputError(f"{path} has {table.num_rows:,} rows, and a holdout takes at most {MOST_ROWS:,}.")
    named = [*settings.label_and_group, *settings.inputs]
    spellings = {found: name for name, found in match_columns(table.column_names, named, path).items()}
    table = table.rename_columns([spellings.get(name, name) for name in table.column_names])
    inputs = _input_columns(settings, table, where)
    if empty := [name for name in (*named, *inputs) if table[name].null_count == table.num_rows]:
        raise InputError(f"{path}: {empty[0]} has no values. Fill it, or leave it out of the task.")
    whole = table.select([*inputs, *settings.label_and_group]).drop_null()
    if left_out := table.num_rows - whole.num_rows:
        log.warning("%s: left out %s with an empty input, label or group.", path, counted(left_out, "row"))
    columns = {name: _numbers(whole[name], f"{path}: {name}") for name in (*inputs, settings.label)}
    labels, kind, meaning = _label(settings, *columns.pop(settings.label), where)
    points = np.column_stack([numbers for numbers, _ in columns.values()])
    # With no group column, rows with equal inputs are one group, so that no copy of a private row is sold.
    groups = whole[settings.group].to_pylist() if settings.group else points.tolist()
    attributes = {
        "__module__": __name__,
        "path": path,
        "rows": Samples(points, labels),
        "groups": tuple(str(group).casefold() for group in groups),
        "terms": tuple(terms for _, terms in columns.values()),
        "kind": kind,
        "description": f"{settings.description.strip()} The label is {meaning}.".strip(),
        "inputs": tuple(_variable(name, *column) for name, column in columns.items()),
    }
    task: TableTask = type("TableTask", (TableTask,), attributes)()
    if len({*_names(task), "label", "row"}) < len(task.inputs) + 2:
        raise InputError(f"{where}: each input needs a name of its own, other than `label` and `row`.")
    return task


def _input_columns(settings: TableSettings, table: "pyarrow.Table", where: str) -> list[str]:
    import pyarrow.types as types

    taken = settings.label_and_group
    if unknown := [name for name in (*taken, *settings.inputs) if name not in table.column_names]:
        raise InputError(
            f"{where}: {settings.table} has no column {unknown[0]}. It has {', '.join(table.column_names)}."
        )
    if len({*taken, *settings.inputs}) < len(taken) + len(settings.inputs):
        raise InputError(f"{where}: a column is named twice among the label, the group and the inputs.")
    if settings.inputs:
        return list(settings.inputs)
    others = [each for each in table.schema if each.name not in taken]
    inputs = [each.name for each in others if types.is_integer(each.type) or types.is_floating(each.type)]
    if not inputs:
        raise InputError(f"{where}: {settings.table} has no other column of numbers. List the `inputs`.")
    if unused := [each.name for each in others if each.name not in inputs]:
        log.warning(
            "%s: %s is not numbers, and so no input. To use it, list the `inputs`.", where, some(unused)
        )
    return inputs


def _numbers(column: "pyarrow.ChunkedArray", where: str) -> tuple[Array, list[str]]:
    """Its values, and for a column of text the term that each number stands for."""
    values = column.to_pylist()
    if len(distinct := set(values)) < 2:
        raise InputError(f"{where} has fewer than two values. Leave it out of the task.")
    if isinstance(values[0], str):
        if len(distinct) > MOST_TERMS:
            raise InputError(f"{where} is text with over {MOST_TERMS} values. Mend it, or leave it out.")
        terms = sorted(distinct)
        return np.array([terms.index(value) for value in values], dtype=float), terms
    try:
        numbers = np.array(values, dtype=float)
    except TypeError:
        raise InputError(f"{where} holds {column.type}, not numbers or text. Leave it out.") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{where} holds NaN or infinity. Empty those cells.")
    return numbers, []


def _label(settings: TableSettings, numbers: Array, terms: list[str], where: str) -> tuple[Array, Kind, str]:
    distinct = np.unique(numbers)
    kind = settings.kind or ("classification" if terms or len(distinct) == 2 else "regression")
    if (kind == "classification" and len(distinct) != 2) or (kind == "regression" and terms):
        raise InputError(
            f"{where}: the label {settings.label} must be numbers, or have two values to classify."
        )
    if kind == "regression":
        return numbers, kind, settings.label
    low, high = terms or [f"{each:g}" for each in distinct]
    meaning = f"1 where {settings.label} is {high}, and 0 where it is {low}"
    return (numbers == distinct[1]).astype(float), kind, meaning


def _variable(column: str, numbers: Array, terms: list[str]) -> Variable:
    name = re.sub(r"^(?=\d)|\W+", "_", column, flags=re.ASCII)
    meanings = [
        *([column] if name != column else []),
        *(f"{code} is {term}" for code, term in enumerate(terms)),
    ]
    return Variable(name, float(numbers.min()), float(numbers.max()), ", ".join(meanings))

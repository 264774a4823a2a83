"""A task that is a fixed table of measurements. Whole groups are kept private, and the rest are for sale."""

import logging
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from leadline.core.errors import InputError, validated
from leadline.core.hashing import hash_json, hash_text
from leadline.core.phrases import counted, listed, some
from leadline.core.records import Frozen, Json
from leadline.core.storage.project import Project
from leadline.data.tables.spellings import MISSING
from leadline.studies.holdout.freezing import BOUNDARY, HOLDOUT, SHIFT, require_scorable
from leadline.studies.holdout.spec import ALL_NUMBERS, NEIGHBOURS, Spec
from leadline.studies.holdout.tasks import Array, Kind, Samples, Task, Variable

if TYPE_CHECKING:
    import pyarrow

MOST_ROWS = 200_000
MOST_TERMS = 20
"""In a column of text, each of which becomes a number."""
CLASS_NAMES = {"None", "none", "NONE", "-", "--", "Na"}
"""These can stand for no value, but as a label they are likelier a class, as in None, Mild and Severe."""
ID_NAME = re.compile(
    r"(.+_)?(id|uid|uuid|rowid|barcode)|id_.+|index|idx|unnamed_\d+"
    r"|(row|record|sample|specimen|serial|obs|observation|case)_?(id|no|nr|num|number|index)|row"
)
COUNTING_SHARE = 0.8
"""A column counts the rows if this share of its changes from row to row are steps of 1."""
LARGE_SPLIT = 1.25
"""A holdout with this many times the rows that were asked for draws a warning."""

log = logging.getLogger(__name__)


class TableSettings(Frozen):
    """The keys of a specification's `task`, where that is a table."""

    table: str
    label: str
    group: str | None = Field(
        default=None, description="Rows that share its value stay on one side of the split"
    )
    inputs: tuple[str, ...] | Literal["all"] = Field(
        default=(), description="By default, every other column of numbers that is no id. `all` takes ids too"
    )
    kind: Kind | None = Field(
        default=None, description="By default, classification if the label is text or has two values"
    )
    description: str = ""

    @property
    def label_and_group(self) -> list[str]:
        return [self.label, self.group] if self.group else [self.label]

    @property
    def listed_inputs(self) -> tuple[str, ...]:
        return () if isinstance(self.inputs, str) else self.inputs


class TableTask(Task):
    """`read_table_task` makes a subclass of it for each table."""

    path: ClassVar[Path]
    rows: ClassVar[Samples]
    groups: ClassVar[tuple[str, ...]]
    terms: ClassVar[tuple[list[str], ...]]
    """For each input, the texts that its numbers 0, 1 and so on stand for. A column of numbers has none."""
    classes: ClassVar[list[str]]
    """The same for a classification's label, as the table spells it."""
    ids: ClassVar[list[str]]
    """The inputs that look like ids, and are inputs only because the specification asks for them."""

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
        return self.rows.take(sorted(rows, key=lambda row: hash_text(f"{seed}/row/{row}")))

    def private_sets(self, spec: Spec, shifted: Mapping[str, Task], seed: str) -> dict[str, Samples]:
        """A shift's set has those rows of its own table whose group is not for sale."""
        private = self._is_private(spec, seed)
        is_odd = private.sum() > LARGE_SPLIT * spec.holdout_points or any(self._absent_classes(private))
        if is_odd or private.sum() != spec.holdout_points:
            log.log(logging.WARNING if is_odd else logging.INFO, "%s", self.split_text(spec, seed))
        if (left := int((~private).sum())) < spec.budgets[-1]:
            raise InputError(
                f"{self.path} has {len(private):,} usable rows. With whole groups held out to reach "
                f"{spec.holdout_points} holdout_points, {left:,} are left for a budget of "
                f"{spec.budgets[-1]}. Lower holdout_points or the budgets."
            )
        sets = {HOLDOUT: self.rows.take(private)}
        if spec.boundary_points:
            sets[BOUNDARY] = self._hardest(sets[HOLDOUT], spec.boundary_points)
        for_sale = {group for group, kept in zip(self.groups, private, strict=True) if not kept}
        for name, other in shifted.items():
            if not isinstance(other, TableTask) or _names(other) != _names(self) or other.kind != self.kind:
                raise InputError(f"shifts.{name} must keep the task's inputs and its kind of label.")
            self._require_same_numbering(other, f"shifts.{name}")
            unsold = [row for row, group in enumerate(other.groups) if group not in for_sale]
            sets[SHIFT + name] = self._in_our_classes(other, f"shifts.{name}").take(unsold)
        require_scorable(self, sets)
        return sets

    def split_text(self, spec: Spec, seed: str) -> str:
        private = self._is_private(spec, seed)
        held = len(set(np.array(self.groups)[private]))
        text = (
            f"{counted(spec.holdout_points, 'private row')} were asked for. Whole groups give "
            f"{private.sum():,} of the {len(private):,} usable rows, "
            f"in {held:,} of {counted(len(set(self.groups)), 'group')}."
        )
        return " ".join([text, *self._absent_classes(private)])

    def _absent_classes(self, private: Any) -> Iterator[str]:
        sides = {
            "No private row is {}, so the score leaves that out.": private,
            "No row for sale is {}, so no reasoner can learn that.": ~private,
        }
        for sentence, rows in sides.items():
            if absent := [
                name for code, name in enumerate(self.classes) if code not in self.rows.labels[rows]
            ]:
                yield sentence.format(" or ".join(absent))

    def _in_our_classes(self, other: "TableTask", where: str) -> Samples:
        """Classes are matched by name. Two are matched by order, as another label may name them otherwise."""
        if self.class_count == other.class_count == 2:
            return other.rows
        if unknown := [name for name in other.classes if name not in self.classes]:
            raise InputError(f"{where} has the class {unknown[0]}, which the task's table lacks.")
        codes = np.array([self.classes.index(name) for name in other.classes], dtype=float)
        return Samples(other.rows.points, codes[other.rows.labels.astype(int)])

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

    def _hardest(self, holdout: Samples, count: int) -> Samples:
        """The rows whose labels differ most from those of their nearest neighbours.

        Of three classes or more, each gives as many rows: those that lie nearest to another class.
        """
        from scipy.spatial import KDTree

        unit, rank = self.to_unit(holdout.points), np.zeros(len(holdout.labels))
        if self.class_count > 2:
            for own in (holdout.labels == label for label in np.unique(holdout.labels)):
                distances = KDTree(unit[~own]).query(unit[own])[0].round(9)
                rank[own] = np.argsort(np.argsort(distances, kind="stable"))
        else:
            nearest = KDTree(unit).query(unit, k=min(NEIGHBOURS, len(unit)))[1]
            rank = -np.abs(holdout.labels[nearest] - holdout.labels[:, None]).mean(axis=1).round(9)
        return holdout.take(np.sort(np.argsort(rank, kind="stable")[:count]))


def _names(task: Task) -> list[str]:
    return [each.name for each in task.inputs]


def read_table_task(values: Json, project: Project, where: str) -> TableTask:
    from leadline.data.tables.headers import match_columns
    from leadline.data.tables.loading import read_table

    settings = validated(TableSettings, values, where)
    table = read_table(path := project.path(settings.table))
    if table.num_rows > MOST_ROWS:
        raise InputError(f"{path} has {table.num_rows:,} rows, and a holdout takes at most {MOST_ROWS:,}.")
    named = [*settings.label_and_group, *settings.listed_inputs]
    spellings = {found: name for name, found in match_columns(table.column_names, named, path).items()}
    table = table.rename_columns([spellings.get(name, name) for name in table.column_names])
    inputs = _input_columns(settings, table, where)
    if empty := [name for name in (*named, *inputs) if table[name].null_count == table.num_rows]:
        raise InputError(f"{path}: {empty[0]} has no values. Fill it, or leave it out of the task.")
    whole = table.select([*inputs, *settings.label_and_group]).drop_null()
    if left_out := table.num_rows - whole.num_rows:
        log.warning("%s: left out %s with an empty input, label or group.", path, counted(left_out, "row"))
    whole = _with_a_class(whole, settings.label, path)
    columns = {name: _numbers(whole[name], f"{path}: {name}") for name in (*inputs, settings.label)}
    labels, classes = _label(settings, *columns.pop(settings.label), where)
    meaning = _meaning(settings.label, classes)
    points = np.column_stack([numbers for numbers, _ in columns.values()])
    # With no group column, rows with equal inputs are one group, so that no copy of a private row is sold.
    groups = whole[settings.group].to_pylist() if settings.group else points.tolist()
    attributes = {
        "__module__": __name__,
        "path": path,
        "rows": Samples(points, labels),
        "groups": tuple(str(group).casefold() for group in groups),
        "terms": tuple(terms for _, terms in columns.values()),
        "classes": classes,
        "class_count": len(classes) or 2,
        "ids": [name for name in inputs if _is_id(name, table[name])],
        "kind": "classification" if classes else "regression",
        "description": f"{settings.description.strip()} The label is {meaning}.".strip(),
        "inputs": tuple(_variable(name, *column) for name, column in columns.items()),
    }
    task: TableTask = type("TableTask", (TableTask,), attributes)()
    if len({*_names(task), "label", "row"}) < len(task.inputs) + 2:
        raise InputError(f"{where}: each input needs a name of its own, other than `label` and `row`.")
    return task


def _input_columns(settings: TableSettings, table: "pyarrow.Table", where: str) -> list[str]:
    taken, inputs = settings.label_and_group, list(settings.listed_inputs)
    if unknown := [name for name in (*taken, *inputs) if name not in table.column_names]:
        raise InputError(
            f"{where}: {settings.table} has no column {unknown[0]}. It has {', '.join(table.column_names)}."
        )
    if len({*taken, *inputs}) < len(taken) + len(inputs):
        raise InputError(f"{where}: a column is named twice among the label, the group and the inputs.")
    if inputs:
        return inputs
    others = [name for name in table.column_names if name not in taken]
    texts = [name for name in others if not _holds_numbers(table[name])]
    ids = [name for name in others if settings.inputs != ALL_NUMBERS and _is_id(name, table[name])]
    for unused, reason in ((texts, "not numbers"), (ids, "an id or row number")):
        if unused:
            log.warning(
                "%s: left out of the inputs as %s: %s. List the `inputs` to use one.",
                where,
                reason,
                some(unused),
            )
    if not (inputs := [name for name in others if name not in (*texts, *ids)]):
        raise InputError(f"{where}: {settings.table} has no other column of measurements. List the `inputs`.")
    return inputs


def _holds_numbers(column: "pyarrow.ChunkedArray") -> bool:
    import pyarrow.types as types

    return bool(types.is_integer(column.type) or types.is_floating(column.type))


def _is_id(name: str, column: "pyarrow.ChunkedArray") -> bool:
    """Numbers that are named like an id, or whole ones that never repeat or that count the rows.

    Such a column tells how the table was put together, which often gives the label away.
    """
    if not _holds_numbers(column):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").casefold()
    if ID_NAME.fullmatch(words):
        return True
    values = column.drop_null().to_numpy().astype(float)
    distinct, steps = len(np.unique(values)), np.diff(values)
    if distinct <= MOST_TERMS or (values != values.round()).any():
        return False
    counting = max(np.sum(steps == 1), np.sum(steps == -1))
    return bool(distinct == len(values) or counting >= COUNTING_SHARE * np.count_nonzero(steps))


def _with_a_class(table: "pyarrow.Table", label: str, path: Path) -> "pyarrow.Table":
    """Without the rows whose label is text such as NA. A label of just two values has two classes."""
    values = table[label].to_pylist()
    texts = {value for value in values if isinstance(value, str)}
    missing = {text for text in texts - CLASS_NAMES if text.casefold() in MISSING}
    if len(texts) <= 2 or not missing:
        return table
    kept = table.filter([value not in missing for value in values])
    rows = counted(len(values) - kept.num_rows, "row")
    log.warning("%s: left out %s whose %s is %s.", path, rows, label, " or ".join(sorted(missing)))
    return kept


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


def _label(settings: TableSettings, numbers: Array, terms: list[str], where: str) -> tuple[Array, list[str]]:
    """The labels, and the names of their classes. A regression has none."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    kind = settings.kind or ("classification" if terms or len(distinct) == 2 else "regression")
    if kind == "regression":
        if terms:
            raise InputError(f"{where}: the label {settings.label} is text, and a regression needs numbers.")
        return numbers, []
    if len(distinct) > MOST_TERMS:
        raise InputError(f"{where}: the label {settings.label} has over {MOST_TERMS} values to classify.")
    return codes.astype(float), terms or [f"{each:g}" for each in distinct]


def _meaning(label: str, classes: list[str]) -> str:
    if len(classes) == 2:
        return f"1 where {label} is {classes[1]}, and 0 where it is {classes[0]}"
    return (
        listed(f"{code} where {label} is {name}" for code, name in enumerate(classes)) if classes else label
    )


def _variable(column: str, numbers: Array, terms: list[str]) -> Variable:
    name = re.sub(r"^(?=\d)|\W+", "_", column, flags=re.ASCII)
    meanings = [
        *([column] if name != column else []),
        *(f"{code} is {term}" for code, term in enumerate(terms)),
    ]
    return Variable(name, float(numbers.min()), float(numbers.max()), ", ".join(meanings))

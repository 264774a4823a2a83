"""The wrong values that one question could be given, each with the slips that give it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice
from typing import NamedTuple

from sqlglot import exp

from leadline.studies.readiness.lists import as_array, list_text
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.shapes import part_texts
from leadline.studies.readiness.why.edits import OMISSION, REVERSAL, ParsedQuery, QueryEdit, sql
from leadline.studies.readiness.why.matching import Value, as_float, is_same
from leadline.studies.readiness.why.running import QueryRunner, Rows
from leadline.studies.readiness.why.slip_kinds import Slip, slip
from leadline.studies.readiness.why.variants import conversions, variants

KNOWN = REVERSAL - 1
"""The rank of a named mistake, and of another release's value."""
MOST_OF_A_RANK = 60
MOST_PAIRS = 10
PICKERS = (exp.ArgMax, exp.ArgMin, exp.Max, exp.Min, exp.Mode)

log = logging.getLogger(__name__)


class WrongValue(NamedTuple):
    slips: tuple[Slip, ...]
    rank: int
    value: Value
    edits: tuple[QueryEdit, ...] = ()

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(column for each in self.slips for column in each.columns)


class Candidates:
    """For a question, or one named part of it. A variant is run only when it is first wanted."""

    def __init__(
        self,
        study: StudyOnRelease,
        runner: QueryRunner,
        question: Question,
        part: str,
        releases: Mapping[str, str],
    ) -> None:
        """`releases` has what the reference's code gives on each."""
        self.runner, self.part, self.release = runner, part.lower(), study.config.release
        self.question = question.part(part) if part else question
        self.sql = question.sql_on(self.release, study.key.order)
        self.reference = self._own_part(str(study.answer_key[question.id][1]))
        releases = {} if question.kind == "none" else releases  # Its SQL counts rows, and gives no answer.
        self._releases = {name: self.value(self._own_part(text)) for name, text in releases.items()}
        self.observed = self._releases.get(self.release)
        self._ranks: dict[int, list[WrongValue]] = {}

    def of_rank(self, rank: int) -> list[WrongValue]:
        if rank not in self._ranks:
            tried = self._known() if rank == KNOWN else (self.tried([each]) for each in self._edits(rank))
            self._ranks[rank] = [each for each in tried if each and not is_same(each.value, self.observed)]
        return self._ranks[rank]

    def _edits(self, rank: int) -> list[QueryEdit]:
        edits = [each for each in self._variants if each.rank == rank][:MOST_OF_A_RANK]
        if self.question.kind == "number":
            edits += [
                each for each in conversions(self.query.measured() if self.query else []) if each.rank == rank
            ]
        return edits

    @cached_property
    def _variants(self) -> list[QueryEdit]:
        return variants(self.query) if self.query else []

    def _known(self) -> Iterator[WrongValue]:
        for place, mistake in enumerate(self.question.mistakes, start=1):
            if (value := self.read(self.runner.rows(mistake.sql))) is None:
                log.warning("%s: the SQL of its mistake %d fails or gives no value.", self.question.id, place)
            else:
                named = slip("mistake", mistake.columns, mistake.name.rstrip("."))
                yield WrongValue((replace(named, sql=mistake.sql),), KNOWN, value)
        seen: list[Value] = []
        for release, value in self._releases.items():
            if value is not None and not any(is_same(value, each) for each in seen):
                seen.append(value)
                yield WrongValue(
                    (replace(slip("other_release", detail=release), sql=self.sql),), KNOWN, value
                )

    @cached_property
    def forecasts(self) -> list[WrongValue]:
        """Each pair of the slips that were run, with what it would give if neither bore on the other."""
        simplest: dict[float, QueryEdit] = {}
        for each in (each for _, own in sorted(self._ranks.items()) for each in own if each.edits):
            simplest.setdefault(float(each.value), each.edits[0])
        base, found = float(self.observed or 0), []
        # Conversions come last, as they apply to what the other slip gives.
        ordered = sorted(simplest.items(), key=lambda each: not each[1].splices)
        for (one, first), (other, second) in combinations(ordered, 2):
            # Another formula, converted, is only a third formula.
            is_one = first.slip == second.slip or (first.slip.kind == "formula" and not second.splices)
            if first.splices and not is_one:
                both = one * other / base if base else one + other
                value = both if second.splices else one * second.factor + second.offset
                found.append(WrongValue((), first.rank + second.rank, value, (first, second)))
        return found

    def pairs_near(self, value: float, rank: int) -> list[WrongValue]:
        """Runs the pairs whose forecast is nearest, and those of two omissions, as one can mask the other."""
        omissions = islice(combinations((e for e in self._edits(OMISSION) if e.splices), 2), MOST_PAIRS)
        simple = (each for each in self.forecasts if each.rank <= rank)
        nearest = sorted(simple, key=lambda each: abs(float(each.value) - value))[:MOST_PAIRS]
        return list(filter(None, map(self.tried, [*omissions, *(each.edits for each in nearest)])))

    def tried(self, edits: Sequence[QueryEdit], *, by_agent: bool = False) -> WrongValue | None:
        text, value = self.query.edited(edits) if self.query else "", self.observed
        if any(each.splices for each in edits):
            value = self.read(self.runner.rows(text, by_agent=by_agent)) if text else None
        for edit in edits:
            if not edit.splices and isinstance(value, float):
                value = value * edit.factor + edit.offset
                text = text and f"SELECT ({text}) * {edit.factor:.10g} + {edit.offset:.10g}"
        slips = tuple(dict.fromkeys(replace(each.slip, sql=text or "") for each in edits))
        return None if value is None else WrongValue(slips, sum(e.rank for e in edits), value, tuple(edits))

    @cached_property
    def query(self) -> ParsedQuery | None:
        """The reference, if it gives the same value after sqlglot has read and written it."""
        query = ParsedQuery.parse(self.sql, self.runner) if self.question.kind != "none" else None
        return query if query and is_same(self.read(self.runner.rows(query.text)), self.observed) else None

    @cached_property
    def labels(self) -> int | None:
        """How many answers are possible, where the answer picks among values, such as years or names."""
        if not self.query:
            return None
        tree, items = self.query.tree, min(len(as_array(self.reference) or [0]), 3)
        node = next(
            (e for e in tree.selects if e.alias_or_name.lower() == self.part), tree.selects[0]
        ).unalias()
        if tree.args.get("limit") and not node.find(exp.AggFunc):
            unlimited = tree.copy()
            unlimited.set("limit", None)
            name = sql(exp.to_identifier(self.part, quoted=True)) if self.part else "#1"
            rows = self.runner.rows(f"SELECT count(DISTINCT {name}) FROM ({sql(unlimited)})")
            return int(int(rows[1][0]) ** items) if rows else 0
        if self.question.kind == "number" and not isinstance(node, PICKERS):
            return None
        columns = self.query.columns(node.this if isinstance(node, PICKERS) else node)
        is_plain = len(columns) == 1 and self.question.kind != "boolean"
        return int(self.runner.profile(columns[0]).distinct ** items) if is_plain else None

    def _own_part(self, text: str) -> str:
        return (part_texts(text).get(self.part) or "") if self.part else text

    def read(self, rows: Rows, place: int | None = None) -> Value | None:
        """The value of a result's column, which is by default the one that answers the question."""
        if len(rows) < 2:
            return None
        names = [each.lower() for each in rows[0]]
        place = (names.index(self.part) if self.part in names else 0) if place is None else place
        cells = [row[place] for row in rows[1:] if place < len(row)] or [""]
        is_column = self.question.kind == "list" and not as_array(cells[0])
        return self.value(list_text(cells) if is_column else cells[0])

    def value(self, text: str) -> Value | None:
        if self.question.kind == "list" and (items := as_array(text)):
            return list_text(items if self.question.ordered else sorted(items))
        return as_float(text) if self.question.kind in ("number", "none") else text or None

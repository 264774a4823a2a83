"""A readiness study's table of results, with its cells and questions in the report's order."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.cells import ADDITIONS, Cell
from leadline.core.evaluations import Evaluation
from leadline.core.plans import by_cell
from leadline.core.results import Result
from leadline.report.declaration import NamedContrast, agent_of, condition_of, ladder, steps
from leadline.report.sentences import is_superseded
from leadline.report.tables import contestant_name
from leadline.results.table import ResultsTable
from leadline.studies.readiness.base import QuestionStudy

DATA_ORDER = ("none", "raw", "release", "documented")
USUAL_CONDITIONS = ("closed", "raw", "release", "documented")
GAINS = (("raw", "release"), ("release", "documented"))
"""The gain from integration, and the gain from documentation, by the `data` of their conditions."""


class View:
    def __init__(self, study: QuestionStudy[Any], results: Sequence[Result]) -> None:
        self.study = study
        agents = list(dict.fromkeys(contestant_name(same[0].cell.contestant) for same in by_cell(results)))
        cells = sorted(by_cell(results), key=lambda same: self._place(same[0].cell))
        self.conditions = list(dict.fromkeys(same[0].cell.condition for same in cells))
        cells.sort(key=lambda same: agents.index(contestant_name(same[0].cell.contestant)))
        self.evaluation = Evaluation(study, [result for same in cells for result in same])
        self.table = ResultsTable.of(self.evaluation)
        self.asked = [pair for pair in study.answer_key.values() if pair[0].id in self.table.groups]
        tiers = list(dict.fromkeys(question.tier for question, _ in self.asked))
        # Held-out questions appear only in totals.
        named = (pair for pair in self.asked if not pair[0].held_out)
        self.shown = sorted(named, key=lambda pair: tiers.index(pair[0].tier))

    def _place(self, cell: Cell) -> tuple[int, int, bool]:
        """A sort key that puts the shipped conditions first, and then the team's own in the study's order."""
        config, name = self.study.config, cell.base_condition
        if name in USUAL_CONDITIONS:
            return 0, USUAL_CONDITIONS.index(name), any(key in cell.setting for key in ADDITIONS)
        listed = [*config.conditions, *(own for each in config.models for own in each.conditions or ())]
        place = listed.index(name) if name in listed else len(listed) + DATA_ORDER.index(cell.setting["data"])
        return 1, place, name == cell.condition

    @property
    def shown_conditions(self) -> list[str]:
        names = {cell.first.condition: condition_of(cell) for cell in self.table.cells}
        return [names[each] for each in self.conditions]

    @cached_property
    def subjects(self) -> list[ResultsTable]:
        """The marked rows of the cells that the summary covers: real agents', or else the baselines'."""
        cells = marked(self.table).cells
        cells = [cell for cell in cells if not is_superseded(cell)] or cells
        real = [cell for cell in cells if not is_offline(cell.first.role)]
        return real or [cell for cell in cells if cell.first.role == "baseline"] or cells

    @cached_property
    def ladder(self) -> list[NamedContrast]:
        return ladder(self.subjects)

    @cached_property
    def gains(self) -> dict[str, list[NamedContrast]]:
        """Each agent's `GAINS`, by the data that they lead to. They leave out conditions with additions."""
        plain = [cell for cell in self.subjects if not has_additions(cell)]
        rungs = {each.found.sides: each for each in self.ladder}
        gains = {}
        for before, after in GAINS:
            found = steps(
                (one, other)
                for one in plain
                for other in plain
                if (agent_of(one), data_of(one), data_of(other)) == (agent_of(other), before, after)
            )
            # Most gains are steps of the ladder too, and are computed and shown once.
            gains[after] = [rungs.get(each.found.sides, each) for each in found]
        return gains


def marked(table: ResultsTable) -> ResultsTable:
    """The rows that are right or wrong."""
    return table.keep([mark is not None for mark in table.values()])


def data_of(cell: ResultsTable) -> str:
    return str(_setting(cell)["data"])


def has_additions(cell: ResultsTable) -> bool:
    return any(key in _setting(cell) for key in ADDITIONS)


def _setting(cell: ResultsTable) -> dict[str, Any]:
    return cell.header.settings[cell.first.cell]

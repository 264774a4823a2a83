"""Packs the paid trials that a study does not list, so that `dvc push` saves them too."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from leadline.core.agents import is_offline
from leadline.core.cells import DATA, Cell, file_name
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.records import Record, Usage
from leadline.core.storage.packs import write_records
from leadline.core.storage.project import Project
from leadline.core.storage.store import Store, remembered, remembered_studies
from leadline.core.storage.suspects import confirming_repeat, stored_rounds
from leadline.core.trials import AgentSpec

NO_CELL = Cell("-", AgentSpec(model="", role="agent", identity={}), "", {}, cases=())
"""Every pack has a cell's note. This one stands in where the trials' own is lost."""


def paid_results(store: Store) -> Iterator[list[Record]]:
    """All the results of each trial that called a model here, or confirms. Imported ones are in git."""
    cells = (cell for study in remembered_studies(store) for cell in remembered(store, study))
    if stored_rounds(store) or not all(is_offline(cell.contestant.role) for cell in cells):
        for same in filter(None, map(store.results, store.keys())):
            if (
                same[0].labels
                and not same[0].imported
                and (confirming_repeat(same[0]) or any(each.outcome.usage != Usage() for each in same))
            ):
                yield same


@dataclass(frozen=True)
class Unlisted:
    """One study's share of them. The pipeline's first study also takes those of studies outside it."""

    project: Project
    study: str
    pipeline: Sequence[str]
    listed: Collection[str]
    """The keys that the study's own packs hold."""
    paid: Sequence[list[Record]]
    """What `paid_results` gave."""

    @property
    def digest(self) -> str:
        """It changes when the packs would, other than through trials that the pipeline itself buys."""
        ranks = {
            same[0].key: [each.precedence for each in same]
            for same in self._results
            if len(same) > 1 or same[0].key not in self.listed
        }
        return hash_json(ranks)

    def write(self) -> None:
        """A pack for each study, model and release, so that DVC stores again only those that grew."""
        store = self.project.store
        unlisted = (record for same in self._results if same[0].key not in self.listed for record in same)
        for names, records in grouped(unlisted, _names).items():
            notes = sorted(remembered(store, names[0]), key=lambda cell: hash_json(cell.to_json()))
            cells = [
                cell
                for cell in notes
                if cell.contestant.model == names[1] and cell.factors.get(DATA, "") == names[2]
            ]
            name = "+".join(["other", *map(file_name, filter(None, names)), hash_json(names)[:4]])
            path = self.project.packs(self.study) / f"{name}.zip"
            write_records(path, cells or [NO_CELL], records, store)

    @cached_property
    def _results(self) -> list[list[Record]]:
        def packer(record: Record) -> str:
            study = record.labels.get("study", "")
            return study if study in self.pipeline or not self.pipeline else self.pipeline[0]

        return [same for same in self.paid if packer(same[0]) == self.study or same[0].key in self.listed]


def _names(record: Record) -> tuple[str, ...]:
    return tuple(record.labels.get(name, "") for name in ("study", "model", DATA))

"""`baseline.json`: the scores of an accepted run, and what produced them."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from leadline.core.cases import HELD_OUT
from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError, validated
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Json, require_readable
from leadline.core.results import Score
from leadline.data.text import read_json
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable

FORMAT = 1
HASH_SUFFIX = "_sha256"
Scores = dict[str, Annotated[float, Field(allow_inf_nan=False, strict=True)] | None]


class CellCase(NamedTuple):
    cell: str
    case: str


class _Identity(BaseModel):
    """Its other keys are the hashes of the inputs, such as `cases_sha256`."""

    model_config = ConfigDict(extra="allow")

    agent_id: str = ""
    agents: dict[str, str] = Field(
        default={}, description="Each cell, with a hash of its agent and condition"
    )
    configuration: Json = {}
    git_revision: str = "unknown"
    repeats: int = Field(default=1, gt=0)


class _File(Frozen):
    format: Literal[1] = 1
    task: str
    identity: _Identity
    scores: dict[str, Scores] = Field(
        min_length=1, description="By case, or by cell/case if there are several cells"
    )


@dataclass(frozen=True)
class GateBaseline:
    study: str
    scores: Mapping[CellCase, Scores]
    """Means over repeats. None where a score does not apply."""
    inputs: Mapping[str, JsonValue] = field(default_factory=dict)
    configuration: Json = field(default_factory=dict)
    agents: Mapping[str, str] = field(default_factory=dict)
    repeats: int = 1
    revision: str = field(default="unknown", compare=False)

    @classmethod
    def of(cls, table: ResultsTable) -> "GateBaseline":
        header = table.header
        # Held-out cases count as one, so that nobody tunes an agent on their single scores.
        repeats = grouped(
            table.scored.rows, lambda row: CellCase(row.cell, HELD_OUT if row.held_out else row.case)
        )
        return cls(
            study=header.study,
            scores={place: _means(rows, header.aliases) for place, rows in repeats.items()},
            inputs={**_agents_files(header.agents.values()), **header.hashes},
            configuration=dict(header.factors),
            agents={cell: header.cell_hash(cell) for cell in dict.fromkeys(table.column("cell"))},
            repeats=table.repeats,
        )

    def table(self, cell: str) -> ResultsTable:
        """One cell's scores, with a row for each case. A baseline keeps no clusters or single repeats."""
        rows = (
            ScoreRow(
                model=cell,
                condition="",
                case=place.case,
                group=place.case,
                status="finished",
                scores={name: Score(value=value) for name, value in scores.items()},
            )
            for place, scores in self.scores.items()
            if place.cell == cell
        )
        return ResultsTable.from_sheet(ScoreSheet(study=self.study, rows=tuple(rows)))

    @classmethod
    def read(cls, path: Path) -> "GateBaseline":
        content = read_json(path)
        require_readable(path, content, FORMAT)
        stored = validated(_File, content, path)
        identity = stored.identity
        agents = identity.agents or {identity.agent_id: ""}
        extra = identity.model_extra or {}
        return cls(
            study=stored.task,
            scores={_place(key, agents, path): scores for key, scores in stored.scores.items()},
            inputs={key.removesuffix(HASH_SUFFIX): extra[key] for key in extra if key.endswith(HASH_SUFFIX)},
            configuration=identity.configuration,
            agents=agents,
            repeats=identity.repeats,
            revision=identity.git_revision,
        )

    def write(self, path: Path, revision: str) -> None:
        several = len(self.agents) > 1
        stored = {
            "format": FORMAT,
            "task": self.study,
            "identity": {
                "agent_id": ", ".join(self.agents),
                "agents": dict(self.agents),
                "configuration": self.configuration,
                "git_revision": revision,
                "repeats": self.repeats,
                **{name + HASH_SUFFIX: digest for name, digest in self.inputs.items()},
            },
            "scores": {
                "/".join(place) if several else place.case: each for place, each in self.scores.items()
            },
        }
        write_atomically(path, json.dumps(stored, indent=2, sort_keys=True, allow_nan=False) + "\n")

    def renamed_to_match(self, run: "GateBaseline") -> "GateBaseline":
        """A baseline of one cell holds for a run of one cell, whatever the two are called."""
        if not len(self.agents) == len(run.agents) == 1:
            return self
        [cell], [digest] = run.agents, self.agents.values()
        scores = {CellCase(cell, place.case): each for place, each in self.scores.items()}
        return replace(self, scores=scores, agents={cell: digest})

    def only(self, cells: Collection[str] | None, cases: Collection[str] | None) -> "GateBaseline":
        kept = {
            place: each
            for place, each in self.scores.items()
            if (cells is None or place.cell in cells) and (cases is None or place.case in cases)
        }
        return replace(self, scores=kept)


def _means(rows: list[ScoreRow], aliases: Collection[str]) -> Scores:
    means: Scores = {}
    for name in dict.fromkeys(name for row in rows for name in row.scores if name not in aliases):
        values = [value for row in rows if (value := row.value(name)) is not None]
        means[name] = mean(values) if values else None  # Exact, so equal repeats give that very value.
    return means


def _agents_files(identities: Iterable[Json]) -> dict[str, str]:
    """An agent marks a file of its own as an input by naming its hash like `ranking_sha256`."""
    found: dict[str, set[str]] = {}
    for key, digest in (item for identity in identities for item in identity.items()):
        if key.endswith(HASH_SUFFIX):
            found.setdefault(key.removesuffix(HASH_SUFFIX), set()).add(str(digest))
    return {name: each.pop() if len(each) == 1 else hash_json(sorted(each)) for name, each in found.items()}


def _place(key: str, cells: Mapping[str, Any], path: Path) -> CellCase:
    if len(cells) == 1:
        return CellCase(next(iter(cells)), key)
    cell, _, case = key.partition("/")
    if cell not in cells or not case:
        raise InputError(f"{path}: '{key}' under scores must be one of identity.agents, a slash and a case.")
    return CellCase(cell, case)

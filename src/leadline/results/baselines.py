"""`baseline.json`: the scores of an accepted run, and what produced them."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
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
from leadline.core.results import CORRECT, DOUBTFUL
from leadline.data.text import read_json
from leadline.results.scoresheets import KEY_CHARACTERS, ScoreRow
from leadline.results.table import ResultsTable

FORMAT = 2
HASH_SUFFIX = "_sha256"
_LIST_OF_VALUES = re.compile(r"\[\n[-+.,\w\s]*\]")
"""In indented JSON, where no text holds a raw line break. Each goes on one line, so that diffs stay short."""
Value = Annotated[float, Field(allow_inf_nan=False, strict=True)] | None
"""None where a score does not apply."""
Scores = dict[str, Value]
Repeats = dict[str, list[Value]]
"""By score: its value in each trial."""


class CellCase(NamedTuple):
    cell: str
    case: str

    @property
    def held_out(self) -> bool:
        return self.case.startswith(HELD_OUT)

    @property
    def shown(self) -> "CellCase":
        """Held-out cases show as one, so that nobody tunes an agent on their single scores."""
        return CellCase(self.cell, HELD_OUT) if self.held_out else self


def masked(case: str) -> str:
    """What a baseline calls a held-out case."""
    return f"{HELD_OUT} {hash_json(case)[:KEY_CHARACTERS]}"


class _Identity(BaseModel):
    """Its other keys are the hashes of the inputs, such as `cases_sha256`."""

    model_config = ConfigDict(extra="allow")

    agent_id: str = ""
    agents: dict[str, str] = Field(
        default={}, description="Each cell, with a hash of its agent and condition"
    )
    cannot_vary: frozenset[str] = frozenset()
    configuration: Json = {}
    git_revision: str = "unknown"
    repeats: int = Field(default=1, gt=0)


class _File(Frozen):
    format: Literal[1, 2] = 1
    task: str
    identity: _Identity
    scores: dict[str, dict[str, Value | Annotated[list[Value], Field(min_length=1)]]] = Field(
        min_length=1, description="By case, or by cell/case if there are several cells"
    )
    doubted: dict[str, str] = {}


@dataclass(frozen=True)
class GateBaseline:
    study: str
    trials: Mapping[CellCase, Repeats]
    inputs: Mapping[str, JsonValue] = field(default_factory=dict)
    configuration: Json = field(default_factory=dict)
    agents: Mapping[str, str] = field(default_factory=dict)
    repeats: int = 1
    cannot_vary: frozenset[str] = field(default=frozenset(), compare=False)
    """The cells whose agent answers alike every time."""
    averaged: bool = False
    """Each case has only its mean over repeats, and the held-out ones only their total, as in format 1."""
    digests: Mapping[CellCase, str] = field(default_factory=dict, compare=False)
    """A hash that tells a case's trials from any others. The file has those of cases with a doubtful mark."""
    revision: str = field(default="unknown", compare=False)

    @classmethod
    def of(cls, table: ResultsTable) -> "GateBaseline":
        header = table.header
        cases = grouped(
            sorted(table.scored.rows, key=lambda row: row.repeat),
            lambda row: CellCase(row.cell, masked(row.case) if row.held_out else row.case),
        )
        return cls(
            study=header.study,
            trials={place: _repeats(rows, header.aliases) for place, rows in cases.items()},
            inputs={**_agents_files(header.agents.values()), **header.hashes},
            configuration=dict(header.factors),
            agents={cell: header.cell_hash(cell) for cell in dict.fromkeys(table.column("cell"))},
            repeats=table.repeats,
            cannot_vary=frozenset(
                row.cell for row in table.rows if row.role == "ceiling" or row.cell in header.cannot_vary
            ),
            digests={
                # A service is asked again under the same key, so the time tells its replies apart.
                place: hash_json([(row.trial, row.seconds) for row in rows])[:KEY_CHARACTERS]
                for place, rows in cases.items()
                if all(row.trial for row in rows)
            },
        )

    @cached_property
    def scores(self) -> dict[CellCase, Scores]:
        """Means over repeats, with the held-out cases as one."""
        return {
            place: {name: mean_of(values) for name, values in each.items()}
            for place, each in self.pooled().trials.items()
        }

    @classmethod
    def read(cls, path: Path) -> "GateBaseline":
        content = read_json(path)
        require_readable(path, content, FORMAT)
        stored = validated(_File, content, path)
        identity = stored.identity
        agents = identity.agents or {identity.agent_id: ""}
        extra = identity.model_extra or {}
        trials = {
            _place(key, agents, path): {
                name: each if isinstance(each, list) else [each] for name, each in scores.items()
            }
            for key, scores in stored.scores.items()
        }
        return cls(
            study=stored.task,
            trials=trials,
            averaged=stored.format == 1 and (identity.repeats > 1 or any(each.held_out for each in trials)),
            digests={_place(key, agents, path): digest for key, digest in stored.doubted.items()},
            inputs={key.removesuffix(HASH_SUFFIX): extra[key] for key in extra if key.endswith(HASH_SUFFIX)},
            configuration=identity.configuration,
            agents=agents,
            repeats=identity.repeats,
            cannot_vary=identity.cannot_vary,
            revision=identity.git_revision,
        )

    def write(self, path: Path, revision: str) -> None:
        def key(place: CellCase) -> str:
            return "/".join(place) if len(self.agents) > 1 else place.case

        stored = {
            "format": FORMAT,
            "task": self.study,
            "identity": {
                "agent_id": ", ".join(self.agents),
                "agents": dict(self.agents),
                "cannot_vary": sorted(self.cannot_vary),
                "configuration": self.configuration,
                "git_revision": revision,
                "repeats": self.repeats,
                **{name + HASH_SUFFIX: digest for name, digest in self.inputs.items()},
            },
            "scores": {
                key(place): {name: each if len(each) > 1 else each[0] for name, each in scores.items()}
                for place, scores in self.trials.items()
            },
            "doubted": {
                key(place): digest
                for place, digest in self.digests.items()
                if any(self.trials[place].get(DOUBTFUL, ()))
            },
        }
        text = json.dumps(stored, indent=2, sort_keys=True, allow_nan=False)
        write_atomically(
            path, _LIST_OF_VALUES.sub(lambda found: json.dumps(json.loads(found[0])), text) + "\n"
        )

    def renamed_to_match(self, run: "GateBaseline") -> "GateBaseline":
        """A baseline of one cell holds for a run of one cell, whatever the two are called."""
        if not len(self.agents) == len(run.agents) == 1:
            return self
        [cell], [digest] = run.agents, self.agents.values()
        trials = {CellCase(cell, place.case): each for place, each in self.trials.items()}
        digests = {CellCase(cell, place.case): each for place, each in self.digests.items()}
        steady = frozenset(cell for _ in self.cannot_vary)
        return replace(self, trials=trials, digests=digests, agents={cell: digest}, cannot_vary=steady)

    def only(self, keep: Callable[[CellCase], bool]) -> "GateBaseline":
        return replace(self, trials={place: each for place, each in self.trials.items() if keep(place)})

    def pooled(self) -> "GateBaseline":
        """With the trials of each cell's held-out cases as those of one case."""
        trials: dict[CellCase, Repeats] = {}
        for place, scores in self.trials.items():
            pool = trials.setdefault(place.shown, {})
            for name, values in scores.items():
                pool.setdefault(name, []).extend(values)
        return replace(self, trials=trials)

    def at_best(self, but: Collection[CellCase] = ()) -> "GateBaseline":
        """As if every doubtful mark were ruled right, except in these cases."""
        trials = dict(self.trials)
        for place, scores in self.trials.items():
            if place not in but and CORRECT in scores and DOUBTFUL in scores:
                marks = zip(scores[CORRECT], scores[DOUBTFUL], strict=False)
                best = [None if mark is None else min(1.0, mark + (doubt or 0)) for mark, doubt in marks]
                trials[place] = {**scores, CORRECT: best}
        return replace(self, trials=trials)


def mean_of(values: Iterable[Value]) -> Value:
    known = [value for value in values if value is not None]
    return mean(known) if known else None  # Exact, so equal repeats give that very value.


def _repeats(rows: list[ScoreRow], aliases: Collection[str]) -> Repeats:
    names = dict.fromkeys(name for row in rows for name in row.scores if name not in aliases)
    return {name: [row.value(name) for row in rows] for name in names}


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

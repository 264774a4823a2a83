"""Builds a study's private sets from its seed, freezes them before any research, and verifies each use."""

import logging
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, ValidationError

from leadline.core.cells import file_name
from leadline.core.disk.files import locked, write_atomically, write_json
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_json, hash_text
from leadline.core.records import Frozen
from leadline.core.storage.project import Project
from leadline.studies.holdout.points import from_unit, halton, parse_samples, samples_csv
from leadline.studies.holdout.spec import Spec
from leadline.studies.holdout.tasks import Array, Samples, Task

log = logging.getLogger(__name__)


HOLDOUT = "holdout"
BOUNDARY = "boundary"
SHIFT = "shift_"
POOLS_PER_BOUNDARY_POINT = (16, 64, 256)
"""A larger pool is simulated only if the one before it holds too few."""


def set_names(spec: Spec) -> list[str]:
    return [HOLDOUT, *([BOUNDARY] if spec.boundary_points else []), *(SHIFT + name for name in spec.shifts)]


def build_sets(spec: Spec, task: Task, shifted: Mapping[str, Task], seed: str) -> dict[str, Samples]:
    """A shift keeps the holdout's points, and labels them under other physics."""
    points = _halton_points(task, spec.holdout_points, f"{seed}/{HOLDOUT}")
    sets = {HOLDOUT: task.labelled(points)}
    if spec.boundary_points:
        sets[BOUNDARY] = _boundary_set(task, spec.boundary_points, f"{seed}/{BOUNDARY}")
    sets |= {SHIFT + name: physics.labelled(points) for name, physics in shifted.items()}
    require_scorable(task, sets)
    return sets


def require_scorable(task: Task, sets: Mapping[str, Samples]) -> None:
    for name, samples in sets.items():
        if task.score(samples.labels, samples.labels) is None:
            raise InputError(
                f"The labels of the set '{name}' give no {task.metric}, as when they are all equal. "
                "Change the task's ranges or the shift, or ask for more points."
            )


def changed_share(nominal: Samples, shifted: Samples) -> float | None:
    """None for a shift with other points, as another table has."""
    if not np.array_equal(nominal.points, shifted.points):
        return None
    return float(np.mean(~np.isclose(nominal.labels, shifted.labels, rtol=1e-9, atol=0)))


def _halton_points(task: Task, size: int, secret: str) -> Array:
    return from_unit(halton(size, len(task.inputs), secret), *task.bounds())


def _boundary_set(task: Task, size: int, secret: str) -> Samples:
    for times in POOLS_PER_BOUNDARY_POINT:
        found = _near_boundary(task, _halton_points(task, times * size, secret), size)
        if len(found.labels) == size:
            return found
    raise InputError(
        f"A pool of {times * size} points gives only {len(found.labels)} of the {size} boundary_points. "
        f"Give {type(task).__qualname__} a `neighbours` method that reaches farther."
    )


def _near_boundary(task: Task, pool: Array, size: int) -> Samples:
    """The points whose neighbours disagree: as many of each class, or where a regression is steepest."""
    first, second = (task.labelled(side).labels for side in task.neighbours(pool))
    if task.kind == "regression":
        return task.labelled(pool[np.sort(np.argsort(-np.abs(first - second), kind="stable")[:size])])
    near = task.labelled(pool[first != second]) if (first != second).any() else Samples(pool[:0], first[:0])
    classes = task.class_count
    shares = [np.flatnonzero(near.labels == label)[: (size + label) // classes] for label in range(classes)]
    return near.take(np.sort(np.concatenate(shares)))


class FrozenSet(Frozen):
    points: int
    sha256: str


class FreezeRecord(Frozen):
    """What may be published of the private sets."""

    format: Literal[1] = 1
    version: str
    definition: str = Field(description="The hash of the specification and the task's physics")
    seed: Literal["public", "private"]
    seed_sha256: str
    sets: dict[str, FrozenSet]
    seal: str = Field(
        description="Ties the sets' hashes to the seed, so that editing both file and hash shows"
    )


@dataclass(frozen=True)
class Freeze:
    record: FreezeRecord
    sets: dict[str, Samples] = field(repr=False)
    """Always as the seed gives them. A file that fails its hash is never read."""
    seed: str = field(repr=False)
    problems: tuple[str, ...]

    @property
    def digest(self) -> str:
        return hash_json({name: each.sha256 for name, each in self.record.sets.items()})


@dataclass(frozen=True)
class Vault:
    """The place of one version's seed and sets, which git, DVC and the sandbox never see."""

    project: Project
    study: str
    spec: Spec
    task: Task
    shifted: Mapping[str, Task]
    build: Callable[[str], dict[str, Samples]]
    """From the seed to the sets."""
    files: str | None = None
    """The hash of the data that the task and its shifts read, and the code that they import, if any."""

    def with_imports(self, imports: str | None) -> "Vault":
        """The vault of a task that imports the code with this hash.

        A freeze that was made without such a hash keeps its definition, and so its trials. The first code
        that gives its labels again is noted beside the seed, and it is held to that code from then on.
        """
        note = self.folder / "imports"
        if imports and not note.exists() and self._gives_frozen_labels():
            write_atomically(note, imports)
        noted = note.read_text("utf-8").strip() if note.exists() else None
        return self if noted == imports else replace(self, files=hash_json([self.files, imports]))

    @property
    def is_frozen(self) -> bool:
        """Whether there is a freeze of just this specification and task."""
        record = self._stored_record()
        return record is not None and record.definition == self.definition

    def _gives_frozen_labels(self) -> bool:
        if not self.is_frozen:
            return False
        record = self._stored_record()
        frozen = self.open()
        built = self.build(frozen.seed)
        return frozen.record == record and all(
            _are_close(built[name], samples) for name, samples in frozen.sets.items()
        )

    @property
    def definition(self) -> str:
        """A task class with a `frozen_name` is hashed under that, so that its module can move."""
        spec = self.spec.hashed()
        rest = [self.task.identity(), *filter(None, [self.files])]
        as_spelled, name = hash_json([spec, *rest]), vars(type(self.task)).get("frozen_name")
        record = None if self.is_public else self._stored_record()
        if not name or (record and record.definition == as_spelled):
            return as_spelled
        for values in (spec["task"], *spec.get("shifts", {}).values()):
            if values.get("_target_") == self.spec.task["_target_"]:
                values["_target_"] = name
        return hash_json([spec, *rest])

    @property
    def is_public(self) -> bool:
        return self.spec.public_seed is not None

    @property
    def folder(self) -> Path:
        edition = f"public-{self.definition[:12]}" if self.is_public else self.spec.version
        return self.project.shared("private") / file_name(self.study) / edition

    @property
    def record_path(self) -> Path:
        """A private seed's record is committed. A public seed's follows from the specification."""
        if self.is_public:
            return self.folder / "freeze.json"
        relative = Path("data", "freezes", f"{file_name(self.study)}-{self.spec.version}.json")
        path = self.project.path(relative)
        return path if path.exists() else self.project.home / relative

    def open(self, *, restore: bool = False) -> Freeze:
        """Freeze the sets if nobody has. With `restore`, build them again and replace files that differ."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self.folder / "lock"):
            record = self._read_record()
            seed = self._seed(record)
            if record and not restore and self._is_intact(record, seed):
                sets = {name: parse_samples(self._path(name).read_text("utf-8")) for name in record.sets}
                return Freeze(record, sets, seed, ())
            sets = self.build(seed)
            texts = {name: samples_csv(self.task, samples) for name, samples in sets.items()}
            rebuilt = self._record_of(texts, seed)
            if record is None or (restore and self.is_public):
                self._publish(rebuilt)
            elif record != rebuilt:
                problem = (
                    f"The seed no longer gives the sets in {self._shown(self.record_path)}: the record was "
                    "edited, or the simulator has changed. Restore whichever it was, or raise `version`. "
                    "If the simulator only rounds differently on this machine, copy all of "
                    f"{self._shown(self.folder)} from the one that froze it."
                )
                return Freeze(rebuilt, sets, seed, (problem,))
            return Freeze(rebuilt, sets, seed, self._settle(texts, rebuilt, restore))

    def _is_intact(self, record: FreezeRecord, seed: str) -> bool:
        sealed = record.seal == _seal(record.sets, seed)
        return sealed and all(self._verifies(name, record) for name in record.sets)

    def _settle(self, texts: dict[str, str], record: FreezeRecord, restore: bool) -> tuple[str, ...]:
        """Write the files that are missing, and name those that are wrong."""
        problems = []
        for name, text in texts.items():
            path = self._path(name)
            if self._verifies(name, record):
                continue
            if path.exists() and not restore:
                problems.append(
                    f"{self._shown(path)} changed after it was frozen. "
                    f"`leadline prepare --restore study={self.study}` builds it again from the seed."
                )
            else:
                write_atomically(path, text)
        return tuple(problems)

    def _stored_record(self) -> FreezeRecord | None:
        if not self.record_path.exists():
            return None
        try:
            return FreezeRecord.model_validate_json(self.record_path.read_bytes())
        except ValidationError:
            cure = "Delete it" if self.is_public else "Restore it from git"
            raise InputError(f"{self.record_path} is damaged, or of a later Leadline. {cure}.") from None

    def _read_record(self) -> FreezeRecord | None:
        record = self._stored_record()
        if record and record.definition != self.definition:
            raise InputError(
                f"The specification or task of study={self.study}, or a file that it reads or imports, "
                f"has changed since version {record.version} was frozen in {self.record_path}. "
                "Undo the change, or raise `version` to freeze a new holdout. "
                "If only Leadline has changed, run `leadline upgrade`."
            )
        return record

    def _seed(self, record: FreezeRecord | None) -> str:
        if self.is_public:
            return str(self.spec.public_seed)
        path = self.folder / "seed"
        if not record and not path.exists():
            write_atomically(self.folder / ".gitignore", "*\n")
            write_atomically(path, secrets.token_hex(32) + "\n")
            path.chmod(0o600)
        seed = path.read_text("utf-8", errors="replace").strip() if path.exists() else ""
        if not seed or (record and hash_text(seed) != record.seed_sha256):
            raise InputError(
                f"{path} is missing, or is not the private seed that {self.record_path} was frozen with. "
                "Copy it from whoever froze the study, or raise `version` to freeze a new holdout."
            )
        return seed

    def _record_of(self, texts: dict[str, str], seed: str) -> FreezeRecord:
        sets = {
            name: FrozenSet(points=text.count("\n") - 1, sha256=hash_text(text))
            for name, text in texts.items()
        }
        return FreezeRecord(
            version=self.spec.version,
            definition=self.definition,
            seed="public" if self.is_public else "private",
            seed_sha256=hash_text(seed),
            sets=sets,
            seal=_seal(sets, seed),
        )

    def _publish(self, record: FreezeRecord) -> None:
        write_json(self.record_path, record.model_dump())
        if not self.is_public:
            log.info(
                "Froze a private holdout. Commit %s. Back up %s, and keep it out of git.",
                self._shown(self.record_path),
                self._shown(self.folder),
            )

    def _verifies(self, name: str, record: FreezeRecord) -> bool:
        return self._path(name).is_file() and hash_file(self._path(name)) == record.sets[name].sha256

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.csv"

    def _shown(self, path: Path) -> Path:
        return path.relative_to(self.project.home) if path.is_relative_to(self.project.home) else path


def _are_close(one: Samples, other: Samples) -> bool:
    """Another machine may round differently."""
    first, second = np.column_stack(one), np.column_stack(other)
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-9, atol=0)


def _seal(sets: dict[str, FrozenSet], seed: str) -> str:
    return hash_json([seed, [[name, each.model_dump()] for name, each in sets.items()]])

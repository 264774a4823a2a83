"""The holdout study: research under a budget, then inference on private points."""

import hashlib
import inspect
import logging
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from pydantic import JsonValue

from leadline.agents.tools import Bash
from leadline.core.agents import is_offline
from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.conditions import Condition, Limits, Mount
from leadline.core.disk.files import write_json
from leadline.core.errors import Impossible, InputError, user_code
from leadline.core.execution import Sandbox
from leadline.core.findings import Checks
from leadline.core.hashing import hash_file, hash_folder, hash_json
from leadline.core.project_code import class_files, hash_code, reached_code, without
from leadline.core.records import Json, Record
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.storage.project import Project
from leadline.core.studies import AbstractStudy
from leadline.core.trials import AgentSpec, Trial
from leadline.data.yaml_files import load_yaml
from leadline.studies.conditions import make_condition
from leadline.studies.holdout.freezing import BOUNDARY, HOLDOUT, Freeze, Vault, build_sets, set_names
from leadline.studies.holdout.inference import Inference, OfflineInference
from leadline.studies.holdout.integrity import Breach, Exposure, as_checks, find_breaches, measure_exposure
from leadline.studies.holdout.many_classes import with_many_classes
from leadline.studies.holdout.pool import Labeller, pool_mount
from leadline.studies.holdout.prompts import PREDICTOR_FILE, research_input
from leadline.studies.holdout.scoring import (
    GAP,
    IN_STUDY,
    INFERENCE,
    MARGIN,
    NEAREST,
    RESEARCH,
    NearestBaseline,
    ResearchRun,
    Scores,
    all_points,
    changed_files,
    grade_run,
)
from leadline.studies.holdout.simulator import Simulator, bought
from leadline.studies.holdout.spec import HoldoutConfig, HoldoutSetting, Spec, build_task
from leadline.studies.holdout.table_task import TableTask, read_table_task
from leadline.studies.holdout.tasks import Samples, Task

log = logging.getLogger(__name__)


class HoldoutStudy(AbstractStudy[HoldoutConfig, HoldoutSetting]):
    """Its cases are the specification's replicates, and its conditions are the budgets."""

    config_type = HoldoutConfig
    setting_type = HoldoutSetting
    baselines_vary = True
    findings_target = "leadline.studies.holdout.report.holdout_findings"

    def __init__(
        self, config: HoldoutConfig, project: Project, sandbox: Sandbox, only: Sequence[str] | None = None
    ) -> None:
        super().__init__(config, project, sandbox, only)
        self.spec = spec = load_yaml(project.path(config.spec), Spec)
        self._vault = vault_of(project, config.name, spec, project.path(config.spec))
        self.task = task = self._vault.task
        self._tasks = [task, *self._vault.shifted.values()]
        self._data_files = _data_files(project, self._tasks)
        self._imports = self._imported_code()
        self._imports_hash = hash_code(self._imports)
        shown = [HOLDOUT, *([BOUNDARY] if spec.boundary_points else []), GAP, MARGIN]
        # The specification decides which scores there are. With no range, each gets Student's interval.
        self.headline = {**{name: name for name in shown}, CORRECT: "success"}  # type: ignore[misc]
        self.score_ranges = dict.fromkeys([*set_names(spec), IN_STUDY, NEAREST, GAP, MARGIN])  # type: ignore[misc]
        self.score_limits = dict.fromkeys([*set_names(spec), IN_STUDY, NEAREST], task.score_limits)

    def _imported_code(self) -> list[Path]:
        """What the task and its shifts run, beyond the files that the task's identity and data hold."""
        kinds = [each for each in type(self.task).__mro__ if issubclass(each, Task)]
        held = [file for each in kinds for file in class_files(each)[:1]]
        code = {
            file
            for each in self._tasks
            if (files := class_files(type(each)))
            for file in reached_code(files, each.model_dump())
        }
        return without(sorted(code), [*held, *self._data_files, *self.task.unkeyed])

    @cached_property
    def vault(self) -> Vault:
        return self._vault.with_imports(self._imports_hash)

    @cached_property
    def pool(self) -> Samples | None:
        """The rows that are for sale, if the task is a table."""
        return self.task.pool(self.spec, self.freeze.seed) if isinstance(self.task, TableTask) else None

    @property
    def split(self) -> str | None:
        """How many of a table's rows and groups are private."""
        return self.task.split_text(self.spec, self.freeze.seed) if isinstance(self.task, TableTask) else None

    @cached_property
    def _mounts(self) -> list[Mount]:
        return [pool_mount(self.task, self.pool, self.project.cache)] if self.pool else []

    @cached_property
    def freeze(self) -> Freeze:
        return self.vault.open()

    @cached_property
    def _nearest(self) -> NearestBaseline:
        return NearestBaseline(self.task, self.freeze, self.project.cache, self.pool)

    @cached_property
    def _sandbox_is_off(self) -> bool:
        return self.sandbox.name == "none" and not self.sandbox.refusal

    def cases(self) -> Sequence[Case]:
        return [self._case(seed, self.spec.budgets[-1]) for seed in range(1, self.spec.replicates + 1)]

    def marking(self, case: Case) -> JsonValue:
        return self.freeze.digest

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial:
        self.spec.reasoner.require(cell.contestant)
        if cell.contestant.agent and not is_offline(cell.contestant.role) and self._sandbox_is_off:
            log.warning("With sandbox=none a reasoner can read the holdout, so its new runs will be invalid.")
        setting = self.setting(cell)
        case = self._case(int(case.tags["seed"]), setting.samples, repeat)
        # With one replicate an interval can only rest on the repeats, and only if each has its own seed.
        if self.spec.replicates == 1 and self.spec.seed_per_repeat:
            case = case.model_copy(update={"group": f"repeat {repeat}"})
        contestant = with_many_classes(cell.contestant) if self.task.class_count > 2 else cell.contestant
        return Trial(case, self._condition(cell.condition, setting), contestant, repeat, RESEARCH)

    def follow_up(self, cell: Cell, trial: Trial, record: Record) -> Sequence[Trial]:
        store, files = self.project.store, record.outcome.files
        if trial.stage != RESEARCH or PREDICTOR_FILE not in files or changed_files(record, store):
            return ()
        points = all_points(self._sets(record))
        agent = (OfflineInference if is_offline(cell.contestant.role) else Inference)(
            files={name: store.file(digest) for name, digest in files.items()},
            points=points,
            task=self.task,
        )
        request = Input(
            prompt="Run the frozen predictor on the private points and its own samples, without labels.",
            data={
                "research": record.key,
                "predictor": hash_json(files),
                "points": hashlib.sha256(points.tobytes()).hexdigest(),
            },
        )
        limits = Limits(seconds=self.spec.inference_seconds, memory_mb=trial.condition.limits.memory_mb)
        case = trial.case.model_copy(update={"input": request})
        return [
            Trial(case, Condition(limits=limits), AgentSpec.of(agent, INFERENCE), trial.repeat, INFERENCE)
        ]

    def grade(self, result: Result) -> Grade:
        run = ResearchRun(result)
        return grade_run(
            run, self.task, self._sets(result.records[0]), self.baseline(run)[HOLDOUT], self.spec.goal
        )

    def baseline(self, run: ResearchRun) -> Scores:
        return self._nearest.scores(run.budget, *run.slot)

    def breakdowns(self, result: Result) -> Json:
        return super().breakdowns(result) | {"budget": ResearchRun(result).budget}

    def gold_paths(self) -> Sequence[Path]:
        """With the task's source, a reasoner could simulate past its budget."""
        tables = [each.path for each in self._tasks if isinstance(each, TableTask)]
        source = Path(inspect.getfile(type(self.task)))
        return [self.project.path(self.config.spec), source, *self._imports, *tables, *self._data_files]

    def data_sources(self) -> dict[str, str]:
        return {"Points drawn by the specification": self.config.spec}

    def hashes(self) -> dict[str, str]:
        return {
            "protocol": self.vault.definition,
            "seed": self.freeze.record.seed_sha256,
            "holdout": self.freeze.digest,
            "prompts": hash_json([case.input.model_dump() for case in self.checked_cases]),
        }

    def checks(self, results: Sequence[Result]) -> Checks:
        if warning := self.exposure().warning:
            log.warning("%s", warning)
        return as_checks(self.breaches(results))

    def breaches(self, results: Sequence[Result]) -> list[Breach]:
        return find_breaches(
            [ResearchRun(result) for result in results], self.task, self.freeze, self.project.store, self.pool
        )

    def exposure(self) -> Exposure:
        return measure_exposure(self)

    def pin(self, folder: Path) -> None:
        """Pin only the freeze record, since `dvc push` would share the private sets."""
        write_json(
            folder / "freeze.json", {**self.freeze.record.model_dump(), "verified": not self.freeze.problems}
        )

    def _case(self, seed: int, budget: int, repeat: int = 1) -> Case:
        told = seed + (repeat - 1) * self.spec.replicates if self.spec.seed_per_repeat else seed
        name, task = f"r{seed}", research_input(self.spec, self.task, budget, told)
        return Case(id=name, input=task, reference=self.spec.goal, group=name, tags={"seed": str(seed)})

    def _condition(self, name: str, setting: HoldoutSetting) -> Condition:
        if setting.samples not in self.spec.budgets:
            raise Impossible(
                f"condition={name} has {setting.samples} samples, and {self.config.spec} freezes the "
                f"budgets as {', '.join(map(str, self.spec.budgets))}"
            )
        if Simulator.name not in setting.tools or not set(setting.tools) <= {Simulator.name, Bash.name}:
            raise InputError(f"condition={name}: tools must be [simulate, bash] or [simulate].")
        seed = self.freeze.record.seed_sha256
        if not self.pool:
            return make_condition(
                self, setting, tools=[Simulator(self.task, setting.samples, seed, self.vault.files)]
            )
        if Bash.name not in setting.tools:
            raise InputError(f"condition={name}: a reasoner needs bash to read a table's rows.")
        setting = setting.model_copy(update={"tools": (Labeller.name, Bash.name)})
        return make_condition(
            self, setting, self._mounts, [Labeller(self.task, setting.samples, seed, self.pool)]
        )

    def _sets(self, research: Record) -> dict[str, Samples]:
        return {**self.freeze.sets, IN_STUDY: bought(research.outcome, self.task)}


def vault_of(project: Project, study: str, spec: Spec, path: Path) -> Vault:
    """Build a specification's task and shifts. Nothing is frozen yet. `path` is for messages."""

    def built(values: Json, key: str) -> Task:
        where, is_table = f"{path}: {key}", spec.has_table and "_target_" not in values
        return read_table_task(values, project, where) if is_table else build_task(values, where)

    task = built(spec.task, "task")
    shifted = {name: built(spec.task | changes, f"shifts.{name}") for name, changes in spec.shifts.items()}
    hashes: list[object] = [each.identity() for each in shifted.values() if isinstance(each, TableTask)]
    for file in _data_files(project, [task, *shifted.values()]):
        if not file.exists():
            raise InputError(f"The task reads {file}, which does not exist. Mend its `data_files`.")
        hashes.append(hash_folder(file) if file.is_dir() else hash_file(file))
    build = (
        partial(task.private_sets, spec) if isinstance(task, TableTask) else partial(build_sets, spec, task)
    )
    return Vault(
        project, study, spec, task, shifted, partial(build, shifted), hash_json(hashes) if hashes else None
    )


def _data_files(project: Project, tasks: Sequence[Task]) -> list[Path]:
    with user_code(f"{type(tasks[0]).__name__}.data_files"):
        return list(dict.fromkeys(project.path(path) for each in tasks for path in each.data_files()))

"""What a command's overrides select: a study, and cells in it."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from leadline.core.cells import Cell, parse_names
from leadline.core.errors import Impossible, InputError
from leadline.core.evaluations import Evaluation
from leadline.core.labels import is_versioned_name
from leadline.core.phrases import listed
from leadline.core.plans import AnyStudy, by_cell, first_trials, graded, look_up, set_apart, stored_results
from leadline.core.results import Result
from leadline.core.storage.packs import restore_packs
from leadline.core.storage.project import Project
from leadline.core.storage.store import remembered
from leadline.core.studies import ModelChoice
from leadline.core.user_modules import modules_of
from leadline.operations.config.building import (
    Options,
    build_contestant,
    build_options,
    build_scorers,
    build_setting,
    build_study,
)
from leadline.operations.config.composition import composed, composed_cells
from leadline.operations.config.files import Config, choices, pipeline_studies
from leadline.operations.config.old_files import require_upgraded
from leadline.operations.config.request import CELL_GROUPS, Request
from leadline.operations.config.selectors import label_selectors, required_matches
from leadline.sandbox import open_sandbox
from leadline.tracking.revisions import restore_pushed

EFFORTS = ("low", "default", "medium", "high", "xhigh", "max")
SHORTHANDS = ("release", "repeats")
"""`release=v1` stands for `study.release=v1`."""

ONE_AT_A_TIME = "This command takes one study, release and configuration at a time."

log = logging.getLogger(__name__)


@dataclass
class Selection:
    study: AnyStudy
    options: Options
    cells: list[Cell] = field(default_factory=list)
    filters: list[dict[str, str]] = field(default_factory=list)
    """For each job, the labels that its overrides named."""
    repeats: int | None = None
    every_version: bool = False
    """A condition's plain name also stands for the earlier versions of its skills and servers."""

    def planned(self) -> Evaluation:
        """The selected cells, whether or not they have been run. A study of imported trials lists none."""
        if not self.cells:
            return self.stored()
        results = (result for cell in self.cells for result in look_up(self.study, cell))
        return self._scored(list(set_apart(results)))

    def stored(self) -> Evaluation:
        """Every stored trial that fits the study's cases and data. Overrides narrow it down."""
        restore_pulled(self.study.project, self.study.config.name)
        return self.in_store()

    def in_store(self) -> Evaluation:
        """As `stored`, once what was pulled has been restored."""
        cases, repeats = self.options.cases, self.repeats
        cells = by_cell(set_apart(stored_results(self.study, self.cells, self.may_be_wanted)))
        return self._scored(
            [
                result
                for results in filter(self._shown, cells)
                for result in results
                if (cases is None or result.case.id in cases)
                and result.trial.repeat <= (repeats or sys.maxsize)
            ]
        )

    def on(self, study: AnyStudy) -> "Selection":
        """The same cells at another version of the study."""
        cells = [replace(cell, factors=study.factors()) for cell in self.cells]
        return replace(self, study=study, cells=cells)

    def tried(self) -> Evaluation:
        """As `planned`, without the cells that have no result."""
        cells = [look_up(self.study, cell) for cell in self.cells]
        results = (each for own in cells if any(each.complete for each in own) for each in own)
        return self._scored(list(set_apart(results)))

    def stored_versions(self) -> Iterator[Evaluation]:
        """What is stored of each version, oldest first. One whose data is not at hand is passed over."""
        restore_pulled(self.study.project, self.study.config.name)
        for study in self.study.versions():
            try:
                if (evaluation := self.on(study).in_store()).results:
                    yield evaluation
            except InputError as error:
                note_left_out(study, error)

    def _wanted(self, cell: Cell) -> bool:
        names = [cell, cell.renamed(condition=cell.base_condition)] if self.every_version else [cell]
        return any(_goes_by(each, named) for each in names for named in self.filters)

    def may_be_wanted(self, cell: Cell) -> bool:
        return any(_may_go_by(cell, named) for named in self.filters)

    def _shown(self, results: list[Result]) -> bool:
        """A model with a suffix is not meant by its bare name, and its failures alone are of no interest."""
        cell = results[0].cell
        if not self._wanted(cell):
            log.info(
                "Left out model=%s condition=%s, which has other settings.",
                cell.contestant.model,
                cell.condition,
            )
            return False
        return not cell.superseded or any(result.complete for result in results)

    def _scored(self, results: list[Result]) -> Evaluation:
        places = {cell.name: place for place, cell in enumerate(self.cells)}

        def order(result: Result) -> tuple[int, str, int, str]:
            cell, effort = result.cell, result.cell.contestant.effort
            rank = EFFORTS.index(effort) if effort in EFFORTS else len(EFFORTS)
            return places.get(cell.name, len(places)), cell.contestant.model, rank, cell.name

        with modules_of(self.study.project):
            scorers = build_scorers(self.study)
        return Evaluation(self.study, graded(self.study, sorted(results, key=order), scorers))


def select(
    project: Project, request: Request, *, running: bool = False, reads_gold: bool = True
) -> Selection:
    """For commands that read one study. Lists such as `model=a,b` widen the selection.

    Without `reads_gold`, the study may have no cases yet, or gold that the command is about to mend.
    """
    first, *others = select_all(project, request, multirun=True, running=running, reads_gold=reads_gold)
    if others:
        raise InputError(ONE_AT_A_TIME)
    return first


def select_all(
    project: Project,
    request: Request,
    *,
    multirun: bool = False,
    running: bool = False,
    reads_gold: bool = True,
) -> list[Selection]:
    """Jobs of a sweep that differ only in their cells come back as one selection.

    Unless the cells are for `running`, a model needs no file: its name may be that of imported trials.
    """
    selector = _Selector(project, running, reads_gold)
    with modules_of(project):
        for job in request.jobs(multirun=multirun):
            selector.add(job)
    if running and selector.skipped and not any(selection.cells for selection in selector.selections):
        raise Impossible.listing("Nothing is left to run", selector.skipped)
    for reason in selector.skipped if running else ():
        log.info("Skipped: %s.", reason)
    return selector.selections


def open_study(project: Project, request: Request) -> AnyStudy:
    """The study that the overrides name. None of its data or gold is read yet."""
    with modules_of(project):
        job, *others = request.without(*CELL_GROUPS).jobs()
        if others:
            raise InputError(ONE_AT_A_TIME)
        return _Selector(project, running=False).open(job)


def restore_pulled(project: Project, study: str) -> None:
    """Bring the trials that DVC and git have brought into the store."""
    restore_pushed(project)
    restore_packs(project, study)


def note_left_out(study: AnyStudy, error: InputError) -> None:
    log.warning("The stored trials of %s are left out: %s", ", ".join(study.factors().values()), error)


def default_study(project: Project) -> str:
    if not (names := pipeline_studies(project) or choices(project, "study")):
        raise InputError("This project has no study. Write one under conf/study/.")
    return names[0]


class _Selector:
    def __init__(self, project: Project, running: bool, reads_gold: bool = True) -> None:
        require_upgraded(project)
        self.project = project
        self.running = running
        self.reads_gold = reads_gold
        self.selections: list[Selection] = []
        self.skipped: dict[str, None] = {}
        self._studies: dict[str, AnyStudy] = {}

    def open(self, job: Request) -> AnyStudy:
        name = job.get("study") or default_study(self.project)
        config = composed(self.project, job.choosing(study=name))
        return self._study(name, config, self._options(name, config, job))

    def add(self, job: Request) -> None:
        name = job.get("study") or default_study(self.project)
        named = {group: chosen for group in CELL_GROUPS if (chosen := job.get(group))}
        stored_only = [] if self.running else self._without_files(name, named)
        job = job.choosing(study=name).without(*stored_only)
        if job.get("model") and not job.get("effort") and not stored_only:
            job = job.choosing(effort="default")  # A job that names its whole cell is composed only once.
        config = composed(self.project, job)
        options = self._options(name, config, job)
        study = self._study(name, config, options)
        study.require_cases(options.cases)
        cells = [] if stored_only else list(self._cells(job, config, study, options))
        selection = self._selection_for(study, options, cells)
        selection.cells += [cell for cell in cells if cell not in selection.cells]
        selection.repeats = config.get("repeats")
        if job.get("model"):
            named["model"] = _label(job, named["model"], config["model"])
        selection.filters.append(named)

    def _without_files(self, study: str, named: dict[str, str]) -> list[str]:
        """The groups whose named choice has no file in `conf/`, but has trials in the store."""
        unfiled = {group: name for group, name in named.items() if name not in choices(self.project, group)}
        if unfiled:
            restore_pulled(self.project, study)
        stored = {
            group: [cell for cell in remembered(self.project.store, study) if _may_go_by(cell, {group: name})]
            for group, name in unfiled.items()
        }
        texts = sorted({cell.versioned_condition for cell in stored.get("condition", ())})
        if len(texts) > 1 and "@" in named["condition"]:
            raise InputError(
                f"condition={named['condition']} has had several texts. Name one of {listed(texts)}."
            )
        return [group for group, cells in stored.items() if cells]

    def _options(self, name: str, config: Config, job: Request) -> Options:
        """Its `cases` are the ids that all the selectors leave, so nothing later needs to know of them."""
        options = build_options(config)
        if not label_selectors(job):
            return options
        study, named = self._study(name, config, options), options.cases
        study.require_cases(named)
        labels = {case: own for case, own in study.case_labels().items() if named is None or case in named}
        where = f"study={name}" if named is None else f"cases=[{','.join(named)}]"
        return options.model_copy(update={"cases": tuple(required_matches(job, labels, where))})

    def _study(self, name: str, config: Config, options: Options) -> AnyStudy:
        values = config["study"] | {key: config[key] for key in SHORTHANDS if config.get(key) is not None}
        identity = json.dumps([name, values, options.sandbox, options.cases], default=str)
        if identity not in self._studies:
            sandbox = open_sandbox(options.sandbox, self.project.cache)
            self._studies[identity] = build_study(name, values, self.project, sandbox, options.cases)
        return self._studies[identity]

    def _selection_for(self, study: AnyStudy, options: Options, cells: list[Cell]) -> Selection:
        for selection in self.selections:
            named = {cell.name: cell for cell in selection.cells}
            if (selection.study, selection.options) == (study, options) and all(
                named.get(cell.name, cell) == cell for cell in cells
            ):
                return selection
        self.selections.append(Selection(study, options))
        return self.selections[-1]

    def _cells(self, job: Request, config: Config, study: AnyStudy, options: Options) -> Iterator[Cell]:
        wanted = _combinations(job, study)
        left_open = [{group: each[group] for group in CELL_GROUPS if not job.get(group)} for each in wanted]
        configs = composed_cells(self.project, job, left_open) if any(left_open) else [config] * len(wanted)
        seen = set()
        for names, files in zip(wanted, configs, strict=True):
            model, effort, condition = (names[group] for group in CELL_GROUPS)
            try:
                model_file = (files["model"] or {}) | {"name": _label(job, model, files["model"] or {})}
                effort_name = str((files["effort"] or {}).get("name", effort))
                contestant = build_contestant(model, model_file, effort_name, study)
                setting = build_setting(condition, files["condition"] or {}, study)
                repeats = study.config.repeats
                cell = Cell(
                    study.config.name, contestant, condition, setting, repeats, options.cases, study.factors()
                )
                if self.reads_gold and next(first_trials(study, cell), None) is None:
                    raise Impossible(f"model={model} takes none of these cases under condition={condition}")
            except Impossible as reason:
                self.skipped[str(reason).rstrip(".")] = None
                continue
            if cell.name not in seen:
                seen.add(cell.name)
                yield cell


def _goes_by(cell: Cell, named: dict[str, str]) -> bool:
    labels = cell.labels
    if is_versioned_name(named.get("condition", ""), cell.base_condition, cell.versions):
        labels["condition"] = named["condition"]
    return any(named.items() <= each.items() for each in (labels, labels | {"model": cell.suffixed_model}))


def _may_go_by(cell: Cell, named: dict[str, str]) -> bool:
    """Before its trials are read, as a suffix may name the model that answered some of them."""
    unsuffixed = named | ({"model": parse_names(named["model"]).model} if "model" in named else {})
    return _goes_by(cell, named) or _goes_by(cell, unsuffixed)


def _combinations(job: Request, study: AnyStudy) -> list[dict[str, str]]:
    model, effort, condition = map(job.get, CELL_GROUPS)
    models: Sequence[ModelChoice] = study.config.models
    if model:
        own = next((choice.conditions for choice in models if choice.model == model), None)
        models = [ModelChoice(model=model, conditions=own)]
    return [
        {"model": choice.model, "effort": effort or choice.effort, "condition": each}
        for choice in models
        for each in ([condition] if condition else choice.conditions or study.config.conditions)
    ]


def _label(job: Request, chosen: str, model_file: Config) -> str:
    """A model goes by its file's name, unless `model.id=` has made it another model."""
    return str(model_file.get("name") or job.get("model.id") or chosen)

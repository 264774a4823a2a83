"""The trials of one fold, and what each is told. Every word of a prompt is part of a paid trial's key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from leadline.core.agents import is_offline
from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition, Limits, Mount, Python, Tool, text_mount
from leadline.core.records import Json
from leadline.core.trials import AgentSpec, Trial
from leadline.data.text import read_start
from leadline.studies.harmonization.config import RETRIEVE, HarmonizationSetting, Prompts
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.corpus.loading import COMMON
from leadline.studies.harmonization.corpus.packages import raw_mount
from leadline.studies.harmonization.folds import Fold
from leadline.studies.harmonization.mappings.entries import FILE_FIELDS
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.outputs import CURATOR, EXECUTION, HARMONIZER, SINGLE_CALL
from leadline.studies.harmonization.programs import (
    BUNDLE,
    LOCATIONS,
    MAPPING,
    SCRIPT,
    TABLE,
    Interpreter,
    Program,
    Rerun,
    TrustedRerun,
)
from leadline.studies.harmonization.retrieval import Retrieve
from leadline.studies.skills import Skill

PREVIEW_LINES = 12
PREVIEW_BYTES = 4000
PREVIEWED_FILES = 40

EXEMPLARS = """\
/data/exemplars holds datasets that are already harmonized: mapping.json (by index; null where there is \
none to show), columns.json (their raw headers) and any code."""
EXEMPLAR_ROWS = "For a dataset that has no rules, dataset_NN.csv there holds some of its harmonized rows."
MAPPING_FORM = """\
one object with index, dataset_identifier, doi, archive_repository, data_payload_files, \
location_metadata_files, sensor_metadata_files and harmonization_mappings. That last holds, for each of the \
schema's mapping categories, pattern_1 with source_pattern, source_files, destination_variable, \
transformation and unit_conversion. To exclude the dataset, make it a text that starts with "EXCLUDED: \""""
HAND_IN = """\
import os, shutil
shutil.copytree(os.path.join(os.environ["DATA_DIR"], "tables"), ".", dirs_exist_ok=True)
"""
"""The oracle's program for a dataset that has finished tables and no gold code."""


def system_prompt(skill: Skill) -> str:
    return f"You have the skill {skill.name}. Its files are in /data/skill.\n\n{skill.instructions}"


def task_data(stage: str, fold: Fold) -> Json:
    registry = fold.corpus.registry
    return {
        "stage": stage,
        "identifier": fold.target.identifier,
        "index": fold.target.index,
        "doi": fold.target.doi,
        "registry": registry.identifier if registry else None,
    }


def curator_prompt(fold: Fold, setting: HarmonizationSetting, wording: str) -> str:
    told = _setting(fold, setting.exemplars, RETRIEVE in setting.tools)
    return f"{_opening(wording, 'Curate')} {told}\n\nWrite your bundle to /workspace/{BUNDLE}."


def harmonizer_prompt(fold: Fold, setting: HarmonizationSetting, wording: str) -> str:
    files = f"{SCRIPT} and {MAPPING}" if fold.corpus.has_mappings else SCRIPT
    return (
        f"{_opening(wording, 'Harmonize')} {_setting(fold, setting.exemplars)}\n"
        f"The curator's bundle is /data/bundle/{BUNDLE}.\n\n"
        f"Write {files} in /workspace, run the script there, and leave its tables. "
        f"{_rerun(fold)}"
    )


def _opening(wording: str, verb: str) -> str:
    return f"{wording.strip()}\n\nThis is" if wording else verb


def _rerun(fold: Fold) -> str:
    tables = f"{TABLE} and {LOCATIONS}" if fold.corpus.schema.locations else TABLE
    return (
        f"{SCRIPT} is run again later, in an empty folder with no network, with only /data/raw and your *.py "
        f"files. It must write {tables} in the current folder. The tables from that run are what is scored."
    )


def _setting(fold: Fold, exemplars: bool, retrieves: bool = False) -> str:
    lines = [_introduction(fold, retrieves), "The target schema is /data/target/schema.yaml."]
    if exemplars:
        lines += [EXEMPLARS, EXEMPLAR_ROWS] if fold.exemplar_rows else [EXEMPLARS]
    return "\n".join(lines)


def _introduction(fold: Fold, retrieves: bool = False) -> str:
    target, registry = fold.target, fold.corpus.registry
    lines = [
        f"the package {target.identifier} (index {target.index}, {target.doi or 'no DOI'}).",
        f"It has not been fetched. Get it with the tool {RETRIEVE}."
        if retrieves
        else f"Its files are in /data/raw/{target.identifier}.",
    ]
    if not retrieves and target.package.record_path.is_file():
        lines.append(f"The archive's metadata is /data/raw/{target.package.record_path.name}.")
    if registry:
        lines.append(f"The location registry is in /data/raw/{registry.identifier}.")
    return "\n".join(lines)


def single_call_prompt(fold: Fold, setting: HarmonizationSetting, wording: str, schema_text: str) -> str:
    """All in one message, as this control has no tools with which to look."""
    registry = fold.corpus.registry
    files = list(fold.target.package.shown.items())
    previews = [*files[:PREVIEWED_FILES], *(registry.shown.items() if registry else ())]
    form = MAPPING_FORM.replace(", ".join(FILE_FIELDS), ", ".join(fold.corpus.schema.file_fields))
    mapping = f", and one ```json block, the change-mapping: {form}" if fold.corpus.has_mappings else ""
    parts = [
        f"{_opening(wording, 'Harmonize')} {_introduction(fold)}",
        f"Reply with one ```python block, {SCRIPT}{mapping}. pandas and numpy are installed. {_rerun(fold)}",
        f"# The target schema\n{schema_text}",
        *(f"# The start of /data/raw/{name}\n{_preview(path)}" for name, path in previews),
        *(f"# Also there: /data/raw/{name}" for name, _ in files[PREVIEWED_FILES:]),
    ]
    if setting.exemplars and (nearest := fold.nearest[1]):
        parts.append(_example(nearest, fold))
    return "\n\n".join(parts)


def _preview(path: Path) -> str:
    start = read_start(path, PREVIEW_BYTES)
    if "\0" in start:
        return "(not text)"
    lines = start.splitlines()
    is_prose = path.suffix.lower() in (".md", ".json") or path.name.lower().startswith("readme")
    return "\n".join(lines if is_prose else lines[:PREVIEW_LINES])


def _example(exemplar: Dataset, fold: Fold) -> str:
    entry = json_text(fold.corpus.entries[exemplar.index])
    parts = [f"# The most similar dataset that is already harmonized\n{entry}"]
    if rows := fold.exemplar_rows.get(f"{module_name(exemplar.index)}.csv"):
        parts.append(f"# Some of its harmonized rows\n{rows}")
    if code := fold.exemplars.get(f"{module_name(exemplar.index)}.py"):
        parts.append(f"# Its code\n{code}")
        parts.append(f"# The {COMMON} that it imports, which yours cannot\n{fold.exemplars[COMMON]}")
    return "\n".join(parts)


HARMONIZER_OUTPUTS = ("*.py", MAPPING, TABLE, LOCATIONS)


@dataclass(frozen=True)
class Materials:
    """What every fold of a study shares."""

    curator: Skill
    harmonizer: Skill
    schema_text: str
    cache: Path
    condition: Callable[[HarmonizationSetting, Sequence[Mount], Sequence[Tool]], Condition]
    python: Python | None
    """The study's own, for the programs that agents write."""
    wording: Prompts


@dataclass(frozen=True)
class Stages:
    materials: Materials
    fold: Fold
    case: Case
    setting: HarmonizationSetting
    contestant: AgentSpec
    repeat: int

    def curator(self) -> Trial:
        prompt = curator_prompt(self.fold, self.setting, self.materials.wording.curator)
        solution: Json = {BUNDLE: json_text(gold_bundle(self.fold))}
        return self._skilled(CURATOR, self.materials.curator, prompt, (BUNDLE,), solution)

    def harmonizer(self, bundle: Mount) -> Trial:
        prompt = harmonizer_prompt(self.fold, self.setting, self.materials.wording.harmonizer)
        gold = self.fold.target.gold
        program = (gold and gold.program) or {SCRIPT: HAND_IN}
        solution: Json = {**program, MAPPING: json_text(gold.entry)} if gold else {}
        return self._skilled(
            HARMONIZER, self.materials.harmonizer, prompt, HARMONIZER_OUTPUTS, solution, bundle
        )

    def harmonizer_on_gold_bundle(self) -> Trial:
        bundle = {BUNDLE: json_text(gold_bundle(self.fold))}
        return self.harmonizer(text_mount("bundle", bundle, self.materials.cache))

    def single_call(self) -> Trial:
        wording = self.materials.wording.harmonizer
        prompt = single_call_prompt(self.fold, self.setting, wording, self.materials.schema_text)
        task = Input(prompt=prompt, data=task_data(SINGLE_CALL, self.fold))
        return self._trial(SINGLE_CALL, task, Condition(limits=self.setting.limits))

    def execution(self, program: Program) -> Trial:
        """Its key leaves out who wrote the code, and in which repeat, so equal programs run once."""
        role, corpus, target = self.contestant.role, self.fold.corpus, self.fold.target
        interpreter, data = corpus.interpreter if role == "ceiling" else Interpreter(), target.raw
        if role == "ceiling" and target.gold and not target.gold.program:
            data = Mount.of_files("tables", corpus.plain_tables(target.gold), self.materials.cache)
        runner = (TrustedRerun if is_offline(role) else Rerun)(interpreter=interpreter)
        task = Input(prompt="Run the program.", data=dict(program), outputs=(TABLE, LOCATIONS))
        limits = Limits(**self.setting.limits.model_dump(exclude={"turns", "usd", "output_characters"}))
        condition = Condition(mounts=(data,), limits=limits, python=self.materials.python)
        case = self.case.model_copy(update={"input": task})
        return Trial(case, condition, AgentSpec.of(runner, "rerun"), stage=EXECUTION)

    def _skilled(
        self, stage: str, skill: Skill, prompt: str, outputs: tuple[str, ...], solution: Json, *extra: Mount
    ) -> Trial:
        cache, setting, target = self.materials.cache, self.setting, self.fold.target
        raw, tools = target.raw, []
        # A baseline reads mounts and calls no tools, so it is given the package in every condition.
        if stage == CURATOR and RETRIEVE in setting.tools and self.contestant.role != "baseline":
            registry = self.fold.corpus.registry
            raw = raw_mount([registry] if registry else [], cache)
            tools = [Retrieve(target, raw_mount([target.package], cache))]
        else:
            setting = setting.model_copy(
                update={"tools": tuple(each for each in setting.tools if each != RETRIEVE)}
            )
        mounts = [raw, skill.mount, *extra]
        mounts.append(text_mount("target", {"schema.yaml": self.materials.schema_text}, cache))
        if setting.exemplars:
            mounts.append(text_mount("exemplars", self.fold.exemplars, cache))
        data = task_data(stage, self.fold) | {"skill": skill.name, "skill_version": skill.version}
        task = Input(prompt=prompt, system=system_prompt(skill), data=data, outputs=outputs)
        return self._trial(stage, task, self.materials.condition(setting, mounts, tools), solution)

    def _trial(self, stage: str, task: Input, condition: Condition, solution: JsonValue = None) -> Trial:
        case = self.case.model_copy(update={"input": task, "solution": solution})
        return Trial(case, condition, self.contestant, self.repeat, stage, writes_code=stage != CURATOR)


def gold_bundle(fold: Fold) -> Json:
    """As a correct curator would write it in this fold, where it cannot point to a hidden dataset."""
    gold = fold.target.gold
    if gold is None:
        return {}
    visible = gold.labels.exemplar in {each.index for each in fold.pool}
    return {
        name: part for name, part in gold.bundle.items() if visible or name != "similar_dataset_reference"
    }

"""What each stage is told. Every word here is part of a paid trial's key."""

import re
from pathlib import Path

from leadline.core.records import Json
from leadline.data.text import read_start
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.corpus.gold_code import COMMON
from leadline.studies.harmonization.folds import Fold
from leadline.studies.harmonization.mappings.entries import FILE_FIELDS
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.programs import BUNDLE, LOCATIONS, MAPPING, SCRIPT, TABLE
from leadline.studies.skills import Skill

PREVIEW_LINES = 12
PREVIEW_BYTES = 4000
PREVIEWED_FILES = 40
FENCE = re.compile(r"^```[ \t]*(\w*)[^\n]*\n(.*?)^```[ \t]*$", re.DOTALL | re.MULTILINE)

EXEMPLARS = """\
/data/exemplars holds datasets that are already harmonized: mapping.json (by index; null where there is \
none to show), columns.json (their raw headers) and any code."""
MAPPING_FORM = """\
one object with index, dataset_identifier, doi, archive_repository, data_payload_files, \
location_metadata_files, sensor_metadata_files and harmonization_mappings. That last holds, for each of the \
schema's mapping categories, pattern_1 with source_pattern, source_files, destination_variable, \
transformation and unit_conversion. To exclude the dataset, make it a text that starts with "EXCLUDED: \""""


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


def curator_prompt(fold: Fold, *, exemplars: bool, wording: str = "") -> str:
    opening = _opening(wording, "Curate")
    return f"{opening} {_setting(fold, exemplars)}\n\nWrite your bundle to /workspace/{BUNDLE}."


def harmonizer_prompt(fold: Fold, *, exemplars: bool, wording: str = "") -> str:
    return (
        f"{_opening(wording, 'Harmonize')} {_setting(fold, exemplars)}\n"
        f"The curator's bundle is /data/bundle/{BUNDLE}.\n\n"
        f"Write {SCRIPT} and {MAPPING} in /workspace, run the script there, and leave its tables. "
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


def _setting(fold: Fold, exemplars: bool) -> str:
    lines = [_introduction(fold), "The target schema is /data/target/schema.yaml."]
    return "\n".join([*lines, EXEMPLARS] if exemplars else lines)


def _introduction(fold: Fold) -> str:
    target, registry = fold.target, fold.corpus.registry
    lines = [
        f"the package {target.identifier} (index {target.index}, {target.doi or 'no DOI'}).",
        f"Its files are in /data/raw/{target.identifier}.",
    ]
    if target.package.record_path.is_file():
        lines.append(f"The archive's metadata is /data/raw/{target.package.record_path.name}.")
    if registry:
        lines.append(f"The location registry is in /data/raw/{registry.identifier}.")
    return "\n".join(lines)


def single_call_prompt(fold: Fold, schema_text: str, *, exemplars: bool, wording: str = "") -> str:
    """All in one message, as this control has no tools with which to look."""
    registry = fold.corpus.registry
    files = list(fold.target.package.shown.items())
    previews = [*files[:PREVIEWED_FILES], *(registry.shown.items() if registry else ())]
    form = MAPPING_FORM.replace(", ".join(FILE_FIELDS), ", ".join(fold.corpus.schema.file_fields))
    parts = [
        f"{_opening(wording, 'Harmonize')} {_introduction(fold)}",
        f"Reply with one ```python block, {SCRIPT}, and one ```json block, the change-mapping: "
        f"{form}. pandas and numpy are installed. {_rerun(fold)}",
        f"# The target schema\n{schema_text}",
        *(f"# The start of /data/raw/{name}\n{_preview(path)}" for name, path in previews),
        *(f"# Also there: /data/raw/{name}" for name, _ in files[PREVIEWED_FILES:]),
    ]
    if exemplars and (nearest := fold.nearest[1]):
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
    if code := fold.exemplars.get(f"{module_name(exemplar.index)}.py"):
        parts.append(f"# Its code\n{code}")
        parts.append(f"# The {COMMON} that it imports, which yours cannot\n{fold.exemplars[COMMON]}")
    return "\n".join(parts)


def fenced(reply: str, *languages: str) -> str | None:
    """The last code block in one of these languages."""
    blocks = [
        text for language, text in FENCE.findall(reply.replace("\r\n", "\n")) if language.lower() in languages
    ]
    return blocks[-1] if blocks else None

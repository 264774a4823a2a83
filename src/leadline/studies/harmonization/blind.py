"""Phase B: the agent's output is sealed before a person, who never sees it, writes the reference."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from leadline.core.cells import file_name
from leadline.core.disk.files import locked, write_json, write_texts
from leadline.core.errors import InputError, validated
from leadline.core.findings import Check
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Record
from leadline.core.results import Result
from leadline.data.text import read_json
from leadline.studies.harmonization.corpus.datasets import Dataset
from leadline.studies.harmonization.mappings.entries import RULE_FIELDS, RULES
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.outputs import EXECUTION
from leadline.studies.harmonization.programs import BUNDLE, LOCATIONS, MAPPING, TABLE
from leadline.studies.harmonization.schema import Schema

if TYPE_CHECKING:
    from leadline.studies.harmonization.study import HarmonizationStudy

INSTRUCTIONS = f"""\
# Blind harmonization

Harmonize each package that has a folder under `return/`. Its files are under `raw/`, and `schema.yaml` is the
target. Do not look at any agent's work on these packages until you have sent yours.

In each folder under `return/`:

- Fill in `{MAPPING}`. To exclude the package, replace `{RULES}` with your reason, as text.
- Add `{TABLE}` and `{LOCATIONS}`, unless you exclude it.
- You may add a curator's `{BUNDLE}`. Without one, its labels are derived from your mapping and tables.

Then send back `return/`.
"""


class Seal(Frozen):
    package: str
    output: str
    """The hash of the trial's last message and files."""
    at: str


class Seals(Frozen):
    format: Literal[1] = 1
    trials: dict[str, Seal] = {}


def seals_path(study: "HarmonizationStudy") -> Path:
    return study.project.root / "seals" / f"{file_name(study.config.name)}.json"


def seal(study: "HarmonizationStudy", results: Sequence[Result]) -> int:
    """Add the outputs that have no seal yet, and return their number. A seal is never replaced."""
    outputs = _blind_outputs(study, results)
    if not outputs:
        raise InputError("There is nothing to seal. Run the agent on the new packages first.")
    if unfinished := sorted({result.case.id for result in results if not result.complete}):
        raise InputError(f"Some trials on {', '.join(unfinished)} are not finished. Run them, then seal.")
    with locked(study.project.state / "seals.lock"):
        sealed = read_seals(study).trials
        new = {key: found for key, found in outputs.items() if key not in sealed}
        if late := sorted({package for package, _ in new.values() if study.folds[package].target.gold}):
            raise InputError(
                f"{study.references} already has the reference for {', '.join(late)}, so a seal would prove "
                "nothing. Seal only the other packages, with cases=[...]."
            )
        now = datetime.now(UTC).isoformat(timespec="seconds")
        added = {key: Seal(package=package, output=output, at=now) for key, (package, output) in new.items()}
        write_json(seals_path(study), Seals(trials=sealed | added).model_dump())
    return len(new)


def check_seals(study: "HarmonizationStudy", results: Sequence[Result]) -> Check:
    sealed = {key: (each.package, each.output) for key, each in read_seals(study).trials.items()}
    scored = _blind_outputs(study, [result for result in results if result.case.reference is not None])
    if broken := sorted({found[0] for key, found in scored.items() if sealed.get(key) != found}):
        return Check(False, f"Some output for {', '.join(broken)} was not sealed before its reference came.")
    return Check(True, f"{len(scored)} scored outputs match their seals.")


def _blind_outputs(study: "HarmonizationStudy", results: Sequence[Result]) -> dict[str, tuple[str, str]]:
    """A trial that is given part of the reference can only follow it, so it has no seal."""
    return {
        stage.record.key: (result.case.id, _output_hash(stage.record))
        for result in results
        if result.cell.contestant.role != "ceiling" and study.setting(result.cell).mode != "harmonizer"
        for stage in result.stages
        if stage.record and stage.complete and stage.trial.stage != EXECUTION
    }


def _output_hash(record: Record) -> str:
    return hash_json([record.outcome.answer, record.outcome.files])


def read_seals(study: "HarmonizationStudy") -> Seals:
    path = seals_path(study)
    return validated(Seals, read_json(path), path) if path.exists() else Seals()


def write_packet(study: "HarmonizationStudy", folder: Path) -> list[str]:
    """All that the person needs, made without reading the store. Returns the packages in it."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder, so that the packet holds nothing else.")
    waiting = [fold.target for fold in study.folds.values() if fold.target.gold is None]
    if not waiting:
        raise InputError(f"Every package already has its reference in {study.references}.")
    texts = {"README.md": INSTRUCTIONS, "schema.yaml": study.materials.schema_text}
    for dataset in waiting:
        shutil.copytree(dataset.raw.folder(), folder / "raw", dirs_exist_ok=True)
        texts[f"return/{dataset.identifier}/{MAPPING}"] = json_text(_blank_mapping(dataset, study.schema))
    write_texts(folder, texts)
    return [dataset.identifier for dataset in waiting]


def _blank_mapping(dataset: Dataset, schema: Schema) -> dict[str, object]:
    rules = {
        category: {"pattern_1": dict.fromkeys(RULE_FIELDS) | {"destination_variable": column}}
        for category, column in schema.mapping.categories.items()
    }
    names = {"index": dataset.index, "dataset_identifier": dataset.identifier, "doi": dataset.doi}
    archive = "" if schema.curation else "ESS-DIVE"
    return {**names, "archive_repository": archive, **dict.fromkeys(schema.file_fields), RULES: rules}

"""Phase B: the agent's output is sealed before a person, who never sees it, writes the reference."""

import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from leadline.core.disk.files import locked, write_json, write_texts
from leadline.core.errors import InputError
from leadline.core.results import Result
from leadline.studies.harmonization.corpus.datasets import Dataset
from leadline.studies.harmonization.mappings.entries import RULE_FIELDS, RULES
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.programs import BUNDLE, LOCATIONS, MAPPING, TABLE
from leadline.studies.harmonization.schema import Schema
from leadline.studies.harmonization.seals import Seal, Seals, blind_outputs, read_seals, seals_path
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


def seal(study: HarmonizationStudy, results: Sequence[Result]) -> int:
    """Add the outputs that have no seal yet, and return their number. A seal is never replaced."""
    outputs = blind_outputs(study, results)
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


def write_packet(study: HarmonizationStudy, folder: Path) -> list[str]:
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
    return {**names, "archive_repository": archive, **dict.fromkeys(schema.file_fields), RULES: rules or None}

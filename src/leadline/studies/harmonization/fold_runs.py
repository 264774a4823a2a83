"""Reads fold runs from elsewhere: a folder for each fold, as data-harmonization-eval leaves them."""

import gzip
import logging
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from leadline.core.errors import InputError, validated
from leadline.core.records import Json, Outcome
from leadline.data.text import read_json
from leadline.studies.harmonization.bundles import bundle_within
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.leaks import EXEMPLARS_SEEN, held_out_among
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.programs import BUNDLE, LOCATIONS, MAPPING, SCRIPT, TABLE
from leadline.studies.harmonization.study import HarmonizationStudy
from leadline.tracking.imported import ImportedTrial

MANIFEST = "MANIFEST.json"

log = logging.getLogger(__name__)


class FoldManifest(BaseModel):
    holdout_identifiers: list[str]
    exemplar_indices: list[int] = []


def fold_folders(runs: Path) -> list[Path]:
    """`runs` is a fold's folder, or holds several. There are none if it is anything else."""
    return [path.parent for path in sorted([*runs.glob(MANIFEST), *runs.glob(f"*/{MANIFEST}")])]


def read_fold_runs(runs: Path, study: HarmonizationStudy) -> list[ImportedTrial]:
    """An end-to-end trial for each held-out dataset. One that two folds hold out has two repeats."""
    folds = {fold.target.identifier: fold for fold in study.folds.values()}
    trials, repeats, foreign = [], Counter[str](), []
    labels = {"model": "imported", "condition": "end-to-end"}
    for folder in fold_folders(runs):
        manifest = validated(FoldManifest, read_json(folder / MANIFEST), folder / MANIFEST)
        alone = len(manifest.holdout_identifiers) == 1
        for identifier in manifest.holdout_identifiers:
            if not (fold := folds.get(identifier)) or not fold.target.included:
                foreign.append(identifier)
                continue
            repeats[identifier] += 1
            case, repeat = fold.target.id, repeats[identifier]
            curator, harmonizer = _outcomes(folder, fold.target, study, alone=alone)
            shown: Json = {EXEMPLARS_SEEN: list(manifest.exemplar_indices)}
            trial = ImportedTrial(str(folder), labels, case, repeat, curator, shown, "model", harmonizer)
            trials.append(replace(trial, faults=held_out_among(manifest.exemplar_indices, fold)))
    if foreign:
        log.warning(
            "Left out, as study=%s does not harmonize them: %s.", study.config.name, ", ".join(foreign)
        )
    if not trials:
        raise InputError(f"No fold in {runs} holds out a dataset of study={study.config.name}.")
    return trials


def _outcomes(
    folder: Path, dataset: Dataset, study: HarmonizationStudy, *, alone: bool
) -> tuple[Outcome, Outcome]:
    """The curator's outcome, then the harmonizer's. With `alone`, the fold holds out no other dataset."""
    store, bundles = study.project.store, folder / "curator_bundle.json"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        content = read_json(bundles)
        (scratch / BUNDLE).write_text(
            json_text(bundle_within(content, dataset.identifier) or content), encoding="utf-8"
        )
        files = {MAPPING: folder / MAPPING} | dict(_tables(folder, dataset, scratch, alone=alone))
        if alone and (folder / SCRIPT).is_file():
            files |= {path.name: path for path in folder.glob("*.py")}
        elif TABLE not in files:
            log.warning(
                "%s has no table of %s, so only its bundle and mapping are scored.", folder, dataset.id
            )
        handed_in = {name: store.keep_file(path) for name, path in files.items() if path.is_file()}
        curated = {BUNDLE: store.keep_file(scratch / BUNDLE)}
    curator = Outcome(status="finished", files=curated, priced=False)
    return curator, Outcome(status="finished", files=handed_in, priced=False)


def _tables(folder: Path, dataset: Dataset, scratch: Path, *, alone: bool) -> Iterator[tuple[str, Path]]:
    own = module_name(dataset.index)
    for name in (TABLE, LOCATIONS):
        stem = Path(name).stem
        stems = [
            f"heldout_{stem}_{own}",
            f"heldout_{own}_{stem}",
            *([f"heldout_{stem}", stem] if alone else []),
        ]
        paths = (folder / f"{each}{suffix}" for each in stems for suffix in (".csv", ".csv.gz"))
        if path := next(filter(Path.is_file, paths), None):
            yield name, _unzipped(path, scratch / name) if path.suffix == ".gz" else path


def _unzipped(path: Path, target: Path) -> Path:
    try:
        with gzip.open(path) as packed, target.open("wb") as plain:
            shutil.copyfileobj(packed, plain)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None
    return target

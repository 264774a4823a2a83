"""All the files of the synthetic corpus, by path."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from leadline.builtin.soil.synthetic.gold import REGISTRY_FILE, SyntheticPackage
from leadline.builtin.soil.synthetic.sampling import (
    EXCLUDED,
    INCLUDED,
    REGISTRY,
    STEPS,
    SUPERSEDING,
    Sample,
    sample,
)
from leadline.studies.harmonization.corpus.datasets import module_name
from leadline.studies.harmonization.corpus.sources import BARRED, INDEPENDENT
from leadline.studies.harmonization.mappings.entries import FILE_FIELDS, RULES
from leadline.studies.harmonization.memo import json_text

# A data file. Agents see its text as an exemplar, so any edit to it changes paid keys.
COMMON = Path(__file__).parent / "keyed" / "common.py"
REGISTRY_ENTRY = {
    "index": REGISTRY,
    "dataset_identifier": "synthetic-registry",
    "doi": None,
    "archive_repository": "ESS-DIVE",
    **dict.fromkeys(FILE_FIELDS),
    RULES: "EXCLUDED: It is the location registry.",
}


def samples(seed: int) -> list[Sample]:
    designs = list(INCLUDED)
    for number, design in enumerate(EXCLUDED, 1):
        designs.insert(5 * number - 3, design)  # Spread out, so that an index gives no decision away.
    drawn = [sample(design, index, seed) for index, design in enumerate(designs, REGISTRY + 1)]
    newer = next(each for each in drawn if each.design == SUPERSEDING)
    return [_earlier_version(each, newer) if each.design.flaw == "older" else each for each in drawn]


def _earlier_version(own: Sample, newer: Sample) -> Sample:
    times = newer.times[: STEPS // 2]
    cells = {reading: cell for reading, cell in newer.cells.items() if reading[0] in times}
    return replace(
        newer, design=own.design, index=own.index, identifier=own.identifier, times=times, cells=cells
    )


def corpus_files(seed: int) -> dict[str, str]:
    drawn = samples(seed)
    packages = [SyntheticPackage(each) for each in drawn]
    files = {
        "mapping.json": json_text([REGISTRY_ENTRY, *(package.entry for package in packages)]),
        "cv_folds.yaml": _clusters(drawn),
        "code/common.py": COMMON.read_text(encoding="utf-8"),
        f"raw/{REGISTRY_ENTRY['dataset_identifier']}/{REGISTRY_FILE}": _registry(drawn),
    }
    for package in packages:
        own, name = package.sample, module_name(package.sample.index)
        files |= {f"raw/{own.identifier}/{file}": text for file, text in package.files.items()}
        files[f"bundles/{name}.json"] = json_text(package.bundle(_similar(own, drawn)))
        if not own.design.flaw:
            files[f"code/{name}.py"] = package.code
    return files


def _registry(drawn: Sequence[Sample]) -> str:
    listed = [each for each in drawn if each.design.coordinates == "registry"]
    sites = {site: position for each in listed for site, position in each.sites.items()}
    return "Location_ID,Latitude,Longitude\n" + "".join(f"{s},{n},{e}\n" for s, (n, e) in sites.items())


def _clusters(drawn: Sequence[Sample]) -> str:
    clusters: dict[str, list[int]] = {BARRED: [REGISTRY]}
    for each in drawn:
        clusters.setdefault(BARRED if each.design.flaw else each.design.cluster or INDEPENDENT, []).append(
            each.index
        )
    listed = {name: {"datasets": indexes} for name, indexes in clusters.items()}
    return str(yaml.safe_dump({"clusters": listed}, default_flow_style=None))


def _similar(own: Sample, drawn: Sequence[Sample]) -> int | None:
    """The gold label for the exemplar: a visible dataset with the same layout, if it is the only choice."""
    alike = [
        other
        for other in drawn
        if other is not own
        and not other.design.flaw
        and other.design.layout == own.design.layout
        and not (own.design.cluster and own.design.cluster == other.design.cluster)
    ]
    return alike[0].index if len({other.design.cluster or other.index for other in alike}) == 1 else None

"""Reads `cv_folds.yaml`: which datasets are held out together, and any pools that it lists."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from leadline.core.errors import InputError
from leadline.data.yaml_files import load_yaml

# Two names are buckets, not clusters.
INDEPENDENT = "independent"
BARRED = "global_exclude"


class ListedCluster(BaseModel):
    name: str = ""
    datasets: list[int]


class ListedFold(BaseModel):
    fold_id: str
    held_out_datasets: list[int] | int
    exemplar_pool: list[int]

    @property
    def targets(self) -> list[int]:
        held_out = self.held_out_datasets
        return held_out if isinstance(held_out, list) else [held_out]


class FoldFile(BaseModel):
    clusters: dict[str, ListedCluster]
    folds: list[ListedFold] = []


@dataclass(frozen=True)
class Grouping:
    path: Path | None = None
    clusters: dict[int, str | None] = field(default_factory=dict)
    """None for a dataset that is a cluster by itself."""
    barred: frozenset[int] = frozenset()
    """Never harmonized, and never an exemplar."""
    folds: dict[int, ListedFold] = field(default_factory=dict)


def read_grouping(path: Path) -> Grouping:
    file = load_yaml(path, FoldFile)
    clusters: dict[int, str | None] = {}
    barred = set()
    for key, cluster in file.clusters.items():
        name = cluster.name or key
        bucket = {key.casefold(), name.casefold()} & {INDEPENDENT, BARRED}
        for index in dict.fromkeys(cluster.datasets):
            if index in clusters:
                raise InputError(f"{path} puts dataset {index} in two clusters. Keep one, or merge the two.")
            clusters[index] = None if bucket else name
        if BARRED in bucket:
            barred.update(cluster.datasets)
    folds: dict[int, ListedFold] = {}
    for fold in file.folds:
        for index in fold.targets:
            if folds.setdefault(index, fold) is not fold:
                raise InputError(f"{path} holds out dataset {index} in two folds. Keep one.")
    return Grouping(path, clusters, frozenset(barred), folds)

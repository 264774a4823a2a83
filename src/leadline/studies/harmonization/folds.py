"""Grouped leave-one-out: each dataset is a fold, and sees no exemplar of its own cluster."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from leadline.core.errors import InputError
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.corpus.gold_code import COMMON
from leadline.studies.harmonization.corpus.loading import Corpus
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.programs import MAPPING
from leadline.studies.harmonization.similarity import header_words, similarity

COLUMNS = "columns.json"
SHORTEST_TELLING_NAME = 8
"""A shorter identifier could turn up in any text."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fold:
    target: Dataset
    cluster: str
    held_out: tuple[Dataset, ...]
    pool: tuple[Dataset, ...]
    corpus: Corpus

    @cached_property
    def nearest(self) -> tuple[float, Dataset | None]:
        """The most similar exemplar, with its similarity."""
        own = header_words(self.target.package.columns)
        scored = [(similarity(own, header_words(each.package.columns)), each) for each in self.pool]
        return max(scored, key=lambda pair: pair[0], default=(0.0, None))

    @cached_property
    def exemplars(self) -> dict[str, str]:
        """The files that an agent may learn from."""
        shown, modules = {each.index for each in self.pool}, self.corpus.modules
        # Gold code finds entries by position, so a hidden one leaves a null in its place.
        mapping = [entry if entry["index"] in shown else None for entry in self.corpus.entries]
        names = [COMMON, *(f"{module_name(index)}.py" for index in sorted(shown))] if shown else []
        return {
            MAPPING: json_text(mapping),
            COLUMNS: json_text({str(each.index): each.package.columns for each in self.pool}),
            **{name: modules[name] for name in names if name in modules},
        }


def cluster_of(dataset: Dataset, corpus: Corpus) -> str:
    grouping = corpus.grouping
    if grouping.path and dataset.included and dataset.index not in grouping.clusters:
        raise InputError(f"{grouping.path} has no cluster for dataset {dataset.index}. Add it to one.")
    return grouping.clusters.get(dataset.index) or dataset.id


def leave_one_out(corpus: Corpus) -> list[Fold]:
    clusters = {dataset.id: cluster_of(dataset, corpus) for dataset in corpus.datasets}
    folds = []
    for target in corpus.datasets:
        held_out = tuple(each for each in corpus.datasets if clusters[each.id] == clusters[target.id])
        pool = tuple(each for each in corpus.datasets if each.included and each not in held_out)
        if corpus.config.listed_pools and target.index in corpus.grouping.folds:
            pool = _listed_pool(target, held_out, pool, corpus)
        folds.append(Fold(target, clusters[target.id], held_out, pool, corpus))
    return folds


def _listed_pool(
    target: Dataset, held_out: Sequence[Dataset], allowed: Sequence[Dataset], corpus: Corpus
) -> tuple[Dataset, ...]:
    listed = corpus.grouping.folds[target.index]
    if leaked := sorted({*listed.targets, *(each.index for each in held_out)} & set(listed.exemplar_pool)):
        raise InputError(
            f"Fold {listed.fold_id} of {corpus.grouping.path} leaks: it holds out dataset {target.index} and "
            f"its cluster, but has {', '.join(map(str, leaked))} in its exemplar_pool. Take that out, or set "
            "corpus.listed_pools to false to make every pool from the clusters."
        )
    return tuple(each for each in allowed if each.index in listed.exemplar_pool)


def blind_folds(corpus: Corpus, new: Sequence[Dataset]) -> list[Fold]:
    """Phase B, where the whole corpus is the pool."""
    pool = tuple(each for each in corpus.datasets if each.included)
    return [Fold(target, target.id, (target,), pool, corpus) for target in new]


def refuse_leaks(folds: Sequence[Fold], skill_files: Mapping[str, str]) -> None:
    leaks = dict.fromkeys(leak for fold in folds for leak in _leaks(fold, skill_files))
    if leaks:
        raise InputError.listing("Some folds would show the agent their own answers", leaks)


def _leaks(fold: Fold, skill_files: Mapping[str, str]) -> Iterator[str]:
    target = fold.target
    if target.gold and not target.gold.included:
        return  # A duplicate can be told only if its original is in view.
    for other in fold.pool:
        if kinship := _kinship(target, other):
            first, second = sorted([target.id, other.id])
            yield f"{first} and {second} {kinship}. Put them in one cluster, or leave one out."
    shown = {**{f"the exemplars' {name}": text for name, text in fold.exemplars.items()}, **skill_files}
    for hidden in fold.held_out:
        names = [hidden.identifier] if len(hidden.identifier) >= SHORTEST_TELLING_NAME else []
        for place, text in shown.items():
            if any(name in text for name in names):
                yield f"{place} names {hidden.identifier}, which {fold.cluster} holds out. Remove the mention."


def _kinship(target: Dataset, other: Dataset) -> str | None:
    if target.doi and target.doi == other.doi:
        return f"are versions of {target.doi}"
    own = set(target.package.hashes.values())
    payload = (other.gold and other.gold.entry.get("data_payload_files")) or ()
    same = [name for name in payload if other.package.hashes.get(name) in own]
    return "hold the same payload file" if same else None


def shared_sites(corpus: Corpus) -> list[str]:
    """A warning for each pair of datasets, in different clusters, that share most of the smaller's sites."""
    sites = [(each, set(each.gold.facts.sites)) for each in corpus.datasets if each.gold and each.gold.facts]
    warnings = [
        f"{first.id} and {second.id} are in different clusters, but share {len(ours & theirs)} of "
        f"{min(len(ours), len(theirs))} sites. If they are the same places, put them in one cluster."
        for (first, ours), (second, theirs) in combinations(sites, 2)
        if 2 * len(ours & theirs) > min(len(ours), len(theirs))
        and cluster_of(first, corpus) != cluster_of(second, corpus)
    ]
    for warning in warnings:
        log.warning(warning)
    return warnings

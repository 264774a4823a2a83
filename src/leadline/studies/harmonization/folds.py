"""Grouped leave-one-out: each dataset is a fold, and sees no exemplar of its own cluster."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from leadline.core.errors import InputError
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.corpus.gold_code import COMMON
from leadline.studies.harmonization.corpus.grouping import ListedFold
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
    listed: ListedFold | None = None
    """What the fold file says of it. That can narrow the pool, never widen it."""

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
        listed = corpus.grouping.folds.get(target.index) if corpus.config.listed_pools else None
        if listed:
            pool = tuple(each for each in pool if each.index in listed.exemplar_pool)
        folds.append(Fold(target, clusters[target.id], held_out, pool, corpus, listed))
    return folds


def blind_folds(corpus: Corpus, new: Sequence[Dataset]) -> list[Fold]:
    """Phase B, where the whole corpus is the pool."""
    pool = tuple(each for each in corpus.datasets if each.included)
    return [Fold(target, target.id, (target,), pool, corpus) for target in new]


def refuse_leaks(folds: Iterable[Fold], skill_files: Mapping[str, str]) -> None:
    # An excluded dataset has no table to leak, and a duplicate can be told only if its original is in view.
    folds = [fold for fold in folds if fold.target.included or fold.target.gold is None]
    leaks = [
        leak for fold in folds for leak in (*_listed_leak(fold), *_kin(fold), *_mentions(fold, skill_files))
    ]
    if leaks:
        raise InputError.listing("Some folds would show the agent their own answers", dict.fromkeys(leaks))


def _listed_leak(fold: Fold) -> Iterator[str]:
    if listed := fold.listed:
        hidden = {*listed.targets, *(each.index for each in fold.held_out)}
        if leaked := sorted(hidden.intersection(listed.exemplar_pool)):
            yield (
                f"Fold {listed.fold_id} of {fold.corpus.grouping.path} must hold out {leaked}, but has it in "
                "its exemplar_pool. Take it out, or set corpus.listed_pools to false to use only clusters."
            )


def _kin(fold: Fold) -> Iterator[str]:
    for other in fold.pool:
        if kinship := _kinship(fold.target, other):
            first, second = sorted([fold.target.id, other.id])
            yield f"{first} and {second} {kinship}. Put them in one cluster, or leave one out."


def _mentions(fold: Fold, skill_files: Mapping[str, str]) -> Iterator[str]:
    shown = {f"The exemplars' {name}": text for name, text in fold.exemplars.items()} | dict(skill_files)
    for name in (hidden.identifier for hidden in fold.held_out):
        for place, text in shown.items() if len(name) >= SHORTEST_TELLING_NAME else ():
            if name in text and re.search(rf"{re.escape(name)}(?![A-Za-z0-9-])", text):
                yield f"{place} names {name}, which is held out. Remove the mention."


def _kinship(target: Dataset, other: Dataset) -> str | None:
    if target.doi and target.doi == other.doi:
        return f"are versions of {target.doi}"
    own = set(target.package.hashes.values())
    payload = (other.gold and other.gold.entry.get("data_payload_files")) or ()
    same = [name for name in payload if other.package.hashes.get(name) in own]
    return "hold the same payload file" if same else None


def shared_sites(corpus: Corpus) -> list[str]:
    """Warns of datasets in different clusters that share most of the smaller one's sites."""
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

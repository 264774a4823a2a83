"""Grouped leave-one-out: each dataset is a fold, and sees no exemplar of its own cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from leadline.core.errors import InputError
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.corpus.loading import COMMON, Corpus
from leadline.studies.harmonization.corpus.sources import ListedFold
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.programs import MAPPING
from leadline.studies.harmonization.similarity import header_words, similarity

COLUMNS = "columns.json"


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
        # The list ends with the last that is shown, so that a new entry changes no key until it is.
        entries = self.corpus.entries[: max(shown, default=-1) + 1]
        mapping = [entry if entry["index"] in shown else None for entry in entries]
        names = [COMMON, *(f"{module_name(index)}.py" for index in sorted(shown))] if shown else []
        return {
            MAPPING: json_text(mapping),
            COLUMNS: json_text({str(each.index): each.package.columns for each in self.pool}),
            **{name: modules[name] for name in names if name in modules},
            **self.exemplar_rows,
        }

    @cached_property
    def exemplar_rows(self) -> dict[str, str]:
        # In phase B the target is not of the corpus, and its reference must change no key when it arrives.
        hidden = [each for each in self.held_out if each.index < len(self.corpus.entries)]
        return self.corpus.exemplar_rows(self.pool, hidden)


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

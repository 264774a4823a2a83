"""Refuses a fold that would show its own answers."""

import logging
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from leadline.core.disk.cache import cached
from leadline.core.errors import InputError
from leadline.core.evaluations import code_hash
from leadline.core.findings import Check
from leadline.core.hashing import hash_file, hash_json
from leadline.core.plans import AnyStudy
from leadline.core.privacy import shown_files
from leadline.core.results import Result
from leadline.studies.harmonization.corpus.datasets import Dataset, module_name
from leadline.studies.harmonization.corpus.loading import Corpus
from leadline.studies.harmonization.folds import Fold, cluster_of
from leadline.studies.leaks import SHORTEST_FILE, Leak, file_start_hash, refuse, searched, start_hash
from leadline.studies.skills import Skill

SHORTEST_TELLING_NAME = 8
"""A shorter identifier could turn up in any text."""
EXEMPLARS_SEEN = "exemplars"
"""In an imported trial's environment: the indexes of the exemplars that it was shown."""

log = logging.getLogger(__name__)


def refuse_leaks(folds: Iterable[Fold], skills: Sequence[Skill]) -> None:
    files = [path for skill in skills for path in shown_files(skill.folder).values()]
    texts = {str(path): path.read_bytes().decode(errors="replace").replace("\r\n", "\n") for path in files}
    hashes = {path: hash_file(path) for path in files}
    leaks: list[str] = []
    for fold in folds:
        leaks += _mentions(fold, texts)
        # An excluded dataset has no table to leak, and a duplicate can be told only beside its original.
        if fold.target.included or fold.target.gold is None:
            exemplars = {f"The exemplars' {name}": text for name, text in fold.exemplars.items()}
            leaks += [*_listed_leak(fold), *_kin(fold), *_mentions(fold, exemplars)]
            leaks += [*_copied_code(fold, texts), *_copied_table(fold.target, hashes)]
    if leaks:
        raise InputError.listing("Some folds would show the agent their own answers", dict.fromkeys(leaks))


def refuse_packed_gold(study: AnyStudy, folds: Sequence[Fold], skills: Sequence[Skill]) -> None:
    """Opens the packages and skills, so it waits until trials are about to run, and its result is kept."""
    leaks: list[Leak] = []
    for fold in folds:
        root, files = f"{study.project.root}/", dict(fold.target.package.shown)
        files |= fold.corpus.registry.shown if fold.corpus.registry else {}
        raw = {f"/data/raw/{name}": path for name, path in files.items()}
        taught = {
            str(path).removeprefix(root): path
            for each in skills
            for path in shown_files(each.folder).values()
        }
        gold = _held_out_files(fold)
        digests = [fold.target.raw.digest, *(each.mount.digest for each in skills)]
        shown = [[each.identifier for each in group] for group in (fold.held_out, fold.pool)]
        note = study.project.cache / "leaks" / hash_json([digests, list(taught), gold, shown, code_hash()])
        leaks += cached(note, list[Leak], partial(_packed_gold, fold, gold, raw, taught))
    refuse(study, leaks)


def _held_out_files(fold: Fold) -> dict[str, str]:
    """What each file of the fold's gold is, by the hash of its start."""
    corpus = fold.corpus
    code = corpus.sources.paths.get("code")
    paths = [corpus.sources.paths["mapping"]] if corpus.config.mapping else []
    paths += [code / f"{module_name(each.index)}.py" for each in fold.held_out] if code else []
    golds = [(each.package, each.gold) for each in fold.held_out if each.gold]
    # A payload that already fits the target is its own gold.
    payloads = {package.hashes.get(name) for package, gold in golds for name in gold.payload}
    paths += [gold.table.path for _, gold in golds if gold.table and gold.table.digest not in payloads]
    return {
        file_start_hash(path): str(path)
        for path in paths
        if path.is_file() and path.stat().st_size >= SHORTEST_FILE
    }


def _packed_gold(
    fold: Fold, gold: Mapping[str, str], raw: Mapping[str, Path], taught: Mapping[str, Path]
) -> list[Leak]:
    leaks: list[Leak] = []
    for file, path in {**raw, **taught}.items():
        for content in searched(file, path, leaks):
            name = content.name(file)
            if original := gold.get(start_hash(content.start)):
                leaks.append(Leak(file, f"{name} is a copy of {original}.", is_copy=True))
            elif content.within and file in taught:
                text = {name: content.start.decode(errors="replace").replace("\r\n", "\n")}
                found = (*_mentions(fold, text), *_copied_code(fold, text))
                leaks += [Leak(file, what, is_copy=True) for what in found]
    return leaks


def held_out_among(exemplars: Container[object], fold: Fold) -> list[str]:
    return [each.id for each in fold.held_out if each.index in exemplars]


def check_exemplars(results: Sequence[Result], folds: Mapping[str, Fold]) -> Check:
    """A fold that ran elsewhere is held to this study's clusters, as they are now."""
    leaks = [
        f"{result.cell.name} {result.case.id} saw {', '.join(seen)}"
        for result in results
        for record in result.records[:1]
        if isinstance(exemplars := record.environment.get(EXEMPLARS_SEEN), list)
        and (seen := held_out_among(exemplars, folds[result.case.id]))
    ]
    reason = f"Imported folds had held-out datasets among their exemplars: {'; '.join(dict.fromkeys(leaks))}."
    return Check(not leaks, reason if leaks else "")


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


def _mentions(fold: Fold, texts: Mapping[str, str]) -> Iterator[str]:
    for name in (hidden.identifier for hidden in fold.held_out):
        # The name of an exemplar may go on from a held-out one, as plot_2019_b does from plot_2019.
        rests = [
            re.escape(each.identifier[len(name) :]) for each in fold.pool if each.identifier.startswith(name)
        ]
        mention = rf"{re.escape(name)}(?!{'|'.join(['[A-Za-z0-9-]', *rests])})"
        for place, text in texts.items() if len(name) >= SHORTEST_TELLING_NAME else ():
            if name in text and re.search(mention, text):
                yield f"{place} names {name}, which is held out. Remove the mention."


def _copied_code(fold: Fold, texts: Mapping[str, str]) -> Iterator[str]:
    """Gold code knows its dataset by index, so it mentions no identifier."""
    for name in (f"{module_name(hidden.index)}.py" for hidden in fold.held_out):
        code = fold.corpus.modules.get(name, "").strip()
        for place, text in texts.items() if code else ():
            if Path(place).name == name or code in text:
                yield f"{place} holds the gold code {name}, which is held out. Take it out of the skill."


def _copied_table(target: Dataset, skill_hashes: Mapping[Path, str]) -> Iterator[str]:
    if not (target.gold and target.gold.table):
        return
    package, payload = target.package, target.gold.payload
    # A payload that already fits the target is its own gold.
    beside = {package.files[name]: digest for name, digest in package.hashes.items() if name not in payload}
    for path, digest in (*beside.items(), *skill_hashes.items()):
        if digest == target.gold.table.digest:
            yield f"{path} is the gold table of {target.id}. Move it to where the agent cannot see it."


def _kinship(target: Dataset, other: Dataset) -> str | None:
    if target.doi and target.doi == other.doi:
        return f"are versions of {target.doi}"
    own = set(target.package.hashes.values())
    payload = other.gold.payload if other.gold else ()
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

"""One guard for all that an agent is given: its mounts, its prompts and its own files.

Each is held to the gold by content, so a link, a copy, a packed copy or a lightly edited one is found
wherever it lies.
"""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from leadline.core.conditions import Mount
from leadline.core.disk.cache import cached
from leadline.core.errors import InputError
from leadline.core.evaluations import code_hash
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy
from leadline.core.privacy import holds_credentials
from leadline.core.trials import Trial
from leadline.data.checksums import remembered_hash
from leadline.data.packings import START_BYTES, Content, Unsearchable, contents
from leadline.studies.passages import Passages

SHORTEST_FILE = 64
MOST_OWN_FILES = 2000
"""A larger folder of an agent's is installed software, which is checked by its path alone."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Leak:
    file: str
    what: str
    is_copy: bool = False
    """Otherwise it may be innocent, and the study's `cleared` can say so."""
    is_key: bool = False


def refuse_leaks(study: AnyStudy, trials: Sequence[Trial]) -> None:
    """Refuse these trials if the gold, or a packed key, would reach their agents.

    Raises:
        InputError: It would, or the study finds the trials unsound.
    """
    if not trials:
        return
    study.require_sound(trials)
    gold = _Gold(study)
    mounts = {(mount.name, mount.digest): mount for each in trials for mount in each.condition.mounts}
    leaks = [
        leak for each in mounts.values() if each.name not in study.gold_mounts for leak in gold.in_mount(each)
    ]
    leaks += _in_given(study, gold)
    for briefing in filter(None, {each.condition.additions.briefing for each in trials}):
        leaks += gold.in_text("A server's instructions", briefing)
    # One prompt stands for all, as what a study's own files add to them is the same in each.
    task = trials[0].case.input
    if not study.gold_mounts:  # Otherwise the study shows some gold by design, and checks its prompts itself.
        leaks += [each for each in gold.in_text("The prompt", f"{task.system} {task.prompt}") if each.is_copy]
    in_code = _uncleared(study, gold.in_paths(_own_files(trials)))
    refuse(study, [*leaks, *(leak for leak in in_code if leak.is_copy)])
    for leak in in_code:  # The program under test may rightly hold a query that is also a reference's.
        log.warning("%s Check that it gives no answer away.", leak.what)


def refuse_given_gold(study: AnyStudy) -> None:
    """Before a study's files are kept as tables, in which a copy of the gold could not be told."""
    refuse(study, _in_given(study, _Gold(study)))


def _in_given(study: AnyStudy, gold: "_Gold") -> list[Leak]:
    given = gold.in_paths(file for path in study.given_paths() for file in _files(path))
    return [leak for leak in given if not leak.is_key]  # A release's zip is mounted without its hidden files.


def refuse(study: AnyStudy, leaks: Iterable[Leak]) -> None:
    if leaks := _uncleared(study, leaks):
        heading = "An agent would be given the gold or a key, so nothing was run. Move these out of its reach"
        if doubtful := [leak.file for leak in leaks if not leak.is_copy]:
            heading += f", or add `cleared: [{doubtful[0]!r}]` to the study's file if that gives nothing away"
        raise InputError.listing(heading, dict.fromkeys(leak.what for leak in leaks))


def refuse_pinned_keys(study: AnyStudy, folder: Path) -> None:
    """Hidden files are left out of DVC's copy, but an archive is copied whole."""
    cache, files = study.project.cache, {str(each.relative_to(folder)): each for each in _files(folder)}

    def search(name: str) -> list[Leak]:
        leaks: list[Leak] = []
        for _ in searched(name, files[name], leaks):
            pass
        return [leak for leak in leaks if leak.is_key]

    keys: list[Leak] = []
    for name, file in files.items():
        note = cache / "leaks" / hash_json([name, remembered_hash(file, cache), code_hash()])
        keys += cached(note, list[Leak], partial(search, name))
    if keys := _uncleared(study, keys):
        heading = f"DVC would share a key from {folder}. Take it out of the original archive"
        raise InputError.listing(heading, [leak.what for leak in keys])


def start_hash(content: bytes) -> str:
    """Two files that agree as far as they are searched count as copies."""
    return hashlib.sha256(content[:START_BYTES]).hexdigest()


def file_start_hash(path: Path) -> str:
    with path.open("rb") as file:
        return start_hash(file.read(START_BYTES))


def searched(name: str, path: Path, leaks: list[Leak]) -> Iterator[Content]:
    """All that a file holds. A packed key, or a packing that cannot be searched, is added to `leaks`."""
    try:
        for content in contents(path):
            if content.within and holds_credentials(content.within[-1]):
                leaks.append(Leak(name, f"{content.name(name)} is where keys are kept.", is_key=True))
            yield content
    except Unsearchable as reason:
        leaks.append(Leak(name, f"{name} {reason}, so it cannot be searched. Unpack it."))


def _uncleared(study: AnyStudy, leaks: Iterable[Leak]) -> list[Leak]:
    def is_cleared(leak: Leak) -> bool:
        return any(leak.file == each or fnmatchcase(leak.file, each) for each in study.config.cleared)

    return [leak for leak in leaks if leak.is_copy or not is_cleared(leak)]


def _own_files(trials: Sequence[Trial]) -> Iterator[Path]:
    agents = {id(agent): agent for each in trials if (agent := each.contestant.agent)}
    servers = {path for each in trials for path in each.condition.additions.sources}
    for path in {*servers, *(path for agent in agents.values() for path in agent.own_files())}:
        if len(files := _files(path)) <= MOST_OWN_FILES:
            yield from files


class _Gold:
    def __init__(self, study: AnyStudy) -> None:
        self._project = study.project
        files = (file for path in study.gold_paths() for file in _files(path))
        self._files = {
            file_start_hash(file): str(file) for file in files if file.stat().st_size >= SHORTEST_FILE
        }
        self._passages = Passages(study.gold_passages())
        self._digest = hash_json([self._files, self._passages.identity(), code_hash()])

    def in_mount(self, mount: Mount) -> list[Leak]:
        def search() -> list[Leak]:
            folder = mount.folder()
            return self._in_files(
                {f"{mount.target}/{each.relative_to(folder)}": each for each in _files(folder)}
            )

        return cached(self._note([mount.name, mount.digest]), list[Leak], search)

    def in_paths(self, paths: Iterable[Path]) -> list[Leak]:
        """Files in the project are named from its folder, so that `cleared` holds in every clone."""
        files = {str(path).removeprefix(f"{self._project.root}/"): path for path in paths}
        hashes = {name: remembered_hash(path, self._project.cache) for name, path in files.items()}
        return cached(self._note(hashes), list[Leak], partial(self._in_files, files))

    def in_text(self, name: str, text: str) -> list[Leak]:
        return self._in_content(name, Content((), text.encode(errors="ignore")))

    def _note(self, searched: object) -> Path:
        return self._project.cache / "leaks" / hash_json([searched, self._digest])

    def _in_files(self, files: Mapping[str, Path]) -> list[Leak]:
        leaks: list[Leak] = []
        for name, file in files.items():
            for content in searched(name, file, leaks):
                leaks += self._in_content(name, content)
        return leaks

    def _in_content(self, file: str, content: Content) -> list[Leak]:
        name = content.name(file)
        if original := self._files.get(start_hash(content.start)):
            return [Leak(file, f"{name} is {original}, or a copy of it or a link to it.", is_copy=True)]
        matches = self._passages.matches(content.start)
        return [Leak(file, f"{name} holds {match.what}.", match.is_copy) for match in matches]


def _files(path: Path) -> list[Path]:
    found = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return list(filter(Path.is_file, found if path.is_dir() else [path]))

"""One guard for all that an agent is given: its mounts, its prompts and its own files.

Each is held to the gold by content, so a link, a copy or a lightly edited copy is found wherever it lies.
"""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path

from leadline.core.conditions import Mount
from leadline.core.disk.cache import cached
from leadline.core.errors import InputError
from leadline.core.evaluations import code_hash
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_file, hash_json
from leadline.core.plans import AnyStudy
from leadline.core.trials import Trial
from leadline.data.text import read_start

SEARCHED_BYTES = 8 * 2**20
"""Of each file. A larger one is also compared whole."""
SHORTEST_FILE = 64
SHORTEST_PASSAGE = 16
"""Letters and digits. Shorter text could turn up anywhere."""
CERTAIN = 0.5
"""With this share of a gold file's passages, and more than one, a text is a copy of it."""
LIKELY = 0.2
MOST_OWN_FILES = 2000
"""A larger folder is installed software, which is checked by its path alone."""

Leak = tuple[bool, str]
"""Whether it is certain, and what it is."""

log = logging.getLogger(__name__)


def refuse_leaks(study: AnyStudy, trials: Sequence[Trial]) -> None:
    """Refuse a certain leak to any of these trials, and warn of a likely one.

    Raises:
        InputError: An agent would be given the gold.
    """
    if not trials:
        return
    gold, leaks = _Gold(study), list[Leak]()
    mounts = {mount.digest: mount for each in trials for mount in each.condition.mounts}
    for mount in (mount for mount in mounts.values() if mount.name not in study.gold_mounts):
        note = study.project.cache / "leaks" / hash_json([mount.name, mount.digest, gold.digest, code_hash()])
        leaks += cached(note, list[Leak], partial(gold.in_mount, mount))
    agents = {id(agent): agent for each in trials if (agent := each.contestant.agent)}
    servers = {path for each in trials for path in each.condition.additions.sources}
    for briefing in filter(None, {each.condition.additions.briefing for each in trials}):
        leaks += gold.in_text("A server's instructions", briefing)
    for path in {
        *study.given_paths(),
        *servers,
        *(path for agent in agents.values() for path in agent.own_files()),
    }:
        files = _files(path)
        leaks += gold.in_files({str(file): file for file in files}) if len(files) <= MOST_OWN_FILES else []
    # One prompt stands for all, as what a study's own files add to them is the same in each.
    task = trials[0].case.input
    if not study.gold_mounts:  # Otherwise the study shows some gold by design, and checks its prompts itself.
        leaks += [leak for leak in gold.in_text("The prompt", f"{task.system} {task.prompt}") if leak[0]]
    if certain := [what for is_certain, what in leaks if is_certain]:
        heading = "An agent would be given the gold, so nothing was run. Move these out of its reach"
        raise InputError.listing(heading, dict.fromkeys(certain))
    for _, what in leaks:
        log.warning("%s Check that it gives no answer away.", what)


class _Gold:
    def __init__(self, study: AnyStudy) -> None:
        self._study = study
        files = [file for path in study.gold_paths() for file in _files(path)]
        self._by_size = grouped(
            (file for file in files if file.stat().st_size >= SHORTEST_FILE), lambda file: file.stat().st_size
        )

    @cached_property
    def digest(self) -> str:
        states = [
            (str(file), size, file.stat().st_mtime_ns)
            for size, same in self._by_size.items()
            for file in same
        ]
        return hash_json([sorted(states), self._passages])

    @cached_property
    def _passages(self) -> dict[str, list[str]]:
        plain = {name: sorted(set(map(_plain, texts))) for name, texts in self._study.gold_passages().items()}
        return {
            name: [each for each in texts if len(each) >= SHORTEST_PASSAGE] for name, texts in plain.items()
        }

    def in_mount(self, mount: Mount) -> list[Leak]:
        folder = mount.folder()
        return self.in_files({f"{mount.target}/{file.relative_to(folder)}": file for file in _files(folder)})

    def in_files(self, files: Mapping[str, Path]) -> list[Leak]:
        leaks = []
        for name, file in files.items():
            same_size = self._by_size.get(file.stat().st_size, ())
            if original := next((each for each in same_size if hash_file(each) == hash_file(file)), None):
                leaks.append((True, f"{name} is {original}, or a copy of it or a link to it."))
            elif self._passages and "\0" not in (text := read_start(file, SEARCHED_BYTES)):
                leaks += self.in_text(name, text)
        return leaks

    def in_text(self, name: str, text: str) -> Iterator[Leak]:
        plain = _plain(text)
        for source, passages in self._passages.items():
            by_start = grouped(
                passages, lambda each: each[:6]
            )  # Most files hold no start, and end the search.
            found = sum(each in plain for start, same in by_start.items() if start in plain for each in same)
            if found and found >= min(LIKELY * len(passages), 3):
                is_certain = found > 1 and found >= CERTAIN * len(passages)
                yield is_certain, f"{name} holds {found} of the {len(passages)} {source}."


def _plain(text: str) -> str:
    """Letters and digits alone, so that case, spacing, quoting and escaped line ends hide nothing."""
    return re.sub(r"\\n", "", text).lower().encode(errors="ignore").translate(None, _OTHER_BYTES).decode()


_OTHER_BYTES = bytes(code for code in range(256) if not bytes([code]).isalnum())


def _files(path: Path) -> list[Path]:
    found = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return list(filter(Path.is_file, found if path.is_dir() else [path]))

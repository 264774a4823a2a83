"""A project's files as git's commits hold them, also from before it was moved or merged into another folder.

The project is followed from each commit to the next, as one folder may hold different projects over time.
"""

import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from leadline.core.git import git, git_text
from leadline.core.hashing import hash_json

MARKER = "conf/config.yaml"
"""Every project has this file."""
PROJECT_ID = "conf/project-id"
SCORED = ("data/scores/", "dvc.lock")
STAGED = ""
"""Git's index, which counts as a commit on top of HEAD."""
SHALLOW = "This is a shallow clone, so earlier commits cannot be read. Run `git fetch --unshallow`."

Files = Mapping[str, str]
"""Git's hash of each of a project's files, by its path in the project."""


@dataclass(frozen=True)
class Commits:
    root: Path
    among: str = "HEAD"
    """A commit, or `--all`, to look at with its ancestors beside those of HEAD."""
    _hashes: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)

    @cached_property
    def is_shallow(self) -> bool:
        return git_text(self.root, "rev-parse", "--is-shallow-repository") == "true"

    @property
    def digest(self) -> str:
        """A hash of all that its answers rest on: the commits, git's index and the project's folder."""
        head, index = ["rev-parse", "--show-prefix", "HEAD"], ["ls-files", "--stage", "--", ":/"]
        commits = ["rev-list", "--parents", self.among, "--"]
        return hash_json([git_text(self.root, *arguments) for arguments in (head, index, commits)])

    def changes(self, relative: str) -> list[str]:
        """The commits that changed or moved one of the project's files, the newest first."""
        return [
            commit
            for commit, parents in self._parents.items()
            if commit != STAGED
            and (file := self._file(commit, relative))
            and (not parents or any(self._file(parent, relative) != file for parent in parents))
        ]

    def text(self, commit: str, relative: str) -> str | None:
        return dict(self.texts([commit], relative)).get(commit)

    def texts(self, commits: Iterable[str], relative: str) -> Iterator[tuple[str, str]]:
        """Each of these commits that has the file, with its text. Only one text is held at a time."""
        if not (files := {commit: file[1] for commit in commits if (file := self._file(commit, relative))}):
            return
        command, pipe = ["git", "cat-file", "--batch"], subprocess.PIPE
        with subprocess.Popen(command, cwd=self.root, stdin=pipe, stdout=pipe) as reader:
            assert reader.stdin and reader.stdout
            for commit, blob in files.items():
                reader.stdin.write(f"{blob}\n".encode())
                reader.stdin.flush()
                if header := re.fullmatch(rb"\w+ blob (\d+)\n", reader.stdout.readline()):
                    yield commit, reader.stdout.read(int(header[1]) + 1)[:-1].decode(errors="replace")

    def _file(self, commit: str, relative: str) -> tuple[str, str] | None:
        """The project's folder in a commit, and the hash of its file there."""
        folder = self._folders.get(commit)
        return (
            None if folder is None or not (blob := self._hash(commit, folder + relative)) else (folder, blob)
        )

    def _hash(self, commit: str, path: str) -> str | None:
        """Git is asked once for each path, about all commits."""
        if path not in self._hashes:
            asked = "".join(f"{each}:{path}\n" for each in self._parents)
            replies = git(
                self.root, "cat-file", "--batch-check=%(objectname)", stdin=asked
            ).stdout.splitlines()
            found = zip(self._parents, replies, strict=False)
            self._hashes[path] = {each: reply.decode() for each, reply in found if reply.isalnum()}
        return self._hashes[path].get(commit)

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        """Of every commit. Children come before their parents."""
        head = git_text(self.root, "rev-parse", "--verify", "--quiet", "HEAD")
        tips = [head] if head else []
        listing = git_text(self.root, "rev-list", "--parents", "--topo-order", *tips, self.among, "--") or ""
        return {STAGED: tips} | {commit: parents for commit, *parents in map(str.split, listing.splitlines())}

    @cached_property
    def _beginnings(self) -> dict[str, frozenset[str]]:
        """The first commits of each commit's history. They differ across a merge of unrelated histories."""
        found: dict[str, frozenset[str]] = {}
        for commit, parents in reversed(self._parents.items()):
            found[commit] = frozenset(first for each in parents for first in found[each]) or frozenset(
                [commit]
            )
        return found

    @cached_property
    def _folders(self) -> dict[str, str]:
        """Where the project lies in each commit of its own. A folder is empty or ends in /."""
        if (prefix := git_text(self.root, "rev-parse", "--show-prefix")) is None:
            return {}
        folders, ancestors = {STAGED: prefix}, {STAGED}
        # A project may have been deleted and brought back, so it is known by where it was last seen.
        last_seen = {STAGED: STAGED}
        for commit, parents in self._parents.items():
            if commit in ancestors:
                ancestors.update(parents)
            for parent in parents if commit in folders else ():
                if parent in folders and last_seen[parent] == parent:
                    continue
                if (folder := self._before(parent, commit, last_seen[commit], folders[commit])) is not None:
                    folders[parent] = folder
                    last_seen[parent] = parent if self._hash(parent, folder + MARKER) else last_seen[commit]
        for commit, parents in reversed(self._parents.items()):
            if commit not in ancestors:  # Another branch, or an experiment.
                known = (each for each in parents or [STAGED] if each in folders)
                places = (self._after(each, commit, folders[each]) for each in known)
                if (folder := next((each for each in places if each is not None), None)) is not None:
                    folders[commit] = folder
        return folders

    def _before(self, parent: str, commit: str, last_seen: str, folder: str) -> str | None:
        """The project's folder in a commit's parent, or None if another project has that folder."""
        is_there = self._hash(parent, folder + MARKER)
        if not self._hash(commit, folder + MARKER):
            if not (is_there and self._hash(last_seen, folder + MARKER)):
                return folder
            then, now = (self._projects(each).get(folder, {}) for each in (parent, last_seen))
            return folder if _are_related(then, now, in_place=False) else None
        if self._stays(parent, commit, folder):
            return folder
        old, new = self._projects(parent), self._projects(commit)
        origins = [each for each in old if self._successor(parent, commit, each, old, new) == folder]
        if not origins:
            return None if is_there else folder
        return max(origins, key=lambda each: (_likeness(old[each], new[folder]), each == folder))

    def _after(self, parent: str, commit: str, folder: str) -> str | None:
        """The project's folder in a commit, given that in its parent."""
        if not self._hash(parent, folder + MARKER):
            return self._before(commit, parent, STAGED, folder)
        if self._stays(parent, commit, folder):
            return folder
        return self._successor(parent, commit, folder, self._projects(parent), self._projects(commit))

    def _stays(self, parent: str, commit: str, folder: str) -> bool:
        """Whether a folder plainly holds the same project in both, as it does in nearly every commit."""
        ids = {self._hash(each, folder + PROJECT_ID) for each in (parent, commit)} - {None}
        is_in_both = all(self._hash(each, folder + MARKER) for each in (parent, commit))
        return is_in_both and len(ids) < 2 and self._beginnings[parent] == self._beginnings[commit]

    def _successor(
        self, parent: str, commit: str, folder: str, old: Mapping[str, Files], new: Mapping[str, Files]
    ) -> str | None:
        """Where a parent's project went: to the one most like it. So a copy does not inherit its past."""
        if self._stays(parent, commit, folder):
            return folder
        heirs = [
            each
            for each in new
            if folder in old
            and _are_related(old[folder], new[each], in_place=each == folder)
            and not self._stays(parent, commit, each)
        ]
        return max(heirs, key=lambda each: (_likeness(old[folder], new[each]), each == folder), default=None)

    def _projects(self, commit: str) -> dict[str, Files]:
        """Every project in a commit, by its folder."""
        if commit == STAGED:
            listing = git_text(self.root, "ls-files", "-z", "--stage", "--full-name", "--", ":/")
        else:
            listing = git_text(self.root, "ls-tree", "-z", "-r", "--full-tree", commit)
        files = {path: blob for blob, path in re.findall(r" (\w{40,})(?: \d)?\t([^\0]+)", listing or "")}
        folders = [path.removesuffix(MARKER) for path in files if f"/{path}".endswith(f"/{MARKER}")]
        return {
            folder: {
                path.removeprefix(folder): blob for path, blob in files.items() if path.startswith(folder)
            }
            for folder in folders
        }


def _are_related(old: Files, new: Files, in_place: bool) -> bool:
    """Any two projects share the files that `init` copies, so those prove nothing."""
    shared = [path for path, _ in old.items() & new.items()]
    if any(path.startswith((PROJECT_ID, *SCORED)) for path in shared):
        return True
    ids_differ = PROJECT_ID in old and PROJECT_ID in new
    return not ids_differ and (in_place or any(path.startswith("gold/") for path in shared))


def _likeness(old: Files, new: Files) -> tuple[bool, int]:
    shared = [path for path, _ in old.items() & new.items()]
    return PROJECT_ID in shared, len(shared)

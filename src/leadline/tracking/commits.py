"""A project's files as git's commits hold them, also from before the project moved to another folder."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leadline.core.git import git, git_text

MARKER = "conf/config.yaml"
"""Every project has this file, so its renames are the project's moves."""
SHALLOW = "This is a shallow clone, so earlier commits cannot be read. Run `git fetch --unshallow`."


@dataclass(frozen=True)
class Commits:
    root: Path

    @cached_property
    def is_shallow(self) -> bool:
        return git_text(self.root, "rev-parse", "--is-shallow-repository") == "true"

    def text(self, commit: str, relative: str) -> str | None:
        return next((text for _, text in self._texts([commit], relative)), None)

    def versions(self, relative: str, among: str = "HEAD") -> Iterator[tuple[str, str]]:
        """Each commit that changed a file, with the file's text, the newest first."""
        paths = [f":(top,literal){folder}{relative}" for folder in self._folders]
        commits = git_text(self.root, "rev-list", among, "--full-history", "--topo-order", "--", *paths)
        return self._texts((commits or "").split() if paths else [], relative)

    def _texts(self, commits: Sequence[str], relative: str) -> Iterator[tuple[str, str]]:
        asked = "".join(f"{commit}:{folder}{relative}\n" for commit in commits for folder in self._folders)
        replies = io.BytesIO(git(self.root, "cat-file", "--batch", stdin=asked).stdout if asked else b"")
        for commit in commits:
            headers = (re.fullmatch(rb"\w+ blob (\d+)\n", replies.readline()) for _ in self._folders)
            if found := [replies.read(int(header[1]) + 1)[:-1] for header in headers if header]:
                yield commit, found[0].decode(errors="replace")

    @cached_property
    def _folders(self) -> list[str]:
        """Where the project lies in the repository, then where it lay before. Each is empty or ends in /."""
        if (prefix := git_text(self.root, "rev-parse", "--show-prefix")) is None:
            return []
        paths = [prefix + MARKER]
        staged = self._renames("diff", "--cached", "--no-relative")
        paths += [old for kind, old, new in staged if (kind, new) == ("R", paths[0])]
        for kind, old, _ in self._renames("log", "--follow", "--format=", "--", f":(top,literal){paths[-1]}"):
            if kind == "C":  # It began as a copy of another project, whose past is not its own.
                break
            paths.append(old)
        return list(dict.fromkeys(path.removesuffix(MARKER) for path in paths if path.endswith(MARKER)))

    def _renames(self, command: str, *arguments: str) -> list[tuple[str, str, str]]:
        listing = git_text(self.root, command, "--name-status", "-M", "-z", *arguments) or ""
        return re.findall(r"(?:^|\0|\n)([RC])\d+\0([^\0]+)\0([^\0]+)", listing)

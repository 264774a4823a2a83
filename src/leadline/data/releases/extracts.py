"""Which part of a source is the release: a git repository at one commit, and without some of its files."""

import os
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pydantic import Field

from leadline.core.disk.cache import cached_folder
from leadline.core.disk.files import remove_folder, scratch_folder
from leadline.core.errors import InputError
from leadline.core.git import git_text
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen

SUBMODULE, LINK = "160000", "120000"


class Extract(Frozen):
    rev: str | None = None
    """As it was typed. A tag may move later, so only `commit` is read."""
    commit: str | None = Field(default=None, pattern=r"^[0-9a-f]{40,64}$")
    exclude: tuple[str, ...] = ()
    """Patterns as in a `.gitignore` at the top of the source."""

    @classmethod
    def of(cls, source: Path | str, rev: str | None, exclude: Sequence[str]) -> "Extract":
        patterns = tuple(reversed(dict.fromkeys(reversed(exclude))))  # Of two that match, the later counts.
        excluding(patterns)
        return cls(rev=rev, commit=None if rev is None else _commit(source, rev), exclude=patterns)

    def checkout(self, source: Path, cache: Path) -> Path:
        """A copy of what the commit holds at `source`. The repository's files and index are not touched."""
        repository, inner = _split(source)
        folder = cache / "checkouts" / str(self.commit) / hash_json([inner, self.exclude])
        return cached_folder(folder, partial(self._write, repository, inner)) / inner

    def drop_checkout(self, cache: Path) -> None:
        if self.commit:
            remove_folder(cache / "checkouts" / self.commit)

    def _write(self, repository: Path, inner: str, folder: Path) -> None:
        listing = _git(repository, "ls-tree", "-rz", "--full-tree", str(self.commit), "--", inner or ".")
        entries = {os.fsdecode(line.partition(b"\t")[2]): line for line in listing.split(b"\0") if line}
        is_excluded = excluding(self.exclude)
        modes = {
            name: line[:6].decode()
            for name, line in entries.items()
            if name == inner or not is_excluded(Path(name).relative_to(inner).as_posix())
        }
        if not modes:
            raise InputError(f"{repository / inner} has no files at {self.rev}.")
        with scratch_folder() as scratch:
            index = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_WORK_TREE": str(folder)}
            index["GIT_DIR"] = git_text(repository, "rev-parse", "--absolute-git-dir") or ""
            run = partial(_git, folder, variables=index)
            run("read-tree", str(self.commit))
            run("checkout-index", "-z", "--stdin", stdin=b"\0".join(map(os.fsencode, modes)))
        for name, mode in modes.items():
            target = Path(os.path.realpath(folder / name))
            is_held = target.is_relative_to(folder.resolve()) and target.exists()
            if mode == SUBMODULE or (mode == LINK and not is_held):
                raise InputError(
                    f"At {self.rev}, {repository / name} is a submodule or a link to something outside the "
                    "release, so the commit does not hold its data. Leave it out with --exclude."
                )


WHOLE = Extract()


def excluding(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Whether the patterns leave out a file, given its path in the release."""
    if not patterns:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(each.removeprefix("./") for each in patterns).match_file
    except ValueError as error:
        raise InputError(f"--exclude: {error}. Write a pattern as in a .gitignore file.") from None


def _commit(source: Path | str, rev: str) -> str:
    if "://" in str(source):
        raise InputError(f"--rev needs a repository on this machine. Clone {source}, and name the clone.")
    repository, _ = _split(Path(source))
    found = git_text(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")
    if not found:
        raise InputError(f"{repository} has no tag, branch or commit '{rev}'. Check it, or run `git fetch`.")
    return found


def _split(source: Path) -> tuple[Path, str]:
    """The repository, and the source's path in it. That path need not be in today's checkout."""
    folder = next(filter(Path.is_dir, (source, *source.parents)))
    if (prefix := git_text(folder, "rev-parse", "--show-prefix")) is None:
        raise InputError(f"--rev needs a git repository, and {source} is not in one.")
    top = git_text(folder, "rev-parse", "--show-toplevel") or folder  # A bare repository has none.
    return Path(top), "/".join(Path(prefix, source.relative_to(folder)).parts)


def _git(folder: Path, *arguments: str, stdin: bytes = b"", variables: dict[str, str] | None = None) -> bytes:
    # This machine's line endings and sparse checkout must not change what a commit gives.
    settings = ("core.autocrlf=false", "core.eol=lf", "core.sparseCheckout=false", "core.splitIndex=false")
    argv = ["git", "--literal-pathspecs", *(word for each in settings for word in ("-c", each)), *arguments]
    done = subprocess.run(
        argv, cwd=folder, input=stdin, env=os.environ | (variables or {}), capture_output=True
    )
    if done.returncode:
        raise InputError(f"git cannot read the release: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout

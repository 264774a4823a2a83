"""Where a project keeps things."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leadline.core.disk.files import abandoned_scratch, remove_folder
from leadline.core.errors import InputError
from leadline.core.git import git_text
from leadline.core.storage.store import Store
from leadline.core.template import is_project


@dataclass(frozen=True)
class Project:
    root: Path
    """Holds `conf/`, `gold/` and DVC's outputs. Under `dvc exp run --temp` it is a throwaway copy."""
    home: Path
    """The real project, which holds all that must outlive an experiment."""

    @classmethod
    def find(cls, start: Path | str | None = None) -> "Project":
        """The project that holds the folder `start`, by default the working folder."""
        start = Path(start or "").expanduser().resolve()
        if not start.exists():
            raise InputError(f"{start} does not exist. Name a project's folder.")
        for root in filter(is_project, (start, *start.parents)):
            # DVC_ROOT speaks of the project in which a pipeline stage runs, and of no other.
            if not (os.environ.get("DVC_ROOT") and Path.cwd().is_relative_to(root)):
                return cls(root, root)
            inside = root.relative_to(cls(root, root).dvc_root or root)
            return cls(root, Path(os.environ["DVC_ROOT"]).resolve() / inside)
        raise InputError(f"{start} is not in a Leadline project. Go into one, or make one: leadline init DIR")

    @property
    def dvc_root(self) -> Path | None:
        """The folder that holds `.dvc`: the project's own, or one above it."""
        return next((each for each in (self.home, *self.home.parents) if (each / ".dvc").is_dir()), None)

    @cached_property
    def state(self) -> Path:
        """Ignored by git, and unknown to DVC."""
        return _outlasting_git_clean(self.home / ".leadline")

    @cached_property
    def store(self) -> Store:
        return Store(self.shared("store"))

    def shared(self, name: str) -> Path:
        """A folder of `state` that git's worktrees share, unless this one has had its own from the start."""
        own = self.state / name
        return (
            own if own.exists() else _outlasting_git_clean(_in_main_worktree(self.home) / ".leadline") / name
        )

    @property
    def cache(self) -> Path:
        """Can be deleted at any time between runs."""
        return self.state / "cache"

    def clear_abandoned_scratch(self) -> None:
        folders = [Path(tempfile.gettempdir()), Path("/tmp"), self.state]
        for parent in (self.cache, self.store.root / "cells", self.store.root / "files"):
            folders += parent.glob("*/")
        for path in abandoned_scratch(dict.fromkeys(folders)):
            with suppress(OSError):  # Another job may be clearing it too.
                (remove_folder if path.is_dir() else Path.unlink)(path)

    def path(self, configured: str | Path) -> Path:
        """A path from the configuration. Files that git does not track exist only in the real project."""
        path = Path(configured).expanduser()
        if not (self.root / path).exists() and (self.home / path).exists():
            return self.home / path
        return self.root / path

    def results_of(self, study: str) -> list[Path]:
        """Every place that may hold a study's references or earlier answers."""
        kept = (f"data/scores/{study}.json", f"gold/{study}/baseline.json", "reports", ".dvc", ".git")
        folders = [
            self.state,
            self.store.root.parent,
            self.pinned(study),
            self.packs(study),
            self.imported(study),
        ]
        return [*folders, *map(self.path, kept)]

    def pinned(self, study: str) -> Path:
        """DVC's copy of the study's data."""
        return self.root / "data" / "pinned" / study

    def imported(self, study: str) -> Path:
        """The packed trials that `leadline import` brought in."""
        return self.root / "data" / "imported" / study

    def packs(self, study: str) -> Path:
        """DVC's copy of the study's trials."""
        return self.root / "data" / "transcripts" / study


def _outlasting_git_clean(folder: Path) -> Path:
    """`git clean -xdf` spares a folder that is a repository of its own, so this one is made an empty one."""
    if is_project(folder.parent) and not (head := folder / ".git" / "HEAD").exists():
        with suppress(OSError):  # A project that cannot be written to can still be read.
            for name in ("objects", "refs"):
                (folder / ".git" / name).mkdir(parents=True, exist_ok=True)
            head.write_text("ref: refs/heads/main\n")
    return folder


def _in_main_worktree(home: Path) -> Path:
    top = next((each for each in (home, *home.parents) if (each / ".git").exists()), None)
    if not (top and (top / ".git").is_file()):
        return home
    common = Path(git_text(top, "rev-parse", "--path-format=absolute", "--git-common-dir") or "")
    main = common.parent / home.relative_to(top)
    return main if common.name == ".git" and is_project(main) else home

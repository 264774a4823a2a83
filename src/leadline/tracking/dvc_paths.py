"""Files and folders that git ignores and DVC keeps, each pinned by a `.dvc` file beside it."""

import logging
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.disk.files import copy_files, write_atomically
from leadline.core.errors import InputError, LeadlineError
from leadline.core.git import git
from leadline.core.hashing import files_under, hash_file, hash_folder, hash_json
from leadline.core.storage.project import Project

log = logging.getLogger(__name__)


def pin_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.dvc")


def is_ignored(path: Path) -> bool:
    """A file that git tracks is not, whatever `.gitignore` says."""
    return git(path.parent, "check-ignore", "--quiet", "--", path.name).returncode == 0


def ignore(path: Path) -> None:
    """Keep git from tracking a file, or a folder, which is made if need be."""
    if path.is_file():
        rules, rule = path.with_name(".gitignore"), "/" + re.sub(r"([][*?\\])", r"\\\1", path.name)
    else:  # A rule inside the folder still holds when an earlier commit is checked out.
        rules, rule = path / ".gitignore", "*"
    lines = rules.read_text(encoding="utf-8").splitlines() if rules.exists() else []
    if rule not in lines:
        write_atomically(rules, "\n".join([*lines, rule, ""]))
    untrack = ("rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch")
    git(path.parent, "--literal-pathspecs", *untrack, "--", path.name)


def keep_in_dvc(project: Project, path: Path) -> None:
    """Take a file or folder out of git, and pin it as it is now if the project has DVC."""
    ignore(path)
    if not project.dvc_root:
        return
    argv = [sys.executable, "-m", "dvc", "add", "--", path.name]
    done = subprocess.run(argv, cwd=path.parent, capture_output=True, text=True)
    if done.returncode:
        raise LeadlineError(f"`dvc add {_spelled(path)}` failed. Run it once this is mended: {done.stderr}")
    _note_as_pinned(project, path)
    log.info("DVC keeps %s, and git does not. Commit %s, and run `dvc push`.", path, pin_of(path).name)


def require_as_pinned(project: Project, path: Path) -> None:
    """Refuse a pinned file or folder that is absent or differs, as it may be older than the commit."""
    if not (pin_of(path).exists() and project.dvc_root):
        return
    name = _spelled(path)
    if not path.exists():
        spare = _spare(project, path)
        cure = f"Run `dvc pull {name}`" + (f", or copy it back from {spare}" if spare.exists() else "")
        raise InputError(f"{path} holds held-out gold, and is not in this clone. {cure}.")
    if read_cached(_verdict_path(project, path), bool):
        return
    from dvc.repo import Repo

    with Repo(str(path.parent)) as repository:
        [stage] = repository.stage.load_all(str(pin_of(path)))
        if stage.outs[0].changed_checksum():
            raise InputError(
                f"{path} differs from what {pin_of(path).name} pins. If you edited it, run `dvc add {name}`. "
                f"If git brought another pin, run `dvc pull {name}`."
            )
    with suppress(OSError):  # A project that cannot be written to can still be read.
        _note_as_pinned(project, path)


def _note_as_pinned(project: Project, path: Path) -> None:
    """It also keeps a spare copy, since `git clean -xdf` deletes both the original and DVC's cache."""
    copy_files(files_under(path) if path.is_dir() else {"": path}, _spare(project, path))
    write_cached(_verdict_path(project, path), bool, True)


def _spare(project: Project, path: Path) -> Path:
    return project.state / "spare" / path.relative_to(project.root)


def _verdict_path(project: Project, path: Path) -> Path:
    """DVC takes a second to start, so it is asked once for each pin and content."""
    content = hash_folder(path) if path.is_dir() else hash_file(path)
    return project.cache / "as-pinned" / f"{hash_json([hash_file(pin_of(path)), content])}.json"


def _spelled(path: Path) -> str:
    return shlex.quote(os.path.relpath(path))

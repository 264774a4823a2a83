"""Lets imports find one project's own modules at a time, as they now stand on disk.

Python imports a name only once. In a notebook, an edited agent, or another project's agent of the same name,
would otherwise run as the old code under the key of the new.
"""

import importlib
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import cache_from_source
from pathlib import Path
from pkgutil import iter_modules
from typing import Protocol

import psutil

from leadline.core.hashing import hash_source
from leadline.core.template import is_project


class ProjectFolder(Protocol):
    """What imports need of a `Project`."""

    @property
    def root(self) -> Path: ...

    def path(self, path: Path | str, /) -> Path: ...


current_project: ContextVar[ProjectFolder | None] = ContextVar("current_project", default=None)
"""Set within `modules_of`, which is where agents are made from their files in `conf/`."""
_lock = threading.RLock()
_folders: list[Path] = []
"""The current project's folder, then those of its agents' scripts."""
_added: list[Path] = []
"""Those of them that were not in `sys.path` already."""
_added_by_code: set[Path] = set()
"""What the user's modules put in `sys.path` as they were imported."""
_hashes: dict[Path, str] = {}
"""Of each module's file, when it was imported."""
_watched: dict[Path, str] = {}
"""The hash of each file that a key holds. It may lie in another folder, as under `pip install -e`."""
_keyed_together: set[frozenset[Path]] = set()
"""The files of each key. One may have imported from another, so an edit to one outdates them all."""
_last: ProjectFolder | None = None


def project_path(path: Path | str = "") -> Path:
    """A path from the project whose modules can be imported; before there is one, from the working folder."""
    project = current_project.get() or _last
    return (project.path(path) if project else Path(path)).resolve()


def is_borrowed(folder: Path) -> bool:
    """Whether it is in `sys.path` only because some script, or its code, was loaded earlier."""
    return folder.resolve() in (*_added, *_added_by_code)


def watch(files: Iterable[Path]) -> None:
    """Have these files imported again once they are edited, wherever they lie."""
    with _lock:
        _keyed_together.add(group := frozenset(files))
        _watched.update({file: hash_source(file) for file in group if file not in _watched})


@contextmanager
def modules_of(project: ProjectFolder, *script_folders: Path) -> Iterator[None]:
    """Make the modules in the project's folder and these others importable, until another project asks."""
    global _last
    with _lock:
        _last = project
        if project.root not in _folders[:1]:
            _forget(_loaded_from(_added) | _loaded_among(_watched, within=_folders))
            sys.path[:] = [entry for entry in sys.path if Path(entry) not in _added]
            del _folders[:], _added[:]
            _watched.clear()
            _keyed_together.clear()
            _added_by_code.clear()
        for folder in (project.root, *script_folders):
            _enter(folder)
        for folder in script_folders:
            _prefer(folder)
        _forget_edited_keys()
        if any(map(_is_edited, (loaded := _loaded_from(_folders)).values())):
            _forget(loaded)
        importlib.invalidate_caches()
        token, before = current_project.set(project), set(sys.path)
        try:
            yield
        finally:
            current_project.reset(token)
            _added_by_code.update(Path(entry).resolve() for entry in set(sys.path) - before)
            for file in filter(Path.is_file, set(_loaded_from(_folders).values()) - set(_hashes)):
                _hashes[file] = hash_source(file)


def imported_files() -> list[Path]:
    """The current project's modules that have been imported, such as a scorer's helpers."""
    return list(filter(Path.is_file, _loaded_from(_folders).values()))


def _forget_edited_keys() -> None:
    edited = {file for file, held in _watched.items() if not file.is_file() or hash_source(file) != held}
    if outdated := {group for group in _keyed_together if group & edited}:
        _forget(_loaded_from(_folders) | _loaded_among(frozenset().union(*outdated)))
        _keyed_together.difference_update(outdated)
        for file in edited:
            del _watched[file]


def _enter(folder: Path) -> None:
    """The folder comes after installed packages, but before any other project that is in `sys.path`."""
    entries = [Path(entry).resolve() for entry in sys.path]
    others = [entry for entry in entries if entry != folder and entry not in _folders and is_project(entry)]
    _forget_namesakes(folder, others)
    place = entries.index(others[0]) if others else len(entries)
    if folder not in entries[:place]:
        sys.path.insert(place, str(folder))
        _added.append(folder)
    if folder not in _folders:
        _folders.append(folder)


def _prefer(folder: Path) -> None:
    """Two scripts may each have a neighbour of one name. This folder's comes before the others'."""
    others = [each for each in _folders[1:] if each != folder]
    if folder == _folders[0] or not others:
        return
    _forget_namesakes(folder, others)
    for other in (str(each) for each in others if each in _added and str(each) in sys.path):
        sys.path.remove(other)
        sys.path.append(other)


def _forget_namesakes(folder: Path, others: list[Path]) -> None:
    """Forget the modules from the other folders that have the name of one in this folder."""
    if names := {module.name for module in iter_modules([str(folder)])} & sys.modules.keys():
        _forget({name: file for name, file in _loaded_from(others).items() if name.split(".")[0] in names})


def _loaded_among(files: Iterable[Path], within: Iterable[Path] = (Path("/"),)) -> dict[str, Path]:
    wanted = {
        file for folder in within for file in files if file.is_relative_to(folder) and file.suffix == ".py"
    }
    if not wanted:
        return {}
    names = {file.name for file in wanted}
    found = {name: getattr(each, "__dict__", {}).get("__file__") for name, each in sys.modules.copy().items()}
    return {
        name: Path(file)
        for name, file in found.items()
        if isinstance(file, str) and file.rpartition("/")[2] in names and Path(file).resolve() in wanted
        if name != "__main__"
    }


def _loaded_from(folders: Iterable[Path]) -> dict[str, Path]:
    """The files of the modules that were found in these folders, by name. A `.venv` in one does not count."""
    prefixes = tuple(f"{folder}/" for folder in folders)
    loaded = {}
    for name, module in sys.modules.copy().items() if prefixes else ():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.startswith(prefixes) and file.endswith(".py"):
            top = name.partition(".")[0]
            for prefix in prefixes:
                if file.startswith((f"{prefix}{top}.py", f"{prefix}{top}/")):
                    loaded[name] = Path(file)
    return {name: file for name, file in loaded.items() if name.split(".")[0] not in ("__main__", "leadline")}


def _is_edited(file: Path) -> bool:
    if not file.is_file():
        return True
    if file in _hashes:
        return hash_source(file) != _hashes[file]
    # No hash was taken at its import, so go by whether it was edited since this process began.
    return bool(file.stat().st_ctime > psutil.Process().create_time())


def _forget(modules: dict[str, Path]) -> None:
    for file in modules.values():
        with suppress(OSError):  # Python would trust its bytecode after an edit in the same second.
            Path(cache_from_source(str(file))).unlink()
        _hashes.pop(file, None)
    packages = {name.split(".")[0] for name in modules}
    for name in sys.modules.copy():  # Another thread may be importing.
        if name.split(".")[0] in packages:
            del sys.modules[name]

"""The sandbox's Python: the analysis libraries alone, or a team's own environment.

Its files are hard links to the installed ones, so it takes almost no space and one mount shows it all.
"""

import compileall
import importlib.util
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import Distribution, PackageNotFoundError, distribution
from pathlib import Path

from leadline.core.conditions import Python
from leadline.core.disk.files import locked, remove_folder
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json

log = logging.getLogger(__name__)


LAYOUT_VERSION = 2
ANALYSIS_LIBRARIES = (
    *("duckdb", "numpy", "openpyxl", "pandas", "pyarrow", "scikit-learn", "scipy", "statsmodels"),
    *("pytz", "tzdata"),  # DuckDB and pandas use these for time zones without requiring them.
)
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"
INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
ETC_FILES = {
    "passwd": "agent:x:1000:1000::/tmp:/bin/bash\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}
"""Stand-ins for the host's files. They ride along here to save bubblewrap a mount for each."""


def analysis_environment(cache: Path) -> Path:
    """Built once for each set of library versions.

    It lies inside Leadline's own virtual environment if it can: hard links work there, and projects share it.
    """
    digest = _digest()
    shared = Path(sys.prefix).resolve() / "share" / "leadline-sandbox" / digest
    can_share = sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK)
    folder = shared if can_share or os.access(shared, os.R_OK) else cache.resolve() / "python" / digest
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(Path(f"{folder}.lock")):
            if not folder.is_dir():
                _build(folder)
    return folder


def site_packages(environment: Path) -> Path:
    return environment / "lib" / PYTHON / "site-packages"


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy2(source, target)


@cache
def _digest() -> str:
    installed = {name: [each.version, str(each.locate_file(""))] for name, each in _libraries().items()}
    return hash_json([LAYOUT_VERSION, str(INTERPRETER), installed])[:16]


def _libraries() -> dict[str, Distribution]:
    """The analysis libraries and all that they depend on."""
    from packaging.requirements import Requirement
    from packaging.utils import canonicalize_name

    found: dict[str, Distribution] = {}
    waiting = list(ANALYSIS_LIBRARIES)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name in found:
            continue
        try:
            found[name] = distribution(name)
        except PackageNotFoundError:
            continue
        for needed in map(Requirement, found[name].requires or ()):
            if needed.marker is None or needed.marker.evaluate({"extra": ""}):
                waiting.append(needed.name)
    return found


def _build(folder: Path) -> None:
    log.info("Setting up the sandbox's Python. This happens once.")
    scratch = folder.with_suffix(".part")
    remove_folder(scratch)
    packages = site_packages(scratch)
    packages.mkdir(parents=True)
    for source in {path for name, each in _libraries().items() for path in _top_level(name, each)}:
        if source.is_dir():
            ignore = partial(_left_out, source.name)
            target = packages / source.name
            shutil.copytree(source, target, ignore=ignore, copy_function=link_or_copy, dirs_exist_ok=True)
        else:
            link_or_copy(source, packages / source.name)
    # The folder is read-only in a trial, where missing bytecode would be compiled again on every import.
    for module in packages.rglob("*.py"):
        if not Path(importlib.util.cache_from_source(str(module))).exists():
            compileall.compile_file(module, quiet=2)
    _add_interpreter(scratch)
    scratch.rename(folder)


def _add_interpreter(folder: Path) -> None:
    (folder / "lib64").symlink_to("lib")
    (folder / "bin").mkdir()
    for name in ("python", "python3", PYTHON):
        (folder / "bin" / name).symlink_to(INTERPRETER)
    settings = f"home = {INTERPRETER.parent}\ninclude-system-site-packages = false\n"
    for name, text in {"pyvenv.cfg": settings, **ETC_FILES}.items():
        (folder / name).write_text(text, encoding="utf-8")


def _top_level(name: str, library: Distribution) -> Iterator[Path]:
    """What a library put in site-packages. A system's package manager may have left no list of files."""
    names = {line.split(",")[0].split("/")[0] for line in (library.read_text("RECORD") or "").splitlines()}
    if not names:
        usual = {"scikit-learn": "sklearn", "python-dateutil": "dateutil"}.get(name, name.replace("-", "_"))
        modules = (library.read_text("top_level.txt") or usual).split()
        root = Path(str(library.locate_file("")))
        names = {*modules, *(path.name for module in modules for path in root.glob(f"{module}[.-]*"))}
    for each in names - {"", "..", "__pycache__"}:
        path = Path(str(library.locate_file(each)))
        if path.exists() and path.suffix != ".pth":
            yield path


def _left_out(package: str, parent: str, names: list[str]) -> list[str]:
    """Tests carry data files. So does statsmodels, whose records the climate study asks about."""
    if package == "numpy":  # numpy.testing imports from numpy's tests.
        return []
    left_out = [name for name in names if name in ("tests", "examples")]
    if package == "statsmodels":
        others = (name for name in names if not name.endswith((".py", ".pyc", ".so", ".dylib")))
        left_out += [name for name in others if not Path(parent, name).is_dir()]
    return left_out


PACKAGES = "lib/*/*-packages"


def own_python(path: Path, label: str) -> Python:
    """`path` is the environment's folder, or its interpreter.

    Raises:
        InputError: It is no environment, or holds Leadline.
    """
    folder = (path.parent.parent if path.is_file() else path).resolve()
    if not (folder / "bin" / "python").is_file():
        raise InputError(
            f"The study's python, {path}, has no bin/python. Make it with `python -m venv {path}`."
        )
    packages = installed_packages(folder)
    if any(each.startswith("leadline==") for each in packages) or any(folder.glob(f"{PACKAGES}/leadline")):
        raise InputError(
            f"The study's python, {path}, holds Leadline, and so its gold. Make an environment without it."
        )
    return Python(
        folder, label or hash_json(packages)[:12], packages, tuple(installations(folder / "bin" / "python"))
    )


def installed_packages(folder: Path) -> tuple[str, ...]:
    names = (
        re.sub(r"(-py[\d.]+)?\.\w+-info$", "", each.name) for each in folder.glob(f"{PACKAGES}/*.*-info")
    )
    return tuple(sorted({"==".join(name.lower().rsplit("-", 1)) for name in names}))


def installations(interpreter: Path) -> list[Path]:
    """Its own folder, and any that it links to: a virtual environment's installation lies elsewhere."""
    links = [interpreter]
    while links[-1].is_symlink():
        links.append(links[-1].parent.resolve() / links[-1].readlink())
    return sorted({link.parent.parent for link in links} - {Path("/"), Path("/usr")})

"""Which of the host's folders a sandbox shows, and what it must cover inside them."""

import os
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import leadline
from leadline.core.errors import InputError
from leadline.sandbox.backends.backend import library_path
from leadline.sandbox.libraries import INTERPRETER, site_packages

SYSTEM = tuple(Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib64"))
SYSTEM_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache")
CERTIFICATES = ("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted")
PROJECT_PLACES = tuple(map(Path, ("/usr/src", "/usr/local/src", "/usr/home")))
INTERPRETER_PARTS = ("lib", "lib64", "ssl", "share/zoneinfo", "Python", "Resources")
PACKAGE_FOLDERS = ("lib*/python*/*-packages", "local/lib*/python*/*-packages", "python*/*-packages")
R_DATA = ("lib*/R/library/datasets/data", "local/lib*/R/library/datasets/data", "R/library/datasets/data")
"""R comes with well-known series, such as Mauna Loa's CO2, which a closed-book trial must not find."""


@dataclass(frozen=True)
class Layer:
    """Shows `source` read-only at `target`, or an empty folder if there is no source."""

    target: Path
    source: Path | None


def layers(programs: Sequence[Path], cache: Path, python: Path) -> list[Layer]:
    """Outer layers first, so that an interpreter can show through a covered home folder."""
    private = _private_folders(cache)
    programs = [path for program in programs for path in (program.absolute(), program.resolve())]
    for program in programs:
        if program in (*private, Path("/")):
            raise InputError(
                f"{program} cannot be shown in the sandbox, as it holds your gold or your own files. "
                "Put the program in a folder of its own, and name that."
            )
    system = [path for path in SYSTEM if path.is_dir() and not path.is_symlink()]
    system += [*_interpreter_parts(), *library_path()]
    others = [*_installations(), *(path for folder in system for path in _filled_in(folder, PACKAGE_FOLDERS))]
    others += (place.resolve() for place in PROJECT_PLACES if _is_filled(place))
    hidden = [*private, *(path for path in others if not any(map(path.is_relative_to, programs)))]
    found = {Layer(path, path.resolve()) for path in (*system, *programs)}
    found |= {Layer(path, None) for path in hidden}
    found |= {Layer(path, None) for each in (*system, *programs) for path in _filled_in(each, R_DATA)}
    for program in programs:
        real = program.resolve()
        found |= {Layer(program / path.relative_to(real), None) for path in private if real in path.parents}
        found |= set(_answers_in(program, python))
    return _needed(found)


def _needed(candidates: Iterable[Layer]) -> list[Layer]:
    """Each mount slows every start, so leave out those that change nothing."""
    kept: list[Layer] = []
    for layer in sorted(candidates, key=lambda layer: (layer.target.parts, layer.source is None)):
        around = [outer for outer in kept if layer.target.is_relative_to(outer.target)]
        visible = bool(around and around[-1].source)
        replaces = layer.source not in (None, layer.target.resolve())
        if replaces or visible != bool(layer.source):
            kept.append(layer)
    return kept


def _private_folders(cache: Path) -> list[Path]:
    """The project, the user's home and Leadline itself, whose wheel and repository hold gold."""
    package = Path(leadline.__file__).resolve().parent
    folders = [cache, Path.home(), package, Path(site.getusersitepackages())]
    if cache.parent.name == ".leadline":
        folders += [cache.parent, cache.parents[1]]
    if package.parent.name == "src":
        folders.append(package.parents[1])
    return [folder.resolve() for folder in folders if os.access(folder, os.F_OK)]


def _interpreter_parts() -> list[Path]:
    prefix = Path(sys.base_prefix).resolve()
    return [INTERPRETER, *(prefix / name for name in INTERPRETER_PARTS if (prefix / name).exists())]


def _installations() -> Iterator[Path]:
    """Python's own folders, which may lie under /usr. Conda keeps more copies of packages beside them."""
    for prefix in {Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()}:
        top = prefix.parents[1] if prefix.parent.name == "envs" else prefix
        if top not in (Path("/"), Path("/usr"), Path("/usr/local")):
            yield top
        elif (top / "conda-meta").is_dir():
            yield from (path for path in (top / "pkgs", top / "envs") if path.is_dir())


def _filled_in(folder: Path, patterns: Sequence[str]) -> set[Path]:
    real = folder.resolve()
    found = {path.resolve() for pattern in patterns for path in folder.glob(pattern)}
    return {folder / path.relative_to(real) for path in found if real in path.parents and _is_filled(path)}


def _is_filled(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and folder.is_dir() and any(folder.iterdir())


def _answers_in(program: Path, python: Path) -> Iterator[Layer]:
    """A user's own interpreter keeps its libraries, less Leadline and statsmodels' data."""
    for packages in _filled_in(program, PACKAGE_FOLDERS):
        if (packages / "leadline").is_dir():
            yield Layer(packages / "leadline", None)
        if (packages / "statsmodels" / "datasets").is_dir():
            yield Layer(packages / "statsmodels/datasets", site_packages(python) / "statsmodels/datasets")
            yield from (Layer(tests, None) for tests in packages.glob("statsmodels/[!d]*/**/tests"))

"""Which of the host's folders a sandbox shows, and what it must cover inside them."""

import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import leadline
from leadline.core.errors import InputError
from leadline.sandbox.backend import library_path
from leadline.sandbox.libraries import INTERPRETER, site_packages

SYSTEM = tuple(Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib64"))
PACKAGE_FOLDERS = ("lib*/python*/*-packages", "local/lib*/python*/*-packages", "python*/*-packages")


@dataclass(frozen=True)
class Layer:
    """Shows `source` read-only at `target`, or an empty folder if there is no source."""

    target: Path
    source: Path | None


def layers(programs: Sequence[Path], cache: Path, python: Path) -> list[Layer]:
    """Outer layers first, so that a program's folder can show through a covered project."""
    system = [path for path in SYSTEM if path.is_dir() and not path.is_symlink()]
    system = _outermost([*system, *_interpreter_folders(), *library_path()])
    private = private_folders(cache)
    programs = sorted({path for program in programs for path in (program.absolute(), program.resolve())})
    for program in programs:
        if program.resolve() in (*private, Path("/")):
            raise InputError(
                f"{program} cannot be shown in the sandbox, as it holds your gold or your own files. "
                "Put the program in a folder of its own, and name that."
            )
    shown = [Layer(path, path.resolve()) for path in (*system, *programs)]
    covers = {Layer(path, None) for folder in system for path in _other_packages(folder)}
    covers = {cover for cover in covers if not any(map(cover.target.is_relative_to, programs))}
    covers |= {cover for program in programs for cover in _answers_in(program, python)}
    for layer in shown:
        assert layer.source
        inner = (path for path in private if layer.source in path.parents)
        covers |= {Layer(layer.target / path.relative_to(layer.source), None) for path in inner}
    return sorted({*shown, *covers}, key=lambda layer: (layer.target.parts, layer.source is None))


def private_folders(cache: Path) -> list[Path]:
    """The project, the user's home and Leadline itself, whose wheel and repository hold gold."""
    package = Path(leadline.__file__).resolve().parent
    folders = [cache, Path.home(), package, Path(site.getusersitepackages())]
    if cache.parent.name == ".leadline":
        folders.append(cache.parents[1])
    if package.parent.name == "src":
        folders.append(package.parents[1])
    return [folder.resolve() for folder in folders if folder.is_dir()]


def _interpreter_folders() -> Iterator[Path]:
    """Not the whole prefix: conda keeps its package cache and its other environments there."""
    prefix = Path(sys.base_prefix).resolve()
    for path in (
        INTERPRETER,
        *(prefix / name for name in ("lib", "lib64", "ssl", "share/zoneinfo", "Python")),
    ):
        if path.exists():
            yield path


def _outermost(paths: Sequence[Path]) -> list[Path]:
    return [path for path in paths if not any(other in path.parents for other in paths)]


def _package_folders(folder: Path) -> Iterable[Path]:
    found = (path for pattern in PACKAGE_FOLDERS for path in folder.glob(pattern))
    real = folder.resolve()
    return {folder / path.resolve().relative_to(real) for path in found if real in path.resolve().parents}


def _other_packages(folder: Path) -> Iterator[Path]:
    yield from (path for path in _package_folders(folder) if any(path.iterdir()))
    environment = Path(sys.prefix).resolve()
    if sys.prefix != sys.base_prefix and folder in environment.parents:
        yield environment


def _answers_in(program: Path, python: Path) -> Iterator[Layer]:
    """A user's own interpreter keeps its libraries, less Leadline and statsmodels' data."""
    for packages in _package_folders(program):
        if (packages / "leadline").is_dir():
            yield Layer(packages / "leadline", None)
        if (packages / "statsmodels" / "datasets").is_dir():
            yield Layer(packages / "statsmodels/datasets", site_packages(python) / "statsmodels/datasets")
            yield from (Layer(tests, None) for tests in packages.glob("statsmodels/[!d]*/**/tests"))

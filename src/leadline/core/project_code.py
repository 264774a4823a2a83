"""Finds the user's code that some files can run, by reading them. Nothing is imported.

Installed libraries and Leadline are left out, as their versions are in no key.
"""

import ast
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from leadline.core.hashing import hash_json, hash_source
from leadline.core.records import Json
from leadline.core.user_modules import is_borrowed, project_path, watch

NOT_THE_USERS = {"leadline", "__main__", *sys.stdlib_module_names}
LOADERS = {"import_module", "__import__", "resolve_name", "run_module", "locate", "instantiate"}
"""Functions that import a module whose name is text."""
SCRIPT_SUFFIXES = (".py", ".sh", ".sql", ".R", ".jl")
SYSTEM_FOLDERS = ("/usr/", "/etc/", "/opt/")
FOLDERS_ABOVE = 3


def class_files(target: object) -> list[Path]:
    """The file that defines a function or class, then those of its bases that the user wrote."""
    names = [getattr(each, "__module__", "") for each in getattr(target, "__mro__", [target])]
    files: list[Path] = []
    for name in names:
        file = getattr(sys.modules.get(name), "__file__", None)
        is_own = name == "__main__" or name.split(".")[0] not in NOT_THE_USERS
        if file and is_own and (name == names[0] or not _is_installed(_import_root(Path(file)))):
            files.append(Path(file).resolve())
    return list(dict.fromkeys(files))


def reached_code(files: Sequence[Path], settings: Json | None = None) -> list[Path]:
    """These files, and all of the user's that they can run.

    `settings` are what the code is given, since they may name a module or a script.
    """
    search = _ImportSearch(project_path(), [file.resolve() for file in files], set(_texts(settings)))
    found = sorted(search.run()) if files else []
    watch(found)
    return found


def hash_code(files: Iterable[Path]) -> str | None:
    """The same in any clone; None if there are no files."""
    hashes = [
        [file.name, hash_source(file)] for file in sorted(set(files), key=lambda file: (file.name, file))
    ]
    return hash_json(hashes) if hashes else None


def without(files: Iterable[Path], left_out: Iterable[Path]) -> list[Path]:
    """Less these files and folders, whose paths start at the project's folder."""
    places = list(map(project_path, left_out))
    return [file for file in files if not any(map(file.is_relative_to, places))]


class _ImportSearch:
    """Where it cannot tell which of two files an import means, it takes both."""

    def __init__(self, project: Path, starts: Sequence[Path], texts: set[str]) -> None:
        self._project, self._starts, self._texts = project, starts, texts
        self._folders = {project}
        self._modules: set[str] = set()
        self._found: set[Path] = set()
        self._read: set[tuple[Path, bool]] = set()
        self._loaders: set[Path] = set()
        """The folders of files that import a name which they compute."""

    def run(self) -> set[Path]:
        for file in self._starts:
            if not _is_installed(root := _import_root(file)):
                self._folders |= {root, file.parent}
            self._take(root, file.relative_to(root).with_suffix("").parts)
            self._add(file)
        done = None
        while done != len(self._read):
            done = len(self._read)
            for name in sorted(self._modules):
                self._import(name)
            for text in sorted(self._texts):
                self._follow(text)
        return self._found

    def _import(self, name: str) -> None:
        parts = name.split(".")
        if parts[0] not in NOT_THE_USERS and all(map(str.isidentifier, parts)):
            own = [
                root for file in self._starts if file.is_relative_to((root := _import_root(file)) / parts[0])
            ]
            for folder in sorted({*self._folders, *own, *_found_by_python(parts[0])}):
                self._take(folder, parts)

    def _follow(self, text: str) -> None:
        """Text may name a script. Once some code computes an import, it may also name a module."""
        if text.endswith(SCRIPT_SUFFIXES) and not text.startswith(SYSTEM_FOLDERS):
            for folder in sorted({*self._folders, *(file.parent for file in self._found)}):
                if os.path.isfile(folder / text) and not _is_installed(_import_root(folder / text)):  # noqa: PTH113
                    self._folders.add((folder / text).resolve().parent)
                    self._add(folder / text, as_script=True)
        parts = text.partition(":")[0].strip(".").split(".")
        if self._loaders and all(map(str.isidentifier, parts)):
            self._import(".".join(parts))
            for folder in sorted(self._loaders):
                self._take(folder, parts)
            if text.endswith("."):  # As in f"plugins.{name}"
                for folder in sorted(self._folders):
                    self._take_all(folder, parts)

    def _take(self, folder: Path, parts: Sequence[str]) -> None:
        """A module, and each package on the way to it. The last parts may name something inside it."""
        for count in range(1, len(parts) + 1):
            path = folder.joinpath(*parts[:count])
            for file in (path / "__init__.py", Path(f"{path}.py")):
                if os.path.isfile(file):  # noqa: PTH113 (Path raises on a long name)
                    self._add(file)

    def _take_all(self, folder: Path, parts: Sequence[str]) -> None:
        for file in sorted(folder.joinpath(*parts).glob("*.py")):
            self._take(folder, [*parts, file.stem])

    def _add(self, file: Path, *, as_script: bool = False) -> None:
        file = file.resolve()
        if (file, as_script) in self._read:
            return
        self._read.add((file, as_script))
        tree = _parsed(file)
        if tree and len(tree.body) == (ast.get_docstring(tree) is not None):
            return  # An empty `__init__.py` runs nothing.
        self._found.add(file)
        for node in _running(tree, as_script) if tree else ():
            self._note(node, file)

    def _note(self, node: ast.AST, file: Path) -> None:
        match node:
            case ast.Import(names=names):
                self._modules |= {each.name for each in names}
            case ast.ImportFrom(module=module, names=names, level=level):
                for each in names:
                    self._import_from(file, level, [*(module.split(".") if module else ()), each.name])
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) if called in LOADERS:
                match node.args:
                    case [ast.Constant(value=str(name))]:
                        self._modules.add(name.partition(":")[0])
                    case _:
                        self._loaders.add(file.parent)
            case ast.Attribute(value=ast.Name(id="sys"), attr="path") | ast.Attribute(attr="addsitedir"):
                self._folders |= self._folders_with_code | _folders_named(file)
            case ast.BinOp(op=ast.Div()) | ast.Call(func=ast.Attribute(attr="join" | "joinpath")):
                self._texts.add("/".join(_path_parts(node)))
            case ast.Constant(value=str(text)):
                self._texts.update(_texts(text))

    def _import_from(self, file: Path, level: int, parts: list[str]) -> None:
        if not level:
            self._modules.add(".".join(parts).removesuffix(".*"))
        elif level < len(file.parents):
            package = file.parents[level - 1]
            self._take(package.parent, [package.name, *parts])
        if parts[-1] == "*":  # It takes the modules that `__all__` names.
            for folder in [file.parents[:level][-1]] if level else sorted(self._folders):
                if folder.joinpath(*parts[:-1], "__init__.py").is_file():
                    self._take_all(folder, parts[:-1])

    @cached_property
    def _folders_with_code(self) -> set[Path]:
        """Code that changes `sys.path` may import from any folder of the project, or one that it names."""
        folders = set()
        for parent, inner, names in os.walk(self._project):
            is_software = "pyvenv.cfg" in names or Path(parent).name in ("node_modules", "site-packages")
            inner[:] = [] if is_software else [name for name in inner if not name.startswith(".")]
            if "__init__.py" in names:
                folders.add(Path(parent).parent)
            elif any(name.endswith(".py") for name in names):
                folders.add(Path(parent))
        return folders


def _parsed(file: Path) -> ast.Module | None:
    """None for a broken file or another language's. It is still hashed."""
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return ast.parse(file.read_bytes()) if file.suffix == ".py" else None
    return None


def _running(tree: ast.Module, as_script: bool) -> Iterator[ast.AST]:
    """Every node but docstrings, and blocks that are only for a type checker or the command line."""
    never = ["TYPE_CHECKING", "typing.TYPE_CHECKING", *([] if as_script else ["__name__ == '__main__'"])]
    waiting: list[ast.AST] = [tree]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.If) and ast.unparse(node.test) in never:
            waiting += node.orelse
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            waiting += ast.iter_child_nodes(node)


def _path_parts(node: ast.AST) -> list[str]:
    """The fixed parts of `here / "tools" / "fit.py"`, or of the same with `os.path.join`."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.BinOp(left=left, right=right):
            return [*_path_parts(left), *_path_parts(right)]
        case ast.Call(args=arguments):
            return [part for each in arguments for part in _path_parts(each)]
    return []


def _folders_named(file: Path) -> set[Path]:
    """The folders just above a file, and those that its text leads to from there."""
    names = {"/".join(_path_parts(node)) for node in ast.walk(_parsed(file) or ast.Pass())}
    paths = {parent / name for parent in file.parents[:FOLDERS_ABOVE] for name in names}
    return {path.resolve() for path in paths if os.path.isdir(path) and not _is_installed(path)}  # noqa: PTH112


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield from (str(value), *str(value).split())
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _found_by_python(name: str) -> list[Path]:
    """The folders that hold this module outside any installation, as under `pip install -e`."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    if not spec:
        return []
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    folders = [Path(each).parent for each in places]
    return [folder for folder in folders if not (_is_installed(folder) or is_borrowed(folder))]


def _import_root(file: Path) -> Path:
    return next((each for each in file.parents if not (each / "__init__.py").is_file()), file.parent)


def _is_installed(folder: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(folder.parts)) or any(folder.glob("*.dist-info"))

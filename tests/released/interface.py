"""Lists what a release offers to programs: importable names, commands and flags.

    python -m tests.released.interface

Run it on each release. It adds to names.txt and commands.txt, and drops no line.
"""

import ast
import importlib
import inspect
from pathlib import Path

import click

import leadline
from leadline.cli import main

# Importing one of these runs the command, or switches NumPy off.
PROGRAMS = ("leadline.__main__", "leadline.sandbox.inside.query")
VARIABLE = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def parameters(function):
    """Such as ["path", "*", "wait="]. An equals sign marks a parameter that a call may leave out."""
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind in VARIABLE:
            words.append("*" * (1 + VARIABLE.index(each.kind)) + each.name)
            continue
        if each.kind == each.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        words.append(each.name + ("" if each.default is each.empty else "="))
    return words


def command_lines(command, path="leadline"):
    """Each command and each of its flags, such as `leadline run --json`."""
    yield path
    for each in command.params:
        if isinstance(each, click.Option):
            yield from (f"{path} {flag}" for flag in each.opts)
        elif isinstance(each.type, click.Choice):
            yield from (f"{path} {choice}" for choice in each.type.choices)
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_lines(command.get_command(None, name), f"{path} {name}")


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Assign | ast.AnnAssign) and "TypeVar(" not in ast.unparse(node):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from ((each.id, node) for each in ast.walk(target) if isinstance(each, ast.Name))


def _names(owner, body, prefix=""):
    for name, node in _defined(body):
        if name.startswith("_") or name in ("log", "model_config"):
            continue
        value = getattr(owner, name, None)
        is_function = inspect.isfunction(value) or inspect.ismethod(value) or hasattr(value, "cache_info")
        has_constructor = inspect.isclass(value) and inspect.isfunction(value.__init__)
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and (is_function or has_constructor):
            yield f"{prefix}{name}({','.join(parameters(value))})"
        else:
            yield prefix + name
        if isinstance(node, ast.ClassDef):
            yield from _names(value, node.body, f"{prefix}{name}.")


def name_lines():
    """A line for each module: its path, then the public names that it defines or exports."""
    package = Path(leadline.__file__).parent
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        if name in PROGRAMS:
            continue
        module = importlib.import_module(name)
        names = [*_names(module, ast.parse(path.read_text()).body), *getattr(module, "__all__", ())]
        yield " ".join([name, *dict.fromkeys(names)])


def add_lines(name, lines):
    path = Path(__file__).with_name(name)
    earlier = path.read_text().splitlines() if path.exists() else []
    path.write_text("".join(f"{line}\n" for line in sorted({*earlier, *lines})))


if __name__ == "__main__":
    add_lines("names.txt", name_lines())
    add_lines("commands.txt", command_lines(main))

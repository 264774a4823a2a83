"""A program written against a release keeps working: its imports, calls, commands, flags and JSON keys."""

import importlib
import inspect
import re
import warnings
from pathlib import Path

import pytest

from leadline.cli import main
from tests.released.interface import command_lines, parameters
from tests.released.json_keys import printed_keys

HERE = Path(__file__).parent
NAMES = [line.split() for line in (HERE / "names.txt").read_text().splitlines()]


def takes_the_same_calls(old, new):
    def parts(words):
        star = next((place for place, word in enumerate(words) if word.startswith("*")), len(words))
        return [word.rstrip("=") for word in words[:star]], {word.rstrip("=") for word in words} - {"*"}

    (old_positional, old_names), (new_positional, new_names) = parts(old), parts(new)
    newly_required = [word for word in new if word[0] != "*" and word[-1] != "=" and word not in old]
    same_order = new_positional[: len(old_positional)] == old_positional
    return same_order and old_names <= new_names and not newly_required


def is_field(owner, name):
    return inspect.isclass(owner) and any(name in inspect.get_annotations(each) for each in owner.__mro__)


def broken(module, entry):
    path, released = re.fullmatch(r"([\w.]+)(?:\((.*)\))?", entry).groups()
    found = module
    for name in path.split("."):
        if not hasattr(found, name):
            return None if is_field(found, name) else f"{path} is gone"
        found = getattr(found, name)
    if released is not None and not takes_the_same_calls(re.findall("[^,]+", released), parameters(found)):
        return f"{entry} now takes ({','.join(parameters(found))})"
    return None


def test_every_released_name_imports_silently_and_takes_the_same_calls():
    problems = []
    for path, *entries in NAMES:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", module="leadline")
            module = importlib.import_module(path)
        problems += [f"{path}: {problem}" for entry in entries if (problem := broken(module, entry))]
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("a,b=,*,c=", True),
        ("a=,b=,d=,*,e=,c=", True),
        ("b=,a=,*,c=", False),
        ("a,b,*,c=", False),
        ("a,*,b=,c=", False),
        ("a,b=", False),
        ("a,b=,*,c=,d", False),
    ],
)
def test_a_changed_signature_is_noticed(new, kept):
    assert takes_the_same_calls(["a", "b=", "*", "c="], new.split(",")) == kept


def test_every_released_command_and_flag_is_there():
    assert set((HERE / "commands.txt").read_text().splitlines()) <= set(command_lines(main))


@pytest.mark.slow
def test_every_released_json_key_is_printed(tmp_path):
    released = set((HERE / "json_keys.txt").read_text().splitlines())
    assert not released - printed_keys(tmp_path / "project")

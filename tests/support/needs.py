"""What a test needs from the machine. Without it the test skips, except in CI, where it fails."""

import importlib
import importlib.util
import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}")
    pytest.skip(reason)


def shared_data(relative):
    path = REPOSITORY.parent / "shared" / "data" / relative
    if not path.exists():
        lacking(f"../shared/data/{relative} is not here")
    return path


def program(name):
    return shutil.which(name) or lacking(f"{name} is not installed")


def module(name):
    if importlib.util.find_spec(name) is None:
        lacking(f"the Python package {name} is not installed")
    return importlib.import_module(name)

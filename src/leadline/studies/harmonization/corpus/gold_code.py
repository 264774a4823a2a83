"""Turns a dataset's gold module into a program, and runs it in the sandbox once."""

import json
import re
import threading
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from leadline.core.conditions import Condition, Limits, Mount, Python
from leadline.core.disk.cache import built_folder
from leadline.core.disk.files import write_texts
from leadline.core.errors import InputError
from leadline.core.execution import Sandbox
from leadline.data.text import read_text
from leadline.studies.harmonization.corpus.datasets import module_name
from leadline.studies.harmonization.mappings.entries import Entry
from leadline.studies.harmonization.programs import RAN, SCRIPT, Interpreter, Program, verdict

COMMON = "common.py"
DATASET_MODULE = re.compile(r"dataset_\d+\.py")
GOLD_LIMITS = Limits(seconds=3600, memory_mb=16_384)


def read_modules(folder: Path) -> Program:
    modules = {path.name: read_text(path) for path in sorted(folder.glob("*.py")) if path.stat().st_size}
    if COMMON not in modules:
        raise InputError(f"{folder} has no {COMMON}. Point corpus.code at the folder with dataset_NN.py.")
    return {name: source.replace("\r\n", "\n") for name, source in modules.items()}


def gold_program(
    modules: Program, entries: Sequence[Entry], index: int, registry: int | None
) -> Program | None:
    own = f"{module_name(index)}.py"
    if own not in modules:
        return None
    # Gold code finds entries by position, so every place is kept. Others' rules would only make it stale.
    mapping = [
        entry
        if place in (index, registry)
        else {"index": place, "dataset_identifier": entry["dataset_identifier"]}
        for place, entry in enumerate(entries)
    ]
    driver = Path(__file__).with_name("driver.py").read_text(encoding="utf-8")
    helpers = {name: source for name, source in modules.items() if not DATASET_MODULE.fullmatch(name)}
    call = f"main({module_name(index)!r}, {json.dumps(mapping)!r})"
    return {**helpers, own: modules[own], SCRIPT: f"{driver}\n\n{call}\n"}


def run_gold(
    name: str,
    program: Program,
    raw: Mount,
    interpreter: Interpreter,
    sandbox: Sandbox,
    python: Python | None = None,
) -> Path:
    """The folder that holds what the program wrote."""

    def fill(folder: Path) -> None:
        write_texts(folder, program)
        condition = Condition(mounts=(raw,), limits=GOLD_LIMITS, python=python)
        command = interpreter.command(trusted=True)
        completed = sandbox.run(command, folder, condition, GOLD_LIMITS.seconds, threading.Event())
        if (ending := verdict(completed)) != RAN:
            raise InputError(
                f"The gold code {name}.py failed. {ending}\nMend it, name the interpreter that it was "
                "written for as corpus.python or the study's `python`, or give its finished table under "
                "corpus.tables."
            )

    libraries = interpreter.digest or (python and python.packages) or [version("pandas"), version("numpy")]
    return built_folder(raw.cache, ["gold", program, raw.digest, libraries], fill)

"""Any Python function as an agent. It runs in Leadline's own process, outside the sandbox."""

import copy
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType

from pydantic import Field

from leadline.agents.sources import ProjectAgent, hash_sources
from leadline.core.cases import Input
from leadline.core.errors import InputError, NoText
from leadline.core.hashing import hash_json
from leadline.core.project_code import hash_code, reached_code, without
from leadline.core.records import Json, Step
from leadline.core.running.workspace import Workspace
from leadline.core.user_modules import modules_of


class FunctionAgent(ProjectAgent):
    """Calls `function(task, workspace, **config)`, which returns the last message."""

    function: str = Field(description="`path/to/file.py:name` or `package.module:name`")
    config: Json = {}
    source: tuple[Path, ...] = Field(default=(), description="Other files and folders that the key must hold")
    paid: bool = Field(default=False, description="It spends money, through `workspace.model_call`")

    def identity(self) -> Json:
        # The code is read afresh for each key and then held, so that an edit during a run changes no trial.
        for held in ("_hash", "_code", "_function"):
            vars(self).pop(held, None)
        name = self._parts()[1]
        return {"protocol": "function/1", "name": name, "source": self._hash, "config": self.config}

    def keyed_files(self) -> list[Path]:
        return without(
            self._code, [each.resolve() for each in (self._file, *map(self._project.path, self.source))]
        )

    def costs_money(self) -> bool:
        return self.paid

    def check_ready(self) -> None:
        try:
            inspect.signature(self._function).bind("task", "workspace", **self.config)
        except TypeError as error:
            raise InputError(f"{self.function} must take (task, workspace, **config): {error}.") from None

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.environment |= {"version": self._hash, "in_process": True}
        answer = self._function(task, workspace, **copy.deepcopy(self.config))
        if not isinstance(answer, str):
            raise NoText(f"{self.function} returned {type(answer).__name__}, not text.")
        workspace.record(Step(kind="model", text=answer))
        workspace.check_time()
        return answer

    def _parts(self) -> tuple[str, str]:
        place, _, name = self.function.rpartition(":")
        if not (place and name.isidentifier()):
            raise InputError(f"function: {self.function} is not like my_agent.py:solve or my.module:solve.")
        return place, name

    @cached_property
    def _file(self) -> Path:
        place = self._parts()[0]
        if place.endswith(".py"):
            return self._project.path(place)
        try:
            with modules_of(self._project):
                spec = importlib.util.find_spec(place)
        except (ImportError, ValueError):
            spec = None
        if not (spec and spec.origin and spec.has_location):
            raise InputError(f"There is no module {place}. Install it, or give the path of its .py file.")
        return Path(spec.origin)

    @cached_property
    def _hash(self) -> str:
        return hash_sources([self._file, *map(self._project.path, self.source)])

    @cached_property
    def _code(self) -> list[Path]:
        return reached_code([self._file], self.config)

    @cached_property
    def _function(self) -> Callable[..., object]:
        (place, name), file = self._parts(), self._file.resolve()
        is_script = place.endswith(".py")
        try:
            # A script can import its neighbours.
            with modules_of(self._project, *([file.parent] if is_script else [])):
                module = (
                    _run_file(file, hash_json([self._hash, hash_code(self._code)]))
                    if is_script
                    else importlib.import_module(place)
                )
        except (Exception, SystemExit) as error:
            raise InputError(f"{place} could not be loaded: {type(error).__name__}: {error}") from error
        function: Callable[..., object] | None = getattr(module, name, None)
        if not callable(function):
            raise InputError(f"{place} has no function named {name}.")
        return function


@cache
def _run_file(file: Path, digest: str) -> ModuleType:
    module = ModuleType(f"leadline_agent_{digest[:16]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module

"""Any Python function as an agent. It runs in Leadline's own process, outside the sandbox."""

import copy
import importlib
import importlib.util
import inspect
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType

from pydantic import Field

from leadline.agents.sources import hash_sources
from leadline.core.agents import Agent
from leadline.core.cases import Input
from leadline.core.errors import AgentCrashed, InputError
from leadline.core.records import Json, Step
from leadline.core.running.workspace import Workspace

_loading = threading.Lock()


class FunctionAgent(Agent):
    """Calls `function(task, workspace, **config)`, which returns the last message."""

    function: str = Field(description="`path/to/file.py:name` or `package.module:name`")
    config: Json = {}
    source: tuple[Path, ...] = Field(default=(), description="Other files and folders that the key must hold")
    paid: bool = Field(default=False, description="It spends money, through `workspace.model_call`")

    def identity(self) -> Json:
        return {
            "protocol": "function/1",
            "name": self._parts()[1],
            "source": self._hash(),
            "config": self.config,
        }

    def costs_money(self) -> bool:
        return self.paid

    def check_ready(self) -> None:
        try:
            inspect.signature(self._load()).bind("task", "workspace", **self.config)
        except TypeError as error:
            raise InputError(f"{self.function} must take (task, workspace, **config): {error}.") from None

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.environment |= {"version": self._hash(), "in_process": True}
        answer = self._load()(task, workspace, **copy.deepcopy(self.config))
        if not isinstance(answer, str):
            raise AgentCrashed(f"{self.function} returned {type(answer).__name__}, not text.")
        workspace.record(Step(kind="model", text=answer))
        workspace.check_time()
        return answer

    def _parts(self) -> tuple[str, str]:
        place, _, name = self.function.rpartition(":")
        if not (place and name.isidentifier()):
            raise InputError(f"function: {self.function} is not like my_agent.py:solve or my.module:solve.")
        return place, name

    def _file(self) -> Path:
        place = self._parts()[0]
        if place.endswith(".py"):
            return Path(place)
        try:
            spec = importlib.util.find_spec(place)
        except (ImportError, ValueError):
            spec = None
        if not (spec and spec.origin and spec.has_location):
            raise InputError(f"There is no module {place}. Install it, or give the path of its .py file.")
        return Path(spec.origin)

    def _hash(self) -> str:
        return hash_sources([self._file(), *self.source])

    def _load(self) -> Callable[..., object]:
        place, name = self._parts()
        file, digest = self._file().resolve(), self._hash()
        try:
            with _loading:
                module = _run_file(file, digest) if place.endswith(".py") else importlib.import_module(place)
        except (Exception, SystemExit) as error:
            raise InputError(f"{place} could not be loaded: {type(error).__name__}: {error}") from error
        function: Callable[..., object] | None = getattr(module, name, None)
        if not callable(function):
            raise InputError(f"{place} has no function named {name}.")
        return function


@cache
def _run_file(file: Path, digest: str) -> ModuleType:
    """Like a script, it can import its neighbours."""
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    module = ModuleType(f"leadline_agent_{digest[:16]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
    return module

"""Chooses a back end by starting a real sandbox, the first time that one is needed."""

import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from leadline.core.conditions import Condition
from leadline.core.disk.files import scratch_prefix
from leadline.core.errors import InputError, TrialError
from leadline.core.execution import Command, Completed
from leadline.sandbox.backends.backend import Backend, Unconfined
from leadline.sandbox.backends.bubblewrap import Bubblewrap
from leadline.sandbox.backends.sandbox_runtime import SandboxRuntime

BACKENDS: dict[str, type[Backend]] = {
    backend.name: backend for backend in (Bubblewrap, SandboxRuntime, Unconfined)
}
PROBE_SECONDS = 120


@dataclass(frozen=True)
class ChosenBackend:
    backend: Backend
    refusal: str | None = None


class LazySandbox:
    """`auto` falls back to running trusted commands unconfined. A back end asked for by name never does."""

    def __init__(self, choice: str, cache: Path) -> None:
        self._choice = choice
        self._cache = cache
        self._selection: ChosenBackend | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[str, Path]]:
        # A launcher may send this to another machine, which makes its own choice.
        return LazySandbox, (self._choice, self._cache)

    @property
    def name(self) -> str:
        return "none" if self._choice == "none" else self._selected().backend.name

    @property
    def refusal(self) -> str | None:
        return self._selected().refusal

    def run(
        self, command: Command, folder: Path, condition: Condition, seconds: float, stop: threading.Event
    ) -> Completed:
        selection = self._selected()
        if selection.refusal and not (command.trusted and self._choice == "auto"):
            raise InputError(selection.refusal)
        return selection.backend.run(command, folder, condition, seconds, stop)

    def close(self) -> None:
        if self._selection:
            self._selection.backend.close()

    def _selected(self) -> ChosenBackend:
        with self._lock:
            self._selection = self._selection or self._select()
            return self._selection

    def _select(self) -> ChosenBackend:
        """The probe also builds the sandbox's Python, so that no trial's clock runs meanwhile."""
        native = "sandbox-runtime" if sys.platform == "darwin" else "bubblewrap"
        backend = BACKENDS[native if self._choice == "auto" else self._choice](self._cache)
        failure = None if self._choice == "none" else _probe(backend)
        if failure is None:
            return ChosenBackend(backend)
        refusal = (
            f"{failure}\n{backend.cure(failure)}\n"
            "To run a model's code with no sandbox, where it can read your files and the gold, "
            "set sandbox=none."
        )
        return ChosenBackend(Unconfined(self._cache) if self._choice == "auto" else backend, refusal)


def _probe(backend: Backend) -> str | None:
    """Why the back end cannot run Python here, or None if it can."""
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder:
        try:
            command = Command(["python", "-c", "import zlib"])
            done = backend.run(command, Path(folder), Condition(), PROBE_SECONDS, threading.Event())
        except TrialError as error:
            return str(error)
    return f"Python does not start in {backend.name}: {done.stderr.strip()}" if done.exit_code else None

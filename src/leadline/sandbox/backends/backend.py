"""What every back end does alike, and the one that adds no isolation."""

import dataclasses
import os
import signal
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import ClassVar

from leadline.core.conditions import Condition
from leadline.core.disk.files import remove_folder
from leadline.core.errors import TrialError
from leadline.core.execution import Command, Completed
from leadline.core.records import Json
from leadline.sandbox.backends.process import Launch, Process, Quota, StartSignal, descendants, send_signal
from leadline.sandbox.host_paths import HostPaths, Translation, short_folder
from leadline.sandbox.inside.forward import serve
from leadline.sandbox.libraries import analysis_environment

MAX_PROCESSES = 256
PROXY_PORT = 3128
PYTHON_INSIDE = "/run/python"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
SETTINGS = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    # A thread for each core of a cluster node would use up the memory limit, and vary sums' last digits.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


@dataclasses.dataclass(frozen=True)
class SandboxCall:
    command: Command
    folder: Path
    condition: Condition
    file_bytes: int
    services: dict[int, Path]
    """The loopback ports that the proxy serves without a decision. A back end adds those that it moves."""
    cleanup: ExitStack
    """Closed once the command's processes are dead."""
    stays: bool = False
    """The command is a resident, and is to be its sandbox's first process."""


class Backend(ABC):
    name: ClassVar[str]

    def __init__(self, cache: Path) -> None:
        self.cache = cache

    @cached_property
    def python(self) -> Path:
        """The virtual environment with the analysis libraries."""
        return analysis_environment(self.cache)

    @abstractmethod
    def prepare(self, job: SandboxCall) -> Launch: ...

    def cure(self, failure: str) -> str:
        """What the user can do about a failure to start."""
        return "Run `leadline doctor`."

    def run(
        self, command: Command, folder: Path, condition: Condition, seconds: float, stop: threading.Event
    ) -> Completed:
        if any("\0" in text for text in (*command.argv, *command.environment, *command.environment.values())):
            return Completed(126, "", "A command cannot hold a NUL character.\n")
        if (own := condition.python) and not command.builtin_python:
            environment = {"PATH": f"{own.folder}/bin:{SYSTEM_PATH}", **command.environment}
            command = dataclasses.replace(
                command, environment=environment, programs=[*command.programs, *own.shown]
            )
        return self._run(command, folder, condition, seconds, stop)

    def close(self) -> None:
        return

    def _run(
        self, command: Command, folder: Path, condition: Condition, seconds: float, stop: threading.Event
    ) -> Completed:
        decisions: list[Json] = []
        quota = Quota(folder, condition.limits)
        with ExitStack() as cleanup:
            try:
                services = _short_paths(command.services, cleanup)
                job = SandboxCall(command, folder.resolve(), condition, quota.file_bytes, services, cleanup)
                if condition.network:
                    job, decisions = _start_proxy(job, condition.network.allow)
                launch = self.prepare(job)
                process = cleanup.enter_context(Process(launch, command))
            except OSError as error:
                raise self.did_not_start(error) from error
            completed = process.finish(seconds, stop, partial(breach, process, quota))
            if not launch.started(process.child.returncode):
                raise self.did_not_start(completed.stderr.strip())
        return dataclasses.replace(completed, network=tuple(decisions))

    def did_not_start(self, cause: object) -> TrialError:
        return TrialError(f"The sandbox ({self.name}) did not start: {cause}")


def breach(process: Process, quota: Quota) -> str | None:
    if process.count() > MAX_PROCESSES:
        return f"more than {MAX_PROCESSES} processes at once"
    return quota.breach()


def clean_environment(python: Path | str, data: Path | str, home: Path | str) -> dict[str, str]:
    places = {"PATH": f"{python}/bin:{SYSTEM_PATH}", "DATA_DIR": data, "HOME": home, "TMPDIR": home}
    if folders := library_path():
        places["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
    return SETTINGS | {name: str(place) for name, place in places.items()}


def library_path() -> list[Path]:
    """A cluster's Python module finds its shared libraries only through LD_LIBRARY_PATH."""
    folders = map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    libraries = (each for each in folders if each.is_absolute() and each.name in ("lib", "lib64"))
    return [each.resolve() for each in libraries if os.access(each, os.R_OK)]


@cache
def script(name: str) -> str:
    """The source of a program that runs inside, where Leadline cannot be imported."""
    return (Path(__file__).parents[1] / "inside" / (name if "." in name else f"{name}.py")).read_text(
        encoding="utf-8"
    )


def _start_proxy(job: SandboxCall, allow: tuple[str, ...]) -> tuple[SandboxCall, list[Json]]:
    from leadline.sandbox.proxy import Proxy

    proxy = Proxy(allow, job.services)
    port = next(port for port in range(PROXY_PORT, 2**16) if port not in job.services)
    socket = job.cleanup.enter_context(proxy.listening())
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    command = dataclasses.replace(
        job.command,
        environment={**dict.fromkeys(names, f"http://127.0.0.1:{port}"), **job.command.environment},
        services={**job.services, port: socket},
    )
    return dataclasses.replace(job, command=command), proxy.decisions


def _short_paths(services: Mapping[int, Path], cleanup: ExitStack) -> dict[int, Path]:
    """Links to the sockets, since a path of over 107 bytes cannot be connected to."""
    if not services:
        return {}
    folder = short_folder()
    cleanup.callback(remove_folder, folder)
    for port, path in services.items():
        (folder / str(port)).symlink_to(path.resolve(strict=True))
    return {port: folder / str(port) for port in services}


AWAIT_GATE = 'read -r -u {gate} && exec "$@" {gate}<&-'
LIMITS = 'ulimit -c 0 -f {file_kb} 2>&-; ulimit -d {memory_kb} 2>&-; exec "$@"'


@dataclass(frozen=True)
class HostCommand:
    """A command rewritten for the host's paths and ports, with its limits."""

    argv: Sequence[str]
    environment: Mapping[str, str]
    translation: Translation


class Unconfined(Backend):
    name = "none"

    def __init__(self, cache: Path) -> None:
        super().__init__(cache)
        self.paths = HostPaths(cache.resolve())

    def prepare(self, job: SandboxCall) -> Launch:
        host = self.rewrite(job, scratch_folder(job), self.open_ports(job))
        return on_host(job, host)

    def open_ports(self, job: SandboxCall) -> dict[int, int]:
        """Trials share the host's loopback, so each service gets a free port in place of its own."""
        ports = {}
        for port, path in job.command.services.items():
            listener = job.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            job.cleanup.callback(_stop_listening, listener)
            short_path = str(job.services.get(port, path))
            threading.Thread(target=serve, args=(listener, short_path), daemon=True).start()
            ports[port] = listener.getsockname()[1]
        return ports

    def rewrite(self, job: SandboxCall, home: Path, ports: Mapping[int, int]) -> HostCommand:
        job.services.update({ports[port]: path for port, path in job.services.items()})
        data = self.paths.data_folder(job.condition.mounts)
        translation = self.paths.translation(data, job.folder, ports)
        translation = translation.showing({home: "/tmp", self.python: PYTHON_INSIDE})
        environment = clean_environment(self.python, self.paths.plain(data), home)
        environment |= {name: translation.to_host(value) for name, value in job.command.environment.items()}
        memory_kb = job.condition.limits.memory_mb * 1024
        limits = _shell(LIMITS.format(file_kb=job.file_bytes // 1024, memory_kb=memory_kb))
        return HostCommand([*limits, *map(translation.to_host, job.command.argv)], environment, translation)


def on_host(job: SandboxCall, host: HostCommand) -> Launch:
    gate = StartSignal(b"\n", job.cleanup)
    return Launch(
        argv=[*_shell(AWAIT_GATE.format(gate=gate.number)), *host.argv],
        environment=host.environment,
        stdin=host.translation.to_host(job.command.stdin),
        cwd=job.folder,
        gate=gate,
        translate=host.translation.from_host,
        interrupt=lambda pid: send_signal(pid, signal.SIGINT),
        count_processes=lambda pid: len(descendants(pid)),
        strays=descendants,
    )


def scratch_folder(job: SandboxCall) -> Path:
    folder = short_folder()
    job.cleanup.callback(remove_folder, folder)
    return folder


def _shell(code: str) -> Sequence[str]:
    return "/bin/bash", "--norc", "-c", code, "sandbox"


def _stop_listening(listener: socket.socket) -> None:
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)

"""No isolation: only a clean environment, the limits and the deadline."""

import signal
import socket
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leadline.core.disk.files import remove_folder
from leadline.sandbox.backends.backend import PYTHON_INSIDE, Backend, SandboxCall, clean_environment
from leadline.sandbox.backends.process import Launch, StartSignal, descendants, send_signal
from leadline.sandbox.host_paths import HostPaths, Translation, short_folder
from leadline.sandbox.inside.forward import serve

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

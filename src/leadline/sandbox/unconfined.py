"""No isolation: only a clean environment, the limits and the deadline."""

import os
import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from leadline.core.files import remove_folder
from leadline.sandbox.backend import Backend, Job, clean_environment
from leadline.sandbox.host_paths import HostPaths, short_folder
from leadline.sandbox.inside.forward import serve
from leadline.sandbox.process import Launch, descendants, send_signal

# The pipe closes when Leadline ends, however it ends, and that kills the command's process group.
GUARD = '( (trap "" INT TERM; read -r -u {pipe}; kill -KILL 0) <&- >&- 2>&- & ); exec "$@" {pipe}<&-'
LIMITS = 'ulimit -c 0 -f {file_kb} 2>&-; ulimit -d {memory_kb} 2>&-; exec "$@"'


class Unconfined(Backend):
    name = "none"

    def __init__(self, cache: Path) -> None:
        super().__init__(cache)
        self.paths = HostPaths(cache)

    def prepare(self, job: Job) -> Launch:
        command = job.command
        home = short_folder()
        job.cleanup.callback(remove_folder, home)
        data = self.paths.data_folder(job.condition.mounts)
        ports = {port: self._forward(path, job) for port, path in command.services.items()}
        job.services.update({ports[port]: path for port, path in job.services.items()})
        translation = self.paths.translation(data, job.folder, ports)
        translation = translation.showing({home: "/tmp", self.python: "/run/python"})
        environment = clean_environment(self.python, self.paths.plain(data), home)
        environment |= {name: translation.to_host(value) for name, value in command.environment.items()}
        limits = LIMITS.format(
            file_kb=job.file_bytes // 1024, memory_kb=job.condition.limits.memory_mb * 1024
        )
        pipe, held_open = os.pipe()
        job.cleanup.callback(os.close, pipe)
        job.cleanup.callback(os.close, held_open)
        argv = [*_shell(limits), *map(translation.to_host, command.argv)]
        return Launch(
            argv=[*_shell(GUARD.format(pipe=pipe)), *argv],
            environment=environment,
            stdin=translation.to_host(command.stdin),
            cwd=job.folder,
            descriptors=(pipe,),
            translate=translation.from_host,
            interrupt=lambda pid: send_signal(pid, signal.SIGINT),
            count_processes=lambda pid: len(descendants(pid)),
            strays=descendants,
        )

    def _forward(self, path: Path, job: Job) -> int:
        """Trials share the host's loopback, so each service gets a free port in place of its own."""
        listener = job.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        job.cleanup.callback(_stop_listening, listener)
        threading.Thread(target=serve, args=(listener, str(self.paths.link(path))), daemon=True).start()
        return int(listener.getsockname()[1])


def _shell(code: str) -> Sequence[str]:
    return "bash", "--norc", "-c", code, "sandbox"


def _stop_listening(listener: socket.socket) -> None:
    with suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)

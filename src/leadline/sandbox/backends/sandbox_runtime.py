"""Anthropic's sandbox-runtime, the back end for macOS. It cannot move paths, only hide them."""

import dataclasses
import json
import os
import shlex
import shutil
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from leadline.core.errors import InputError, TrialError
from leadline.core.records import Json
from leadline.sandbox.backends.backend import HostCommand, SandboxCall, Unconfined, on_host, scratch_folder
from leadline.sandbox.backends.process import Launch, descendants, send_signal
from leadline.sandbox.backends.visibility import CERTIFICATES, SYSTEM_SETTINGS, layers

PACKAGE = "@anthropic-ai/sandbox-runtime@0.0.78"
MACOS_SYSTEM = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library/Apple", "/dev"),
    *("/private/etc", "/private/var/db/timezone", "/private/var/select", "/private/var/db/dyld"),
)
# It lets a command reach two ports of the host, meant for proxies. On Linux they show under these numbers.
LINUX_PORTS = (3128, 1080)
AWAIT_PORT = "for _ in {{1..500}}; do (: <>/dev/tcp/127.0.0.1/{port}) 2>/dev/null && break; sleep 0.01; done"


class SandboxRuntime(Unconfined):
    name = "sandbox-runtime"

    def cure(self, failure: str) -> str:
        helpers = "ripgrep" if sys.platform == "darwin" else "ripgrep, socat and bubblewrap"
        return f"It needs Node 20.11 or later, {helpers}. Then install it: `npm install -g {PACKAGE}`."

    def prepare(self, job: SandboxCall) -> Launch:
        program = shutil.which("srt")
        if program is None:
            raise TrialError("sandbox-runtime is not installed.")
        if len(job.command.services) > len(LINUX_PORTS):
            raise InputError(
                "sandbox-runtime forwards two ports at most, the proxy's included. Use bubblewrap."
            )
        home, control = scratch_folder(job), scratch_folder(job)
        ports = self.open_ports(job)
        outside = [*ports.values(), _closed_port(job), _closed_port(job)][:2]
        inside = dict(zip(ports, outside if sys.platform == "darwin" else LINUX_PORTS, strict=False))
        host = self.rewrite(job, home, inside)
        signal_pipe = _start_signal(control / "started", job)
        script = _script(host, job.folder, control / "started", list(inside.values()))
        (control / "command").write_bytes(script.encode(errors="replace"))
        settings = self._settings(job, Path(program), home, control, outside)
        (control / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
        outer = dataclasses.replace(
            host,
            argv=[
                program,
                "--settings",
                str(control / "settings.json"),
                "-c",
                f"exec bash {control}/command",
            ],
            environment={
                "PATH": os.environ.get("PATH", os.defpath),
                "HOME": str(home),
                "TMPDIR": str(control),
            },
        )
        return dataclasses.replace(
            on_host(job, outer),
            cwd=control,  # sandbox-runtime leaves empty dot files in its working folder, if that is writable.
            interrupt=_interrupt,
            started=lambda status: status < 0 or _was_written(signal_pipe),
        )

    def _settings(
        self, job: SandboxCall, program: Path, home: Path, control: Path, ports: Sequence[int]
    ) -> Json:
        view = layers(job.command.programs, self.cache, self.python)
        shown = [layer.target for layer in view if layer.source == layer.target.resolve()]
        readable = [
            *shown,
            *(MACOS_SYSTEM if sys.platform == "darwin" else SYSTEM_SETTINGS),
            *(CERTIFICATES if job.condition.network else ()),
            *(self.python, self.paths.data_folder(job.condition.mounts), self.paths.links, control),
            program.resolve().parents[1] / "vendor",
        ]
        writable = [job.folder, home, control / "started"]
        return {
            "network": {
                "allowedDomains": [],
                "deniedDomains": [],
                "httpProxyPort": ports[0],
                "socksProxyPort": ports[1],
            },
            "filesystem": {
                "denyRead": ["/", *(str(layer.target) for layer in view if layer.target not in shown)],
                "allowRead": [str(path) for path in (*readable, *writable)],
                "allowWrite": [str(path) for path in writable],
                # It would let every trial write here, and so talk to the others.
                "denyWrite": ["/tmp/claude", "/private/tmp/claude"],
            },
        }


def _script(host: HostCommand, folder: Path, started: Path, ports: Sequence[int]) -> str:
    variables = [f"{name}={value}" for name, value in host.environment.items()]
    lines = [
        f"cd {shlex.quote(str(folder))} || exit",
        *(AWAIT_PORT.format(port=port) for port in ports),
        f"echo > {started} || exit",
        shlex.join(["exec", "env", "-i", *variables, *host.argv]),
    ]
    return "\n".join(lines)


def _closed_port(job: SandboxCall) -> int:
    """Held so that nothing else can listen on it."""
    held = job.cleanup.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return int(held.getsockname()[1])


def _start_signal(path: Path, job: SandboxCall) -> int:
    """Its exit status does not tell its own failure from the command's, so the script writes to this pipe."""
    os.mkfifo(path)
    pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    job.cleanup.callback(os.close, pipe)
    return pipe


def _was_written(pipe: int) -> bool:
    with suppress(BlockingIOError):
        return bool(os.read(pipe, 1))
    return False


def _interrupt(pid: int) -> None:
    """The command is the outermost process that has the trial's environment."""
    import psutil

    for inner in descendants(pid):
        with suppress(psutil.Error):
            if "DATA_DIR" in psutil.Process(inner).environ():
                send_signal(inner, signal.SIGINT)
                return

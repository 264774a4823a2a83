"""The Linux sandbox: new namespaces that hold the system's programs and the condition's mounts."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from leadline.core.conditions import Condition, Mount
from leadline.core.errors import TrialError
from leadline.core.execution import Command, Completed
from leadline.core.hashing import hash_json
from leadline.sandbox.backends.backend import (
    PYTHON_INSIDE,
    SYSTEM_PATH,
    Backend,
    SandboxCall,
    breach,
    clean_environment,
    script,
)
from leadline.sandbox.backends.process import MEGABYTE, Launch, Quota, StartSignal, descendants, send_signal
from leadline.sandbox.backends.residents import LONGEST_REQUEST, IdleResidents, KeptProcess
from leadline.sandbox.backends.visibility import CERTIFICATES, SYSTEM, SYSTEM_SETTINGS, layers
from leadline.sandbox.libraries import ETC_FILES

PRLIMIT = shutil.which("prlimit", path=SYSTEM_PATH) or "prlimit"
MAX_THREADS = 4096
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"),
    *("--uid", "1000", "--gid", "1000", "--hostname", "sandbox"),
)


class Bubblewrap(Backend):
    name = "bubblewrap"

    def __init__(self, cache: Path) -> None:
        super().__init__(cache)
        self._program = shutil.which("bwrap")
        self._host_options: dict[tuple[Path, ...], list[str]] = {}
        self._idle = IdleResidents()
        weakref.finalize(self, self._idle.end, None)

    def close(self) -> None:
        self._idle.end(None)

    def _run(
        self, command: Command, folder: Path, condition: Condition, seconds: float, stop: threading.Event
    ) -> Completed:
        resident = command.resident
        # A proxy's decisions belong to one call, so a shell with a network gets a new sandbox each time.
        if not resident or len(resident.request) > LONGEST_REQUEST or (resident.owner and condition.network):
            return super()._run(command, folder, condition, seconds, stop)
        if not resident.owner:
            folder, condition = self._no_folder, Condition(condition.mounts, limits=condition.limits)
        quota, owner = Quota(folder, condition.limits), resident.owner
        kind = (*resident.argv, condition.mounts, condition.limits, quota.file_bytes)
        process = self._idle.take(owner, kind)
        if process is None:
            process = self._start(
                SandboxCall(
                    command, folder.resolve(), condition, quota.file_bytes, {}, ExitStack(), stays=True
                )
            )
            if owner:
                owner.callback(self._idle.end, owner)
        with ExitStack() as ending:
            ending.callback(process.cleanup.close)
            completed = process.serve(command, seconds, stop, partial(breach, process, quota))
            if not (process.has_started or completed.timed_out or stop.is_set()):
                raise self.did_not_start(completed.stderr.strip())
            if process.is_as_it_began():
                ending.pop_all()
                self._idle.put(owner, kind, process)
        return completed

    def _start(self, job: SandboxCall) -> KeptProcess:
        assert job.command.resident
        with ExitStack() as undo:
            undo.callback(job.cleanup.close)
            try:
                ours, theirs = map(job.cleanup.enter_context, socket.socketpair())
                with theirs:
                    command = replace(
                        job.command, argv=job.command.resident.argv, stdin="", feed=theirs.fileno()
                    )
                    process = KeptProcess(
                        self.prepare(replace(job, command=command)), command, ours, job.cleanup
                    )
                job.cleanup.enter_context(process)
            except OSError as error:
                raise self.did_not_start(error) from error
            undo.pop_all()
        return process

    @cached_property
    def _no_folder(self) -> Path:
        (folder := self.cache / "empty").mkdir(parents=True, exist_ok=True)
        return folder

    def cure(self, failure: str) -> str:
        if self._program is None:
            return (
                "Install it with `apt install bubblewrap` or `dnf install bubblewrap`, or without root: "
                "`conda install -c conda-forge bubblewrap`."
            )
        if "uid map" in failure or "RTM_NEWADDR" in failure:
            return (
                "AppArmor stops it, as on Ubuntu 24.04 and later. Ask an administrator for a profile for "
                f"{self._program} with `flags=(unconfined) {{ userns, }}`."
            )
        return (
            "It needs unprivileged user namespaces. Ask an administrator to set the sysctl "
            "user.max_user_namespaces above 0, or to let your container create them."
        )

    def prepare(self, job: SandboxCall) -> Launch:
        if self._program is None:
            raise TrialError("bubblewrap is not installed.")
        status = _Status(job)
        options = [*self._options(job), "--json-status-fd", str(status.writing)]
        # Options go through a pipe, since the sandbox can read its first process's command line.
        gate = StartSignal(os.fsencode("\0".join([*options, ""])), job.cleanup)
        return Launch(
            argv=[self._program, "--args", str(gate.number), "--", *_inner_command(job)],
            environment={},
            stdin=job.command.stdin,
            gate=gate,
            descriptors=(status.writing,),
            interrupt=status.interrupt,
            count_processes=status.count_processes,
            root=status.root,
            started=status.started,
        )

    @cached_property
    def _usage(self) -> str:
        """Clusters have old versions, which lack some options."""
        return subprocess.run([str(self._program), "--help"], env={}, capture_output=True, text=True).stdout

    def _empty_folder(self, target: str, size: int) -> Sequence[str]:
        return *(("--size", str(size)) if "--size" in self._usage else ()), "--tmpfs", target

    def _options(self, job: SandboxCall) -> Iterator[str]:
        command, limits = job.command, job.condition.limits
        yield from ISOLATION
        if job.stays:
            yield "--as-pid-1"  # No signal from inside can then end it.
        if "--disable-userns" in self._usage:
            yield "--disable-userns"
        yield from ("--proc", "/proc", "--dev", "/dev")
        for scratch in ("/tmp", "/dev/shm"):
            yield from self._empty_folder(scratch, min(limits.memory_mb, limits.workspace_mb) * MEGABYTE)
        programs = tuple(command.programs)
        if programs not in self._host_options:
            self._host_options[programs] = list(self._host(programs))
        yield from self._host_options[programs]
        for path in CERTIFICATES if job.condition.network else ():
            yield from ("--ro-bind-try", path, path)
        yield from ("--ro-bind", str(self._mount_points(job.condition.mounts)), "/data")
        for mount in job.condition.mounts:
            yield from ("--ro-bind", str(mount.folder()), mount.target)
        for port, service in command.services.items():
            yield from ("--ro-bind", str(service), f"/run/services/{port}")
        is_shared = job.stays and command.resident and not command.resident.owner
        yield from (
            "--ro-bind" if is_shared else "--bind",
            str(job.folder),
            "/workspace",
            "--chdir",
            "/workspace",
        )
        yield from ("--remount-ro", "/dev", "--remount-ro", "/")
        for name, value in {
            **clean_environment(PYTHON_INSIDE, "/data", "/tmp"),
            **command.environment,
        }.items():
            yield from ("--setenv", name, value)

    def _mount_points(self, mounts: Sequence[Mount]) -> Path:
        """An empty folder for each mount. A /data that bubblewrap made would show the present time."""
        names = sorted({mount.name for mount in mounts})

        def fill(folder: Path) -> None:
            for name in names:
                (folder / name).mkdir(parents=True)

        return Mount("data", hash_json({"mount points": names}), self.cache, fill).folder()

    def _host(self, programs: Sequence[Path]) -> Iterator[str]:
        for path in SYSTEM:
            if path.is_symlink():
                yield from ("--symlink", str(path.readlink()), str(path))
        for setting in SYSTEM_SETTINGS:
            yield from ("--ro-bind-try", setting, setting)
        for layer in layers(programs, self.cache, self.python):
            if layer.source:
                yield from ("--ro-bind", str(layer.source), str(layer.target))
            else:
                yield from self._empty_folder(str(layer.target), 4096)
        yield from ("--ro-bind", str(self.python), PYTHON_INSIDE)
        for name in ETC_FILES:
            yield from ("--symlink", f"{PYTHON_INSIDE}/{name}", f"/etc/{name}")


class _Status:
    """What bubblewrap reports: the host's id for the sandbox's first process, then the exit code."""

    def __init__(self, job: SandboxCall) -> None:
        self._reading, self.writing = os.pipe()
        os.set_blocking(self._reading, False)
        job.cleanup.callback(os.close, self._reading)
        job.cleanup.callback(os.close, self.writing)
        self._text = b""
        self._root: Path | None = None

    def started(self, status: int) -> bool:
        return status < 0 or self._get("exit-code") is not None

    def interrupt(self, _: int) -> None:
        if first := self._get("child-pid"):
            for pid in descendants(first, recursive=False):
                send_signal(pid, signal.SIGINT)

    def root(self) -> Path | None:
        if self._root is None:
            inside = Path(f"/proc/{self._get('child-pid')}/root")
            with suppress(OSError):
                # Until the sandbox is set up, its root is still the host's.
                self._root = None if inside.samefile("/") else inside
        return self._root

    def count_processes(self, _: int) -> int:
        with suppress(OSError):
            return sum(map(str.isdigit, os.listdir(inside / "proc"))) if (inside := self.root()) else 0  # noqa: PTH208
        return 0

    def _get(self, name: str) -> int | None:
        with suppress(BlockingIOError):
            self._text += os.read(self._reading, 4096)
        reports = map(json.loads, self._text.split(b"\n")[:-1])
        return next((int(report[name]) for report in reports if name in report), None)


def _inner_command(job: SandboxCall) -> Iterator[str]:
    yield PRLIMIT
    for option, kind, wanted in (
        ("data", resource.RLIMIT_DATA, job.condition.limits.memory_mb * MEGABYTE),
        ("fsize", resource.RLIMIT_FSIZE, job.file_bytes),
        ("nproc", resource.RLIMIT_NPROC, MAX_THREADS),
        ("core", resource.RLIMIT_CORE, 0),
        # A POSIX message queue would outlast its call unseen.
        ("msgqueue", resource.RLIMIT_MSGQUEUE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        yield f"--{option}={wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)}"
    yield "--"
    if job.command.services:
        sockets = {port: f"/run/services/{port}" for port in job.command.services}
        yield from (f"{PYTHON_INSIDE}/bin/python", "-I", "-S", "-c", script("forward"), json.dumps(sockets))
    yield from job.command.argv

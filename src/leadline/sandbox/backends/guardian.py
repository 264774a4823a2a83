"""Kills the commands that are still running when Leadline ends, even by SIGKILL.

bubblewrap's --die-with-parent is not enough: a sandbox that is still starting survives it.
"""

import os
import threading
from contextlib import suppress

# Its input ends when the last process that can write to it does.
SCRIPT = """
while read -r change group; do
    if [ "$change" = watch ]; then groups[$group]=1; else unset "groups[$group]"; fi
done
for group in "${!groups[@]}"; do kill -KILL -- "-$group"; done
"""


class Guardian:
    """One small shell process, started with the first command."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipe: int | None = None
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def watch(self, group: int) -> None:
        self._tell(f"watch {group}\n".encode())

    def forget(self, group: int) -> None:
        self._tell(f"forget {group}\n".encode())

    def _tell(self, line: bytes) -> None:
        with self._lock:
            if self._pipe is not None:
                with suppress(BrokenPipeError):
                    os.write(self._pipe, line)
                    return
                os.close(self._pipe)
                self._pipe = None
            self._pipe = _start()
            os.write(self._pipe, line)

    def _leave_to_parent(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
        self._lock, self._pipe = threading.Lock(), None


def _start() -> int:
    reading, writing = os.pipe()
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    actions = [(os.POSIX_SPAWN_DUP2, reading, 0), *silence]
    # In a process group of its own, so that a signal to Leadline's does not end it too.
    argv = ["bash", "--norc", "-c", SCRIPT, "leadline-guardian"]
    os.posix_spawn("/bin/bash", argv, {}, file_actions=actions, setpgroup=0)
    os.close(reading)
    return writing


GUARDIAN = Guardian()

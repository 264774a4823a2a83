"""A clock that stands still while the process is stopped, as by Ctrl-Z or a scheduler."""

import threading
import time

BEAT_SECONDS = 0.2
LONGEST_GAP_SECONDS = 1.0
"""A longer gap between beats, in which the process used no CPU, is taken for a stop."""


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heart: threading.Thread | None = None
        self._last = self._last_cpu = self._stopped = 0.0

    def read(self) -> float:
        with self._lock:
            now, cpu = time.monotonic(), time.process_time()
            if not (self._heart and self._heart.is_alive()):
                self._heart = threading.Thread(target=self._beat, daemon=True)
                self._heart.start()
            elif (gap := now - self._last - (cpu - self._last_cpu)) > LONGEST_GAP_SECONDS:
                self._stopped += gap
            self._last, self._last_cpu = now, cpu
            return now - self._stopped

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            self.read()


awake = _Clock().read
"""Seconds from an arbitrary start, like `time.monotonic`. Every limit of a trial is measured by it."""

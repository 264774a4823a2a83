"""A clock that stands still while the process is stopped, as by Ctrl-Z or a scheduler."""

import math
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
        self._seen = -math.inf, 0.0

    def read(self) -> float:
        """Between beats it takes no lock, which every thread would queue for."""
        last, stopped = self._seen
        now = time.monotonic()
        return now - stopped if now - last < 2 * BEAT_SECONDS else self._look()

    def _look(self) -> float:
        with self._lock:
            now, cpu = time.monotonic(), time.process_time()
            if not (self._heart and self._heart.is_alive()):
                self._heart = threading.Thread(target=self._beat, daemon=True)
                self._heart.start()
            elif (gap := now - self._last - (cpu - self._last_cpu)) > LONGEST_GAP_SECONDS:
                self._stopped += gap
            self._last, self._last_cpu, self._seen = now, cpu, (now, self._stopped)
            return now - self._stopped

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            self._look()


awake = _Clock().read
"""Seconds from an arbitrary start, like `time.monotonic`. Every limit of a trial is measured by it."""

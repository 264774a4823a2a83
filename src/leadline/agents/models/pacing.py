"""Slows all of a process's calls to one model when its provider says that they come too fast."""

import threading
from functools import cache

from leadline.core.clock import awake

RECOVERY = 0.9
"""Each call that gets through shortens the gap between calls to this share."""


class Pace:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._gap = self._next_start = self._paused_until = 0.0
        self._passed_at: float | None = None

    def wait_for_turn(self) -> float:
        """0 if a call may start now, which takes the turn; or else the seconds until the next one."""
        with self._lock:
            now = awake()
            if now < self._next_start:
                return self._next_start - now
            self._next_start = now + self._gap
            return 0

    def slow_down(self, pause: float, backoff_seconds: float) -> None:
        """Calls that were refused together widen the gap once."""
        with self._lock:
            now = awake()
            if now >= self._paused_until:
                self._gap = min(max(2 * self._gap, backoff_seconds / 10), 4 * backoff_seconds)
            self._paused_until = max(self._paused_until, now + pause)
            self._next_start = max(self._next_start, self._paused_until)

    def speed_up(self) -> None:
        with self._lock:
            self._gap = self._gap * RECOVERY if self._gap > 0.01 else 0
            self._passed_at = awake()

    def passed_within(self, seconds: float) -> bool:
        return self._passed_at is not None and awake() - self._passed_at < seconds


_first_use = threading.Lock()
_paces = cache(lambda endpoint, model: Pace())


def shared_pace(endpoint: str, model: str) -> Pace:
    with _first_use:
        return _paces(endpoint, model)

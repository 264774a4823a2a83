"""Keeps the start and the end of a stream that may never stop."""

from collections.abc import Callable

LONGEST_LINE = 32 * 2**20


class Capture:
    def __init__(
        self,
        keep_bytes: int,
        on_line: Callable[[str], None] | None = None,
        translate: Callable[[bytes], bytes] | None = None,
    ) -> None:
        self.dropped = 0
        self._end_size = keep_bytes // 2
        self._start_size = keep_bytes - self._end_size
        self._on_line = on_line
        self._translate = translate
        self._start = bytearray()
        self._end = bytearray()
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> None:
        if not (self._on_line or self._translate):
            self._keep(chunk)
            return
        lines, newline, rest = chunk.rpartition(b"\n")
        self._unfinished += lines + newline
        if newline or len(self._unfinished) > LONGEST_LINE:
            self.flush()
        self._unfinished += rest

    def flush(self) -> None:
        lines = bytes(self._unfinished)
        self._unfinished.clear()
        if self._translate:
            lines = self._translate(lines)
        self._keep(lines)
        if self._on_line and lines:
            for line in lines.removesuffix(b"\n").split(b"\n"):
                self._on_line(line.decode(errors="replace"))

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self._start + gap + self._end).decode(errors="replace")

    def _keep(self, chunk: bytes) -> None:
        room = self._start_size - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        excess = max(0, len(self._end) - self._end_size)
        del self._end[:excess]
        self.dropped += excess

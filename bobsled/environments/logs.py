"""A redacted log file of bounded size."""

import threading
from collections import defaultdict
from pathlib import Path
from typing import Self

from bobsled.environments.redaction import RedactedStream, Redactor


class Log:
    """Keeps the first and the last `keep` bytes. The first are on disk at once. Any thread may write."""

    def __init__(self, path: Path, redactor: Redactor, keep: int) -> None:
        self.path = path
        self._redactor = redactor
        self._keep = keep
        self._file = path.open("wb", buffering=0)
        self._streams: defaultdict[str, RedactedStream] = defaultdict(lambda: RedactedStream(redactor))
        self._end = bytearray()
        self._size = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, self._file:
            for stream in self._streams.values():
                self._append(stream.finish())
            beyond = self._size - self._keep
            if beyond > self._keep:
                self._file.write(f"\n[bobsled] {beyond - self._keep} bytes of output are left out here.\n".encode())
            if beyond > 0:
                self._file.write(self._end[-min(beyond, self._keep) :])

    def write(self, chunk: bytes, stream: str = "stdout") -> None:
        with self._lock:
            self._append(self._streams[stream].feed(chunk))

    def note(self, message: str) -> None:
        """A line of Bobsled's own."""
        with self._lock:
            start = "" if not self._end or self._end.endswith(b"\n") else "\n"
            self._append(self._redactor.text(f"{start}[bobsled] {message}\n").encode())

    def tail(self, size: int = 2000) -> str:
        with self._lock:
            return self._end[-size:].decode(errors="replace").strip()

    def _append(self, data: bytes) -> None:
        if self._size < self._keep:
            self._file.write(data[: self._keep - self._size])
        self._size += len(data)
        self._end += data
        del self._end[: -self._keep]

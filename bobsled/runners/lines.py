"""Cuts a byte stream into lines, in bounded memory."""

_LONGEST_LINE = 64 << 20
_RECENT = 1 << 16


class Lines:
    def __init__(self) -> None:
        self.recent = b""
        """The end of the stream."""
        self.heard = False
        self._pending = bytearray()

    @property
    def unfinished(self) -> bytes:
        """What follows the last newline."""
        return bytes(self._pending)

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk completes. A line over the limit comes in pieces, none of which parses."""
        self.recent = (self.recent + chunk)[-_RECENT:]
        self.heard = self.heard or bool(chunk.strip())
        first, *others = chunk.split(b"\n")
        self._pending += first
        if not others and len(self._pending) <= _LONGEST_LINE:
            return []
        lines = [bytes(self._pending), *others[:-1]]
        self._pending = bytearray(others[-1] if others else b"")
        return lines

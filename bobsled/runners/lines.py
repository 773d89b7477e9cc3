"""Cuts a byte stream into lines, in bounded memory."""

from bobsled.limits import LONGEST_OUTPUT_LINE, in_mb

_RECENT = 1 << 16
_LEFT_OUT = f"[bobsled] A line of over {in_mb(LONGEST_OUTPUT_LINE)} is left out here.".encode()


class Lines:
    def __init__(self) -> None:
        self.recent = b""
        """The end of the stream."""
        self.heard = False
        self._pending = bytearray()
        self._too_long = False

    @property
    def unfinished(self) -> bytes:
        """What follows the last newline."""
        return _LEFT_OUT if self._too_long else bytes(self._pending)

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk completes. A note stands for one over the limit.

        A piece of it might parse as an event, or hold half of a secret, which would not be redacted.
        """
        self.recent = (self.recent + chunk)[-_RECENT:]
        self.heard = self.heard or bool(chunk.strip())
        *ended, rest = chunk.split(b"\n")
        lines = []
        for part in ended:
            self._add(part)
            lines.append(self.unfinished)
            self._pending, self._too_long = bytearray(), False
        self._add(rest)
        return lines

    def _add(self, part: bytes) -> None:
        self._too_long = self._too_long or len(self._pending) + len(part) > LONGEST_OUTPUT_LINE
        if self._too_long:
            self._pending.clear()
        else:
            self._pending += part

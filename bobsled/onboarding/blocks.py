"""Bobsled's marked block in a text file that is otherwise the user's."""

import re
from dataclasses import dataclass

from bobsled.errors import InvalidInput
from bobsled.project.snapshot import BLOCK_END, BLOCK_START

_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def error_at(name: str, text: str, offset: int, problem: str) -> InvalidInput:
    return InvalidInput("vendor_file", f"{name}, line {text.count('\n', 0, offset) + 1}: {problem}")


@dataclass(frozen=True)
class Markers:
    start: str
    end: str

    def split(self, name: str, text: str) -> tuple[str, str, str]:
        """The text before the block, the block with its markers (empty if there is none), and the text after."""
        marks = list(re.finditer(f"{re.escape(self.start)}|{re.escape(self.end)}", text))
        if not marks:
            return text, "", ""
        remedy = f"Keep one `{self.start}` line and one `{self.end}` line after it, or remove Bobsled's block."
        for mark, expected in zip(marks, (self.start, self.end, None), strict=False):
            if text[text.rfind("\n", 0, mark.start()) + 1 :].partition("\n")[0].strip() != mark[0]:
                raise error_at(name, text, mark.start(), f"this marker shares its line with other text. {remedy}")
            if mark[0] != expected:
                raise error_at(name, text, mark.start(), f"this marker is out of place. {remedy}")
        first, last = marks[0].start(), marks[-1].end()
        if len(marks) == 1:
            raise error_at(name, text, first, f"this block never ends. {remedy}")
        if len(_FENCE.findall(text[:first])) % 2 and len(_FENCE.findall(text[last:])) % 2:
            raise error_at(name, text, first, "these markers are in a code example. Reword them there.")
        return text[:first], text[first:last], text[last:]

    def put(self, name: str, text: str, body: str) -> str:
        """Replace the block, or add it at the end."""
        before, old, after = self.split(name, text)
        newline = newline_of(old or text)
        for marker in (self.start, self.end):
            # A policy that quotes a marker must not end the block.
            body = body.replace(marker, marker.replace(":", ": "))
        block = "\n\n".join((self.start, body.replace("\r\n", "\n").strip(), self.end)).replace("\n", newline)
        if old:
            return before + block + after
        gap = "" if not text or text.endswith(newline * 2) else newline if text.endswith("\n") else newline * 2
        return text + gap + block + newline


MARKDOWN = Markers(BLOCK_START, BLOCK_END)
STARLARK = Markers("# bobsled:start", "# bobsled:end")

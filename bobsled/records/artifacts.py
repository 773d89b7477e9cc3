"""The text of intent, spec and plan. A plan carries its tasks, so editing the file edits them."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from ruamel.yaml import YAML

from bobsled.contracts.outputs import Concern
from bobsled.contracts.tasks import TaskSpec
from bobsled.errors import InvalidInput

_HEADING = re.compile(r"(?:#{1,6} |\*\*)\s*tasks\W*", re.IGNORECASE)
_FENCE = re.compile(r"(\s*+)(`{3,}+|~{3,}+)\s*+(ya?ml)?\s*+(tasks)?\s*+", re.IGNORECASE)
_OF_A_TASK = re.compile(r"[\s>-]*+owned_paths:")


class _Block(NamedTuple):
    """Indexes of lines."""

    start: int
    """Its heading, or else its opening fence."""
    opening: int
    closing: int | None


def _lines(plan: str) -> list[str]:
    return re.split(r"\r\n?|\n", plan)


def _blocks(lines: list[str]) -> Iterator[_Block]:
    """Each fence that is marked `tasks`, or that is the first thing under a heading Tasks."""
    heading: int | None = None
    block: _Block | None = None
    indent, mark = "", ""
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if block and fence and len(fence[1]) <= len(indent) + 1 and fence[2].startswith(mark):
            closes = not (fence[3] or fence[4])
            yield block._replace(closing=number if closes else None)
            block = None
        if not block and fence and (fence[4] or heading is not None):
            block, indent, mark = _Block(number if heading is None else heading, number, None), fence[1], fence[2]
        if line.strip():
            heading = number if not block and _HEADING.fullmatch(line) else None
    if block:
        yield block


def tasks_block(plan: str) -> tuple[str, int] | None:
    """The YAML of a plan's tasks, and the line on which it starts. Tasks that would be passed over are an error."""
    lines = _lines(plan)
    match list(_blocks(lines)):
        case [_Block(_, opening, int(closing))]:
            return "".join(f"{line}\n" for line in lines[opening + 1 : closing]), opening + 2
        case [_Block(_, opening, None), *_]:
            raise _unclear(opening, "this list of tasks has no end. Close it with a ``` line.")
        case [_, second, *_]:
            raise _unclear(second.opening, "this is a second list of tasks. Keep one.")
    if stray := [number for number, line in enumerate(lines) if _OF_A_TASK.match(line)]:
        raise _unclear(stray[0], "this looks like a task. Put the tasks between a ```yaml tasks line and a ``` line.")
    return None


def _unclear(index: int, problem: str) -> InvalidInput:
    return InvalidInput("invalid_input", f"The plan, line {index + 1}: {problem}")


def with_concerns(markdown: str, concerns: tuple[Concern, ...]) -> str:
    lines = (f"- {c.message}{f' (policy: {c.policy})' if c.policy else ''}\n" for c in concerns)
    return f"{markdown.rstrip()}\n\n## Concerns\n\n{''.join(lines)}" if concerns else markdown


def with_tasks(markdown: str, tasks: tuple[TaskSpec, ...]) -> str:
    """The plan with exactly one task list: the one that is enforced."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100
    yaml.dump([task.model_dump(mode="json", exclude_defaults=True) for task in tasks], text)
    lines = _lines(markdown)
    old = {number for block in _blocks(lines) for number in range(block.start, (block.closing or block.opening) + 1)}
    prose = "\n".join(line for number, line in enumerate(lines) if number not in old)
    return f"{prose.rstrip()}\n\n## Tasks\n\n```yaml tasks\n{text.getvalue()}```\n"

"""The text of intent, spec and plan. A plan carries its tasks, so editing the file edits them."""

import io
import re

from ruamel.yaml import YAML

from bobsled.contracts.outputs import Concern
from bobsled.contracts.tasks import TaskSpec

_TASKS = re.compile(
    r"^(?:## Tasks\s+^```(?:ya?ml)?(?: tasks)?|```yaml tasks)[ \t]*\r?\n(.*?)^```[ \t]*\r?$",
    re.DOTALL | re.MULTILINE | re.I,
)


def tasks_block(plan: str) -> tuple[str, int] | None:
    """The YAML of a plan's tasks, and the line on which it starts."""
    blocks = list(_TASKS.finditer(plan))
    return (blocks[-1][1], plan.count("\n", 0, blocks[-1].start(1)) + 1) if blocks else None


def with_concerns(markdown: str, concerns: tuple[Concern, ...]) -> str:
    lines = (f"- {c.message}{f' (policy: {c.policy})' if c.policy else ''}\n" for c in concerns)
    return f"{markdown.rstrip()}\n\n## Concerns\n\n{''.join(lines)}" if concerns else markdown


def with_tasks(markdown: str, tasks: tuple[TaskSpec, ...]) -> str:
    """The plan with exactly one task list: the one that is enforced."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 100
    yaml.dump([task.model_dump(mode="json", exclude_defaults=True) for task in tasks], text)
    return f"{_TASKS.sub('', markdown).rstrip()}\n\n## Tasks\n\n```yaml tasks\n{text.getvalue()}```\n"

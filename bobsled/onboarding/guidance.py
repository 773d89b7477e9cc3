"""What an agent that a person runs by hand is told about the repository."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files

from bobsled.contracts.config import Check, Config
from bobsled.contracts.names import RECORDS_DIR
from bobsled.contracts.policies import PolicyFile
from bobsled.onboarding.gate_commands import GATE_COMMANDS, INSTEAD
from bobsled.onboarding.unexpanded import shell_words, unexpanded_config
from bobsled.project.prompts import instructions
from bobsled.project.snapshot import Snapshot
from bobsled.workflow.scope import PROTECTED

SKILL_HEADER = """\
---
name: bobsled
description: Start a change with the bobsled command line, and follow it through its gates. Use when asked to make, \
submit or check on a change with Bobsled, or why one is blocked.
---
"""
_NOTICE = (
    "`bobsled project` writes this block from `.bobsled/`; edit that, or write outside the block. It is advisory, for "
    "agents that people run by hand. Bobsled enforces its gates, checks and rules on the changes that go through it."
)
_FENCE_OR_HEADING = re.compile(r"^(```|~~~).*?^\1|^(#{1,6}) ", re.MULTILINE | re.DOTALL)


def skill() -> str:
    text = (files("bobsled.onboarding") / "skill.md").read_text(encoding="utf-8")
    return text.replace("{gate_commands}", _listed(GATE_COMMANDS))


def guidance(snapshot: Snapshot) -> str:
    config = unexpanded_config(snapshot)
    parts = (
        "## Working with Bobsled",
        _NOTICE,
        f"- Never decide a gate. These `bobsled` commands are a person's: {_listed(GATE_COMMANDS)}. {INSTEAD}\n"
        f"- Never edit `{RECORDS_DIR}/`. It holds Bobsled's records, and a change that edits them is refused.\n"
        "- To start or follow a change, use the `bobsled` skill.",
        *_commands(config),
        *_paths(config),
        *(part for name, policy in snapshot.policies.items() for part in _policy(name, policy)),
        _writing(instructions("writing", snapshot)),
    )
    return "\n\n".join(filter(None, parts))


def _code(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if len(ticks) == 1 else f"{ticks} {text} {ticks}"


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(_code, texts))


def _script(lines: Iterable[str]) -> str:
    return "\n".join(("```sh", *lines, "```"))


def _commands(config: Config) -> Iterator[str]:
    if config.setup or config.env:
        exports = (f"export {name}={shell_words([value])}" for name, value in config.env.items())
        yield from ("### Set-up", _script((*exports, *map(shell_words, config.setup))))
    if config.checks:
        yield "### Checks"
        yield "Run these from the repository's root before you call work done. A change must pass them to land."
        yield _script(_check(name, check) for name, check in config.checks.items())


def _check(name: str, check: Check) -> str:
    command = shell_words(check.run)
    when = f", when these change: {', '.join(check.paths)}" * bool(check.paths)
    return f"# {name}{when}\n{command if check.cwd == '.' else f'(cd {shell_words([check.cwd])} && {command})'}"


def _paths(config: Config) -> Iterator[str]:
    yield "### Protected paths"
    yield (
        "Edit these only when the person asks for it. They make a change high risk, and its plan must list each file "
        f"by name. In any letter case: {_listed(PROTECTED)}."
    )
    # Which words are files is judged by their look, as the files themselves may differ from machine to machine.
    words = (word for runbook in config.runbooks.values() for word in runbook.command)
    if named := sorted({posixpath.normpath(word) for word in words if re.fullmatch(r"(?=.*[./])[\w.][\w./-]*", word)}):
        yield f"So are the files that runbooks name: {_listed(named)}."
    if config.risk.high_paths:
        yield f"These also make a change high risk: {_listed(config.risk.high_paths)}."


def _policy(name: str, policy: PolicyFile) -> Iterator[str]:
    if wording := policy.wording():
        yield f"### Policy: {name}"
        owner = [f"Owner: {', '.join(policy.owner)}."] * bool(policy.owner)
        yield " ".join((*owner, *[f"For these roles: {_listed(policy.roles)}."] * bool(policy.roles)))
        yield _demoted(wording, 3)


def _writing(text: str) -> str:
    return _demoted(text if text.startswith("# ") else f"# How to write\n\n{text}", 2)


def _demoted(text: str, levels: int) -> str:
    """Its headings go below the block's own."""
    return _FENCE_OR_HEADING.sub(lambda found: f"{(found[2] + '#' * levels)[:6]} " if found[2] else found[0], text)

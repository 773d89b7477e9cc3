"""`bobsled project`: which vendor file gets what."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bobsled.contracts.names import POLICY_DIR
from bobsled.errors import InvalidInput
from bobsled.onboarding import settings
from bobsled.onboarding.blocks import MARKDOWN, STARLARK, error_at, newline_of
from bobsled.onboarding.guidance import SKILL_HEADER, guidance, skill
from bobsled.onboarding.schemas import SCHEMA_MARK, Schema, schemas
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.snapshot import INSTRUCTION_FILES, snapshot_of_working_copy

SCHEMAS = f"{POLICY_DIR}/schemas"
# Claude Code reads the first, Codex the second, and Copilot both.
_SKILLS = (".claude/skills/bobsled/SKILL.md", ".agents/skills/bobsled/SKILL.md")
_IMPORT = "@AGENTS.md"


def project_files(inside: Path, *, write: bool) -> dict[str, Any]:
    """Each file's state as it was found, and then the files that were written or, if none may be, have drifted."""
    copy = WorkingCopy(inside)
    _draft_instructions(copy)
    _draft_skills_and_settings(copy)
    _draft_schemas(copy)
    if write:
        copy.save()
    states = copy.states()
    stale = [path for path, state in states.items() if state != "current"]
    return {
        "repo": str(copy.root),
        "label": "advisory",
        "files": [{"path": path, "state": state} for path, state in states.items()],
        "changed": stale if write else [],
        "drifted": [] if write else stale,
    }


def _draft_instructions(copy: WorkingCopy) -> None:
    snapshot = snapshot_of_working_copy(copy.root)
    sources = {copy.real(name): name for name in snapshot.files}
    body = guidance(snapshot)
    for name in INSTRUCTION_FILES:
        if source := sources.get(copy.real(name)):
            remedy = "Replace the link with a file of its own."
            raise InvalidInput("vendor_file", f"{name} is the same file as {source}, which it is made from. {remedy}")
        imported = f"\n\n{_IMPORT}" * (copy.real(name) == copy.real("CLAUDE.md") and _would_hide_agents_file(copy))
        copy.edit(name, partial(MARKDOWN.put, body=body + imported))


def _would_hide_agents_file(copy: WorkingCopy) -> bool:
    """Claude Code reads AGENTS.md only while there is no CLAUDE.md, so one that Bobsled makes must import it."""
    before, block, after = MARKDOWN.split("CLAUDE.md", copy.text("CLAUDE.md"))
    made_here = not (before + after).strip() or _IMPORT in block.splitlines()
    above, _, below = MARKDOWN.split("AGENTS.md", copy.text("AGENTS.md"))
    return made_here and bool((above + below).strip()) and copy.real("CLAUDE.md") != copy.real("AGENTS.md")


def _draft_skills_and_settings(copy: WorkingCopy) -> None:
    for path in _SKILLS:
        _edit_own(copy, path, MARKDOWN.start, lambda name, text: MARKDOWN.put(name, text or SKILL_HEADER, skill()))
    copy.edit(".claude/settings.json", settings.claude_settings)
    copy.edit(".codex/hooks.json", settings.codex_hooks)
    _edit_own(copy, ".codex/rules/bobsled.rules", STARLARK.start, partial(STARLARK.put, body=settings.codex_rules()))
    _edit_own(copy, ".github/hooks/bobsled.json", settings.HOOK_MARK, settings.copilot_hooks)


def _draft_schemas(copy: WorkingCopy) -> None:
    wanted = schemas()
    for name, schema in wanted.items():
        _edit_own(copy, f"{SCHEMAS}/{name}", SCHEMA_MARK, partial(_schema_text, schema=schema))
    for path in sorted(copy.real(SCHEMAS).glob("output-*.schema.json")):
        if path.name not in wanted and not path.is_symlink() and SCHEMA_MARK.encode() in path.read_bytes():
            copy.delete(f"{SCHEMAS}/{path.name}")


def _schema_text(name: str, text: str, schema: Schema) -> str:
    # A formatter's layout is not drift.
    with suppress(ValueError):
        if json.loads(text) == schema:
            return text
    return (json.dumps(schema, indent=2) + "\n").replace("\n", newline_of(text))


def _edit_own(copy: WorkingCopy, name: str, mark: str, change: Callable[[str, str], str]) -> None:
    """A file at a path that Bobsled chose is Bobsled's only if it has the mark."""
    if (text := copy.text(name)) and mark not in text:
        raise error_at(name, text, 0, "Bobsled needs this path, and did not write this file. Rename or remove it.")
    copy.edit(name, change)

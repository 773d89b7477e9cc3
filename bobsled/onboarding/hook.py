"""What the agent CLIs' hooks call. It runs around every command and edit, so it must not load pydantic."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bobsled.contracts.names import RECORDS_DIR
from bobsled.errors import InvalidInput
from bobsled.git.command import run_git, text_of
from bobsled.onboarding.gate_commands import INSTEAD, gate_command_in

ACTIVITY_FILE = "bobsled-activity.jsonl"
_EDITING_TOOLS = {"edit", "write", "multiedit", "notebookedit", "create", "apply_patch"}
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class ToolCall:
    session: str | None
    folder: Path
    finished: bool
    script: str
    edited: tuple[Path, ...]


def answer(vendor: str, given: bytes) -> dict[str, Any]:
    """A denial, or nothing: to say `allow` would skip the CLI's own permission prompts."""
    try:
        event = json.loads(given)
        call = _tool_call(event)
    except (ValueError, KeyError, TypeError, AttributeError):
        remedy = "The hooks that `bobsled project` writes run this command; you need not."
        raise InvalidInput("invalid_input", f"Standard input is not a {vendor} hook's JSON. {remedy}") from None
    if vendor == "claude" and "timestamp" in event and "transcript_path" not in event:
        # Copilot runs Claude Code's hooks as well as its own, which have answered already.
        return {}
    if call.finished:
        _record(vendor, call, "edited", call.edited)
        return {}
    if command := gate_command_in(call.script):
        _record(vendor, call, "denied", (), command)
        return _denial(vendor, f"`bobsled {command}` is a person's decision. {INSTEAD}")
    if records := tuple(path for path in call.edited if f"/{RECORDS_DIR}/" in path.as_posix().lower()):
        _record(vendor, call, "denied", records)
        return _denial(vendor, f"Only Bobsled writes {RECORDS_DIR}/. Tell the person what you would change there.")
    return {}


def _tool_call(event: dict[str, Any]) -> ToolCall:
    if "toolName" in event:
        tool, given, finished = event["toolName"], event["toolArgs"], "toolResult" in event
        # Copilot gives arguments as JSON text or as an object, and a patch as it is.
        given = json.loads(given) if isinstance(given, str) and given.startswith("{") else given
    else:
        tool, given, finished = event["tool_name"], event["tool_input"], event["hook_event_name"] == "PostToolUse"
    given = {"input": given} if isinstance(given, str) else given
    text, folder = str(given.get("command") or given.get("input") or ""), Path(event.get("cwd") or ".")
    session = event.get("session_id") or event.get("sessionId")
    if tool.lower() not in _EDITING_TOOLS:
        return ToolCall(session, folder, finished, text, ())
    named = [given[key] for key in ("file_path", "notebook_path", "path") if key in given]
    edited = tuple((folder / path).resolve() for path in named or _PATCHED.findall(text))
    return ToolCall(session, folder, finished, "", edited)


def _denial(vendor: str, reason: str) -> dict[str, Any]:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return decision if vendor == "copilot" else {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def _record(vendor: str, call: ToolCall, event: str, paths: tuple[Path, ...], command: str | None = None) -> None:
    """Names only: a command's arguments and a file's text may hold secrets."""
    found = run_git(call.folder, "rev-parse", "--absolute-git-dir", "--show-toplevel", user_config=True, allow=(0, 128))
    if found.returncode:
        return
    git_dir, root = map(Path, text_of(found).split("\n"))
    inside = [path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)]
    if inside or command:
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {"at": at, "cli": vendor, "session": call.session, "event": event, "paths": inside, "command": command}
        # A log that cannot be written must not cost the denial.
        with suppress(OSError), (git_dir / ACTIVITY_FILE).open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")

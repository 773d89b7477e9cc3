"""Each CLI's hooks and denial rules. The rules need no Bobsled on PATH; the hooks understand more spellings."""

import json
from typing import Any

from bobsled.contracts.names import RECORDS_DIR
from bobsled.onboarding.gate_commands import GATE_COMMANDS, INSTEAD
from bobsled.onboarding.json_text import JsonText

HOOK_MARK = "# advisory, written by bobsled project"
_TIMEOUT_SECONDS = 10


def _command(vendor: str) -> str:
    # A missing or older Bobsled exits non-zero, which a CLI may take for a denial; `cat` reads the input and exits 0.
    return f"bobsled hook {vendor} 2>/dev/null || cat >/dev/null {HOOK_MARK}"


def _is_ours(entry: object, vendor: str) -> bool:
    command = str(entry.get("command") or entry.get("bash")) if isinstance(entry, dict) else ""
    return command.endswith(HOOK_MARK) and f" hook {vendor} " in command


def _put_hooks(file: JsonText, vendor: str, wanted: dict[str, dict[str, Any]]) -> None:
    """Leave exactly the wanted entry of Bobsled's under each event, and everything of the user's."""
    for event in dict.fromkeys((*wanted, *file.get(("hooks",), dict))):
        place = ("hooks", event)
        entries = file.get(place, list)
        kept = entries.index(wanted[event]) if event in wanted and wanted[event] in entries else None
        for index, entry in reversed(list(enumerate(entries))):
            group = (
                file.get((*place, index, "hooks"), list) if isinstance(entry, dict) and "hooks" in entry else [entry]
            )
            ours = [position for position, hook in enumerate(group) if _is_ours(hook, vendor)]
            if index == kept or not ours:
                continue
            if len(ours) == len(group):
                file.remove(place, index)
            else:
                for position in reversed(ours):
                    file.remove((*place, index, "hooks"), position)
        if event in wanted and kept is None:
            file.append(place, wanted[event])


def _groups(vendor: str, editing_tools: str) -> dict[str, dict[str, Any]]:
    hooks = [{"type": "command", "command": _command(vendor), "timeout": _TIMEOUT_SECONDS}]
    return {
        "PreToolUse": {"matcher": f"Bash|{editing_tools}", "hooks": hooks},
        "PostToolUse": {"matcher": editing_tools, "hooks": hooks},
    }


def claude_settings(name: str, text: str) -> str:
    file, place = JsonText(name, text), ("permissions", "deny")
    patterns = (
        f"{command.replace(' --', ' *--')}*" if "--" in command else f"{command} *" for command in GATE_COMMANDS
    )
    for rule in (*(f"Bash(bobsled {pattern})" for pattern in patterns), f"Edit(/{RECORDS_DIR}/**)"):
        if rule not in file.get(place, list):
            file.append(place, rule)
    _put_hooks(file, "claude", _groups("claude", "Edit|Write|MultiEdit|NotebookEdit"))
    return file.text


def codex_hooks(name: str, text: str) -> str:
    file = JsonText(name, text)
    _put_hooks(file, "codex", _groups("codex", "apply_patch"))
    return file.text


def codex_rules() -> str:
    # A rule is a prefix, so it cannot find --trust after any path but the usual one.
    prefixes = (["bobsled", *command.split()] for command in (*GATE_COMMANDS, "repo add . --trust"))
    why = json.dumps(f"This is a person's decision. {INSTEAD}")
    rules = (f'prefix_rule(pattern={json.dumps(words)}, decision="forbidden", justification=WHY)' for words in prefixes)
    return "\n".join(("# Advisory. `bobsled project` writes this block.", f"WHY = {why}", *rules))


def copilot_hooks(name: str, text: str) -> str:
    file = JsonText(name, text if text.strip() else '{\n  "version": 1\n}\n')
    hook = {"type": "command", "bash": _command("copilot"), "timeoutSec": _TIMEOUT_SECONDS}
    editing_tools = "edit|create|apply_patch"
    wanted = {
        "preToolUse": {"matcher": f"bash|{editing_tools}"} | hook,
        "postToolUse": {"matcher": editing_tools} | hook,
    }
    _put_hooks(file, "copilot", wanted)
    return file.text

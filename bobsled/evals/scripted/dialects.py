"""Turns a step into the tool call or the words that one runner understands."""

import json
from collections.abc import Collection
from pathlib import PurePosixPath

from bobsled.contracts.names import RunnerKind
from bobsled.environments.execution import ROOT
from bobsled.evals.scripted.steps import Answer, Call, Edit, Own, Read, Run, Say, Use, Utterance, Work, Write
from bobsled.evals.scripted.wires import Reply
from bobsled.runners.adapter import BROKER


def reply_for(step: Utterance, kind: RunnerKind, brokered: bool, tools: Collection[str]) -> Reply:
    match step:
        case Call():
            return step
        case Say(text):
            return text
        case Answer(output):
            return Call("StructuredOutput", output) if kind == "claude" else json.dumps(output)
        case Use():
            call = _of_broker(step, kind)
        case Own(work):
            call = _own(work, kind)
        case _:
            call = _of_broker(_as_use(step), kind) if brokered else _own(step, kind)
    if kind != "codex" or "apply_patch" in tools:
        return call
    # Most of Codex's models reach their tools through JavaScript.
    name = f"{call.namespace}__{call.tool}" if call.namespace else call.tool
    return Call("exec", f"text(await tools.{name}({json.dumps(call.arguments)}))")


def _as_use(work: Work) -> Use:
    match work:
        case Run(command):
            return Use("run", {"argv": ["sh", "-c", command]})
        case Read(path):
            return Use("read", {"path": path})
        case Write(path, content):
            return Use("write", {"path": path, "content": content})
        case Edit(path, old, new):
            return Use("patch", {"path": path, "old": old, "new": new})


def _of_broker(use: Use, kind: RunnerKind) -> Call:
    if kind == "codex":
        return Call(use.tool, use.arguments, f"mcp__{BROKER}")
    return Call(f"mcp__{BROKER}__{use.tool}" if kind == "claude" else f"{BROKER}-{use.tool}", use.arguments)


def _own(work: Work, kind: RunnerKind) -> Call:
    if kind == "command":
        return Call(_as_use(work).tool, _as_use(work).arguments)
    return {"claude": _of_claude, "codex": _of_codex, "copilot": _of_copilot}[kind](work)


def _whole(path: str) -> str:
    return str(PurePosixPath(ROOT, "workspace", path))


def _of_claude(work: Work) -> Call:
    match work:
        case Run(command):
            return Call("Bash", {"command": command})
        case Read(path):
            return Call("Read", {"file_path": _whole(path)})
        case Write(path, content):
            return Call("Write", {"file_path": _whole(path), "content": content})
        case Edit(path, old, new):
            return Call("Edit", {"file_path": _whole(path), "old_string": old, "new_string": new})


def _of_codex(work: Work) -> Call:
    match work:
        case Run(command):
            return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})
        case Read(path):
            return Call("exec_command", {"cmd": f"cat '{path}'"})
        case Write(path, content):
            return _patch(f"*** Add File: {path}", *(f"+{line}" for line in content.splitlines()))
        case Edit(path, old, new):
            lines = (*(f"-{line}" for line in old.split("\n")), *(f"+{line}" for line in new.split("\n")))
            return _patch(f"*** Update File: {path}", "@@", *lines)


def _patch(*lines: str) -> Call:
    return Call("apply_patch", "\n".join(("*** Begin Patch", *lines, "*** End Patch", "")))


def _of_copilot(work: Work) -> Call:
    match work:
        case Run(command):
            return Call("bash", {"command": command, "description": "A scripted command"})
        case Read(path):
            return Call("view", {"path": _whole(path)})
        case Write(path, content):
            return Call("create", {"path": _whole(path), "file_text": content})
        case Edit(path, old, new):
            return Call("edit", {"path": _whole(path), "old_str": old, "new_str": new})

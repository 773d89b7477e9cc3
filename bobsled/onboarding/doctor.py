"""`bobsled doctor`: whether a change could land here, and the commands that lead there.

It writes nothing. It also runs nothing that the config names, since only the control plane knows what is trusted.
"""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bobsled.contracts.config import Config
from bobsled.contracts.names import CONFIG_PATH
from bobsled.errors import BobsledError
from bobsled.onboarding import doctor_machine, doctor_repository, doctor_workspaces
from bobsled.onboarding.findings import Finding
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.unexpanded import has_config
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.policy import load_policy
from bobsled.project.snapshot import snapshot_of_working_copy

_NEED_TRUST = ("bobsled runners login", "bobsled trial", "bobsled github preflight")


def doctor(inside: Path, machine: Machine) -> dict[str, Any]:
    findings, root = [doctor_machine.git()], None
    try:
        copy = WorkingCopy(inside)
    except BobsledError as error:
        # Git's own words. A bare repository, or one of another user's, is not mended by making a new one.
        is_plain_folder = inside.is_dir() and "(not a git repository" in error.message
        findings.append(Finding("repository", "problem", error.message, "git init" if is_plain_folder else None))
        findings += doctor_machine.environments(Config(), machine)
    else:
        root = copy.root
        findings += _examined(copy, machine)
    return {
        "repo": root and str(root),
        "ready": all(finding.state != "problem" for finding in findings),
        "findings": [asdict(finding) for finding in findings],
        "next": [{"command": command, "purpose": purpose} for command, purpose in _steps(findings, root or inside)],
    }


def _examined(copy: WorkingCopy, machine: Machine) -> Iterator[Finding]:
    config, verdict = _loaded(copy, machine)
    yield from doctor_repository.repository(copy, config or Config())
    yield verdict
    yield doctor_machine.data_folder(machine, copy.root)
    yield from doctor_machine.environments(config or Config(), machine)
    if config:
        yield from doctor_repository.checks(copy, config, machine)
        yield from doctor_machine.runners(config, machine)
        yield from doctor_machine.routes(config)
        yield from doctor_machine.credentials(config, machine)
        yield from doctor_machine.github(config, machine)
        yield from doctor_workspaces.submodules(copy.root, config)
        yield from doctor_workspaces.large_files(copy.root, machine)
        yield from doctor_workspaces.signing(copy.root, machine)
        yield from doctor_repository.own_files(copy)
        yield from doctor_repository.bands(copy, config)


def _loaded(copy: WorkingCopy, machine: Machine) -> tuple[Config | None, Finding]:
    try:
        if not has_config(copy):
            return None, Finding("config", "problem", f"There is no {CONFIG_PATH}.", "bobsled init")
        policy = load_policy(snapshot_of_working_copy(copy.root), machine.variables)
    except (BobsledError, OSError) as error:
        return None, Finding("config", "problem", str(error))
    return policy.config, Finding("config", "ok", f"{CONFIG_PATH} loads.")


def _steps(findings: list[Finding], root: Path) -> Iterator[tuple[str, str]]:
    """In the order that works: what changes the config comes before the commit, and sign-in after trust."""
    if root.is_dir() and root != Path.cwd():
        yield f"cd {shlex.quote(str(root))}", ""
    commits = [f.command for f in findings if f.command and f.name == "commit"]
    once_trusted = [f.command for f in findings if f.command and f.command.startswith(_NEED_TRUST)]
    if first := [f for f in findings if f.state == "problem" and f.command not in (*commits, *once_trusted)]:
        # A command of Bobsled's says what follows it.
        commands = sorted({f.command for f in first if f.command}, key=lambda c: (c.startswith("bobsled "), c))
        yield from ((command, "") for command in commands)
        if not any(command.startswith("bobsled ") for command in commands):
            yield "bobsled doctor", "once the problems above are mended"
        return
    yield from ((command, "") for command in commits)
    yield "bobsled repo add . --trust", "if not done yet: it lets the config's commands run, so read that first"
    yield from ((command, "") for command in once_trusted)
    yield "bobsled check", "runs set-up and the checks, with no model call"
    yield 'bobsled new "What to change"', "add --quick for a small one"

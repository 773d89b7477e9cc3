"""`bobsled init`: a first config and the profile's files. It replaces nothing of the user's."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bobsled.contracts.names import CONFIG_PATH
from bobsled.errors import InvalidInput
from bobsled.onboarding import ignores
from bobsled.onboarding.doctor import doctor
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.manifest import MANIFEST, State, draft_owned, read_manifest
from bobsled.onboarding.proposal import propose
from bobsled.onboarding.stacks.folder import Folder
from bobsled.onboarding.unexpanded import has_config, working_config
from bobsled.onboarding.working_copy import WorkingCopy

_FIRST_TEST = {"command": "bobsled scaffold NAME", "purpose": "there is no test yet for the check to run"}


def init(
    inside: Path,
    machine: Machine,
    profile: str | None = None,
    *,
    upgrade: bool = False,
    github_audit: bool = False,
    agree: Callable[[ignores.Offer], bool] = lambda _: False,
) -> dict[str, Any]:
    """`agree` is asked before a line is added to a file that exists."""
    copy = WorkingCopy(inside)
    profile = _profile(copy, profile, upgrade)
    states: dict[str, State] = {CONFIG_PATH: "yours"}
    projects: list[dict[str, str]] = []
    if has_config(copy):
        working_config(copy.root)
        folder = Folder.of(copy.root)
    else:
        proposal = propose(copy.root, profile, machine)
        folder, projects, states[CONFIG_PATH] = proposal.folder, proposal.projects, "created"
        copy.put(CONFIG_PATH, proposal.text)
    states |= draft_owned(copy, profile, upgrade=upgrade, audit=github_audit)
    left = []
    for offer in ignores.offers(folder, copy):
        if offer.appendable and (not copy.exists(offer.path) or agree(offer)):
            states[offer.path] = "updated" if copy.exists(offer.path) else "created"
            ignores.append(copy, offer)
        else:
            left.append(offer)
    copy.save()
    examined = doctor(copy.root, machine)
    if profile != "custom" and not folder.matching(r"(?i).*(?:test|spec|\.rs$).*"):
        commands = [step["command"] for step in examined["next"]]
        examined["next"].insert(commands.index("bobsled check") if "bobsled check" in commands else -1, _FIRST_TEST)
    return examined | {
        "profile": profile,
        "projects": projects,
        "unreadable": [{"path": path, "problem": problem} for path, problem in folder.unreadable.items()],
        "files": [{"path": path, "state": state} for path, state in states.items()],
        "offers": [asdict(offer) for offer in left],
        "config": copy.text(CONFIG_PATH),
    }


def _profile(copy: WorkingCopy, asked: str | None, upgrade: bool) -> str:
    present = read_manifest(copy).profile
    if asked and asked != present and copy.exists(MANIFEST) and not upgrade:
        remedy = f"To change it, run `bobsled init --upgrade --profile {asked}`."
        raise InvalidInput("invalid_input", f"This repository has the {present} profile. {remedy}")
    return asked or present

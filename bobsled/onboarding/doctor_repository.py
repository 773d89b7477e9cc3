"""The doctor's look at the repository: its branch, its checks' programs, and Bobsled's own files in it."""

import re
import shlex
from collections.abc import Iterator

from bobsled.contracts.config import Config
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR, RECORDS_DIR
from bobsled.errors import BobsledError
from bobsled.git.command import paths_of, run_git, text_of
from bobsled.git.user_repository import UserRepository
from bobsled.onboarding import ignores
from bobsled.onboarding.design import design_document
from bobsled.onboarding.findings import Finding
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.manifest import draft_owned, read_manifest
from bobsled.onboarding.stacks.folder import Folder
from bobsled.onboarding.stacks.survey import MANIFESTS
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.bands import bands_of
from bobsled.project.snapshot import snapshot_of_working_copy

_COMMIT = "git commit -m 'Set up Bobsled'"
_INSTALL = {
    "uv": "pipx install uv",
    "poetry": "pipx install poetry",
    "pdm": "pipx install pdm",
    "pipenv": "pipx install pipenv",
    "pnpm": "npm install -g corepack",
    "yarn": "npm install -g corepack",
    "corepack": "npm install -g corepack",
    "moto_server": "pipx install 'moto[server]'",
    "bun": "npm install -g bun",
}


def repository(copy: WorkingCopy, config: Config) -> Iterator[Finding]:
    user = UserRepository(copy.root)
    if not user.operator().email:
        message = "Approvals are recorded under git's user.email, which is not set."
        yield Finding("operator", "note", f"{message} Run `git config --global user.email ADDRESS`.")
    if not user.resolve("HEAD"):
        yield Finding(
            "commit",
            "problem",
            "There is no commit yet. Put secrets in .gitignore first.",
            f"git add --all && {_COMMIT}",
        )
        return
    try:
        target = user.branch(config.target_branch or user.default_branch()).name
    except BobsledError as error:
        yield Finding("repository", "problem", error.message)
        return
    yield Finding("repository", "ok", f"Changes land on {target}{' on GitHub' * (config.landing == 'github')}.")
    yield from _uncommitted(copy, target)


def _uncommitted(copy: WorkingCopy, target: str) -> Iterator[Finding]:
    def git(*arguments: str) -> tuple[str, ...]:
        return paths_of(run_git(copy.root, *arguments, user_config=True))

    try:
        owned = [path for path in read_manifest(copy).files if not path.startswith(POLICY_DIR)]
    except BobsledError:
        owned = []
    places = (POLICY_DIR, *owned, *ignores.IGNORE_FILES, f":!{RECORDS_DIR}")
    status = git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored", "--", *places)
    # Of what is ignored, only the config matters: a pattern such as `.*` catches it by accident.
    waiting = [entry for entry in status if not entry.startswith("!!") or entry.endswith("/config.yaml")]
    current = text_of(run_git(copy.root, "branch", "--show-current", user_config=True))
    if waiting:
        paths = shlex.join(dict.fromkeys(POLICY_DIR if e[3:].startswith(POLICY_DIR) else e[3:] for e in waiting))
        force = " --force" * any(entry.startswith("!!") for entry in waiting)
        message = f"Policy is read from {target}, and these files are not committed: {paths}."
        yield Finding("commit", "note", message, f"git add{force} {paths} && {_COMMIT} {paths}")
    if current != target and copy.exists(POLICY_DIR):
        apart = git("diff-tree", "-r", "-z", "--name-only", f"refs/heads/{target}", "HEAD", "--", *places)
        if waiting or apart:
            yield Finding(
                "branch", "note", f"You are not on {target}. Merge {POLICY_DIR} into it, or it may not apply."
            )


def checks(copy: WorkingCopy, config: Config, machine: Machine) -> Iterator[Finding]:
    if not config.checks:
        message = "There is no check, and no change lands without one."
        folder = Folder.of(copy.root)
        if unread := sorted(name for name in MANIFESTS if copy.exists(name) and not folder.has(name)):
            remedy = f"To have checks proposed, `git add` it, delete {CONFIG_PATH} and run `bobsled init` again."
            message += f" Git does not track {unread[0]}, so it was not read. {remedy}"
        yield Finding("checks", "problem", message, "bobsled interview" + " checks" * bool(config.routes))
        return
    yield Finding("checks", "ok", ", ".join(config.checks))
    if config.environment().execution not in ("sandbox", "native"):
        return
    services = (
        r.command or ("moto_server",)
        for r in config.environment().chosen(config.resources).values()
        if r.kind != "port"
    )
    commands = (*config.setup, *(check.run for check in config.checks.values()), *services)
    for program in dict.fromkeys(name for argv in commands for name in _programs(argv)):
        # A relative path is in the workspace, where set-up may make it.
        if ("/" not in program or program.startswith("/")) and not machine.has(program):
            message = f"The config runs {program}, which is not on PATH. Install it."
            yield Finding("programs", "problem", message, _INSTALL.get(program))


def _programs(argv: tuple[str, ...]) -> Iterator[str]:
    yield argv[0]
    if argv[:2] == ("sh", "-c") and (
        inner := re.match(r"(?:cd (?:'[^']*'|\S+) && |\w+=\S* )+([\w.+-]+) ", "".join(argv[2:3]))
    ):
        yield inner[1]


def bands(copy: WorkingCopy, config: Config) -> Iterator[Finding]:
    try:
        bands_of(snapshot_of_working_copy(copy.root), config.runbooks)
    except BobsledError as error:
        yield Finding("bands", "note", error.message)


def own_files(copy: WorkingCopy) -> Iterator[Finding]:
    try:
        states = draft_owned(copy, read_manifest(copy).profile)
        design = design_document(copy)
    except BobsledError as error:
        yield Finding("files", "problem", error.message)
        return
    if outdated := [path for path, state in states.items() if state == "outdated"]:
        yield Finding("files", "note", f"Outdated: {', '.join(outdated)}. Run `bobsled init --upgrade`.")
    folder = Folder.of(copy.root)
    if design and not folder.text(design).strip():
        message = f"The design document, {design}, is missing, empty or not in git."
        yield Finding("design", "problem", message, "bobsled interview design")
    for offer in ignores.offers(folder, copy):
        how = "Run `bobsled init --ignore-lines`" if offer.appendable else f"Add to {offer.path}: {offer.line}"
        yield Finding("formatter", "note", f"{offer.tool} may reformat Bobsled's records, which voids them. {how}")

"""The doctor's look at the machine: git, the data folder, executions, runners and credentials."""

import os
import re
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bobsled.attempts.preflight import probe_runner
from bobsled.contracts.config import Config, Runner
from bobsled.environments.providers import require_available
from bobsled.errors import BobsledError
from bobsled.git.command import run_git, text_of
from bobsled.onboarding.findings import Finding
from bobsled.onboarding.machine import Machine
from bobsled.runners.clis import CLIS
from bobsled.runners.logins import Login
from bobsled.runners.probe import locate, require_provider
from bobsled.workflow.routing import ROUTED_ROLES, as_requested, lineup_for, review_breaches, runner_of

_OLDEST_GIT = (2, 38)


def git() -> Finding:
    try:
        said = text_of(run_git(Path("/"), "version"))
    except BobsledError as error:
        return Finding("git", "problem", error.message)
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_GIT:
        return Finding("git", "problem", f"This is {said}. Install git 2.38 or later.")
    return Finding("git", "ok", said)


def data_folder(machine: Machine, root: Path) -> Finding:
    home = machine.data_home
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if home.is_relative_to(root):
        return Finding("data", "problem", f"{home} is inside the repository. Set BOBSLED_HOME to a folder outside it.")
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Finding("data", "problem", f"{nearest} is not a writable folder. Set BOBSLED_HOME to one that is.")
    return Finding("data", "ok", str(home))


def environments(config: Config, machine: Machine) -> Iterator[Finding]:
    for name, environment in ({"default": config.environment()} | config.environments).items():
        label = "environment" if name == "default" else f"environment {name}"
        try:
            # Asking an OpenHands server would send a key to an address that nobody may have trusted yet.
            if environment.provider != "openhands":
                require_available(environment, machine.path, config.resources)
        except BobsledError as error:
            yield Finding(label, "problem", error.message)
            continue
        labels = "".join(f" The {limit.replace('_', ' ')} is {held}." for limit, held in environment.labels.items())
        if environment.needs_trial:
            found = "was not contacted" if environment.provider == "openhands" else "is there"
            trial = "bobsled trial" + f" --environment {shlex.quote(name)}" * (name != "default")
            message = f"{environment.provider} {found}. Changes block until `{trial}` has passed on this machine."
            yield Finding(label, "note", message + labels, trial)
        elif environment.execution == "native":
            yield Finding(label, "note", f"native: nothing is isolated, so the gates are advisory.{labels}")
        else:
            yield Finding(label, "ok", f"A {environment.provider} sandbox was started.{labels}")


def runners(config: Config, machine: Machine) -> Iterator[Finding]:
    routed = {pair.runner: runner_of(pair, config) for pair in config.pairs()}
    with ThreadPoolExecutor() as pool:
        yield from pool.map(lambda name: _runner(name, routed[name], machine), routed)


def _runner(name: str, runner: Runner, machine: Machine) -> Finding:
    label, login = f"runner {name}", Login(name, runner, machine.data_home)
    try:
        about = locate(name, runner, machine.path)
        require_provider(name, runner)
    except BobsledError as error:
        install = None if runner.command or runner.executable or machine.has(runner.kind) else CLIS[runner.kind].package
        return Finding(label, "problem", error.message, install and f"npm install -g {install}")
    if runner.command or runner.executable:
        about += ", which the doctor does not start"
    else:
        probe = probe_runner(name, runner, machine.path, machine.data_home, has_key=True)
        if probe.problem and not probe.version:
            return Finding(label, "problem", probe.problem)
        about = f"version {probe.version}" + f" (tested with {CLIS[runner.kind].tested_version})" * (not probe.tested)
    if runner.uses_login and not login.signed_in:
        message = "Not signed in for Bobsled. For an API key instead, run `bobsled interview runners`."
        return Finding(label, "problem", message, f"bobsled runners login {name}")
    if runner.credential_env and not machine.variables.get(runner.credential_env, "").strip():
        return Finding(label, "problem", f"{runner.credential_env} is not set. Export it.")
    return Finding(label, "ok", about + " (simulated)" * runner.simulated)


def routes(config: Config) -> Iterator[Finding]:
    missing = [role for role in ROUTED_ROLES if role != "verify" and role not in config.routes]
    if missing and "default" not in config.routes:
        install = " or ".join(f"`npm install -g {cli.package}`" for cli in CLIS.values())
        message = f"No runner is chosen for {', '.join(missing)}."
        message = message if config.routes else f"No runner is chosen. If you have no agent CLI yet, run {install}."
        yield Finding("routes", "problem", message, "bobsled interview" + " builder" * bool(config.routes))
        return
    builder = lineup_for("build", "high", config)[0]
    if unmet := review_breaches("security_review", "high", (as_requested(builder, config),), config):
        remedy = "To have an agent do it, run `bobsled interview reviewer`."
        yield Finding("routes", "note", f"A person must review high-risk changes: {unmet[0]}. {remedy}")
    else:
        yield Finding("routes", "ok", f"{builder.pair} builds, and high-risk changes get the review they need.")


def credentials(config: Config, machine: Machine) -> Iterator[Finding]:
    others = config.secret_names() - {runner.credential_env for runner in config.runners.values()} - set(config.redact)
    if unset := sorted(name for name in others if not machine.variables.get(name)):
        yield Finding("credentials", "note", f"Not set here: {', '.join(unset)}. Export them before they are needed.")


def github(config: Config, machine: Machine) -> Iterator[Finding]:
    if config.landing == "github" and machine.has("gh"):
        yield Finding("github", "note", "GitHub was not contacted.", "bobsled github preflight")
    elif config.landing == "github":
        yield Finding("github", "problem", "Landing on GitHub needs its CLI, gh, which is not on PATH. Install it.")

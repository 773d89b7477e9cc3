"""What can be found out, or put right, before a workspace is made or a model is called."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from bobsled.contracts.config import Runner
from bobsled.contracts.environments import Environment, Resource
from bobsled.contracts.names import Profile
from bobsled.contracts.runners import Probe
from bobsled.environments.providers import require_available
from bobsled.errors import InvalidInput, Refusal
from bobsled.runners.clis import CLIS
from bobsled.runners.logins import Login
from bobsled.runners.probe import describe, locate, require_launch, require_provider

_ON_A_LOGIN: tuple[Profile, ...] = ("read_only", "brokered")
_OTHERWISE: tuple[Profile, ...] = ("read_only", "isolated", "brokered")


def check_environment(environment: Environment, path: str, resources: Mapping[str, Resource] | None = None) -> None:
    """Raises Refusal, with the remedy, if this environment cannot be had."""
    require_available(environment, path, resources)


def check_runner(name: str, runner: Runner, path: str, data_home: Path | None = None) -> None:
    """Raises Refusal if the runner's program is missing or dies at launch, or, given `data_home`, is not signed in."""
    program = locate(name, runner, path)
    if runner.kind != "command":
        require_launch(name, program, path)
        require_provider(name, runner)
    if runner.uses_login and data_home:
        Login(name, runner, data_home).require()


def probe_runner(name: str, runner: Runner, path: str, data_home: Path, has_key: bool) -> Probe:
    """Never raises. A sign-in counts if its file is there: only the vendor could say whether it is still good."""
    login = Login(name, runner, data_home) if runner.uses_login else None
    probe = Probe(
        name=name,
        kind=runner.kind,
        auth=runner.auth,
        signed_in=login.signed_in if login else has_key if runner.credential_env else None,
        profiles=_ON_A_LOGIN if login else _OTHERWISE,
    )
    try:
        program = locate(name, runner, path)
        probe = probe.but(program=program)
        if runner.kind != "command":
            version, models = describe(name, runner.kind, program, path)
            probe = probe.but(version=version, tested=version == CLIS[runner.kind].tested_version, models=models)
        require_provider(name, runner)
        if login:
            login.require()
    except (Refusal, OSError, ValueError) as error:
        return probe.but(problem=str(error))
    if runner.credential_env and not has_key:
        return probe.but(problem=f"The runner {name} needs {runner.credential_env}. Export it.")
    return probe


def sign_in(name: str, runner: Runner, path: str, data_home: Path, extra: Sequence[str] = ()) -> int:
    """Run the CLI's own sign-in on this process's terminal, and return its exit status."""
    if runner.kind == "command":
        raise InvalidInput("invalid_input", f"The runner {name} is a program of your own, and has no sign-in.")
    return Login(name, runner, data_home).sign_in(locate(name, runner, path), path, extra)

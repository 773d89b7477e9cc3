"""What can be found out before a workspace is made or a model is called."""

from bobsled.contracts.config import Environment, Runner
from bobsled.environments.providers import require_available
from bobsled.runners.probe import locate, require_credential, require_launch


def check_environment(environment: Environment, path: str) -> None:
    """Raises Refusal, with the remedy, if this environment cannot be had."""
    require_available(environment, path)


def check_runner(name: str, runner: Runner, path: str) -> None:
    """Raises Refusal if the runner's program is missing or dies at launch, or if it has no credential."""
    program = locate(name, runner, path)
    if runner.kind != "command":
        require_launch(name, program, path)
        require_credential(name, runner)

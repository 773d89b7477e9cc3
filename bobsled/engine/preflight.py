"""What must be true before work starts, found out before any workspace or model call."""

from collections.abc import Mapping

from bobsled.attempts.preflight import check_environment, check_runner
from bobsled.contracts.config import Route, Runner
from bobsled.contracts.names import AgentRole
from bobsled.errors import Refusal
from bobsled.project.policy import Policy
from bobsled.workflow.routing import route_for


def _located(policy: Policy, refusal: Refusal, *place: str) -> Refusal:
    return Refusal(refusal.code, policy.snapshot.config_file.locate(place, refusal.message))


def ready_environment(policy: Policy, variables: Mapping[str, str]) -> None:
    if policy.config.landing != "local":
        planned = Refusal("environment", "landing on GitHub is planned, and not in this version. Set `landing: local`.")
        raise _located(policy, planned, "landing")
    try:
        check_environment(policy.config.environment(), variables.get("PATH", ""))
    except Refusal as refusal:
        raise _located(policy, refusal, "environments", "default", "execution") from None


def ready_route(role: AgentRole, policy: Policy, variables: Mapping[str, str]) -> tuple[Route, Runner]:
    route, runner = route_for(role, policy.config)
    entry = ("routes", role if role in policy.config.routes else "default")
    if route.profile == "brokered" and role == "build":
        planned = Refusal("environment", "the brokered profile is planned, and not in this version. Use `isolated`.")
        raise _located(policy, planned, *entry, "profile")
    place = ("runners", route.runner) if route.runner in policy.config.runners else (*entry, "runner")
    try:
        check_runner(route.runner, runner, variables.get("PATH", ""))
    except Refusal as refusal:
        raise _located(policy, refusal, *place) from None
    if runner.credential_env and runner.credential_env not in policy.secrets:
        unset = f"{runner.credential_env} is not set, and Bobsled keeps secrets only in memory. Export it."
        raise _located(policy, Refusal("login", unset), *place, "credential_env")
    return route, runner

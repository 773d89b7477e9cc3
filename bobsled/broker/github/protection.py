"""Reads what GitHub enforces on a branch. It changes nothing."""

from collections.abc import Iterable
from typing import Any, get_args

from bobsled.broker.github.client import GitHub
from bobsled.broker.github.errors import GitHubError, Rejected
from bobsled.broker.github.transport import Json
from bobsled.contracts.github import ExpectedCheck, MergeMethod
from bobsled.contracts.github_protection import Availability, Protection, Ruleset

_ALLOWED_BY = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}


def _not_in_plan(error: Rejected) -> bool:
    return error.status == 403 and "upgrade to" in error.said.lower()


def _classic(github: GitHub, branch: str, seen_by_all: Json) -> tuple[Availability, Json]:
    try:
        return "on", github.api.get(github.path("branches", branch, "protection"))
    except Rejected as error:
        if error.status not in (403, 404):
            raise
        if _not_in_plan(error):
            return "unavailable", {}
        if "not protected" in error.said.lower() or not seen_by_all.get("enabled"):
            return "off", {}
    checks = seen_by_all.get("required_status_checks") or {}
    return "unreadable", {"required_status_checks": checks} if checks.get("enforcement_level") != "off" else {}


def _rules(github: GitHub, branch: str) -> list[Json]:
    try:
        return list(github.api.pages(github.path("rules", "branches", branch)))
    except Rejected as error:
        # An older Enterprise Server has no rulesets.
        if error.status != 404 and not _not_in_plan(error):
            raise
        return []


def _enabled(classic: Json, name: str) -> bool:
    return bool((classic.get(name) or {}).get("enabled"))


def _as_rules(classic: Json, readable: bool) -> list[Json]:
    """Classic protection in the terms of rulesets, so that the two are added up in one way."""
    rules: list[Json] = []
    if reviews := classic.get("required_pull_request_reviews"):
        renamed = {
            "require_code_owner_review": reviews.get("require_code_owner_reviews"),
            "dismiss_stale_reviews_on_push": reviews.get("dismiss_stale_reviews"),
            "required_review_thread_resolution": _enabled(classic, "required_conversation_resolution"),
        }
        rules.append({"type": "pull_request", "parameters": reviews | renamed})
    if checks := classic.get("required_status_checks"):
        listed = checks.get("checks") or [{"context": name} for name in checks.get("contexts", ())]
        required = [{"context": check["context"], "integration_id": check.get("app_id")} for check in listed]
        parameters = {"required_status_checks": required, "strict_required_status_checks_policy": checks.get("strict")}
        rules.append({"type": "required_status_checks", "parameters": parameters})
    switches = {
        "non_fast_forward": readable and not _enabled(classic, "allow_force_pushes"),
        "deletion": readable and not _enabled(classic, "allow_deletions"),
        "required_linear_history": _enabled(classic, "required_linear_history"),
        "required_signatures": _enabled(classic, "required_signatures"),
    }
    return rules + [{"type": name} for name, on in switches.items() if on]


def _bypasses(github: GitHub, is_admin: bool, classic: Json, rulesets: Iterable[Json]) -> tuple[list[str], list[str]]:
    """What this sign-in may bypass, and everyone who may bypass something."""
    login, own, everyone = github.login, [], []
    if "enforce_admins" in classic and not _enabled(classic, "enforce_admins"):
        everyone.append("administrators")
        own += ["classic protection, as an administrator"] * is_admin
    allowed = (classic.get("required_pull_request_reviews") or {}).get("bypass_pull_request_allowances") or {}
    for kind, field, suffix in (("user", "login", ""), ("team", "slug", ""), ("app", "slug", "[bot]")):
        names = [actor[field] for actor in allowed.get(f"{kind}s", ())]
        everyone += [f"{kind} {name}" for name in names]
        own += ["required pull requests" for name in names if kind != "team" and name + suffix == login]
    # An app is in no team.
    for team in allowed.get("teams", ()) if not login.endswith("[bot]") else ():
        if (members := github.members(github.owner, team["slug"])) is None or login.lower() in members:
            doubt = ", whose members it cannot see" * (members is None)
            own.append(f"required pull requests, through the team {team['slug']}{doubt}")
    for ruleset in rulesets:
        name = f"ruleset {ruleset['id']}"
        actors = ruleset.get("bypass_actors") or ()
        everyone += [f"{a['actor_type']} {a.get('actor_id') or ''}".strip() + f" in {name}" for a in actors]
        own += [name] * (ruleset.get("current_user_can_bypass", "never") != "never")
    return sorted(own), sorted(everyone)


def _has_queue(github: GitHub, branch: str) -> bool:
    """REST does not show a queue that classic protection requires."""
    try:
        return (
            github.ask("mergeQueue(branch: $branch) { id }", "$branch: String!", branch=branch)["mergeQueue"]
            is not None
        )
    except Rejected as error:
        if "doesn't exist on type" not in error.said:
            raise
        return False


def protection(github: GitHub, branch: str | None = None) -> Protection:
    """By default, that of the repository's default branch."""
    repository = github.api.get(github.path())
    branch = branch or str(repository["default_branch"])
    found = github.api.get_or_none(github.path("branches", branch))
    # GitHub answers for a renamed branch with its successor.
    if not found or found["name"] != branch:
        raise GitHubError(f"{github.repository} has no branch {branch}. Push it, or correct target_branch.")
    availability, classic = _classic(github, branch, found["protection"])
    active = _rules(github, branch)
    ids = sorted({rule["ruleset_id"] for rule in active})
    rulesets = [github.api.get(github.path("rulesets", number)) for number in ids]
    rules = active + _as_rules(classic, availability == "on")
    kinds = {rule["type"] for rule in rules}

    def values(parameter: str) -> list[Any]:
        return [value for rule in rules if (value := rule.get("parameters", {}).get(parameter))]

    permissions = repository.get("permissions", {})
    own, everyone = _bypasses(github, permissions.get("admin", False), classic, rulesets)
    required = {
        (check["context"], max(check.get("integration_id") or 0, 0))
        for listed in values("required_status_checks")
        for check in listed
    }
    methods = [m for m in get_args(MergeMethod) if repository.get(_ALLOWED_BY[m], True)]
    methods = [m for m in methods if all(m in allowed for allowed in values("allowed_merge_methods"))]
    return Protection(
        repository=repository["full_name"],
        branch=branch,
        login=github.login,
        # GitHub reports no rights for an app's token, which is then judged by its first push.
        can_push=permissions.get("push", False) or github.login.endswith("[bot]"),
        classic=availability,
        rulesets=tuple(
            Ruleset(
                id=ruleset["id"],
                name=ruleset["name"],
                source=ruleset["source"],
                rules=tuple(sorted(rule["type"] for rule in active if rule["ruleset_id"] == ruleset["id"])),
                bypass_visible="bypass_actors" in ruleset,
            )
            for ruleset in rulesets
        ),
        pull_request="pull_request" in kinds,
        approvals=max(values("required_approving_review_count"), default=0),
        code_owners=bool(values("require_code_owner_review")),
        dismiss_stale=bool(values("dismiss_stale_reviews_on_push")),
        last_push_approval=bool(values("require_last_push_approval")),
        resolved_threads=bool(values("required_review_thread_resolution")),
        checks=tuple(ExpectedCheck(name=name, app_id=app or None) for name, app in sorted(required)),
        strict=bool(required and values("strict_required_status_checks_policy")),
        merge_queue="merge_queue" in kinds or (availability in ("on", "unreadable") and _has_queue(github, branch)),
        merge_methods=tuple(m for m in methods if m != "merge" or "required_linear_history" not in kinds),
        blocks_force_pushes="non_fast_forward" in kinds,
        blocks_deletion="deletion" in kinds,
        signatures="required_signatures" in kinds,
        own_bypasses=tuple(own),
        bypassers=tuple(everyone),
        simulated=github.simulation(),
    )

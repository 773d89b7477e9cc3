"""The repository, its people, its protection, and its checks and runs."""

from tests.support.github.routing import found, route, user, web
from tests.support.github.schema import rule_schema
from tests.support.github.state import Denied


def _require_plan(fake):
    if not fake.protection_available:
        raise Denied(403, "Upgrade to GitHub Pro or make this repository public to enable this feature.")


def _is_admin(fake):
    return fake.people.get(fake.login) == "admin"


def _classic(fake, branch):
    return next((rules for rules in fake.rules_for(branch) if rules.ruleset is None), None)


def _required(rules):
    checks = [{"context": name, "app_id": app} for name, app in rules.checks.items()]
    return {"contexts": list(rules.checks), "checks": checks}


@route("GET", "/user", "PublicUser")
def get_user(fake, _):
    if fake.login.endswith("[bot]"):
        raise Denied(403, "Resource not accessible by integration")
    return user(fake.login)


@route("GET", "/apps/([^/]+)", "Integration")
def get_app(fake, _, slug):
    return {"id": found(fake.apps.get(slug)), "slug": slug}


@route("GET", "/orgs/([^/]+)/teams/([^/]+)/members", "TeamMember")
def list_members(fake, _, organization, team):
    return [user(login) for login in found(fake.teams.get(f"{organization}/{team}".lower()))]


@route("GET", "~", "FullRepository")
def get_repository(fake, _):
    names = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
    permissions = {"admin": _is_admin(fake), "push": fake.can_write(fake.login), "pull": True}
    allowed = {name: method in fake.merge_methods for method, name in names.items()}
    return {"full_name": fake.repository, "default_branch": "main", "permissions": permissions, **allowed}


@route("GET", "~/collaborators/([^/]+)/permission", "RepositoryCollaboratorPermission")
def get_permission(fake, _, login):
    permission = found(fake.people.get(login.lower()))
    return {"permission": permission, "role_name": permission, "user": user(login)}


@route("GET", "~/branches/(.+)/protection", "BranchProtection")
def get_protection(fake, _, branch):
    _require_plan(fake)
    found(_is_admin(fake))
    if not (rules := _classic(fake, branch)):
        raise Denied(404, "Branch not protected")
    reviews = {
        "required_approving_review_count": rules.approvals,
        "require_code_owner_reviews": rules.code_owners,
        "dismiss_stale_reviews": rules.dismiss_stale,
        "bypass_pull_request_allowances": {"teams": [{"slug": slug} for slug in rules.bypass_teams]},
    }
    checks = {"required_status_checks": _required(rules) | {"strict": rules.strict}} if rules.checks else {}
    return checks | {
        "required_pull_request_reviews": reviews,
        "enforce_admins": {"enabled": not rules.admins_bypass},
        "required_linear_history": {"enabled": rules.linear},
        "allow_force_pushes": {"enabled": rules.force_pushes},
        "allow_deletions": {"enabled": False},
    }


@route("GET", "~/branches/(.+)", "BranchWithProtection")
def get_branch(fake, _, branch):
    protection = {"enabled": bool(rules := _classic(fake, branch))}
    if rules:
        protection["required_status_checks"] = _required(rules) | {"enforcement_level": "everyone"}
    commit = {"sha": found(fake.head(branch))}
    return {"name": branch, "commit": commit, "protected": bool(fake.rules_for(branch)), "protection": protection}


def _rules_of(rules):
    yield {"type": "deletion"}
    reviews = {
        "required_approving_review_count": rules.approvals,
        "require_code_owner_review": rules.code_owners,
        "dismiss_stale_reviews_on_push": rules.dismiss_stale,
        "allowed_merge_methods": list(rules.methods),
    }
    yield {"type": "pull_request", "parameters": reviews}
    if rules.checks:
        checks = [{"context": name} | ({"integration_id": app} if app else {}) for name, app in rules.checks.items()]
        parameters = {"required_status_checks": checks, "strict_required_status_checks_policy": rules.strict}
        yield {"type": "required_status_checks", "parameters": parameters}
    if rules.queue:
        yield {"type": "merge_queue", "parameters": {"merge_method": rules.queue.upper()}}
    if rules.linear:
        yield {"type": "required_linear_history"}
    if not rules.force_pushes:
        yield {"type": "non_fast_forward"}


@route("GET", "~/rules/branches/(.+)", lambda rule: rule_schema(rule["type"]))
def list_rules(fake, _, branch):
    _require_plan(fake)
    rulesets = (rules for rules in fake.rules_for(branch) if rules.ruleset)
    return [rule | {"ruleset_id": rules.ruleset} for rules in rulesets for rule in _rules_of(rules)]


@route("GET", r"~/rulesets/(\d+)", "RepositoryRuleset")
def get_ruleset(fake, _, number):
    rules = found(next((it for it in fake.rules if it.ruleset == int(number)), None))
    actors = [{"actor_type": "RepositoryRole", "actor_id": 5, "bypass_mode": "always"}] * rules.admins_bypass
    return ({"bypass_actors": actors} if _is_admin(fake) else {}) | {
        "id": rules.ruleset,
        "name": f"Protect {rules.branch}",
        "source": fake.repository,
        "enforcement": "active",
        "current_user_can_bypass": "always" if fake.bypasses(fake.login, rules) else "never",
    }


@route("GET", "~/commits/(.+)/check-runs", "ReposOwnerRepoCommitsRefCheckRunsGetResponse200", key="check_runs")
def list_check_runs(fake, _, commit):
    return [
        {
            "id": run["id"],
            "name": run["on"][1],
            "head_sha": commit,
            "status": "completed" if run["conclusion"] else "in_progress",
            "conclusion": run["conclusion"],
            "app": {"id": run["app"]},
            "html_url": web(fake, f"runs/{run['id']}"),
            "output": {"summary": run["summary"], "annotations_count": len(run["annotations"])},
        }
        for run in reversed(fake.check_runs)
        if run["on"][0] == commit
    ]


@route("GET", r"~/check-runs/(\d+)/annotations", "CheckAnnotation")
def list_annotations(fake, _, number):
    run = found(next((run for run in fake.check_runs if run["id"] == int(number)), None))
    return [{"path": path, "start_line": line, "message": message} for path, line, message in run["annotations"]]


@route("GET", "~/commits/(.+)/statuses", "Status")
def list_statuses(fake, _, commit):
    return [
        {"id": it["id"], "context": it["on"][1], "state": it["state"]}
        | {"description": it["summary"], "creator": user(it["by"])}
        for it in reversed(fake.statuses)
        if it["on"][0] == commit
    ]


@route("GET", "~/actions/runs", "ReposOwnerRepoActionsRunsGetResponse200", key="workflow_runs")
def list_runs(fake, request):
    query, fields = request.query, {"branch": "head_branch", "event": "event", "head_sha": "head_sha"}
    start, _, end = query.get("created", "").removeprefix(">=").partition("..")
    runs = [
        run
        for run in sorted(fake.runs, key=lambda run: (run["created_at"], run["id"]), reverse=True)
        if all(query.get(name, run[field]) == run[field] for name, field in fields.items())
        if start <= run["created_at"] and run["created_at"][: len(end)] <= end
    ]
    return runs[: fake.search_limit] if query.keys() & {"created", *fields} else runs

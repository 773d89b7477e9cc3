"""`bobsled check`: the target's checks on any commit, with no change."""

from contextlib import closing
from pathlib import Path

from bobsled.contracts import events as ev
from bobsled.contracts.evidence import Receipt, RequiredCheck
from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.views import Row
from bobsled.engine.availability import ready_environment
from bobsled.engine.capacity import claim_on_resources
from bobsled.engine.checks import CheckRun
from bobsled.engine.core import Engine
from bobsled.engine.github.link import fetch_anew
from bobsled.engine.operations.repositories import nearest_working_copy, policy_of, require_registered, target_of
from bobsled.engine.store import new_event
from bobsled.engine.variables import Offered
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.user_repository import UserRepository
from bobsled.ledger.columns import receipt_with_log
from bobsled.project.policy import Policy
from bobsled.workflow.standing import SATISFIED, run_statuses


def check(engine: Engine, repo: Path, env: Offered, revision: str = "HEAD", only: tuple[str, ...] = ()) -> Row:
    """Run the target's checks on one commit, as they would run on a candidate."""
    repository = require_registered(engine, repo)
    project = engine.plant.project(repository)
    fetch_anew(project)
    target, snapshot = target_of(project, repository, env)
    policy, variables = policy_of(snapshot, repository, env)
    policy.require_trusted(repository)
    ready_environment(engine.plant, policy, variables)
    engine.store.require_writable()
    # HEAD differs from one worktree to the next, so it is read where the command was run.
    here = nearest_working_copy(repo) or project.user.path
    if (commit := UserRepository(here).resolve(revision)) is None:
        raise InvalidInput(
            "invalid_input", f"{revision} is not a commit in {repository.path}. Name a branch, tag or id."
        )
    mirror = project.mirror
    paths = mirror.difference(mirror.merge_base(target.commit, mirror.fetch(commit)), commit).content
    names = _checks_to_run(policy, only, paths)
    run = CheckRun(engine.plant, project, policy, variables["PATH"], commit, target.commit)
    required = [RequiredCheck(name=n, argv=(), retries=policy.config.checks[n].retries, applies=True) for n in names]
    receipts = _run_with_retries(engine, run, required, repository.id)
    return {
        "commit": commit,
        "passed": all(status in SATISFIED for status in run_statuses(required, receipts).values()),
        "skipped": [name for name in policy.config.checks if name not in names],
        "receipts": [receipt_with_log(engine.store.ledger.files, receipt) for receipt in receipts],
    }


def _checks_to_run(policy: Policy, only: tuple[str, ...], paths: tuple[str, ...]) -> list[str]:
    checks = policy.config.checks
    policy.config.require_checks(only)
    # A commit that is already on the target has no diff to go by, so everything runs.
    names = [name for name, check in checks.items() if not paths or check.applies_to(paths)]
    if not (only or names):
        raise Refusal("no_checks", f"No check applies to this commit. Add one under `checks` in {CONFIG_PATH}.")
    return [name for name in checks if name in (only or names)]


def _run_with_retries(
    engine: Engine, run: CheckRun, required: list[RequiredCheck], repository_id: str
) -> list[Receipt]:
    receipts: list[Receipt] = []

    def unfinished() -> bool:
        return "to_run" in run_statuses(required, receipts).values() and not engine.plant.stopping.is_set()

    claim = claim_on_resources("bobsled check", run.policy.config)
    with engine.scheduler.doing("bobsled check"), engine.plant.capacity.hold(claim):
        while unfinished():
            with closing(run.receipts([check.name for check in required], engine.plant.stopping)) as runs:
                for receipt in runs:
                    failed_before = any(r.name == receipt.name and r.outcome != "passed" for r in receipts)
                    receipts.append(receipt.but(flaky=failed_before and receipt.outcome == "passed"))
                    engine.store.append(
                        [new_event(ev.CommitChecked(repository_id=repository_id, receipt=receipts[-1]))]
                    )
                    if not unfinished():
                        break
    return receipts


OPERATIONS = (check,)

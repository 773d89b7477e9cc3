"""GitHub lets nobody approve their own pull request, so where there is nobody else, merging it is the decision."""

from bobsled.broker.github import codeowners
from bobsled.contracts.change import Landing
from bobsled.git.history import History
from bobsled.records.governing import Governing
from bobsled.workflow.guards import NO_PR_APPROVAL


def merged_by_sole_maintainer(landing: Landing, history: History, policy: Governing) -> bool:
    """Whether all that it lacked is an approval that nobody but its merger could have given. `policy` is the base's."""
    if not landing.merged_by or landing.verified != "exactly" or landing.unmet != (NO_PR_APPROVAL,):
        return False
    file = codeowners.read(history, landing.base)
    # What cannot be read may name someone.
    if {"roles", "roles.code_owner"} & set(policy.unknown) or (file and file.problems):
        return False
    in_file = (owner for rule in (file.rules if file else ()) for owner in rule.owners)
    named = {owner.lower() for owner in (*policy.config.roles.get("code_owner", ()), *in_file)}
    return named <= {f"@{landing.merged_by}".lower(), (landing.merger_email or "").lower()}

"""Which commit a name means, and which branch is audited when none is named."""

from bobsled.contracts.names import CONFIG_PATH
from bobsled.errors import InvalidInput
from bobsled.git.history import History
from bobsled.records.governing import Policies
from bobsled.records.survey import survey


def commit_named(history: History, name: str) -> str:
    if commit := history.resolve(name):
        return commit
    shallow = history.git("rev-parse", "--is-shallow-repository") == "true"
    remedy = (
        "This clone is shallow: run `git fetch --unshallow`." if shallow else "Name a branch, tag or id, or fetch it."
    )
    raise InvalidInput("invalid_input", f"{name} is not a commit here. {remedy}")


def short(name: str) -> str:
    return name.removeprefix("refs/heads/").removeprefix("refs/remotes/")


def target_of(history: History) -> str:
    """The branch that changes land on. A clone that has not checked it out has only the remote's."""

    def here(name: str, *, remote_first: bool = False) -> str | None:
        # In full, or a tag of the same name would be taken for it.
        names = (f"refs/heads/{name}", f"refs/remotes/origin/{name}")
        return next(filter(history.resolve, reversed(names) if remote_first else names), None)

    remote = history.git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", allow=(0, 1))
    usual = filter(None, (remote.removeprefix("refs/remotes/origin/"), "main", "master", "trunk"))
    default, policies = next(filter(here, usual), "HEAD"), Policies(history)
    tip = commit_named(history, default if default == "HEAD" else f"{here(default)}")
    config = policies.at(tip).config
    name = config.target_branch if config.target_branch and "${" not in config.target_branch else default
    if name != default and _named_by_a_bypass(history, policies, tip, name):
        name = default
    return name if name == "HEAD" else here(name, remote_first=config.landing == "github") or name


def _named_by_a_bypass(history: History, policies: Policies, tip: str, name: str) -> bool:
    """Such a commit must not be able to turn the audit away from itself."""
    edits = history.line(tip, "--", CONFIG_PATH)
    others = [index for index, edit in enumerate(edits) if policies.at(edit.id).config.target_branch != name]
    if not others:
        return False
    naming = edits[others[-1] + 1]
    return survey(history, naming.parents[0], tip, {}).standings[0].status in ("ungoverned", "unverified")

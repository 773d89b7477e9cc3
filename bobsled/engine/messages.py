"""The messages of a change's commits, from the target's templates."""

from bobsled.broker.github.text import plain
from bobsled.engine.handle import Handle
from bobsled.git.messages import commit_message


def work_message(handle: Handle, title: str, trailers: dict[str, str], summary: str = "") -> str:
    """For a task's commit and for the landing. `trailers` follow Bobsled-Change, and are named without `Bobsled-`."""
    template = handle.policy_or_bare().config.commits.template
    if handle.change.lands_on == "github":
        # GitHub acts on mentions and closing keywords in a commit, as it does in a pull request.
        title, summary = plain(title), plain(summary)
    return commit_message(template, title, {"Change": handle.id, **trailers}, summary)


def record_message(handle: Handle, title: str) -> str:
    return commit_message(handle.policy_or_bare().config.commits.records_template, title, {"Change": handle.id})

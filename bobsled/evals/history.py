"""The commits of a branch, each with the words that asked for it."""

import re
from dataclasses import dataclass

from bobsled.contracts.names import RECORDS_DIR
from bobsled.git.mirror import Mirror

_BOILERPLATE = re.compile(
    r"^([\w-]+-by:|Change-Id:|Bobsled-[\w-]+:|Merge (pull request|branch|remote-tracking)|\(cherry picked from).*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_MERGED_MESSAGES = 20


@dataclass(frozen=True)
class Landed:
    id: str
    parents: tuple[str, ...]
    message: str


def history(mirror: Mirror, head: str, most: int) -> list[Landed]:
    """Newest first, along first parents: a merged branch is one piece of work."""
    log = mirror.git("log", "-z", "--first-parent", f"--max-count={most}", "--format=%H %P%n%B", head)
    entries = (entry.partition("\n") for entry in log.decode(errors="replace").split("\0") if entry)
    return [Landed(ids.split()[0], tuple(ids.split()[1:]), message) for ids, _, message in entries]


def request_for(mirror: Mirror, commit: Landed) -> str:
    """The intent that was recorded with the commit, or else its message and those of the commits that it merged."""
    records = mirror.difference(commit.parents[0], commit.id).records
    intents = [path for path in records if re.fullmatch(f"{RECORDS_DIR}/[^/]+/intent.md", path)]
    found = mirror.read(mirror.entries(commit.id, *intents)) if intents else {}
    if not (texts := [text.decode(errors="replace") for text in found.values()]):
        span = (f"--max-count={_MERGED_MESSAGES}", "--no-merges", "--reverse", f"{commit.parents[0]}..{commit.id}")
        texts = [commit.message, *mirror.git("log", "-z", "--format=%B", *span).decode(errors="replace").split("\0")]
    return "\n\n".join(dict.fromkeys(filter(None, (_BOILERPLATE.sub("", text).strip() for text in texts))))

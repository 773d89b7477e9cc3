"""What a workspace takes from the user's working copy, because no commit holds it."""

import re
import threading
from collections.abc import Iterable
from pathlib import Path

from bobsled.git.command import paths_of, run_git, text_of
from bobsled.git.mirror import LOCAL_FETCH, has_whole

_fetching = threading.Lock()


def ignored_files(repository: Path, patterns: Iterable[str]) -> tuple[str, ...]:
    """The files that git ignores and that one of the patterns names, itself or by a folder above it."""
    globs = (re.sub(r"[\[\\]", r"\\\g<0>", "**" if pattern == "." else pattern) for pattern in patterns)
    specs = [f":(glob){glob}{below}" for glob in globs for below in ("", "/**")]
    listed = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *specs)
    found = paths_of(run_git(repository, *listed, user_config=True)) if specs else ()
    return tuple(path for path in found if (repository / path).is_file())


def submodule_repository(parent: Path, path: str) -> Path | None:
    """The user's clone of a submodule, if they have made one."""
    if (parent / path / ".git").exists():
        return parent / path
    # On another branch, or after `deinit`, only the parent's .git folder has it.
    asked = ("rev-parse", "--path-format=absolute", "--git-path", f"modules/{path}")
    kept = Path(text_of(run_git(parent, *asked, user_config=True, allow=(0, 128))))
    return kept if kept.is_absolute() and (kept / "HEAD").exists() else None


def fetch_submodule(mirror: Path, clone: Path | None, commit: str) -> bool:
    """Whether the mirror has the commit now. No address in .gitmodules is ever dialled."""
    with _fetching:
        if has_whole(mirror, commit):
            return True
        if clone is None:
            return False
        wanted = (*LOCAL_FETCH, str(clone), f"+{commit}:refs/submodules/{commit}")
        return run_git(mirror, *wanted, user_config=True, allow=(0, 1, 128)).returncode == 0

"""The mirror under settings that careful people have, and under the defaults that git has announced."""

import os
import shutil
from pathlib import Path

import pytest

from bobsled.git.command import GitError, run_git
from bobsled.git.mirror import Mirror
from tests.attempts.test_commits import git
from tests.support.sites import write_program


@pytest.fixture
def old_commit(tmp_path: Path) -> str:
    """No ref names it, and it has a malformed time zone, as commits in well-known projects do."""
    git(tmp_path, "init", "-q")
    tree, person = git(tmp_path, "write-tree"), "A <a@example.com> 1313584730 +051800"
    text = f"tree {tree}\nauthor {person}\ncommitter {person}\n\nFirst\n"
    commit = git(tmp_path, "hash-object", "-t", "commit", "-w", "--literally", "--stdin", stdin=text)
    git(tmp_path, "update-ref", "HEAD", git(tmp_path, "commit-tree", "-p", commit, "-m", "Second", tree))
    return commit


@pytest.mark.parametrize(
    "setting",
    ["safe.bareRepository=explicit", "protocol.version=0", "protocol.file.allow=never", "transfer.fsckObjects=true"],
)
def test_the_users_settings_do_not_stop_the_copy(tmp_path, monkeypatch, old_commit: str, setting: str):
    git(tmp_path, "config", "--file=settings", *setting.split("="))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    mirror = Mirror(tmp_path / "mirror.git", tmp_path)
    assert mirror.fetch(old_commit) == mirror.resolve("refs/fetched")


def test_the_mirror_works_with_the_defaults_of_git_3(tmp_path, monkeypatch, old_commit: str):
    """Simulated. A git that has no reftable ignores the second."""
    defaults = "-c safe.bareRepository=explicit -c init.defaultRefFormat=reftable"
    (tmp_path / "bin").mkdir()
    write_program(tmp_path / "bin/git", f'exec {shutil.which("git")} {defaults} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    mirror = Mirror(tmp_path / "mirror.git", tmp_path)
    assert mirror.fetch(old_commit) == mirror.resolve("refs/fetched")
    assert (mirror.path / "refs/fetched").is_file()


def test_more_names_than_a_command_line_holds_are_refused(tmp_path):
    with pytest.raises(GitError, match="git diff-tree cannot be given"):
        run_git(tmp_path, "-c", "core.quotePath=false", "diff-tree", *["name" * 1000] * 2000)

"""Reading and moving the user's repository, and how a workspace sees it."""

import os
import pwd
import shutil

import pytest

from bobsled.errors import InvalidInput, Refusal
from bobsled.git.mirror import Mirror
from bobsled.git.user_repository import UserRepository, find_repository


def test_a_file_that_a_sparse_checkout_leaves_out_is_not_taken_for_a_deleted_one(user):
    new = user.commit_on("next", {"docs/guide.md": "Read me again.\n"})
    repository = UserRepository(user.repo)
    (user.repo / "docs/guide.md").unlink()
    with pytest.raises(Refusal, match=r"would bring back docs/guide\.md"):
        repository.advance(repository.branch("main"), new)
    user.git("restore", ".")
    user.git("sparse-checkout", "set", "src")
    repository.advance(repository.branch("main"), new)
    assert (user.git("rev-parse", "main"), (user.repo / "docs").exists()) == (new, False)


def test_a_user_with_no_name_is_known_by_number(user, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    nameless = max(entry.pw_uid for entry in pwd.getpwall()) + 1
    monkeypatch.setattr(os, "getuid", lambda: nameless)
    assert UserRepository(user.repo).operator().os_user == f"uid {nameless}"


def test_another_users_repository_is_named_as_that(user, monkeypatch):
    # Git's own switch for testing this, since only root can give a folder away.
    (shim := user.root / "git").write_text(
        f'#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec {shutil.which("git")} "$@"\n'
    )
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", str(user.root))
    with pytest.raises(InvalidInput, match=f"another user.* `git config --global --add safe.directory {user.repo}`"):
        find_repository(user.repo)


@pytest.mark.parametrize("dots", ["..", "..."])
def test_no_diff_in_a_workspace_shows_a_record(user, dots):
    mirror = Mirror(user.root / "mirror.git", user.repo)
    base = mirror.fetch(user.commit({".bobsled/changes/earlier/intent.md": "Earlier.\n"}))
    work = mirror.commit("refs/one", "Work", [base], files={".bobsled/changes/own/plan.md": b"", "src/new": b""}).id
    for commit, changed in ((work, b"src/new\n"), (base, b"")):
        seen, seen_base = mirror.as_seen(commit, base)
        assert mirror.git("diff", "--name-only", f"{seen_base}{dots}{seen}") == changed

"""Folders that a run leaves locked. Only a user who is not root is kept out of them, but no sandbox is root."""

import errno
from pathlib import Path

import pytest

from bobsled.attempts import pool
from bobsled.attempts.agent import run_agent
from bobsled.attempts.site import remove_site
from bobsled.errors import Refusal
from tests.support.sites import Yard

_LOCK_UP = "mkdir -p a/b ~/c/d; echo new > a/b/new; touch ~/c/d/x; chmod 0 a/b/new a/b a hello.txt ~/c/d ~/c ~ .git ."


def test_work_in_locked_folders_is_collected_and_its_session_goes_on(yard: Yard):
    first = yard.request(f"sh({_LOCK_UP!r}); done()", setup=(("true",),))
    result = run_agent(first, yard.context)
    assert yard.diff(result) == {"a/b/new": "A"}

    second = first.but(runner=yard.script("sh('touch ~/note && cat hello.txt'); done()"), session_id=result.session_id)
    assert run_agent(second, yard.context).failure is None
    remove_site(Path(first.site.directory))
    assert not Path(first.site.directory).exists()


def test_a_check_that_locks_folders_does_not_fail_the_next(yard: Yard):
    # Under root, git misses a file that is locked within the second of its checkout.
    locks = ["sh", "-ec", _LOCK_UP.replace(" .git", "").replace(" hello.txt", "")]
    results = yard.checks({"locks": locks, "next": ["cat", "hello.txt"]}, setup=(("true",),))
    assert [result.outcome for result in results] == ["passed", "passed"]
    assert yard.shell("ls") == ("passed", "README.md\nhello.txt\n")


def test_a_full_disk_is_told_with_its_remedy(yard: Yard, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pool, "check_out", fail)
    assert "Free some space" in yard.run("done()").failure.message
    with pytest.raises(Refusal, match="Free some space"):
        yard.shell("true")

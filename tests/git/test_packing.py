"""Loose objects are packed once there are many, in the mirror and in the user's repository, and none is lost."""

import os

import pytest

from bobsled.git.mirror import Mirror
from bobsled.git.user_repository import UserRepository


def loose(git_folder):
    return len(list(git_folder.glob("objects/??/*")))


def many_files():
    """Git counts the objects whose ids begin with 17, and takes them for a 256th of all."""
    return {f"many/{number}": b"%d" % number for number in range(2500)}


@pytest.fixture
def mirror(user):
    return Mirror(user.root / "mirror.git", user.repo)


def test_compacting_packs_only_many_objects_and_deletes_none(user, mirror):
    head = mirror.fetch(user.git("rev-parse", "HEAD"))
    unnamed = mirror.commit("refs/one", "Unnamed", [head], files={"unnamed": b"Old."}).id
    few = loose(mirror.path)
    mirror.compact()
    assert loose(mirror.path) == few

    named = mirror.commit("refs/one", "Named", [head], files=many_files()).id
    for file in mirror.path.glob("objects/??/*"):
        os.utime(file, (1, 1))
    mirror.compact()
    assert loose(mirror.path) < few
    assert not (mirror.path / "refs/one").exists()
    assert mirror.resolve("refs/one") == named
    assert mirror.git("show", f"{unnamed}:unnamed") == b"Old."


@pytest.mark.parametrize("against", [None, ("gc.auto", "0"), ("maintenance.auto", "false")])
def test_the_users_repository_is_packed_unless_its_settings_are_against_it(user, mirror, against):
    head, repository = mirror.fetch(user.git("rev-parse", "HEAD")), UserRepository(user.repo)
    made = mirror.commit("refs/one", "Many", [head], files=many_files()).id
    hook = user.repo / ".git/hooks/pre-auto-gc"
    hook.write_text(f"#!/bin/sh\ntouch {user.root}/hooked\n")
    hook.chmod(0o755)
    for setting in filter(None, (("gc.auto", "1000"), ("gc.autoDetach", "false"), against)):
        user.git("config", *setting)
    repository.receive(mirror.pack(made, [head]))
    repository.advance(repository.branch("main"), made)
    before = loose(user.repo / ".git")
    assert before > 2500
    repository.maintain()
    assert loose(user.repo / ".git") == (before if against else 0)
    assert user.git("show", "main:many/7") == "7"
    assert not (user.root / "hooked").exists()

"""Telling what a pull request was merged into, from the commits alone."""

from bobsled.engine.github.confirming import _base_of
from bobsled.git.mirror import Mirror
from tests.support.world import World


def test_a_rebase_is_not_extended_over_a_commit_that_looks_like_its_own(tmp_path):
    world = World(tmp_path)
    world.env["GIT_AUTHOR_DATE"] = "2027-01-02T03:04:05Z"
    world.commit({"first": ""})
    base = world.commit({"second": ""})
    head = world.commit_on("topic", {"third": ""})
    world.env["GIT_COMMITTER_NAME"] = "GitHub"
    world.git("cherry-pick", head)
    mirror = Mirror(tmp_path / "mirror", world.repo)
    assert _base_of(mirror, mirror.fetch(world.git("rev-parse", "HEAD")), mirror.fetch(head)) == base

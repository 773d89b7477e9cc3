"""A repository on the simulated GitHub in which a release can be published."""

from tests.support.github.team import CODEOWNERS, as_if_live
from tests.support.world import until


def protected(world, fake):
    as_if_live(world)
    fake.protect(code_owners=True)
    fake.register(world, CODEOWNERS, landing="github")
    world.bob("trial", "maker")
    world.bob("grant", "push", "merge")


def at_its_pull_request(world):
    world.commit_on("topic", {"src/greeting.txt": "hello\n"})
    return world.wait(world.new("--branch", "topic", "--author", "person"))


def merge(world, fake, change):
    fake.approve(number := change["pull_request"]["number"])
    fake.check(number)
    until(lambda: world.bob("show", change["id"])["state"] == "completed", seconds=120)

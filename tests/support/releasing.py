"""Taking a change to production by the shortest way."""

from itertools import count

_numbers = count(1)


def landed(world, files=None):
    """A change that waits at the release gate."""
    branch = f"work-{next(_numbers)}"
    world.commit_on(branch, files or {"src/greeting.txt": f"{branch}\n"})
    change = world.wait(world.new("--branch", branch, "--author", "person", title=f"Do {branch}"))
    return world.approve(change)


def released(world, files=None):
    """A change that has completed after its deploy."""
    return world.wait(world.approve(landed(world, files)))


def standings(change):
    return [commit["standing"] for commit in change["gate"]["release"]["commits"]]


def runs(world):
    return [(run["purpose"], run["state"]) for run in world.bob("deploys")["runs"]]


def live(world):
    return world.bob("deploys")["targets"][0]["commit"]

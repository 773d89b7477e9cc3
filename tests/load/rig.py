"""Repositories that share one control plane, driven through the Python client, and gauges on that control plane."""

import os
import time
from dataclasses import dataclass

from benchmarks.harness import AGENT, CONFIG
from bobsled.client.transport import Client
from tests.support.world import World, tools_in, until

SOAK = os.environ.get("BOBSLED_SOAK") == "1"


class Rig:
    def __init__(self, root, repositories=1, *, writes="src/changed.txt"):
        """`writes` is the file that the agent changes, as the shell would spell it."""
        agent = root / "agent.sh"
        agent.write_text(AGENT.read_text().replace("src/changed.txt", writes))
        tools_in(root / "path" / "bin", "date")
        runners = {"instant": CONFIG["runners"]["instant"] | {"command": ["sh", str(agent)]}}
        self.worlds = [World(root, f"repo-{number}") for number in range(repositories)]
        for world in self.worlds:
            world.config = CONFIG | {"runners": runners}
            world.register()
            # So that the packing which Bobsled asks of git counts as its cost, and has ended when sizes are read.
            world.git("config", "gc.autoDetach", "false")
        self.world, self.home = self.worlds[0], self.worlds[0].home
        # A guest starts no control plane, so one that dies fails the test and is not quietly replaced.
        self.client = Client(self.home, guest=True)
        (self.plane,) = self.world.planes()

    def work(self, operation, **arguments):
        return self.client.call(operation, env={"PATH": self.world.env["PATH"]}, **arguments)

    def new(self, title, world=None):
        return self.work("new", repo=(world or self.world).repo, title=title, quick=True)

    def wait(self, change):
        change = self.client.wait(change["id"], timeout=900 if SOAK else 120)
        assert change["gate"] or change["state"] == "completed", (change["state"], change["blocked"])
        return change

    def approve(self, change, **options):
        return self.work("approve", id=change["id"], digest=change["gate"]["digest"], **options)

    def whole_change(self, title):
        change = self.new(title)
        while change["state"] != "completed":
            change = self.approve(self.wait(change))
        return change

    def cpu_seconds(self):
        """Of the control plane and all that it ran. Unlike the clock, it hardly depends on what else is running."""
        return sum(self.plane.cpu_times()[:4])

    def at_rest(self):
        """Wait for runs' folders to be cleared, which happens in the background, and for the caches to be written."""
        until(lambda: not any((self.home / "work").iterdir()) and not any((self.home / "trash").iterdir()))
        self.client.call("eval_counts")
        until(lambda: not self.plane.children())
        time.sleep(0.2)

    def close(self):
        self.world.close()
        assert "Traceback" not in self.world.plane_log(), self.world.plane_log()


@dataclass(frozen=True)
class Usage:
    files: int
    size: int


def usage(*paths):
    """Of these files and folders. Sizes are lengths, which do not depend on the file system."""
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return Usage(len(files), sum(file.stat().st_size for file in files))

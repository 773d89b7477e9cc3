"""Fills a small file system at chosen points: `python -m tests.crash.filling data|repository ROOT`.

It mounts one, so it runs in user and mount namespaces of its own.
"""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from bobsled.errors import BobsledError
from tests.support.doomed import fill
from tests.support.ordeal import SOAK, Ordeal, Planes, dry_run, sweep

SAYS_SO = ("No space left on device", "is full")


class Filled(Ordeal):
    """A person who frees the space, but only once Bobsled has said what is wrong."""

    def __init__(self, root, planes, points, disk):
        self.ballast, self.told = root / "small" / "ballast", 0
        (root / "small").mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "none", root / "small"], check=True)
        where = {"home": root / "small" / "data"} if disk == "data" else {"repo": "small/repo"}
        super().__init__(root, planes, dict.fromkeys(points, ("fill", str(self.ballast))), **where)

    def __exit__(self, *error):
        super().__exit__(*error)
        subprocess.run(["umount", "--lazy", self.ballast.parent], check=True)

    def make_room(self, message):
        assert any(words in message for words in SAYS_SO), message
        self.told += 1
        self.ballast.unlink(missing_ok=True)

    def refused(self, error):
        self.make_room(error.message)

    def not_started(self, report, status):
        self.make_room(report["error"]["message"])

    def restart(self):
        """Where DuckDB gives up, the control plane ends in good order."""
        assert self.planes.wait() == 0
        self.start()

    def unblock(self, change):
        if change["blocked"]["reason"] not in ("interrupted", "uncertain_effect"):
            self.make_room(change["blocked"]["message"])
        self.resume(change)

    def is_hindered(self):
        return self.ballast.exists()

    def clear_the_way(self):
        self.ballast.unlink()


def crash_while_full(root, planes):
    with Filled(root / "crash", planes, ["building: retain #3 before"], "data") as ordeal:
        change = ordeal.reach("plan")
        ordeal.work("approve", id=ordeal.id, digest=change["gate"]["digest"])
        with pytest.raises(BobsledError, match="is full"):
            ordeal.settled()
        planes.end()
        ordeal.start()
        ordeal.finish()


def main(disk, root):
    with closing(Planes(root)) as planes:

        def play(number, hand):
            ordeal = Filled(root / str(number), planes, hand, disk)
            if disk == "data" and number == 0:
                # The very first start finds no room either.
                fill(ordeal.ballast)
            with ordeal:
                ordeal.finish()
            assert ordeal.told or len(ordeal.struck()) < 3
            return ordeal.struck()

        assert play(-1 if SOAK else 0, CHOSEN[disk]) == CHOSEN[disk]
        if not SOAK:
            return
        points = [point for point in dry_run(root, planes) if point.endswith("before")]
        if disk == "data":
            crash_while_full(root, planes)
        else:
            points = [point for point in points if ": git " in point]
        assert sweep(points, play, each_stage=3 if disk == "data" else 2) == []


CHOSEN = {
    "data": [
        "designing: append attempt.started #1 before",
        "building: retain #3 before",
        "awaiting_pr_approval: append landing.ended+change.transitioned #1 before",
        "deploying: append file.retained #1 after",
    ],
    "repository": [
        "designing: git update-ref refs/heads/bobsled #1 before",
        "building: git unpack-objects #1 before",
        "awaiting_pr_approval: git merge #1 before",
    ],
}

if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

"""The real control plane, with a mishap waiting at chosen points: `python -m tests.support.doomed`.

It imports Bobsled once and forks a control plane for each line of orders, so a restart costs no imports. A point is
either side of a seam: an append, a retained file, a commit in the mirror, a git command that writes to the user's
repository, or a process that is started or has ended. Every point that is passed goes into the trace.
"""

import ctypes
import errno
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime, timedelta
from functools import wraps
from pathlib import Path

from bobsled.api import __main__ as entry
from bobsled.engine.store import Store
from bobsled.environments import supervision
from bobsled.environments.processes import Family
from bobsled.git.mirror import Mirror
from bobsled.ledger import store as ledger
from bobsled.ledger.files import Files

# Any other verb counts as a write, so a new one is swept without being listed.
READS = {"for-each-ref", "rev-parse", "config", "symbolic-ref", "diff-files", "diff-tree", "ls-files", "check-ignore"}
PR_SET_CHILD_SUBREAPER = 36


def read_trace(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def fill(ballast):
    with Path(ballast).open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


class Fate:
    def __init__(self, orders):
        self.orders, self.armed, self.store = orders, dict(orders["armed"]), None
        self.trace = os.open(orders["trace"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.done = Counter(line["seam"] for line in read_trace(Path(orders["trace"])) if line.get("side") == "after")

    def note(self, **fields):
        os.write(self.trace, json.dumps(fields).encode() + b"\n")

    def seam(self, what):
        changes = [*self.store._live.values(), *self.store._ended.values()] if self.store else []
        if not changes:
            return f"new: {what}"
        # Each run counts for itself, so that what a mishap repeats in one does not shift the points of the next.
        change = changes[-1]
        return f"{change.stage}{f' in run {change.run}' * (change.run > 1 and not change.landed)}: {what}"

    def reach(self, seam, side):
        point = f"{seam} #{self.done[seam] + 1} {side}"
        self.done[seam] += side == "after"
        mishap = self.armed.pop(point, None)
        self.note(seam=seam, side=side, point=point, mishap=mishap)
        match mishap:
            case ["kill"]:
                os.kill(os.getpid(), signal.SIGKILL)
            case ["fill", ballast]:
                fill(ballast)
            case ["clock", seconds]:
                Path(self.orders["clock"]).write_text(str(seconds))
            case ["sh", script]:
                os.system(script)

    def watch(self, owner, name, describe):
        original = getattr(owner, name)

        @wraps(original)
        def watched(*args, **named):
            if not (what := describe(*args, **named)):
                return original(*args, **named)
            self.reach(seam := self.seam(what), "before")
            result = original(*args, **named)
            self.reach(seam, "after")
            return result

        setattr(owner, name, watched)

    def watch_appends(self):
        """`after` is as early as can be: the rows are durable, and the head outside the ledger is not yet written."""
        extend, write_head, under_way = ledger.Ledger.extend, ledger.write_head, []

        def watched_extend(owner, rows):
            if rows:
                what = "+".join(dict.fromkeys(row.type for row in rows))
                under_way[:] = [(self.seam(f"append {what} {rows[0].task_id or ''}".strip()), rows)]
                self.reach(under_way[0][0], "before")
            try:
                extend(owner, rows)
            finally:
                under_way.clear()

        def watched_head(*args, **named):
            for seam, rows in under_way:
                self.note(durable=[row.digest for row in rows])
                self.reach(seam, "after")
            write_head(*args, **named)

        ledger.Ledger.extend, ledger.write_head = watched_extend, watched_head

    def git_write(self, argv, **_):
        if argv[:3] != ["git", "-C", self.orders["repo"]]:
            return None
        words = argv[3:]
        while words[0] == "-c":
            words = words[2:]
        ref = next((re.match(r"refs/[^/]+/[^/]+", word) for word in words if word.startswith("refs/")), None)
        return words[0] not in READS and f"git {words[0]} {ref[0] if ref else ''}".strip()

    def install(self):
        opened = Store.__init__

        def remember(store, home):
            opened(store, home)
            self.store = store

        Store.__init__ = remember
        self.watch_appends()
        self.watch(Files, "put", lambda *_: "retain")
        self.watch(Mirror, "commit", lambda _, ref, *a, **k: "content" not in ref and f"mirror {ref.split('/')[1]}")
        self.watch(subprocess, "run", self.git_write)
        self.watch(subprocess.Popen, "__init__", lambda _, argv, **k: "--args" in argv and "start of sandbox")
        self.watch(socket.socket, "sendall", lambda _, data: b"--chdir" in data and "orders to sandbox")
        self.watch(Family, "save", lambda *_: "note of sandbox")
        self.watch(supervision._Pipes, "drain", lambda _: "end of process")
        shift_wall_clock(Path(self.orders["clock"]))


def shift_wall_clock(file):
    """By the seconds in `file`, for this process alone."""
    real_time = time.time

    def shift():
        return float(file.read_text() or 0)

    class Alike(type):
        def __instancecheck__(cls, instance):
            return isinstance(instance, datetime)

    class Shifted(datetime, metaclass=Alike):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(seconds=shift())

    time.time = lambda: real_time() + shift()
    for name in CLOCK_READERS:
        sys.modules[name].datetime = Shifted


CLOCK_READERS = [
    name
    for name, module in list(sys.modules.items())
    if name.startswith("bobsled.") and "datetime.now(" in Path(module.__file__).read_text()
]


def main():
    # Whatever a control plane leaves running becomes a child of this process, where it can be counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for line in sys.stdin:
        orders = json.loads(line)
        if child := os.fork():
            while (ended := os.wait())[0] != child:
                pass
            print(json.dumps({"ended": os.waitstatus_to_exitcode(ended[1])}), flush=True)
            continue
        os.environ["HOME"] = orders["user_home"]
        print(json.dumps({"pid": os.getpid()}), flush=True)
        os.dup2(os.open(orders["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
        Fate(orders).install()
        sys.argv[1:] = [orders["home"]]
        entry.main()
        return


if __name__ == "__main__":
    main()

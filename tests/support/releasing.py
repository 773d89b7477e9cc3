"""Taking a change to production by the shortest way."""

import socketserver
import threading
from contextlib import suppress
from itertools import count

_numbers = count(1)
TELL = """echo "telling: $2"
exec 3<>/dev/tcp/127.0.0.1/$1 || exit 9
shift; echo "$* $BOBSLED_COMMIT" >&3; read answer <&3; exit $answer
"""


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


class Witness:
    """Production, on loopback. It notes each line that a runbook sends, and answers with the status to exit with."""

    def __init__(self):
        self.heard, self.answers, self.free = [], {}, threading.Event()
        self.free.set()
        witness = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                verb, *rest = self.rfile.readline().decode().split()
                witness.heard.append((verb, *rest))
                if verb != "status":
                    witness.free.wait()
                with suppress(OSError):
                    self.wfile.write(f"{witness.answers.get(verb, 0)}\n".encode())

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def command(self, verb):
        return ["bash", "tell.sh", str(self.port), verb]

    def runbook(self, verb, **more):
        return {"command": self.command(verb), "allow_hosts": f"127.0.0.1:{self.port}", **more}

    def verbs(self):
        return [verb for verb, *_ in self.heard]

    def close(self):
        self.free.set()
        self._server.shutdown()
        self._server.server_close()

"""Runs commands through an OpenHands agent server that sees the run's folders at their own paths.

The server's API takes a shell string and gives output only at the end. So it is asked only to start the guest, on
two named pipes, and neither a secret nor any output passes through the server or stays in its history.
"""

import json
import os
import select
import shlex
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any

from bobsled.contracts.attempts import Site
from bobsled.contracts.environments import Environment
from bobsled.environments.bridge import Carrier, guest_arguments, run_through
from bobsled.environments.execution import Command, Execution, Share, free_port
from bobsled.environments.files import remove
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import Refusal

_PATIENCE_SECONDS = 30
_SHARING = "The server needs python3, and Bobsled's data folder at the same path and as the same user"


class Server:
    def __init__(self, environment: Environment) -> None:
        self.url = str(environment.url).rstrip("/")
        self._key_file = Path(os.path.expanduser(str(environment.key_file)))  # noqa: PTH111 (it must not raise)

    def require(self) -> None:
        self._call("bash_events/search?limit=1")

    def start(self, script: str, seconds: float) -> str:
        return str(self._call("start_bash_command", {"command": script, "timeout": int(seconds)})["id"])

    def outcome(self, command_id: str) -> tuple[int, str] | None:
        """The exit status and standard error, once it has ended."""
        outputs = self._call(f"bash_events/search?kind__eq=BashOutput&command_id__eq={command_id}")["items"]
        code = next((output["exit_code"] for output in outputs if output.get("exit_code") is not None), None)
        return None if code is None else (code, "".join(output.get("stderr") or "" for output in outputs))

    def stop(self, command_id: str) -> None:
        self._call(f"bash_commands/{command_id}/stop", {})

    def _call(self, route: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/bash/{route}", data, {"Content-Type": "application/json"})
        request.add_unredirected_header("X-Session-API-Key", self._key())
        # The server shares this machine's files, so no proxy lies between, and none may see the key.
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request, timeout=_PATIENCE_SECONDS) as reply:
                return json.load(reply)
        except (OSError, ValueError, HTTPException) as error:
            wrong_key = isinstance(error, urllib.error.HTTPError) and error.code in (401, 403)
            remedy = f"Put its SESSION_API_KEY in {self._key_file}." if wrong_key else "Start it, or correct `url`."
            problem = f"The OpenHands agent server at {self.url} cannot be used ({error})."
            raise Refusal("environment", f"{problem} {remedy}") from None

    def _key(self) -> str:
        with suppress(OSError, ValueError):
            key = self._key_file.read_text(encoding="utf-8-sig").strip() if self._key_file.is_absolute() else ""
            if key and key.isascii() and key.isprintable():
                return key
        remedy = "Give the absolute path of a file that holds only the server's SESSION_API_KEY."
        raise Refusal("environment", f"No key can be read from the `key_file`, {self._key_file}. {remedy}")


class OpenHands(Execution):
    isolates = False
    """Only as far as the server itself is confined, which Bobsled cannot know."""
    python = "python3"

    def __init__(self, site: Site, loop: ServiceLoop, family_file: Path) -> None:
        self._server = Server(site.environment)
        self._loop = loop
        self._pipes = [family_file.with_suffix(suffix) for suffix in (".in", ".out")]

    def seen(self, share: Share) -> str:
        return str(share.source)

    def reserve_port(self) -> int:
        return free_port()

    def run(self, command: Command, watch: Watch) -> Exit:
        inward, outward = self._pipes
        with ExitStack() as stack:
            for pipe in self._pipes:
                remove(pipe)
                os.mkfifo(pipe, 0o600)
                stack.callback(remove, pipe)
            # Holding a reading end lets the writing end be opened before the guest is there.
            with open(os.open(inward, os.O_RDONLY | os.O_NONBLOCK), "rb"):  # noqa: PTH123
                sink = stack.enter_context(inward.open("wb"))
            source = stack.enter_context(open(os.open(outward, os.O_RDONLY | os.O_NONBLOCK), "rb"))  # noqa: PTH123
            redirections = f"<{shlex.quote(str(inward))} >{shlex.quote(str(outward))}"
            script = f"exec {shlex.join((self.python, *guest_arguments()))} {redirections}"
            command_id = self._server.start(script, watch.timeout_seconds + 2 * _PATIENCE_SECONDS)
            self._await_guest(command_id, source.fileno())
            os.set_blocking(source.fileno(), True)
            carrier = Carrier("The OpenHands agent server", source, sink, lambda: self._finish(command_id))
            return run_through(carrier, command, watch, self._loop, in_image=False)

    def _await_guest(self, command_id: str, source: int) -> None:
        deadline, outcome = time.monotonic() + _PATIENCE_SECONDS, None
        while not select.select([source], [], [], 0.5)[0]:
            if (outcome := self._server.outcome(command_id)) or time.monotonic() > deadline:
                self._server.stop(command_id)
                said = outcome[1].strip()[-600:] if outcome else "it did not answer in time"
                problem = f"The OpenHands agent server could not start a command: {said}."
                raise Refusal("environment", f"{problem} {_SHARING}.")

    def _finish(self, command_id: str) -> tuple[int | None, str]:
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.005
        while not (outcome := self._server.outcome(command_id)):
            if time.monotonic() > deadline:
                self._server.stop(command_id)
                return None, "it did not end"
            time.sleep(pause := min(pause * 2, 0.5))
        return outcome

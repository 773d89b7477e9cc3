"""The one client. The CLI and the Python interface both go through it."""

import http.client
import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from bobsled.client.protocol import BUILD_HEADER, build_id, data_home, socket_address
from bobsled.errors import BobsledError, InvalidInput, Refusal

Json = dict[str, Any]
_ERRORS: dict[int, type[BobsledError]] = {1: BobsledError, 2: InvalidInput, 3: Refusal}
_TRIES = 8
_WATCH_SECONDS = 5.0
_FOLLOW_SECONDS = 0.25


def _raised(body: Json) -> BobsledError:
    error = body["error"]
    return _ERRORS[error["exit_status"]](error["code"], error["message"])


def is_settled(change: Json) -> bool:
    """At a gate that can be decided now, blocked, or ended."""
    at_gate = change["gate"] and change["gate"]["can_decide"]
    return bool(at_gate or change["blocked"] or change["state"] in ("completed", "failed", "cancelled"))


class Away(BobsledError):
    """The control plane is not there to answer."""

    def __init__(self, message: str) -> None:
        super().__init__("control_plane", message)


class Client:
    def __init__(self, home: Path | None = None, *, guest: bool = False) -> None:
        """A guest neither starts nor replaces the control plane, so a long-lived one cannot undo `bobsled stop`."""
        self.home = home or data_home()
        self._guest = guest

    def call(self, operation: str, **arguments: object) -> Json:
        return dict(json.loads(self.raw(operation, **arguments)))

    def work(self, operation: str, **arguments: object) -> Json:
        """A call that may start work. It sends PATH, and only those variables that the config names."""
        return self.call(operation, env={"PATH": os.environ.get("PATH", os.defpath)}, **arguments)

    def raw(self, operation: str, **arguments: Any) -> bytes:
        for _ in range(_TRIES):
            status, body = self._post(self._connect() or self._launch(), operation, arguments)
            if status == http.client.OK:
                return body
            reply = json.loads(body)
            if needs := reply["error"].get("needs"):
                arguments["env"] |= {name: os.environ.get(name) for name in needs}
            elif reply["error"]["code"] == "stopping":
                time.sleep(0.1)
            else:
                break
        raise _raised(reply)

    def wait(
        self, change_id: str, timeout: float | None = None, progress: Callable[[Json], None] | None = None
    ) -> Json:
        """The change once it is settled, or as it is when the time is up."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        change = self.work("show", id=change_id)
        while not is_settled(change) and (left := deadline - time.monotonic()) > 0:
            if progress:
                progress(change)
            change = self.call("watch", id=change["id"], after=change["revision"], seconds=min(left, _WATCH_SECONDS))
        return change

    def logs(self, change_id: str, *, follow: bool = False) -> Iterator[Json]:
        """Pages of entries: those so far or, with `follow`, until the change needs a person or ends."""
        cursor = None
        while True:
            yield (page := self.call("logs", id=change_id, cursor=cursor))
            if not page["more"] and (page["settled"] or not follow):
                return
            cursor = page["cursor"]
            time.sleep(0 if page["more"] else _FOLLOW_SECONDS)

    def stop(self) -> Json:
        from bobsled.client.launch import wait_until_gone

        connection = self._connect()
        reply = (
            json.loads(self._post(connection, "stop", {})[1]) if connection else {"stopped": False, "interrupted": []}
        )
        if self.home.is_dir():
            wait_until_gone(self.home)
        return dict(reply)

    def _connect(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(self.home) as address:
                connection.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            return None
        return connection

    def _is_running(self) -> bool:
        if connection := self._connect():
            connection.close()
        return connection is not None

    def _launch(self) -> socket.socket:
        from bobsled.client.launch import launch  # Most commands find it running.

        if self._guest:
            raise Away("The control plane is not running. Any `bobsled` command starts it.")
        if "error" in (report := launch(self.home, self._is_running)):
            raise _raised(report)
        if connection := self._connect():
            return connection
        raise BobsledError("control_plane", f"The control plane stopped at once. See {self.home / 'control.log'}.")

    def _post(self, sock: socket.socket, operation: str, arguments: Json) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("bobsled")
        connection.sock = sock
        body = json.dumps(arguments, default=os.fspath).encode()
        with closing(connection), suppress(ConnectionError, http.client.HTTPException):
            connection.request("POST", f"/v1/{operation}", body, {} if self._guest else {BUILD_HEADER: build_id()})
            response = connection.getresponse()
            # No answer is empty, but one that was cut short among its headers reads so.
            if answer := response.read():
                return response.status, answer
        # It may have acted before it died, so nothing is sent again.
        remedy = "Run `bobsled status` to start it again and see where things stand."
        raise Away(f"The control plane went away before it answered. {remedy}")

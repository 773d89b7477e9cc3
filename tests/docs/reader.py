"""A person who types a page's examples at a terminal, in order, and answers yes to every question."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.docs.exempt import exemption
from tests.docs.pages import ROOT, SHELL, Command, Page
from tests.support.world import BOBSLED, World, tools_in

_IN_THE_CHECKOUT = re.compile(r"(\w+=\S* )*(make |\.venv/|python -m benchmarks)")
_SERVING = re.compile(rb"Ctrl-C|Scheduler at:|Registered to:")
"""What a command that runs until it is interrupted prints when it is ready."""
_PATIENCE_SECONDS = 200


class Reader(ExitStack):
    def __init__(self, world: World, page: Page) -> None:
        super().__init__()
        self.world, self.page, self.folder = world, page, world.repo
        self.home, self.programs = Path(world.env["HOME"]), tools_in(Path(world.env["PATH"]), "chmod make tee wc")
        (self.programs / "bobsled").symlink_to(BOBSLED)
        world.env |= {"BROWSER": "true", "PAGER": "cat", "TERM": "dumb", "COLUMNS": "120"}
        self.meanings = {r"^python(?= -m)": shlex.quote(sys.executable)}
        """Patterns for what the reader must fill in, each with its text or a function that makes that when needed."""
        self.instead = {}
        """Patterns for examples that are not typed at this terminal, each with a function that is given the text."""
        self.callback(self._stop_control_planes)

    def follow(self) -> None:
        for block in self.page.blocks(*SHELL, "python"):
            for command in [Command(block.text)] if block.language == "python" else block.commands():
                if other_way := next((f for p, f in self.instead.items() if re.search(p, command.text)), None):
                    other_way(command.text)
                elif block.language == "python":
                    self.type(Command(shlex.join([sys.executable, "-c", self._filled(command.text)])), block.place)
                elif not exemption(command.text):
                    self.type(Command(self._filled(command.text), command.prints), block.place)

    def _filled(self, text: str) -> str:
        for pattern, meaning in self.meanings.items():
            text = re.sub(pattern, lambda _, it=meaning: str(it() if callable(it) else it), text)
        return text

    def type(self, command: Command, place: str) -> None:
        """Each command has a shell of its own, which hands its folder and its variables on."""
        state, in_checkout = self.world.root / "shell-state", _IN_THE_CHECKOUT.match(command.text)
        state.unlink(missing_ok=True)
        script = f"set -eo pipefail\n{command.text}\n[ $? = 0 ]\nenv -0 > {shlex.quote(str(state))}"
        status, shown = self._at_a_terminal(script, ROOT if in_checkout else self.folder)
        story = f"{place}: {command.text}\n{shown}\n{self.world.plane_log()}"
        assert status in (0, None), f"It exited with {status}. {story}"
        assert "Traceback" not in self.world.plane_log(), story
        assert missing_from(shown, command.prints) is None, (
            f"Not printed: {missing_from(shown, command.prints)}\n{story}"
        )
        if status == 0 and not in_checkout:
            variables = dict(entry.split("=", 1) for entry in state.read_text().split("\0") if entry)
            self.folder = Path(variables.pop("PWD"))
            self.world.env = {name: value for name, value in variables.items() if name not in ("_", "SHLVL")}

    def _at_a_terminal(self, script: str, folder: Path) -> tuple[int | None, str]:
        """A server is left running until the page ends, and has no status."""
        ours, theirs = pty.openpty()
        self.callback(os.close, ours)
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        shell = subprocess.Popen(["bash", "-c", script], cwd=folder, env=self.world.env, start_new_session=True, **ends)
        os.close(theirs)
        self.callback(_interrupt, shell)
        shown = b""
        # Reading fails once the command has closed the terminal.
        with suppress(OSError):
            while not _SERVING.search(shown):
                assert select.select([ours], [], [], _PATIENCE_SECONDS)[0], f"{script} hangs after:\n{shown.decode()}"
                shown += os.read(ours, 65536)
                if shown.lower().endswith(b"[y/n]: "):
                    os.write(ours, b"y\n")
            return None, shown.decode()
        return shell.wait(), shown.decode()

    def _stop_control_planes(self) -> None:
        """Those of the data folders that the page made for itself."""
        own = self.world.home
        for log in list(self.home.rglob("control.log")):
            self.world.home = log.parent
            self.world.close()
        self.world.home = own


def _interrupt(shell: subprocess.Popen) -> None:
    if shell.poll() is None:
        os.killpg(shell.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            shell.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()


def missing_from(shown: str, lines: tuple[str, ...]) -> str | None:
    """The first line that was not printed, in order. Spacing, ids and digests may differ, and `…` is any text."""

    def plain(text: str) -> str:
        return " ".join(re.sub(r"\x1b\[[\d;?]*\w|\b[0-9a-f]{7,}\b|(?<=-)[0-9a-f]{4}\b", "", text).split())

    rest = plain(shown)
    for line in lines:
        for part in map(plain, line.split("…")):
            if part not in rest:
                return line
            rest = rest[rest.index(part) + len(part) :]
    return None

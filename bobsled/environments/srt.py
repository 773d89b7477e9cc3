"""Runs commands in Anthropic's sandbox runtime, which is `sandbox` on macOS. Folders keep their own paths."""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.environments.bridge import carried_by, guest_arguments, run_through, start_carrier
from bobsled.environments.caps import Watchdog, on_fewer_cores
from bobsled.environments.execution import Command, Execution, Share, free_port, path_entries, require_program
from bobsled.environments.files import remove
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.mounts import Mounts, login_files
from bobsled.environments.processes import MARK_VARIABLE, Family, new_mark
from bobsled.environments.supervision import Exit, Watch
from bobsled.environments.toolchain import own_interpreter, toolchain_variables
from bobsled.environments.view import HostView

_INSTALL = "Install it with `npm install -g @anthropic-ai/sandbox-runtime`; it also needs ripgrep (and socat on Linux)."
# srt shows whatever is not denied, so these are denied whole and the toolchain is then allowed again.
_PEOPLES_FILES = ("/Users", "/Volumes", "/home", "/root", "/mnt", "/media", "/srv", "/tmp", "/var/tmp", "/var/folders")
# srt would let every sandbox write here.
_SHARED_SCRATCH = "/tmp/claude"


def require_srt(path: str) -> str:
    return require_program("srt", path, f"The sandbox needs Anthropic's sandbox runtime here. {_INSTALL}")


class Srt(Execution):
    isolates = True

    def __init__(self, site: Site, loop: ServiceLoop, family_file: Path) -> None:
        self.python = str(own_interpreter())
        self._site = site
        self._loop = loop
        self._family_file = family_file
        self._program = require_srt(site.path)
        self._view = HostView(site.path, Path(site.data_home), site.environment.readable)

    def seen(self, share: Share) -> str:
        return str(share.source.resolve())

    def program(self, name: str) -> str:
        """srt hides a symlink that is in a denied folder, even one that leads to an allowed folder."""
        return str(Path(name).parent.resolve() / Path(name).name) if name.startswith("/") else name

    def reserve_port(self) -> int:
        return free_port()

    def run(self, command: Command, watch: Watch) -> Exit:
        # Not in the run's folder, whose path is too long for the sockets that srt makes.
        folder = Path(tempfile.mkdtemp(prefix="bobsled-")).resolve()
        try:
            return self._run(command, watch, folder)
        finally:
            remove(folder)

    def _run(self, command: Command, watch: Watch, folder: Path) -> Exit:
        # srt protects certain names below its working folder, and must not make a workspace's files read-only.
        start, scratch, file = folder / "start", Share("tmp", folder / "tmp", writable=True), folder / "settings.json"
        start.mkdir()
        scratch.source.mkdir()
        mounts = self._view.for_command(command, [self._program])
        file.write_text(json.dumps(settings(mounts, (*command.shares, scratch, Share("start", start)))))
        mark, caps, path = new_mark(), self._site.environment.caps, self._site.path
        own = {"PATH": os.pathsep.join(path_entries(path)), "HOME": str(start), "TMPDIR": str(folder)}
        argv = [self._program, "--settings", str(file), "--", self.python, *guest_arguments()]
        with on_fewer_cores(caps):
            process = start_carrier(argv, own | {MARK_VARIABLE: mark}, start)
        family = Family.of(process.pid, mark)
        env = {**toolchain_variables(path), "TMPDIR": self.seen(scratch), **command.env, MARK_VARIABLE: mark}
        env["PATH"] = os.pathsep.join(map(os.path.realpath, path_entries(env["PATH"])))
        command = replace(command, argv=(self.program(command.argv[0]), *command.argv[1:]), env=env)
        watchdog = Watchdog(caps, family, watch)
        with carried_by(process, "srt", family, self._family_file) as carrier:
            ended = run_through(carrier, command, watchdog.watch, self._loop, in_image=False)
        return watchdog.judge(ended)


def settings(mounts: Mounts, shares: tuple[Share, ...]) -> dict[str, object]:
    """No domain is allowed: the way out is Bobsled's own proxy, on the loopback."""
    exposure, shown = mounts.exposure, mounts.outermost()
    private = {Path(place).resolve() for place in (*_PEOPLES_FILES, tempfile.gettempdir()) if Path(place).exists()}
    writable = [str(share.source.resolve()) for share in shares if share.writable]
    read_only = [str(share.source.resolve()) for share in shares if not share.writable]
    denied = sorted({*private, *exposure.homes, exposure.data_home})
    return {
        "network": {"allowedDomains": [], "deniedDomains": [], "allowLocalBinding": True},
        "filesystem": {
            "denyRead": [*map(str, denied), *login_files(shown)],
            "allowRead": [*map(str, shown), *writable, *read_only],
            "allowWrite": writable,
            "denyWrite": [*read_only, _SHARED_SCRATCH],
        },
    }

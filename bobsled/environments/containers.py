"""Runs each command in a new container (Docker, Podman) or microVM (sbx), made from the environment's image."""

import csv
import io
import itertools
import math
import os
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.contracts.environments import Environment
from bobsled.environments.bridge import carried_by, guest_arguments, run_through, start_carrier
from bobsled.environments.execution import FIRST_PORT, ROOT, Command, Execution, Share, path_entries, require_program
from bobsled.environments.indexes import certificate_variables
from bobsled.environments.loop import ServiceLoop
from bobsled.environments.processes import Box, Family, engine_variables, new_mark
from bobsled.environments.supervision import Exit, Watch
from bobsled.errors import Refusal

_ASK_SECONDS, _CREATE_SECONDS = 30, 600
_CONFINEMENT = (
    *("--network", "none", "--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--read-only"),
    *("--tmpfs", "/tmp:rw,exec,mode=1777", "--tmpfs", "/var/tmp:rw,exec,mode=1777"),
    # The engine's log would keep all that passes the bridge, unredacted.
    *("--log-driver", "none"),
)
# Both engines copy the user's proxy settings, with any login, into a container that does not set its own.
_PROXIES = [
    spell(f"{kind}_proxy") for kind in ("http", "https", "ftp", "all", "no") for spell in (str.lower, str.upper)
]
_SMALLEST_VM_MB = 1024


def require_engine(environment: Environment, path: str) -> None:
    name, image = environment.provider, str(environment.image)
    program = _engine(environment, path)
    if name != "sbx":
        _ask([program, "info"], path, f"Start {name}, and see that `{name} info` works without sudo.")
        _ask([program, "image", "inspect", image], path, f"Bobsled pulls no image: run `{name} pull {image}`.")
    elif (environment.memory_mb or _SMALLEST_VM_MB) < _SMALLEST_VM_MB:
        raise Refusal("environment", f"sbx needs `memory_mb` to be {_SMALLEST_VM_MB} or more. Raise it.")
    else:
        _ask([program, "ls"], path, "Run `sbx login` and `sbx policy init`; on Linux it also needs KVM.")


def _engine(environment: Environment, path: str) -> str:
    other = {"docker": ", or set `engine: podman`", "podman": ", or set `engine: docker`"}.get(environment.provider, "")
    return require_program(environment.provider, path, f"Install it{other}.")


def _ask(argv: Sequence[str], path: str, remedy: str, seconds: float = _ASK_SECONDS) -> str:
    try:
        env = engine_variables(path)
        done = subprocess.run(argv, env=env, input=b"", capture_output=True, timeout=seconds, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()[-600:] or error
        raise Refusal("environment", f"`{Path(argv[0]).name} {argv[1]}` failed: {said}. {remedy}") from None
    return done.stdout.decode(errors="replace")


class _Boxed(Execution):
    isolates = True
    python = "python3"

    def __init__(self, site: Site, loop: ServiceLoop, family_file: Path) -> None:
        self._environment = site.environment
        self._path = site.path
        self._loop = loop
        self._family_file = family_file
        self._engine = _engine(site.environment, site.path)
        self._ports = itertools.count(FIRST_PORT)

    @abstractmethod
    def _guest(self, box: Box, shares: Sequence[Share]) -> list[str]:
        """Makes what the guest needs, and gives the command line that starts it."""

    def program(self, name: str) -> str:
        """One from the host's PATH is looked for on the image's."""
        return Path(name).name if str(Path(name).parent) in path_entries(self._path) else name

    def reserve_port(self) -> int:
        return next(self._ports)

    def run(self, command: Command, watch: Watch) -> Exit:
        box = Box(engine=self._engine, path=self._path, name=f"bobsled-{new_mark()[:16]}")
        command = replace(command, argv=(self.program(command.argv[0]), *command.argv[1:]), env=self._own(command))
        process = start_carrier(self._guest(box, command.shares), engine_variables(self._path))
        family = Family.of(process.pid).but(box=box)
        with carried_by(process, self._environment.provider, family, self._family_file) as carrier:
            return run_through(carrier, command, watch, self._loop, in_image=True)

    def _own(self, command: Command) -> dict[str, str]:
        """The command's variables, less those that name the host's files."""
        certificates, hosts = certificate_variables(os.environ), path_entries(self._path)
        env = {name: value for name, value in command.env.items() if certificates.get(name) != value}
        entries = (entry for entry in path_entries(env.get("PATH", "")) if entry not in hosts)
        return env | {"PATH": os.pathsep.join(entries)}


class Docker(_Boxed):
    """Podman too."""

    def seen(self, share: Share) -> str:
        return f"{ROOT}/{share.name}"

    def _guest(self, box: Box, shares: Sequence[Share]) -> list[str]:
        caps = self._environment.caps
        argv = [self._engine, "run", "--rm", "--interactive", "--name", box.name, "--pull", "never", *_CONFINEMENT]
        argv += [*self._user(), *(word for name in _PROXIES for word in ("--env", f"{name}="))]
        argv += [word for share in shares for word in ("--mount", self._mount(share))]
        argv += ["--cpus", f"{caps.cpu:g}"] if caps.cpu else []
        argv += ["--memory", f"{caps.memory_mb}m", "--memory-swap", f"{caps.memory_mb}m"] if caps.memory_mb else []
        argv += ["--pids-limit", str(caps.processes)] if caps.processes else []
        return [*argv, "--entrypoint", self.python, str(self._environment.image), *guest_arguments()]

    def _user(self) -> list[str]:
        """Whoever, inside, is the operator outside: files in the workspace must stay the operator's."""
        user = ["--user", f"{os.getuid()}:{os.getgid()}"]
        if self._environment.provider == "podman":
            return [*user, "--userns", "keep-id"] if os.getuid() else user
        options = _ask([self._engine, "info", "--format", "{{.SecurityOptions}}"], self._path, "Start docker.")
        return ["--user", "0:0"] if "rootless" in options else user

    def _mount(self, share: Share) -> str:
        fields = ["type=bind", f"source={share.source}", f"target={self.seen(share)}"]
        fields += [] if share.writable else ["readonly"]
        fields += ["relabel=shared"] if self._environment.provider == "podman" else []
        # The engines read this as a row of CSV, so a path may hold a comma.
        csv.writer(row := io.StringIO(), lineterminator="").writerow(fields)
        return row.getvalue()


class Sbx(_Boxed):
    def seen(self, share: Share) -> str:
        return str(share.source)

    def _guest(self, box: Box, shares: Sequence[Share]) -> list[str]:
        caps = self._environment.caps
        argv = [self._engine, "create", "--quiet", "--name", box.name, "--template", str(self._environment.image)]
        argv += ["--deny-network", "**"]
        argv += ["--cpus", str(math.ceil(caps.cpu))] if caps.cpu else []
        argv += ["--memory", f"{caps.memory_mb}m"] if caps.memory_mb else []
        # The first path is the VM's main workspace, which cannot be read-only.
        ordered = sorted(shares, key=lambda share: not share.writable)
        argv += ["shell", *(self.seen(share) + ":ro" * (not share.writable) for share in ordered)]
        # Recorded first, so that a crash from here on leaves no VM that recovery does not know of.
        Family(pid=0, started=0, box=box).save(self._family_file)
        try:
            _ask(argv, self._path, "Check the environment's `image`, and `sbx diagnose`.", _CREATE_SECONDS)
        except Refusal:
            box.remove()
            raise
        return [self._engine, "exec", "--interactive", box.name, self.python, *guest_arguments()]

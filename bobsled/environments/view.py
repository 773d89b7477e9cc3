"""What of the host each sandboxed command is shown: the toolchain, `readable`, and the files that it names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from bobsled.environments.execution import Command
from bobsled.environments.exposure import Exposure
from bobsled.environments.indexes import certificate_variables
from bobsled.environments.mounts import Mounts
from bobsled.environments.toolchain import ProgramFinder, toolchain
from bobsled.errors import Refusal


class HostView:
    def __init__(self, path: str, data_home: Path, readable: Sequence[str]) -> None:
        self._mounts = toolchain(path, Exposure.around(data_home))
        for certificates in set(certificate_variables(os.environ).values()):
            self._mounts.add(Path(certificates))
        for entry in readable:
            place = Path(os.path.expanduser(entry))  # noqa: PTH111 (it must not raise)
            if objection := self._mounts.add(place) if place.is_absolute() else "it is not an absolute path":
                remedy = "Name the tool's own folder in .bobsled/config.yaml, or remove the entry."
                raise Refusal("environment", f"`readable` cannot include {entry}: {objection}. {remedy}")

    def for_command(self, command: Command, helpers: Sequence[str] = ()) -> Mounts:
        """`helpers` are the programs that the execution itself starts in the sandbox, besides Python."""
        mounts, lines = self._mounts.copy(), command.trusted_lines
        # Where folders keep their own paths, a command names files in them. Those are shown already.
        shared = tuple(f"{share.source.resolve()}/" for share in command.shares)

        def on_host(words: Iterable[str]) -> list[str]:
            return [word for word in words if word.startswith("/") and not word.startswith(shared)]

        ProgramFinder(mounts).add_programs(list(map(Path, on_host((*(line[0] for line in lines), *helpers)))))
        for word in on_host(word for line in lines for word in line):
            # Unlike Path.is_file, this accepts any word, however long.
            is_file = os.path.isfile(word) and not word.startswith(("/proc/", "/dev/"))  # noqa: PTH113
            if is_file and (objection := mounts.add(Path(word))):
                raise Refusal("environment", f"The sandbox cannot be given {word}: {objection}. Move the file.")
        return mounts

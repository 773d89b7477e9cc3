"""Finds the folders that the user's programs need in order to run."""

import os
import re
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from bobsled.environments.execution import find_program, path_entries
from bobsled.environments.exposure import Exposure
from bobsled.environments.mounts import Mounts

_PROGRAM_FOLDERS = ("bin", "sbin", ".bin", "shims")
# A prefix that has one of these is a single installation: a conda environment, Python, Node, a JDK or Go.
_INSTALLATION_SIGNS = ("conda-meta", "lib/python*/os.py", "include/node", "lib/modules", "pkg/tool")
# Any other prefix may be a project, with a virtual environment at its root, so only these parts are taken.
_PREFIX_PARTS = ("lib", "lib64", "libexec", "share", "include", "pyvenv.cfg")
_HOMEBREW_PARTS = ("Cellar", "opt")
_MOST_LOOSE_PROGRAMS = 200


def toolchain_variables(path: str) -> dict[str, str]:
    """What a version manager needs to be told when the home folder is not the user's."""
    if rustup := find_program("rustup", path):
        places = (os.environ.get("RUSTUP_HOME"), Path(rustup).parent.parent.parent / ".rustup", Path.home() / ".rustup")
        if home := next((place for place in places if place and os.path.isdir(place)), None):  # noqa: PTH112
            return {"RUSTUP_HOME": str(home)}
    return {}


def own_interpreter() -> Path:
    return Path(sys.executable).resolve()


def toolchain(path: str, exposure: Exposure) -> Mounts:
    """The system, Bobsled's Python and every program on `path`. Worked out again when a folder on it changes."""
    return _toolchain(path, exposure, tuple(map(_changed_at, path_entries(path)))).copy(exposure)


def _changed_at(folder: str) -> int | None:
    try:
        return Path(folder).stat().st_mtime_ns
    except OSError:
        return None


@lru_cache(maxsize=32)
def _toolchain(path: str, exposure: Exposure, _changed: tuple[int | None, ...]) -> Mounts:
    mounts = Mounts(exposure)
    mounts.add_system()
    system = mounts.copy()
    finder = ProgramFinder(mounts)
    for entry in path_entries(path):
        with suppress(OSError):
            folder = mounts.follow(Path(entry))
            if not system.shows(folder):
                finder.add_folder(folder)
            elif "local" in folder.parts:
                # A distribution's programs stay inside it, but those added by hand often link to /opt.
                finder.add_programs([program for program in folder.iterdir() if program.is_symlink()])
    finder.add_programs([own_interpreter()])
    for folder_name in toolchain_variables(path).values():
        mounts.add(Path(folder_name))
    return mounts


class ProgramFinder:
    """Adds programs to `mounts`, each by its own folders. What must not be shown is left out."""

    def __init__(self, mounts: Mounts) -> None:
        self._mounts = mounts
        self._seen = mounts.examined

    def add_folder(self, folder: Path) -> None:
        """A PATH entry. One that may hold more than programs is not mounted itself."""
        self._add_installation(folder)
        programs = list(folder.iterdir())
        if self._mounts.shows(folder) or len(programs) <= _MOST_LOOSE_PROGRAMS:
            self.add_programs(programs)

    def add_programs(self, programs: list[Path]) -> None:
        for program in programs:
            with suppress(OSError):
                if program.is_file() and os.access(program, os.X_OK):
                    self._add_program(program)

    def _add_program(self, program: Path) -> None:
        # An upgrade may move a link on the way, such as `current`, and change no folder on PATH.
        real = self._mounts.follow(program)
        if {program, real} <= self._seen:
            return
        self._seen |= {program, real}
        # A virtual environment's python is a symlink, and both ends matter.
        for folder in (self._mounts.follow(program.parent), real.parent):
            self._add_installation(folder)
        self._mounts.add(real)
        with real.open("rb") as file:
            if interpreter := re.match(rb"#!\s*(/\S+)", file.read(256)):
                self.add_programs([Path(os.fsdecode(interpreter[1]))])

    def _add_installation(self, folder: Path) -> None:
        if folder in self._seen or (folder.is_relative_to("/usr") and self._mounts.shows(folder)):
            return
        self._seen.add(folder)
        for part in self._own_folders(folder):
            self._mounts.add(part)
        settings = folder.parent / "pyvenv.cfg"
        if settings.is_file() and (base := re.search(rb"^home *= *(/.*)$", settings.read_bytes(), re.MULTILINE)):
            self._add_installation(self._mounts.follow(Path(os.fsdecode(base[1].strip()))))

    def _own_folders(self, folder: Path) -> list[Path]:
        if "node_modules" in folder.parts:
            # Dependencies and platform packages lie beside a package, up to the outermost node_modules.
            return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
        if folder.name not in _PROGRAM_FOLDERS:
            return []
        prefix = folder.parent
        if self._mounts.exposure.is_general(prefix):
            pythons = [library.parent for library in prefix.glob("lib/python*/os.py")]
            return [folder, *pythons, *prefix.glob("lib/libpython*")]
        if folder.name == "shims" or any(any(prefix.glob(sign)) for sign in _INSTALLATION_SIGNS):
            return [prefix, folder, *(prefix / part for part in (*_PREFIX_PARTS, "versions", "installs"))]
        if (prefix / "Cellar").is_dir():
            return [folder, *(prefix / part for part in (*_PREFIX_PARTS, *_HOMEBREW_PARTS))]
        return [folder, *(prefix / part for part in _PREFIX_PARTS)]

"""Brings lock files and installed packages up to date with the manifests that an agent has edited."""

import threading
from fnmatch import fnmatchcase
from itertools import filterfalse
from pathlib import PurePosixPath

from bobsled.attempts.workbench import SetupFailure, Step, Workbench
from bobsled.environments.logs import Log
from bobsled.git.command import paths_of

_NPM = ("npm", "install", "--package-lock-only", "--ignore-scripts")
# Each keeps the versions that are already locked.
_LOCK_COMMANDS = {
    "uv.lock": ("uv", "lock"),
    "poetry.lock": ("poetry", "lock"),
    "pdm.lock": ("pdm", "lock", "--update-reuse"),
    "Pipfile.lock": ("pipenv", "upgrade"),
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": ("pnpm", "install", "--lockfile-only", "--no-frozen-lockfile"),
    "yarn.lock": ("yarn", "install"),
    "bun.lock": ("bun", "install", "--lockfile-only"),
    "Cargo.lock": ("cargo", "update", "--workspace"),
    "go.sum": ("go", "mod", "tidy"),
    "Gemfile.lock": ("bundle", "lock"),
    "composer.lock": ("composer", "update", "--minimal-changes", "--no-install"),
}
_LOCK_NAMES = (
    *_LOCK_COMMANDS,
    "[!.]*.lock",
    "[!.]*[-.]lock.*",
    "pylock*.toml",
    "requirements*.txt",
    "constraints*.txt",
)


def sync(bench: Workbench, log: Log, stop: threading.Event, seconds: float) -> SetupFailure | None:
    """Run the lock commands and then `setup`. Of what they do, only the lock files count as the agent's work.

    The agent may still be running, so only git reads the workspace, and nothing here changes a file in it.
    """
    checkout, baseline = bench.checkout, bench.folder.read_baseline()
    untracked, folders, before = _untracked(bench), set(checkout.untracked()), checkout.stamps()
    own = set(filterfalse(baseline.made_test(), untracked))
    edited = {path for path, stamp in before.items() if baseline.changed.get(path) != stamp}
    states = checkout.submodule_states(baseline.submodules)
    unedited = {path: at for path, at in baseline.submodules.items() if states[path] == baseline.submodule_states[path]}
    steps = [(argv, ".") for argv in bench.site.lock] or _usual_steps(bench, own)
    if not steps and not bench.setup_steps:
        log.note("There is no lock file, and .bobsled/config.yaml has no `lock` or `setup`, so nothing was run.")
    failure = bench.run_as_setup(steps, log, stop, seconds)
    locked = {path for path, stamp in checkout.stamps().items() if before.get(path) != stamp}
    failure = failure or bench.run_as_setup(bench.setup_steps, log, stop, seconds)

    new_folders = {path for path in checkout.untracked() if path.endswith("/") and path not in folders}
    new_folders = {folder for folder in new_folders if not any(path.startswith(folder) for path in own)}
    baseline = baseline.but(made=(*baseline.made, *sorted(new_folders)))
    new_files = filterfalse(_is_lock, filterfalse(baseline.made_test(), _untracked(bench) - untracked))
    kept = edited | locked
    changed = {path: stamp for path, stamp in checkout.stamps().items() if path not in kept and not _is_lock(path)}
    states = baseline.submodule_states | checkout.submodule_states(unedited)
    bench.folder.save_baseline(
        baseline.but(made=(*baseline.made, *new_files), changed=changed, submodule_states=states)
    )
    return failure


def _usual_steps(bench: Workbench, own: set[str]) -> list[Step]:
    """A lock file below the root may be a fixture, so it is updated only once something beside it has changed."""
    git = bench.checkout.git
    changed = own.union(paths_of(git("diff-index", "-z", "--name-only", "--ignore-submodules=all", bench.site.base)))
    active = {".", *(str(folder) for path in changed for folder in PurePosixPath(path).parents)}
    deleted = {path for path, status in bench.checkout.touched().items() if status == "D"}
    files = map(PurePosixPath, sorted(own.union(paths_of(git("ls-files", "-z"))) - deleted))
    return [
        (_LOCK_COMMANDS[file.name], str(file.parent))
        for file in files
        if file.name in _LOCK_COMMANDS and str(file.parent) in active and "node_modules" not in file.parts
    ]


def _untracked(bench: Workbench) -> set[str]:
    return set(
        paths_of(bench.checkout.git("ls-files", "-z", "--others", "--exclude=node_modules/", "--exclude=.venv/"))
    )


def _is_lock(path: str) -> bool:
    return any(fnmatchcase(PurePosixPath(path).name, name) for name in _LOCK_NAMES)

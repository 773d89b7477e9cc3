"""Which paths a change may touch, and which make it high risk."""

import posixpath
from collections.abc import Container, Iterable, Sequence

from bobsled.contracts.change import Change
from bobsled.contracts.config import Config
from bobsled.contracts.names import RECORDS_DIR
from bobsled.contracts.paths import any_of, matches
from bobsled.contracts.tasks import Task
from bobsled.workflow.tasks import is_a_part, lineage, locked_paths

PROTECTED = (
    ".bobsled",
    # CI
    ".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".ci",
    ".travis.yml", ".drone.yml", ".woodpecker*", ".forgejo", ".gitea", "azure-pipelines*.y*ml", "appveyor.yml",
    "bitbucket-pipelines.yml", "cloudbuild.y*ml", "**/jenkinsfile",
    "**/codeowners",
    # Hooks
    ".githooks", "**/.husky", ".pre-commit-config.yaml", "*lefthook*.y*ml", ".github/hooks",
    # Agents' instructions and settings
    "**/agents.md", "**/agents.override.md", "**/claude.md", "**/claude.local.md", "**/gemini.md", "**/.claude",
    "**/.codex", "**/.agents", "**/.cursor", ".cursorrules", "**/.mcp.json", ".vscode/mcp.json", ".github/copilot*",
    ".github/instructions", ".github/agents", ".github/skills", ".github/prompts",
    "**/.gitattributes", ".gitmodules",
)  # fmt: skip

LOCK_FILES = {
    "package.json": ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"),
    "Pipfile": ("Pipfile.lock",),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum",),
    "Gemfile": ("Gemfile.lock",),
    "composer.json": ("composer.lock",),
    "mix.exs": ("mix.lock",),
    "pubspec.yaml": ("pubspec.lock",),
    "Package.swift": ("Package.resolved",),
}


def is_protected(path: str, config: Config) -> bool:
    # Lower case, because on some file systems .Bobsled is .bobsled.
    if any_of(PROTECTED).fullmatch(path.lower()):
        return True
    # These are run with credentials.
    commands = [*(r.words for r in config.runbooks.values()), *(s.command or () for s in config.metrics.values())]
    return any(path == posixpath.normpath(word) for command in commands for word in command)


def is_record(path: str) -> bool:
    return matches(path.lower(), [RECORDS_DIR])


def risky_paths(paths: Iterable[str], config: Config) -> tuple[str, ...]:
    """The paths, or a plan's patterns, that imply high risk."""
    return tuple(path for path in paths if is_protected(path, config) or matches(path, config.risk.high_paths))


def owned_paths(change: Change) -> tuple[str, ...]:
    """What the plan owns. A change that brought its own diff owns that, and whatever is not protected."""
    if plan := change.latest("plan"):
        return tuple(dict.fromkeys(path for task in plan.tasks for path in task.owned_paths))
    return (".", *change.brought, *(change.candidate.paths if change.candidate else ()))


def paths_of_task(change: Change, task: Task) -> tuple[str, ...]:
    """Its own, and those of the tasks that it builds on, which are finished by then."""
    if not is_a_part(change.tasks, task):
        return owned_paths(change)
    return tuple(dict.fromkeys(path for spec in lineage(change.tasks, task) for path in spec.owned_paths))


def trespasses_of_task(
    edited: Sequence[str], kept: Container[str], change: Change, task: Task, config: Config
) -> dict[str, str]:
    """What one task may not do though the plan allows it. `kept` are the edits that are not just taken back."""
    others = trespasses((path for path in edited if path in kept), paths_of_task(change, task), config)
    locks = locked_paths(change.tasks)
    found = {path: f"{path} is outside the owned paths of task {task.spec.id}" for path in others}
    return found | {path: f"{path} is a locked regression test" for path in edited if matches(path, locks)}


def _locks_owned_manifest(path: str, owned: tuple[str, ...]) -> bool:
    # A workspace keeps one lock file above its members' manifests.
    folder, name = posixpath.split(path)
    manifests = [manifest for manifest, locks in LOCK_FILES.items() if name in locks]
    return any(
        matches(posixpath.join(folder, manifest), owned)
        or any(matches(pattern, [posixpath.join(folder, "**", manifest)]) for pattern in owned)
        for manifest in manifests
    )


def trespasses(paths: Iterable[str], owned: tuple[str, ...], config: Config) -> dict[str, str]:
    """Each path that the plan does not allow, with the reason."""
    found = {}
    for path in paths:
        if is_protected(path, config):
            if path not in owned:
                found[path] = f"{path} is protected, and the approved plan does not list it by name"
        elif not matches(path, owned) and not _locks_owned_manifest(path, owned):
            found[path] = f"{path} is outside the plan's owned paths"
    return found

"""Suites that people write, in YAML."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bobsled.contracts.base import digest
from bobsled.contracts.config import Config
from bobsled.contracts.evals import SuiteName
from bobsled.contracts.names import AgentRole
from bobsled.contracts.paths import matches
from bobsled.contracts.suites import EvalTask, WrittenSuite, WrittenTask
from bobsled.decoding import start_of
from bobsled.errors import InvalidInput
from bobsled.evals.harness import guarded_by
from bobsled.evals.trees import Files, commit_of, files_of, only, written
from bobsled.git.mirror import Mirror
from bobsled.git.sizes import sizes_of
from bobsled.limits import LARGEST_SETTINGS_FILE
from bobsled.project.yaml_text import YamlText
from bobsled.workflow.routing import review_role


@dataclass(frozen=True)
class SuiteFile:
    path: Path
    yaml: YamlText
    suite: WrittenSuite
    name: str

    def tasks(
        self,
        mirror: Mirror,
        root: Path,
        config: Config,
        resolve: Callable[[str | None], str | None],
        known: Mapping[str, EvalTask],
    ) -> tuple[EvalTask, ...]:
        """A task whose text is unchanged stays as it was made, however far the branch has moved since."""
        own = self.path.relative_to(root).as_posix() if self.path.is_relative_to(root) else None
        made: dict[str, EvalTask] = {}
        for index, task in enumerate(self.suite.tasks):
            if task.id in made:
                raise self.yaml.error(("tasks", index, "id"), "another task has this id. Rename one.")
            if fault := _fault(task, self.suite.role, config):
                raise self.yaml.error(("tasks", index, fault[0]), fault[1])
            if task.id in known and known[task.id].origin == digest(task):
                made[task.id] = known[task.id]
            elif commit := resolve(task.base):
                made[task.id] = _made(task, self.suite.role, mirror, mirror.fetch(commit), config, own)
            else:
                raise self.yaml.error(("tasks", index, "base"), "there is no such commit. Name a branch, tag or id.")
        return tuple(made.values())


def read_suite(path: Path) -> SuiteFile:
    if not path.is_file():
        raise InvalidInput("invalid_input", f"There is no file {path}. Give a suite's name, or the path of its YAML.")
    yaml = YamlText(str(path), start_of(path, LARGEST_SETTINGS_FILE + 1))
    data = {"name": path.stem} | yaml.data if isinstance(yaml.data, dict) else yaml.data
    if isinstance(yaml.data, dict) and "name" not in yaml.data:
        try:
            TypeAdapter(SuiteName).validate_python(path.stem)
        except ValidationError:
            raise yaml.error((), "the file's name cannot be a suite's. Add a line such as `name: reviews`.") from None
    suite = yaml.validate(WrittenSuite, data)
    return SuiteFile(path, yaml, suite, suite.name or path.stem)


def _fault(task: WrittenTask, role: AgentRole, config: Config) -> tuple[str, str] | None:
    """The key that is wrong, and why. A key that would be ignored is wrong, and so is a task that cannot fail."""
    builds, reviews = role == "build", review_role(role) is not None
    usable = dict.fromkeys(("hidden", "editable", "checks"), builds)
    usable |= {"change": not builds, "has_bug": reviews, "bug_paths": reviews}
    if unused := next((key for key, used in usable.items() if not used and key in task.model_fields_set), None):
        return unused, f"a {role} task does not use this key. Remove it, or change `role`."
    if unknown := [name for name in task.checks if name not in config.checks]:
        return "checks", f"there is no check named {unknown[0]}. Use one of: {', '.join(config.checks)}."
    if builds and not (config.checks and (task.hidden or task.checks)):
        return "hidden", "nothing would judge the work. Give `hidden` tests, or name `checks`, from your config."
    if exposed := [path for path in task.hidden if matches(path, task.editable)]:
        return "editable", f"it covers the hidden file {exposed[0]}, which would then never be put in. Narrow it."
    if reviews and (not task.change or task.has_bug is None):
        return "change", "a review task needs a `change` to review, and `has_bug: true` or `false`."
    if not (builds or reviews or task.expect or task.reject):
        return "expect", "nothing would judge the answer. Give `expect` or `reject`."
    return None


def _without_suites(mirror: Mirror, files: Files, own: str | None) -> Files:
    """Suites hold the answers, may well be committed, and may share tasks."""
    yaml = {path: entry for path, entry in files.items() if entry.is_file and path.lower().endswith((".yaml", ".yml"))}
    sizes = sizes_of(mirror, (entry.object_id for entry in yaml.values()))
    yaml = {path: entry for path, entry in yaml.items() if sizes[entry.object_id] <= LARGEST_SETTINGS_FILE}
    suites = {own, *(path for path, source in mirror.read(yaml).items() if _is_a_suite(source))}
    return {path: entry for path, entry in files.items() if path not in suites}


def _is_a_suite(source: bytes) -> bool:
    """By its shape, since one with a mistake in it gives as much away."""
    # Without its NULs, the ASCII in a UTF-16 file reads too.
    text = source.replace(b"\0", b"").decode("utf-8-sig", errors="ignore")
    try:
        data = YamlText("", text).data if "tasks" in text else None
    except InvalidInput:
        return all(re.search(rf"(?m)^[ \t-]*{key}:", text) for key in ("tasks", "id", "text"))
    tasks = data.get("tasks") if isinstance(data, dict) else None
    return isinstance(tasks, list) and any(isinstance(task, dict) and {"id", "text"} <= task.keys() for task in tasks)


def _made(task: WrittenTask, role: AgentRole, mirror: Mirror, commit: str, config: Config, own: str | None) -> EvalTask:
    files = written(mirror, _without_suites(mirror, files_of(mirror, commit), own), task.files)
    base = commit_of(mirror, files)
    checks = (task.checks or tuple(config.checks)) if role == "build" else ()
    guarded = (*guarded_by(config.checks[name] for name in checks), *task.hidden) if checks else ()
    return EvalTask(
        id=task.id,
        text=task.text,
        origin=digest(task),
        commit=commit,
        base=base,
        start=commit_of(mirror, written(mirror, files, task.change), base) if task.change else base,
        hidden=commit_of(mirror, only(written(mirror, files, task.hidden), guarded)) if checks else None,
        guarded=guarded,
        editable=task.editable,
        checks=checks,
        has_bug=task.has_bug,
        bug_paths=(task.bug_paths or tuple(task.change)) if task.has_bug else (),
        expect=task.expect,
        reject=task.reject,
    )

"""The interview's questions. Each turns an answer into settings, and proposes one from the config as it stands."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bobsled.contracts.config import CLI_RUNNERS, Budgets, Pair
from bobsled.contracts.names import CONFIG_PATH
from bobsled.contracts.paths import relative_path
from bobsled.errors import InvalidInput
from bobsled.git.command import run_git, text_of
from bobsled.git.user_repository import UserRepository
from bobsled.onboarding import typed
from bobsled.onboarding.machine import Machine
from bobsled.onboarding.routes import usable_pairs
from bobsled.onboarding.services import SERVICES
from bobsled.onboarding.stacks.folder import Folder, dig, items, table
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.snapshot import POLICIES
from bobsled.project.yaml_text import YamlText

Settings = dict[str, Any]
Answer = str | list[Any] | Settings
KEEP, NONE = "keep", "none"
DESIGN_POLICY = f"{POLICIES}/design.md"
_DESIGN = "---\nroles: [design_spec, implementation_plan]\n---\n\nRead the design document first: `{}`\n"
_NAMED_DESIGN = re.compile(r"^Read the design document first: `(.+)`\r?$", re.MULTILINE)
_REVIEWS = ("routine_review", "security_review")


@dataclass
class Sitting:
    copy: WorkingCopy
    machine: Machine

    @property
    def written(self) -> Settings:
        return table(YamlText(CONFIG_PATH, self.copy.text(CONFIG_PATH)).data)

    @cached_property
    def installed(self) -> list[Pair]:
        return usable_pairs(self.machine.path, self.machine.data_home)

    def replacing(self, new: Settings, *place: str) -> Settings:
        """Settings merge, so what the new ones lack is taken away by name."""
        return dict.fromkeys(table(self.written, *place)) | new


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    apply: Callable[[Sitting, Answer], Settings]
    """Raises ValueError, with what to write instead."""
    propose: Callable[[Sitting], str | None] = lambda _: KEEP


def _text(answer: Answer) -> str:
    if not isinstance(answer, str):
        raise ValueError("Give one line of text.")
    return answer


def _pairs(answer: Answer) -> Settings:
    """From a mapping, or from `NAME` and `NAME=VALUE` words."""
    if isinstance(answer, dict):
        return answer
    words = map(str, answer) if isinstance(answer, list) else typed.pairs(answer)
    parts = (word.partition("=") for word in words)
    return {name.lower(): value for name, _, value in parts if name}


def _target(sitting: Sitting, answer: Answer) -> Settings:
    user, name = UserRepository(sitting.copy.root), _text(answer)
    if name not in user.branches(name):
        raise ValueError(f"There is no branch {name}. `git branch` lists them.")
    return {"target_branch": name}


def _present_target(sitting: Sitting) -> str:
    user = UserRepository(sitting.copy.root)
    return KEEP if sitting.written.get("target_branch") or not user.resolve("HEAD") else user.default_branch()


def design_document(copy: WorkingCopy) -> str | None:
    return found[1] if (found := _NAMED_DESIGN.search(copy.text(DESIGN_POLICY))) else None


def _design(sitting: Sitting, answer: Answer) -> Settings:
    copy, old = sitting.copy, design_document(sitting.copy)
    is_ours = old and copy.text(DESIGN_POLICY).replace("\r\n", "\n") == _DESIGN.format(old)
    if answer == NONE and not old:
        return {}
    if copy.text(DESIGN_POLICY) and not is_ours:
        raise ValueError(f"{DESIGN_POLICY} has text of yours. Name the document there.")
    if answer == NONE:
        copy.delete(DESIGN_POLICY)
        return {}
    path = relative_path(_text(answer).removeprefix(f"{copy.root}/"))
    if not path.isprintable() or not Folder.of(copy.root).text(path).strip():
        raise ValueError(f"{path} is missing, empty or not in git. Give a path from the repository's root, or `none`.")
    copy.put(DESIGN_POLICY, _DESIGN.format(path))
    return {}


def _is_program(sitting: Sitting, command: str) -> bool:
    program = next(iter(shlex.split(command)), "")
    return sitting.machine.has(program) or ("/" in program and (sitting.copy.root / program).is_file())


def _runners(sitting: Sitting, answer: Answer) -> Settings:
    runners: Settings = {}
    for name, given in ({} if answer == NONE else _pairs(answer)).items():
        is_cli = name in CLI_RUNNERS
        if isinstance(given, dict):
            runners[name] = sitting.replacing(({} if is_cli else {"kind": "command"}) | given, "runners", name)
        elif is_cli:
            runners[name] = {"credential_env": None if given in ("", "login") else given}
        elif _is_program(sitting, given):
            runners[name] = {"kind": "command", "command": given}
        else:
            # It may be a key, as in MY_API_KEY=..., so it is neither kept nor repeated.
            raise ValueError(
                f"Name {', '.join(CLI_RUNNERS)}, as in claude=MY_API_KEY with the name of the key's variable; "
                "or give NAME='COMMAND', with a program that is installed or in the repository."
            )
        typed.require_key_variable(runners[name])
    return {"runners": runners}


def _pair(sitting: Sitting, answer: Answer) -> Settings:
    if isinstance(answer, dict):
        return answer
    runner, _, model = (part.strip() for part in _text(answer).partition("/"))
    model = model or next((pair.model for pair in sitting.installed if pair.runner == runner.lower()), "")
    if not model:
        raise ValueError("Write it as RUNNER/MODEL, such as claude/sonnet.")
    return {"runner": runner, "model": model}


def _routed(sitting: Sitting, *roles: str) -> str | None:
    route = next(filter(None, (table(sitting.written, "routes", role) for role in roles)), None)
    return (route and f"{route.get('runner')}/{route.get('model')}") or None


def _builder(sitting: Sitting, answer: Answer) -> Settings:
    roles = ("default", "build") if _routed(sitting, "build") else ("default",)
    return {"routes": dict.fromkeys(roles, _pair(sitting, answer))}


def _usual_builder(sitting: Sitting) -> str | None:
    return KEEP if _routed(sitting, "default") else next(map(str, sitting.installed), None)


def _usual_reviewer(sitting: Sitting) -> str:
    if _routed(sitting, *_REVIEWS):
        return KEEP
    builder = (_routed(sitting, "build", "default") or "").partition("/")[0]
    return next((str(pair) for pair in sitting.installed if pair.runner != builder), KEEP)


def _environment(sitting: Sitting, answer: Answer) -> Settings:
    if isinstance(answer, dict):
        return {"environments": {"default": answer}}
    execution, *rest = shlex.split(_text(answer))
    keys = {"docker": ("image",), "sbx": ("image",), "openhands": ("url", "key_file")}.get(execution.lower(), ())
    if len(rest) != len(keys):
        raise ValueError("Answer `sandbox`, `native`, `docker IMAGE`, `sbx IMAGE` or `openhands URL KEY_FILE`.")
    chosen: Settings = dict.fromkeys(("engine", "image", "url", "key_file")) | dict(zip(keys, rest, strict=True))
    chosen |= {"execution": execution.lower(), "allow_native": execution.lower() == "native" or None}
    return {"environments": {"default": chosen}}


def _budgets(_: Sitting, answer: Answer) -> Settings:
    if isinstance(answer, str) and (amount := re.fullmatch(r"\$?(\d+(?:\.\d{1,2})?)", answer)):
        answer = {"change_usd": amount[1]}
    budgets = _pairs(answer)
    if not all(budgets.values()):
        raise ValueError(f"Give dollars, such as 25 or 12.50, or KEY=NUMBER with: {', '.join(Budgets.model_fields)}.")
    return {"budgets": budgets}


def _resources(sitting: Sitting, answer: Answer) -> Settings:
    resources: Settings = {}
    for name, given in ({} if answer == NONE else _pairs(answer)).items():
        if isinstance(given, dict):
            resources[name] = sitting.replacing(given, "resources", name)
        elif name.isdigit():
            resources[f"port-{name}"] = {"kind": "port", "port": int(name)}
        elif known := table(sitting.written, "resources", name) or (
            name in SERVICES and SERVICES[name](sitting.machine)
        ):
            resources[name] = known
        else:
            example = f"{{{name}: {{kind: service, command: COMMAND, port: PORT}}}}"
            raise ValueError(f"Answer with port numbers, {', '.join(SERVICES)} or `none`; or describe it: {example}")
    return {"resources": resources, "environments": {"default": {"test_resources": list(resources) or None}}}


def _setup(_: Sitting, answer: Answer) -> Settings:
    steps = [] if answer == NONE else answer if isinstance(answer, list) else [_text(answer)]
    return {"setup": list(map(typed.command, steps)) or None}


def _checks(sitting: Sitting, answer: Answer) -> Settings:
    if answer == NONE or not answer:
        raise ValueError("No change lands without a check. Give the command that runs the tests.")
    if isinstance(answer, list) and " " in str(answer[0]):
        # No program's name has a space, so these are commands and not the words of one.
        answer = {f"test-{number}" if number > 1 else "test": run for number, run in enumerate(answer, 1)}
    if isinstance(answer, dict):
        return {"checks": sitting.replacing({name: typed.command(run) for name, run in answer.items()}, "checks")}
    return {"checks": {"test": typed.command(answer)}}


def _release(sitting: Sitting, answer: Answer) -> Settings:
    landing, remotes = _text(answer).lower(), text_of(run_git(sitting.copy.root, "remote", user_config=True)).split()
    if landing not in ("local", "github"):
        raise ValueError("Answer `local` or `github`.")
    if landing == "github" and not remotes:
        raise ValueError("This repository has no remote. Add one with `git remote add origin URL`, or answer `local`.")
    remote = dig(sitting.written, "github", "remote") or "origin"
    other = {"github": {"remote": remotes[0]}} if landing == "github" and remote not in remotes else {}
    return {"landing": landing, **other}


def _deploy(_: Sitting, answer: Answer) -> Settings:
    if answer == NONE:
        return {"deploy": None}
    runbook = answer if isinstance(answer, dict) else {"command": typed.command(answer)}
    return {"deploy": {"runbook": "deploy"}, "runbooks": {"deploy": runbook}}


def _or_keep(usual: str | None, *place: str) -> Callable[[Sitting], str | None]:
    return lambda sitting: KEEP if dig(sitting.written, *place) else usual


def present(sitting: Sitting, question: str) -> object:
    """What `keep` would keep."""
    written, environment = sitting.written, table(sitting.written, "environments", "default")
    known = {
        "repository": written.get("target_branch"),
        "design": design_document(sitting.copy),
        "builder": _routed(sitting, "build", "default"),
        "reviewer": _routed(sitting, *_REVIEWS, "default"),
        "environment": environment.get("execution"),
        "test_resources": items(environment, "test_resources"),
        "release": written.get("landing"),
    }
    return known.get(question, written.get(question)) or None


QUESTIONS = {
    question.id: question
    for question in (
        Question("repository", "Which branch do changes land on?", _target, _present_target),
        Question(
            "design",
            "Is there a design document that specs and plans should follow? Give its path, or `none`.",
            _design,
            lambda sitting: KEEP if design_document(sitting.copy) else NONE,
        ),
        Question(
            "runners",
            "How do the agent CLIs sign in? Each uses your subscription, unless you name the variable of an API key, "
            "as in `claude=ANTHROPIC_API_KEY`. Add a program of your own as NAME='COMMAND'.",
            _runners,
        ),
        Question("builder", "Which RUNNER/MODEL drafts and builds?", _builder, _usual_builder),
        Question(
            "reviewer",
            "Which RUNNER/MODEL reviews? High-risk changes need another runner and family, or a person.",
            lambda sitting, answer: {"routes": dict.fromkeys(_REVIEWS, _pair(sitting, answer))},
            _usual_reviewer,
        ),
        Question(
            "environment",
            "Where do agents and checks run? `sandbox`, `docker IMAGE`, `sbx IMAGE`, `openhands URL KEY_FILE`, "
            "or `native`, which gives them your files and network.",
            _environment,
            _or_keep("sandbox", "environments", "default", "execution"),
        ),
        Question(
            "budgets",
            "How many dollars may one change cost? Or set any budget, as in `change_usd=25 max_parallel=2 cpu=4`.",
            _budgets,
            _or_keep(f"{Budgets().change_usd:g}", "budgets"),
        ),
        Question(
            "test_resources",
            f"What do the tests need on their loopback? Port numbers, {', '.join(SERVICES)}, or `none`.",
            _resources,
            _or_keep(NONE, "environments", "default", "test_resources"),
        ),
        Question("setup", "Which command prepares a fresh checkout? Or `none`.", _setup, _or_keep(NONE, "setup")),
        Question("checks", "Which command runs the tests?", _checks, _or_keep(None, "checks")),
        Question("release", "Do changes land `local`ly or on `github`?", _release, _or_keep("local", "landing")),
        Question("deploy", "Which command deploys a landed change? Or `none`.", _deploy, _or_keep(NONE, "deploy")),
    )
}


def question_named(name: str) -> Question:
    if found := QUESTIONS.get(re.sub(r"[ -]", "_", name.strip().lower())):
        return found
    raise InvalidInput("invalid_input", f"There is no such question. Use one of: {', '.join(QUESTIONS)}.")

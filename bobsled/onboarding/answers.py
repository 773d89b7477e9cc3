"""The settings that each answer in the interview stands for. A bad one raises, with what to write instead."""

import re
import shlex

from bobsled.contracts.config import CLI_RUNNERS, Budgets, Pair
from bobsled.git.command import run_git, text_of
from bobsled.git.user_repository import UserRepository
from bobsled.onboarding import typed
from bobsled.onboarding.design import name_design_document
from bobsled.onboarding.services import SERVICES
from bobsled.onboarding.sitting import NONE, REVIEWS, Answer, Settings, Sitting
from bobsled.onboarding.stacks.folder import dig, table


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


def for_target(sitting: Sitting, answer: Answer) -> Settings:
    user, name = UserRepository(sitting.copy.root), _text(answer)
    if name not in user.branches(name):
        raise ValueError(f"There is no branch {name}. `git branch` lists them.")
    return {"target_branch": name}


def for_design(sitting: Sitting, answer: Answer) -> Settings:
    name_design_document(sitting.copy, None if answer == NONE else _text(answer))
    return {}


def _is_program(sitting: Sitting, command: str) -> bool:
    program = next(iter(shlex.split(command)), "")
    return sitting.machine.has(program) or ("/" in program and (sitting.copy.root / program).is_file())


def for_runners(sitting: Sitting, answer: Answer) -> Settings:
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
    name = _text(answer).rstrip("/ ").lower()
    usual = [pair for pair in sitting.installed if pair.runner == name] if name in CLI_RUNNERS else []
    return dict(usual[0] if usual else Pair.written(_text(answer)))


def for_builder(sitting: Sitting, answer: Answer) -> Settings:
    roles = ("default", "build") if sitting.routed("build") else ("default",)
    return {"routes": dict.fromkeys(roles, _pair(sitting, answer))}


def for_reviewer(sitting: Sitting, answer: Answer) -> Settings:
    return {"routes": dict.fromkeys(REVIEWS, _pair(sitting, answer))}


def for_environment(sitting: Sitting, answer: Answer) -> Settings:
    if isinstance(answer, dict):
        return {"environments": {"default": answer}}
    execution, *rest = shlex.split(_text(answer))
    keys = {"docker": ("image",), "sbx": ("image",), "openhands": ("url", "key_file")}.get(execution.lower(), ())
    if len(rest) != len(keys):
        raise ValueError("Answer `sandbox`, `native`, `docker IMAGE`, `sbx IMAGE` or `openhands URL KEY_FILE`.")
    chosen: Settings = dict.fromkeys(("engine", "image", "url", "key_file")) | dict(zip(keys, rest, strict=True))
    chosen |= {"execution": execution.lower(), "allow_native": execution.lower() == "native" or None}
    return {"environments": {"default": chosen}}


def for_budgets(_: Sitting, answer: Answer) -> Settings:
    if isinstance(answer, str) and (amount := re.fullmatch(r"\$?(\d+(?:\.\d{1,2})?)", answer)):
        answer = {"change_usd": amount[1]}
    budgets = _pairs(answer)
    if not all(budgets.values()):
        raise ValueError(f"Give dollars, such as 25 or 12.50, or KEY=NUMBER with: {', '.join(Budgets.model_fields)}.")
    return {"budgets": budgets}


def for_resources(sitting: Sitting, answer: Answer) -> Settings:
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


def for_setup(_: Sitting, answer: Answer) -> Settings:
    steps = [] if answer == NONE else answer if isinstance(answer, list) else [_text(answer)]
    return {"setup": list(map(typed.command, steps)) or None}


def for_checks(sitting: Sitting, answer: Answer) -> Settings:
    if answer == NONE or not answer:
        raise ValueError("No change lands without a check. Give the command that runs the tests.")
    if isinstance(answer, list) and " " in str(answer[0]):
        # No program's name has a space, so these are commands and not the words of one.
        answer = {f"test-{number}" if number > 1 else "test": run for number, run in enumerate(answer, 1)}
    if isinstance(answer, dict):
        return {"checks": sitting.replacing({name: typed.command(run) for name, run in answer.items()}, "checks")}
    return {"checks": {"test": typed.command(answer)}}


def for_release(sitting: Sitting, answer: Answer) -> Settings:
    landing, remotes = _text(answer).lower(), text_of(run_git(sitting.copy.root, "remote", user_config=True)).split()
    if landing not in ("local", "github"):
        raise ValueError("Answer `local` or `github`.")
    if landing == "github" and not remotes:
        raise ValueError("This repository has no remote. Add one with `git remote add origin URL`, or answer `local`.")
    remote = dig(sitting.written, "github", "remote") or "origin"
    other = {"github": {"remote": remotes[0]}} if landing == "github" and remote not in remotes else {}
    return {"landing": landing, **other}


def for_deploy(_: Sitting, answer: Answer) -> Settings:
    if answer == NONE:
        return {"deploy": None}
    runbook = answer if isinstance(answer, dict) else {"command": typed.command(answer)}
    return {"deploy": {"runbook": "deploy"}, "runbooks": {"deploy": runbook}}

"""Commands that set a repository up, for Bobsled and for agents that people run by hand. They need no control plane."""

import json
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

import click

from bobsled.cli.options import at_terminal, common_options, emit, repo_path
from bobsled.errors import InvalidInput
from bobsled.onboarding import PROFILES

if TYPE_CHECKING:
    from bobsled.onboarding.ignores import Offer
    from bobsled.onboarding.interview import Interview
    from bobsled.onboarding.machine import Machine
    from bobsled.onboarding.questions import Question

_PROFILE = click.Choice(PROFILES, case_sensitive=False)


def _machine() -> "Machine":
    from bobsled.client.protocol import data_home
    from bobsled.onboarding.machine import Machine

    return Machine(data_home(), os.environ)


@click.command()
@click.option("--profile", type=_PROFILE, help="Default: custom, which adds nothing for any one language.")
@click.option("--ignore-lines", is_flag=True, help="Add Bobsled's folder to the ignore files that formatters have.")
@click.option("--github-audit", is_flag=True, help="Add a GitHub Actions workflow that runs `bobsled audit`.")
@click.option("--upgrade", is_flag=True, help="Replace the profile's files, but for those that you have edited.")
@common_options
def init(profile: str | None, ignore_lines: bool, github_audit: bool, upgrade: bool) -> None:
    """Write a first config from the project's own files. It is safe to repeat."""
    from bobsled.onboarding.init import init

    def agree(offer: "Offer") -> bool:
        question = f"Add {offer.line} to {offer.path}, so that {offer.tool} leaves Bobsled's records alone?"
        return ignore_lines or (at_terminal() and click.confirm(question, default=True))

    result = init(repo_path(), _machine(), profile, upgrade=upgrade, github_audit=github_audit, agree=agree)
    emit(result, "onboarding.initialized")


@click.command()
@click.argument("question", required=False)
@click.option("--answer", "pairs", metavar="QUESTION=ANSWER", multiple=True, help="Answer one. May be repeated.")
@click.option("--answers", "file", type=click.File("rb"), help="A YAML or JSON file of answers; - is standard input.")
@click.option("--defaults", is_flag=True, help="Take the proposal for each question that is still open.")
@common_options
def interview(question: str | None, pairs: tuple[str, ...], file: BinaryIO | None, defaults: bool) -> None:
    """Settle the config one question at a time. Name a QUESTION to answer it again."""
    from bobsled.onboarding.interview import Interview, answers_in
    from bobsled.onboarding.questions import question_named

    talk, asked = Interview(repo_path(), _machine()), question_named(question) if question else None
    given = answers_in(file.name, file.read()) if file else {}
    for name, equals, answer in (pair.partition("=") for pair in pairs):
        if not equals:
            raise InvalidInput("invalid_input", "Write --answer as QUESTION=ANSWER, such as checks='make test'.")
        given[question_named(name).id] = answer, "argument"
    if file or given or defaults:
        talk.answer_all(given)
        if defaults:
            talk.accept_proposals()
        talk.save()
    elif at_terminal():
        with suppress(click.Abort):
            for each in [asked] if asked else talk.open:
                _ask(talk, each)
        asked = None
    emit(talk.summary(None if asked and asked.id in given else asked), "onboarding.interviewed")


def _ask(talk: "Interview", question: "Question") -> None:
    """Each answer is saved at once, so Ctrl-C loses nothing."""
    from bobsled.text import inert

    emit(shown := talk.ask(question), "onboarding.question")
    while True:
        proposal = shown["proposal"]
        typed = click.prompt(f"{question.id}{f' [{inert(proposal)}]' if proposal else ''}", "", show_default=False)
        try:
            talk.answer(question, typed or proposal or "", "terminal" if typed else "proposal")
        except InvalidInput as error:
            click.echo(inert(error.message), err=True)
        else:
            talk.save()
            return


@click.command()
@common_options
def doctor() -> int:
    """Test whether a change could land here, and say what to do next. It writes nothing."""
    from bobsled.onboarding.doctor import doctor

    emit(result := doctor(repo_path(), _machine()), "onboarding.examined")
    return 0 if result["ready"] else 1


@click.command()
@click.argument("name")
@click.option("--profile", type=_PROFILE, help="Default: the repository's, or else that of the project you are in.")
@common_options
def scaffold(name: str, profile: str | None) -> None:
    """Add one small feature and its test, from the profile's template. It overwrites nothing."""
    from bobsled.onboarding.scaffold import scaffold

    emit(scaffold(repo_path(), name, _machine(), profile), "onboarding.scaffolded")


@click.command()
@click.option("--check", is_flag=True, help="Write nothing: list the files that have drifted, and exit 1 if any has.")
@common_options
def project(check: bool) -> int:
    """Write the agent CLIs' instructions, skills and hooks, and the JSON Schemas."""
    from bobsled.onboarding.projection import project_files

    result = project_files(repo_path(), write=not check)
    emit(result, "onboarding.projected")
    return 1 if result["drifted"] else 0


@click.command()
@click.argument("vendor", type=click.Choice(["claude", "codex", "copilot"]))
@common_options
def hook(vendor: str) -> None:
    """Answer an agent CLI's hook, given on standard input. The files of `project` call it."""
    from bobsled.onboarding.hook import answer

    click.echo(json.dumps(answer(vendor, b"" if sys.stdin.isatty() else sys.stdin.buffer.read())))

"""Shell completion: the command that prints a shell's script, and the values that Tab offers."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bobsled.cli.options import common_options, repo_path, wants_json
from bobsled.client.transport import Away, Client, Json
from bobsled.errors import BobsledError
from bobsled.text import inert, inert_line

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Offers = Mapping[str, str]
"""Each value, and what zsh and fish show beside it."""
Completer = Callable[[click.Context, click.Parameter, str], list["CompletionItem"]]
# Bash puts a value on the command line unquoted, and others choose the names of branches and checks.
_PLAIN_WORD = r"\w[\w./@+-]*"


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@common_options
def completion(shell: str) -> None:
    """Print the script that makes a shell complete commands, options and ids.

    For bash, put `eval "$(bobsled completion bash)"` in ~/.bashrc. For zsh, put `eval "$(bobsled completion zsh)"` in
    ~/.zshrc, after compinit. For fish, put `bobsled completion fish | source` in ~/.config/fish/config.fish.
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    script = kind(click.get_current_context().find_root().command, {}, "bobsled", "_BOBSLED_COMPLETE").source()
    click.echo(json.dumps({"shell": shell, "script": script}) if wants_json() else inert(script))


def _completer(offers: Callable[[], Offers]) -> Completer:
    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        try:
            with ctx.scope(cleanup=False):
                found = offers()
        except (BobsledError, OSError):
            return []  # An error would be printed across the line that is being typed.
        return [
            CompletionItem(value, help=inert_line(about))
            for value, about in found.items()
            if value.startswith(typed) and re.fullmatch(_PLAIN_WORD, value)
        ]

    return complete


def _ask(operation: str, **arguments: object) -> Json:
    """As a guest, so that Tab never starts a control plane."""
    return Client(guest=True).call(operation, **arguments)


def _git(*arguments: str) -> str:
    from bobsled.git.command import run_git

    return run_git(repo_path(), *arguments, user_config=True).stdout.decode(errors="replace")


def _branches(prefix: str = "") -> Offers:
    names = _git("for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)", f"refs/heads/{prefix}")
    return {name.removeprefix(prefix): "" for name in names.splitlines()}


def _configured(section: str) -> Offers:
    """The names in one section of the working copy's config."""
    from bobsled.contracts.names import CONFIG_PATH
    from bobsled.project.yaml_text import YamlText

    path = Path(_git("rev-parse", "--show-toplevel").removesuffix("\n"), CONFIG_PATH)
    config = YamlText(CONFIG_PATH, path.read_bytes()).data if path.is_file() else None
    names = config.get(section) if isinstance(config, dict) else None
    return dict.fromkeys(map(str, names), "") if isinstance(names, dict) else {}


def one_of(*values: str) -> Completer:
    """For a value that has obvious choices, though others are allowed."""
    return _completer(lambda: dict.fromkeys(values, ""))


@_completer
def change_ids() -> Offers:
    try:
        changes = _ask("status", repo=repo_path())["changes"]
    except Away:
        return _branches("bobsled/")
    return {change["id"]: f"{change['title']} ({change['state']})" for change in reversed(changes)}


@_completer
def incident_ids() -> Offers:
    incidents = _ask("incidents_list", repo=repo_path())["incidents"]
    return {incident["id"]: f"{incident['band']} ({incident['state']})" for incident in reversed(incidents)}


@_completer
def effect_ids() -> Offers:
    effects = _ask("effects_list", repo=repo_path())["effects"]
    return {effect["id"]: effect["summary"] for effect in reversed(effects) if effect["state"] == "uncertain"}


@_completer
def suites() -> Offers:
    mined = {suite["name"]: f"{suite['tasks']:,} tasks" for suite in _ask("eval_suites")["suites"]}
    return mined | {name: f"{count:,} results" for name, count in _ask("eval_counts").items()}


@_completer
def runners() -> Offers:
    built_in = dict.fromkeys(("claude", "codex", "copilot"), "")
    try:
        return {**built_in, **_configured("runners")}
    except BobsledError:
        return built_in


branches = _completer(_branches)
checks = _completer(lambda: _configured("checks"))
environments = _completer(lambda: {"default": "", **_configured("environments")})

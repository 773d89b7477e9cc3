"""The `bobsled` command. A subcommand's module is loaded only when it is run."""

import gc
import io
import json
import sys
from itertools import takewhile

import click

from bobsled import __version__
from bobsled.cli.lazy import LazyGroup
from bobsled.cli.options import common_options
from bobsled.errors import BobsledError, InvalidInput
from bobsled.text import inert

# Each section of the help, and the modules that hold its commands.
_SECTIONS = {
    "Start here": {"plane": "demo ui serve stop", "completion": "completion"},
    "Repositories": {"onboarding": "init interview doctor scaffold", "repos": "repo check"},
    "Changes": {"changes": "new status show wait logs diff decompose edit checkout verify resume cancel"},
    "Gates": {"gates": "inbox approve reject rework review waive"},
    "Routing and evals": {"routing": "runners routes trial", "evals": "eval", "eval_analysis": "notebooks"},
    "GitHub and grants": {"github": "github", "outside": "grant release effects"},
    "Production": {"deploys": "deploys rollback incidents", "metrics": "metrics", "bands": "bands"},
    "The record": {"audit": "audit evidence", "record": "ledger sql"},
    "For agents run by hand": {"onboarding": "project hook"},
}
GROUPS = {title: " ".join(section.values()).split() for title, section in _SECTIONS.items()}
_MODULES = {name: module for part in _SECTIONS.values() for module, names in part.items() for name in names.split()}
_LONGEST_SUMMARY = 120
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class MainGroup(LazyGroup):
    synonyms = {
        **dict.fromkeys(("list", "ls"), "status"),
        **dict.fromkeys(("create", "start"), "new"),
        **dict.fromkeys(("merge", "land", "accept"), "approve"),
        **dict.fromkeys(("answer", "retry", "continue"), "resume"),
        "dashboard": "ui",
        "login": "runners login",
        "trust": "repo trust",
        "version": "--version",
    }

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`bobsled help approve` is `bobsled approve --help`, as with git."""
        if args[:1] == ["help"]:
            # An option could take `--help` as its value, and the command would then run.
            args = [*takewhile(lambda word: not word.startswith("-"), args[1:]), "--help"]
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in GROUPS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{command.name:<8}", command.get_short_help_str(_LONGEST_SUMMARY)) for command in commands]
                )


@click.group(
    cls=MainGroup, modules=_MODULES, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="bobsled")
@common_options
def cli() -> None:
    """Take changes by Claude Code, Codex and Copilot through gates that people hold, and keep the proof."""


def _fail(error: BobsledError) -> int:
    if "--json" in sys.argv[1:]:
        click.echo(json.dumps({"error": {"code": error.code, "message": error.message}}))
    elif error.code in ("declined", "interrupted"):
        # The person's own choice is no error, though a script must still stop.
        click.echo(inert(error.message), err=True)
    else:
        click.echo(f"{click.style('error:', fg='red', bold=True)} {inert(error.message)}", err=True)
    return error.exit_status


def _run() -> int:
    try:
        return int(cli.main(prog_name="bobsled", standalone_mode=False) or 0)
    except BobsledError as error:
        return _fail(error)
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
        return 0
    except click.ClickException as error:
        command = error.ctx.command_path if isinstance(error, click.UsageError) and error.ctx else "bobsled"
        said = error.format_message().rstrip(".")
        return _fail(InvalidInput("usage", f"{said}{'.' * (not said.endswith(('?', '?)')))} See `{command} --help`."))
    except click.Abort:
        return _fail(BobsledError("interrupted", "Stopped. Any work that had started goes on: see `bobsled status`."))
    except OSError as error:
        return _fail(BobsledError("system", f"{error}. Mend that, and run the command again."))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that cannot show a character must not fail the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and no garbage. Searching them for some, then and at exit, would slow every command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = _run()
    gc.freeze()
    sys.exit(status)

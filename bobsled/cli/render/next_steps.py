"""The next command to type."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from bobsled.cli.render.console import heading, line, text
from bobsled.client.transport import Json


def use_data_folder(home: Path) -> None:
    """Have the printed commands name a data folder other than the user's own."""
    click.get_current_context().meta["data_folder"] = home


def program() -> str:
    home = click.get_current_context().meta.get("data_folder")
    name = "bobsled" if shutil.which("bobsled") else shlex.quote(sys.argv[0])
    return f"BOBSLED_HOME={shlex.quote(str(home))} {name}" if home else name


def next_steps(change: Json) -> list[tuple[str, str]]:
    """Commands and what they are for, the likeliest first."""
    name, gate, block = change["id"], change["gate"], change["blocked"]
    if gate:
        at = f"{name} --digest {gate['digest'][:12]}"
        steps = [(f"approve {at}", "lands it" * (gate["name"] == "pr"))]
        if gate["on_github"]:
            steps = []
        elif any(commit["needs_override"] for commit in (gate["release"] or {}).get("commits", ())):
            steps = [(f"waive {name} commits --reason TEXT", "lets out those that need an override")]
        steps += [(f"diff {name}", "")] * (gate["name"] == "pr")
        steps += [(f"rework {at} --comment TEXT", "")] * bool(change["can_rework_to"])
        steps += [(f"reject {at} --reason TEXT", "")]
    elif block:
        likeliest = {
            "question": f"resume {name} --comment TEXT",
            "budget": f"resume {name} --budget-{block.get('budget', {}).get('unit', 'usd')} AMOUNT",
            "grant": "grant",
            "uncertain_effect": "effects reconcile",
            "independence": f"review {name}",
            "empty_diff": f"rework {name} --comment TEXT",
        }
        steps = [(likeliest.get(block["reason"], f"resume {name}"), ""), (f"logs {name}", "")]
    elif change["state"] in ("completed", "failed", "cancelled"):
        steps = [(f"evidence {name}", "who did what, on what evidence")]
    else:
        steps = [(f"wait {name}", "until it needs you"), (f"logs {name} --follow", "")]
    return [(f"{program()} {command}", purpose) for command, purpose in steps]


def print_steps(steps: list[tuple[str, str]]) -> None:
    heading("Next")
    for command, purpose in steps:
        line("  ", text(command, "cyan"), text(f"  # {purpose}" * bool(purpose), "dim"))

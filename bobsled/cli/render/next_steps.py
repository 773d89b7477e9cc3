"""The next command to type."""

import os
import shlex
import sys
from pathlib import Path

import click

from bobsled.cli.options import at_terminal
from bobsled.cli.render.console import heading, line, text
from bobsled.client.transport import Json
from bobsled.sdk.github_words import grant_remedy

_MOST_WAIVERS = 3


def use_data_folder(home: Path) -> None:
    """Have the printed commands name a data folder other than the user's own."""
    click.get_current_context().meta["data_folder"] = home


def program() -> str:
    home = click.get_current_context().meta.get("data_folder")
    # `shutil`, for its `which`, would load three compression libraries.
    on_path = any(os.access(Path(folder, "bobsled"), os.X_OK) for folder in os.get_exec_path())
    name = "bobsled" if on_path else shlex.quote(sys.argv[0])
    return f"BOBSLED_HOME={shlex.quote(str(home))} {name}" if home else name


def next_steps(change: Json) -> list[tuple[str, str]]:
    """Commands and what they are for, the likeliest first."""
    name, gate, block = change["id"], change["gate"], change["blocked"]
    if gate:
        at = f"{name} --digest {gate['digest'][:12]}"
        steps = [(f"approve {at}", "lands it" * (gate["name"] == "pr"))]
        if gate["on_github"]:
            steps = [(f"wait {name}", "once a code owner has approved it on GitHub")]
        elif any(commit["needs_override"] for commit in (gate["release"] or {}).get("commits", ())):
            steps = [(f"waive {name} commits --reason TEXT", "lets out those that need an override")]
        steps += [(f"diff {name}", "")] * (gate["name"] == "pr")
        steps += [(f"rework {at} --comment TEXT", "")] * bool(change["can_rework_to"])
        steps += [(f"reject {at} --reason TEXT", "")]
    elif block and (ways := _ways_on_github(change, block)):
        steps = ways
    elif block:
        likeliest = {
            "question": f"resume {name} --comment TEXT",
            "budget": f"resume {name} --budget-{block.get('budget', {}).get('unit', 'usd')} AMOUNT",
            "independence": f"review {name}",
            "empty_diff": f"rework {name} --comment TEXT",
        }
        steps = [(likeliest.get(block["reason"], f"resume {name}"), ""), (f"logs {name}", "")]
        steps += [
            (f"waive {name} {shlex.quote(what)} --reason TEXT", "") for what in change["can_waive"][:_MOST_WAIVERS]
        ]
    elif change["state"] in ("completed", "failed", "cancelled"):
        steps = [(f"evidence {name}", "who did what, on what evidence")]
    else:
        steps = [(f"wait {name}", "until it needs you"), (f"logs {name} --follow", "")]
        if at_terminal() and change["lands_on"] == "local" and not (change["queued"] or change["landed_commit"]):
            steps.insert(0, (f"approve {name}", "waits for the next gate, shows it and asks"))
    return [(f"{program()} {command}", purpose) for command, purpose in steps]


def _ways_on_github(change: Json, block: Json) -> list[tuple[str, str]]:
    resume = f"resume {change['id']}"
    match block["reason"]:
        case "grant" if (remedy := grant_remedy(block)).startswith("grant"):
            return [(remedy, "the change then goes on by itself")]
        case "grant":
            return [(grant_remedy(block), ""), (resume, "once that is put right")]
        case "uncertain_effect":
            return [("effects reconcile", "looks again, and repeats nothing"), ("effects list", "")]
        case "landed_unverified":
            return [(f"check {change['landed_commit'][:12]}", "tests what landed"), (resume, "goes on, on record")]
        case "github":
            return [(resume, "once that is put right on GitHub"), (f"cancel {change['id']}", "closes its pull request")]
    return []


def print_steps(steps: list[tuple[str, str]]) -> None:
    heading("Next")
    for command, purpose in steps:
        line("  ", text(command, "cyan"), text(f"  # {purpose}" * bool(purpose), "dim"))

"""What every command shares: --json, --repo, and one way to print a result."""

import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


def _remember(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        ctx.meta[str(parameter.name)] = value


def common_options[F: Callable[..., Any]](command: F) -> F:
    as_json = click.option("--json", is_flag=True, expose_value=False, callback=_remember, help="Print one JSON value.")
    repo = click.option(
        "--repo",
        type=click.Path(path_type=Path, resolve_path=True),
        expose_value=False,
        callback=_remember,
        help="The repository to act on (default: the one you are in).",
    )
    return repo(as_json(command))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def given_repo() -> Path | None:
    path: Path | None = click.get_current_context().meta.get("repo")
    return path


def repo_path() -> Path:
    return given_repo() or Path.cwd()


def at_terminal() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin.isatty() and not wants_json()


def emit(value: Any, renderer: str) -> None:
    """Print JSON, or call `module.function` under cli/render. Only that module is loaded."""
    if wants_json():
        click.echo(json.dumps(value))
        return
    module, function = renderer.split(".")
    getattr(importlib.import_module(f"bobsled.cli.render.{module}"), function)(value)

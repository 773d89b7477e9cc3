"""A group whose commands' modules are loaded only when they are needed."""

import importlib
from collections.abc import Mapping
from typing import Any

import click


class LazyGroup(click.Group):
    synonyms: Mapping[str, str] = {}
    """What other tools call a command, and what it is called here."""

    def __init__(self, *args: Any, modules: Mapping[str, str], **options: Any) -> None:
        """`modules` gives, for each command, the module under cli/ that defines it."""
        super().__init__(*args, **options)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click would look for a near miss only among the commands that are loaded."""
        if args[0] in self._modules or args[0].startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        from difflib import get_close_matches

        near = self.synonyms.get(args[0]) or next(iter(get_close_matches(args[0].lower(), self._modules, 1, 0.7)), None)
        raise click.UsageError(f"No such command {args[0]!r}." + f" Did you mean {near!r}?" * bool(near), ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        defined = vars(importlib.import_module(f"bobsled.cli.{self._modules[cmd_name]}")).values()
        return next((item for item in defined if isinstance(item, click.Command) and item.name == cmd_name), None)

"""A group whose commands' modules are loaded only when they are needed."""

import importlib
from collections.abc import Mapping
from typing import Any

import click


class LazyGroup(click.Group):
    def __init__(self, *args: Any, modules: Mapping[str, str], **options: Any) -> None:
        """`modules` gives, for each command, the module under cli/ that defines it."""
        super().__init__(*args, **options)
        self._modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        defined = vars(importlib.import_module(f"bobsled.cli.{self._modules[cmd_name]}")).values()
        return next((item for item in defined if isinstance(item, click.Command) and item.name == cmd_name), None)

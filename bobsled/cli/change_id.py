"""The argument that names a change."""

import click

from bobsled.cli import completion


class _ChangeId(click.types.StringParamType):
    name = "id"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        """Its branch's name will do too, since that is what git shows."""
        return value.removeprefix("bobsled/")

    def get_missing_message(self, param: click.Parameter, ctx: click.Context | None) -> str:
        return "`bobsled status` lists the changes."


change_id = click.argument("id", type=_ChangeId(), shell_complete=completion.change_ids)

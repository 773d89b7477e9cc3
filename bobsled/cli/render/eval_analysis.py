"""Comparisons and recommendations."""

from bobsled.analysis import tables
from bobsled.cli.render.console import heading, line, table, text
from bobsled.client.transport import Json


def _show(result: Json, *shown: tables.Table) -> None:
    for one in shown:
        if one.rows:
            heading(one.title)
            table(one.headers, one.rows)
    line()
    for note in result["notes"]:
        line(text(note, "dim"))
    line("\n" * bool(result["notes"]), text(result["verdict"], "bold"))


def comparison(result: Json) -> None:
    _show(result, tables.pairs(result), tables.differences(result))


def recommendation(result: Json) -> None:
    figures = () if result["too_few_tasks"] else (tables.routes(result), tables.fade(result))
    _show(result, *figures, tables.left_out(result))
    if result["config"]:
        heading("For .bobsled/config.yaml")
        line(result["config"].rstrip())

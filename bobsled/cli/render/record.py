"""The ledger's and the control plane's answers."""

from bobsled.cli.render.console import heading, line, table, terminal_width
from bobsled.client.transport import Json

_NARROWEST_COLUMN = 10


def verified(result: Json) -> None:
    line(f"The ledger is whole: {result['events']:,} events and {result['files']:,} files.")
    line(f"Its head is {result['head']['digest']}.")


def rebuilt(result: Json) -> None:
    same = "is identical to what was there" if result["identical"] else "differs from the cache, which it replaces"
    line(f"Rebuilt {result['changes']:,} changes from {result['events']:,} events. The state {same}.")


def exported(result: Json) -> None:
    line(f"Exported {result['events']:,} events and {result['files']:,} files to {result['path']}.")


def imported(result: Json) -> None:
    line(f"Imported {result['events']:,} events. ", result["problem"] or "")


def accepted(result: Json) -> None:
    line("Recorded: ", " ".join(result["recorded"]))


def rows(result: list[Json]) -> None:
    if not result:
        line("No rows.")
    elif (width := terminal_width()) is None or len(result[0]) * _NARROWEST_COLUMN <= width:
        table(list(result[0]), (list(row.values()) for row in result), whole=0)
    else:
        for number, row in enumerate(result, 1):
            heading(f"Row {number}")
            table(("", ""), row.items())


def stopped(result: Json) -> None:
    line("The control plane has stopped." if result["stopped"] else "No control plane was running.")
    if result["interrupted"]:
        line(f"Interrupted: {', '.join(result['interrupted'])}. `bobsled status` shows how to go on.")

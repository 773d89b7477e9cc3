"""What agents did and checks said, as it arrives."""

from collections.abc import Iterable

from bobsled.cli.render.console import Text, line, show, text
from bobsled.client.transport import Json
from bobsled.text import inert_log


def pages(logs: Iterable[Json]) -> None:
    source = None
    for page in logs:
        rows: list[list[Text]] = []
        for entry in page["entries"]:
            if entry["source"] != source:
                rows.append([text(f"── {entry['title']}", "bold")])
            source, kind = entry["source"], "" if entry["type"] == "output" else f"{entry['type']:<10}"
            rows.append([text(kind, "dim"), Text(inert_log(entry["text"]))])
        show(rows)
    if source is None:
        line("No agent or check has run yet.")

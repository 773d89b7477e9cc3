"""What GitHub enforces on the target branch."""

from bobsled.cli.render.console import heading, line, table, text
from bobsled.client.transport import Json
from bobsled.sdk.github_words import protection_rows


def preflight(found: Json) -> None:
    line(text(f"{found['host']}/{found['repository']}", "bold"), f", branch {found['branch']}, as {found['login']}")
    if found["simulated"]:
        line(text("simulated", "yellow"), f": {found['simulated']}")
    line()
    table(("", ""), protection_rows(found))
    if found["cautions"]:
        heading("Worth knowing")
        for caution in found["cautions"]:
            line(f"  {caution}")
    if found["sufficient"]:
        line("\n", text("Sufficient", "green"), f" for Bobsled to merge, by {found['merge_method']}.")
        return
    line("\n", text("Not sufficient", "red"), " for Bobsled to merge or release. People can still merge on GitHub.")
    for shortcoming in found["shortcomings"]:
        line(f"  {shortcoming}")

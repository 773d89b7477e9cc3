"""Files that eval commands read and write. Apart from the statistics, so that these need not load numpy."""

from bobsled.cli.render.console import line
from bobsled.client.transport import Json


def imported(result: Json) -> None:
    line(f"Results added to {result['suite']}: {result['rows']:,}.")
    remarks = {
        "already_there": "Already there",
        "unscored": "Left out, for an error or no score",
        "empty_outcomes": "Counted as not resolved, for an empty outcome",
        "simulated": "Simulated",
    }
    for key, remark in remarks.items():
        if result[key]:
            line(f"{remark}: {result[key]:,}.")
    if result["ignored_columns"]:
        line(f"Columns ignored: {', '.join(result['ignored_columns'])}.")
    line(f"Next: bobsled eval compare {result['suite']}")


def report(result: Json) -> None:
    line(f"Wrote {result['path']}")


def notebooks(result: Json) -> None:
    for name in result["copied"]:
        line(f"Copied {name}")
    for name in result["kept"]:
        line(f"Kept your {name}")
    line("To open them:")
    for command in result["commands"]:
        line(f"  {command}")
    line(f"In an editor, choose {result['python']} as the kernel.")

"""Delivery metrics, stored metrics and their sources."""

from bobsled.cli.render.console import STYLES, heading, line, quote, table, text
from bobsled.client.transport import Json
from bobsled.sdk import metric_words as words


def imported(result: Json) -> None:
    line(f"Added {result['added']:,} of {result['rows']:,} points to {', '.join(result['metrics'])}.")
    if conflicts := result["conflicts"]:
        fate = "kept" if result["on_conflict"] == "keep" else "replaced"
        line(f"Times with a conflicting value: {conflicts:,}. The stored values were {fate}.")
    elif result["added"] < result["rows"]:
        line("The others were stored already, or repeat a row.")


def synced(result: Json) -> None:
    counts = f"{result['pull_requests']:,} pull requests and {result['runs']:,} runs"
    line(f"{result['github']}: {counts} were new or had changed{' [simulated]' * result['simulated']}.")


def polled(result: Json) -> None:
    rows = (
        (
            source["name"],
            source["kind"],
            source["every_seconds"] and f"{source['every_seconds']:g} s",
            text(source["state"], STYLES[words.SOURCE_TONES[source["state"]]]),
            words.minute(source["polled_at"]),
            words.number(source["value"]),
        )
        for source in result["sources"]
    )
    table(("Source", "Kind", "Every", "State", "Last poll", "Value"), rows)
    for source in result["sources"]:
        if source["problem"]:
            line(
                "\n",
                source["name"],
                f" has failed {source['failures']:,} times in a row" * (source["failures"] > 1),
                ":",
            )
            quote(source["problem"])


def _figures(title: str, figures: Json) -> None:
    heading(title)
    rows = (
        (words.label_of(name), words.value_of(each), text(words.basis_of(each), "dim"))
        for name, each in figures.items()
    )
    table(("", "", ""), rows, whole=2)


def shown(result: Json) -> None:
    line(result["repository"], f", since {words.minute(result['since'])}" if result["since"] else "")
    if words.is_empty(result["delivery"]):
        heading("Delivery")
        line("Unknown: no real change was decided, landed or deployed in this period.")
    else:
        _figures("Delivery", result["delivery"])
    if result["simulated"] and not words.is_empty(result["simulated"]):
        _figures("Delivery [simulated]", result["simulated"])
    if result["github"]:
        line("\n", words.synced(result["github"]))
    heading("Metrics")
    if stored := [metric for metric in result["metrics"] if not words.is_own(metric)]:
        rows = (
            (
                m["name"],
                f"{m['points']:,}",
                words.minute(m["first_at"]),
                words.minute(m["last_at"]),
                words.number(m["last_value"]),
            )
            for m in stored
        )
        table(("Metric", "Points", "First", "Last", "Last value"), rows)
    else:
        line("No points in this period. Add some with `bobsled metrics import FILE`, or under `metrics` in the config.")
    if result["sources"] or result["sources_problem"]:
        heading("Sources")
    if result["sources"]:
        polled(result)
    if result["sources_problem"]:
        quote(result["sources_problem"])

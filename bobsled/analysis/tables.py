"""The tables that the terminal, the reports and the notebooks all show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bobsled.analysis.advice import outcome
from bobsled.analysis.chains import FOLDS
from bobsled.analysis.comparison import seen_from
from bobsled.analysis.scores import Json
from bobsled.analysis.wording import dollars, p_value, percent, points

if TYPE_CHECKING:
    import pandas

_FEW_COMPARISONS = 15


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]

    def frame(self) -> "pandas.DataFrame":
        import pandas  # Only notebooks wait for it.

        return pandas.DataFrame(self.rows, columns=self.headers).set_index(self.headers[0])


def _table(title: str, items: Sequence[Json], columns: dict[str, Callable[[Json], str]]) -> Table:
    """A column with nothing in it is left out."""
    cells = {header: [cell(item) for item in items] for header, cell in columns.items()}
    shown = {header: column for header, column in cells.items() if any(column) or not items}
    return Table(title, list(shown), [list(row) for row in zip(*shown.values(), strict=True)])


def _rate(share: Json | None) -> str:
    return f"{percent(share['rate'])} ({share['ci_low'] * 100:.1f} to {share['ci_high'] * 100:.1f})" if share else ""


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.1f}" if value < 10 else f"{value:,.0f}"


def pairs(compared: Json) -> Table:
    columns: dict[str, Callable[[Json], str]] = {
        "pair": lambda arm: arm["label"],
        "tasks": lambda arm: str(arm["n"]),
        "resolved (95% interval)": _rate,
        "recall": lambda arm: _rate(arm["recall"]),
        "false alarms": lambda arm: _rate(arm["false_alarms"]),
        "per task": lambda arm: dollars(arm["mean_cost_usd"], estimated=arm["cost_estimated"]),
        "per solved": lambda arm: dollars(arm["cost_per_solved_usd"], estimated=arm["cost_estimated"]),
        "seconds": lambda arm: _number(arm["mean_seconds"]),
        "tokens in": lambda arm: _number(arm["mean_input_tokens"]),
        "tokens out": lambda arm: _number(arm["mean_output_tokens"]),
        "frontier": lambda arm: "yes" * arm["on_frontier"],
    }
    return _table("Pairs", compared["pairs"], columns)


def differences(compared: Json) -> Table:
    rows, leader, title = compared["comparisons"], compared["leader"], "Paired differences"
    if len(rows) > _FEW_COMPARISONS:
        title += f" from the leader (Holm's correction covers all {len(rows)} comparisons)"
        rows = [seen_from(leader, row) for row in rows if leader in (row["a_label"], row["b_label"])]
    columns: dict[str, Callable[[Json], str]] = {
        "a": lambda row: row["a_label"],
        "b": lambda row: row["b_label"],
        "tasks": lambda row: str(row["n"]),
        "a - b, in points": lambda row: f"{points(row['diff'])} ({points(row['ci_low'])} to {points(row['ci_high'])})",
        "p": lambda row: p_value(row["p_value"]),
        "Holm p": lambda row: p_value(row["p_adjusted"]),
        "differs": lambda row: "yes" if row["significant"] else "no evidence",
    }
    return _table(title, rows, columns)


def routes(recommended: Json) -> Table:
    names = {"best_single": "best single pair", "cascade": "cheapest chain"}
    columns: dict[str, Callable[[Json], str]] = {
        "route": lambda route: route["name"],
        "steps": lambda route: " > ".join(route["labels"]),
        "resolved": lambda route: percent(route["rate"]),
        "per task": lambda route: dollars(route["mean_cost_usd"], estimated=route["cost_estimated"]),
        "cost": lambda route: f"{route['cost_ratio']:.2f}x",
        "folds that chose it": lambda route: str(route["folds_agreeing"]),
        "these steps, on all tasks": lambda route: outcome(route, own=True) * (route["folds_agreeing"] < FOLDS),
    }
    found = [recommended[key] | {"name": name} for key, name in names.items() if recommended[key]]
    return _table("On held-out tasks", found, columns)


def fade(recommended: Json) -> Table:
    def relative(route: Json) -> str:
        return f"{percent(route['rate'])} at {route['cost_ratio']:.2f}x"

    columns: dict[str, Callable[[Json], str]] = {
        "failures missed": lambda row: f"{row['miss_rate']:.0%}",
        "chain chosen for that miss rate": relative,
        "chain chosen for perfect checks": lambda row: relative(row["kept"]),
    }
    return _table("As the checks miss more", recommended["fade"], columns)


def left_out(recommended: Json) -> Table:
    columns: dict[str, Callable[[Json], str]] = {"pair": lambda arm: arm["label"], "why": lambda arm: arm["reason"]}
    return _table("Left out of the recommendation", recommended["left_out"], columns)

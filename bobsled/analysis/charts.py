"""Charts of what `compare` and `recommend` return."""

from collections.abc import Callable, Mapping, Sequence

from bobsled.analysis.comparison import seen_from
from bobsled.analysis.plotting import BLUE, GREY, ORANGE, WIDTH, Canvas, Chart, Scale
from bobsled.analysis.scores import Json
from bobsled.analysis.wording import dollars, percent
from bobsled.errors import InvalidInput

_LONGEST_LABEL = 52


def _share(value: float) -> str:
    return f"{round(value * 100, 2):g}%"


def _canvas(title: str, simulated: bool, height: int) -> Canvas:
    return Canvas(title + " (simulated)" * simulated, height)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[:26]}…{label[-25:]}"


def _forest(title: str, simulated: bool, rows: Sequence[tuple[str, float, float, float]], axis: str) -> Chart:
    """A row is a label, a value and its interval."""
    bottom = 44 + 20 * len(rows)
    canvas = _canvas(title, simulated, bottom + 44)
    left = 24 + 6.6 * max((len(_short(row[0])) for row in rows), default=0)
    x = Scale([value for row in rows for value in row[1:]] or [0, 1], left, WIDTH - 30)
    canvas.x_axis(x, 34, bottom, _share, axis)
    if x.ticks[0] < 0 < x.ticks[-1]:
        canvas.line([(x(0), 34), (x(0), bottom)], GREY)
    for position, (label, value, low, high) in enumerate(rows):
        y = 48 + 20 * position
        canvas.text(left - 10, y, _short(label), "end")
        canvas.line([(x(low), y), (x(high), y)], BLUE, 2)
        canvas.dot(x(value), y, BLUE, f"{label}: {percent(value)}")
    return canvas.chart()


def rates(compared: Json, measure: str | None = None, most: int = 12) -> Chart:
    """The leading pairs' rates. On a review suite, `measure` may be `recall` or `false_alarms`."""
    shares = [(arm["label"], arm[measure] if measure else arm) for arm in compared["pairs"]]
    rows = [(label, share["rate"], share["ci_low"], share["ci_high"]) for label, share in shares if share]
    name = (measure or "tasks resolved").replace("_", " ")
    title = f"{name.capitalize()}, with 95% intervals" + f": the first {most} of {len(rows)} pairs" * (len(rows) > most)
    return _forest(title, compared["simulated"], rows[:most], name)


def differences(compared: Json, baseline: str | None = None) -> Chart:
    """Each arm minus one of them, named by its label: by default, the leader."""
    label = baseline or compared["leader"]
    if label not in (labels := [arm["label"] for arm in compared["pairs"]]):
        raise InvalidInput("invalid_input", f"No pair has the label {label}. Choose from: {'; '.join(labels)}.")
    found = [seen_from(label, row) for row in compared["comparisons"] if label in (row["a_label"], row["b_label"])]
    rows = [(row["b_label"], -row["diff"], -row["ci_high"], -row["ci_low"]) for row in found]
    return _forest(f"Against {_short(label)}", compared["simulated"], rows, "paired difference, with 95% interval")


def frontier(compared: Json, recommended: Json | None = None) -> Chart:
    """Cost against success, with the recommended chain if there is one."""
    arms = [a for a in compared["pairs"] if a["mean_cost_usd"] is not None and a["simulated"] == compared["simulated"]]
    chains = [recommended["cascade"]] if recommended and recommended["recommended"] == "cascade" else []
    canvas = _canvas("Cost against success. Nothing beats a blue pair on both", compared["simulated"], 400)
    x = Scale([0, *(point["mean_cost_usd"] for point in arms + chains)], 60, WIDTH - 30)
    spans = [arm[end] for arm in arms for end in ("ci_low", "ci_high")] + [chain["rate"] for chain in chains]
    y = Scale(spans or [0, 1], 354, 60)
    canvas.x_axis(x, 60, 354, dollars, "mean cost per task")
    canvas.y_axis(y, 60, WIDTH - 30, _share, "resolved, with 95% interval")
    best = sorted((arm for arm in arms if arm["on_frontier"]), key=lambda arm: arm["mean_cost_usd"])
    canvas.line([(x(arm["mean_cost_usd"]), y(arm["rate"])) for arm in best], BLUE, 1)
    for arm in sorted(arms, key=lambda arm: arm["on_frontier"]):
        across, colour = x(arm["mean_cost_usd"]), BLUE if arm["on_frontier"] else "#c3c8cf"
        canvas.line([(across, y(arm["ci_low"])), (across, y(arm["ci_high"]))], colour, 1)
        hint = f"{arm['label']}: {percent(arm['rate'])} at {dollars(arm['mean_cost_usd'])}"
        canvas.dot(across, y(arm["rate"]), colour, hint)
    above = float("inf")
    for arm in best:
        across, above = x(arm["mean_cost_usd"]), min(y(arm["rate"]), above - 13)
        side = 1 if across < WIDTH * 0.6 else -1
        canvas.text(across + 8 * side, above + 4, _short(arm["label"]), "start" if side > 0 else "end", BLUE)
    for chain in chains:
        canvas.dot(x(chain["mean_cost_usd"]), y(chain["rate"]), ORANGE, " > ".join(chain["labels"]))
        canvas.text(x(chain["mean_cost_usd"]), y(chain["rate"]) - 13, "chain, held out", "middle", ORANGE)
    return canvas.chart()


def fade(recommended: Json) -> Chart:
    """What a chain saves and resolves as the checks miss more failures."""
    rows, canvas = recommended["fade"], _canvas("As the checks miss more", recommended["simulated"], 330)
    lines = {BLUE: rows, ORANGE: [row["kept"] for row in rows]}
    panels: list[tuple[str, int, Callable[[float], str], str]] = [
        ("cost_ratio", 60, lambda ratio: f"{ratio:.2f}x", "cost, against the best single pair"),
        ("rate", 440, _share, "resolved"),
    ]
    for key, left, spell, name in panels if rows else ():
        single = recommended["best_single"][key]
        x = Scale([row["miss_rate"] for row in rows], left, left + 290)
        y = Scale([single, *(point[key] for line in lines.values() for point in line)], 256, 60)
        canvas.x_axis(x, 60, 256, _share, "failures that the checks miss")
        canvas.y_axis(y, left, left + 290, spell, name)
        canvas.line([(left, y(single)), (left + 290, y(single))], GREY)
        for colour, line in lines.items():
            places = [(x(row["miss_rate"]), y(point[key])) for row, point in zip(rows, line, strict=True)]
            canvas.line(places, colour, 2)
            for place, point in zip(places, line, strict=True):
                canvas.dot(*place, colour, spell(point[key]))
    canvas.text(60, 314, "● chain chosen for that miss rate", colour=BLUE)
    canvas.text(310, 314, "● chain chosen for perfect checks", colour=ORANGE)
    canvas.text(560, 314, "— best single pair", colour=GREY)
    return canvas.chart()


def bars(title: str, values: Mapping[str, float], *, simulated: bool = False) -> Chart:
    canvas = _canvas(title, simulated, 48 + 22 * len(values))
    left = 24 + 6.6 * max((len(_short(label)) for label in values), default=0)
    x = Scale([0, *values.values()], left, WIDTH - 70)
    for position, (label, value) in enumerate(values.items()):
        y = 48 + 22 * position
        canvas.text(left - 10, y, _short(label), "end")
        canvas.line([(x(0), y), (x(value), y)], BLUE, 14)
        canvas.text(x(value) + 6, y, f"{round(value, 2):,g}")
    return canvas.chart()

"""How metrics are put into words, the same in the CLI and the dashboard."""

from bobsled.client.transport import Json
from bobsled.sdk.words import Tone

_LABELS = {
    "first_pass_rate": "First-pass rate",
    "pr_gate_wait": "PR gate wait",
    "github_rerun_rate": "GitHub re-run rate",
}
SOURCE_TONES: dict[str, Tone] = {"ok": "good", "failing": "bad", "untrusted": "bad", "waiting": "quiet"}


def label_of(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize().replace("Github", "GitHub")


def _span(seconds: float) -> str:
    size, unit = next((s for s in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * s[0]), (1, "s"))
    return f"{seconds / size:.1f} {unit}"


def value_of(figure: Json) -> str:
    if (value := figure["value"]) is None:
        return "unknown"
    match figure["unit"]:
        case "seconds":
            return _span(value)
        case "share":
            return f"{value:.1%}"
        case "usd":
            return f"${value:,.2f}{' (estimate)' * figure['estimated']}"
        case "per_day":
            return f"{value:.3g} a day"
    return f"{value:.2f} per change"


def basis_of(figure: Json) -> str:
    """What a figure rests on, and what it had to leave out."""
    count, unknown = figure["n"], figure["unknown"]
    parts = (
        f"median of {count:,}, 90% within {_span(figure['p90'])}" if figure.get("p90") is not None else "",
        f"from {count:,}" if count and "p90" not in figure else "",
        f"{unknown:,} {'with an unknown cost' if figure['unit'] == 'usd' else 'not restored yet'}" if unknown else "",
    )
    return "; ".join(filter(None, parts))


def is_empty(figures: Json) -> bool:
    return all(figure["value"] is None and not figure["unknown"] for figure in figures.values())


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"


def is_own(metric: Json) -> bool:
    return bool(metric["name"].startswith(("bobsled.", "github.")))


def synced(github: Json) -> str:
    if github["until"] is None:
        return f"The sync of {github['github']} did not finish. Run `bobsled metrics sync-github` again."
    return f"{github['github']} is synced from {github['since'][:10]} to {minute(github['until'])}."


def minute(at: str | None) -> str:
    return f"{at[:16].replace('T', ' ')} UTC" if at else "never"

"""`bobsled bands`. Imports wait inside the commands, since `--help` loads this module too."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bobsled.cli.options import common_options, emit, repo_path, wants_json
from bobsled.cli.writing import write
from bobsled.client.transport import Client
from bobsled.errors import BobsledError, InvalidInput

if TYPE_CHECKING:
    from bobsled.contracts.bands import Band


@click.group()
@common_options
def bands() -> None:
    """Watch metrics with control bands, and try a rule on past data."""


@bands.command()
@click.option("--wait", is_flag=True, help="Return only when the responses to a breach have ended.")
@click.option("--require-healthy", is_flag=True, help="Exit with 1 unless there are bands, and all are healthy.")
@common_options
def check(wait: bool, require_healthy: bool) -> int:
    """Judge the target's bands now, and hand the control plane the variables that responses need."""
    result = Client().work("bands_check", repo=repo_path(), wait=wait)
    emit(result, "incidents.bands")
    return int(require_healthy and not result["healthy"])


@bands.command()
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option(
    "--rule",
    "name",
    metavar="NAME",
    default="default",
    help="A band in .bobsled/bands.yaml, or a rule: default, fixed, 3sigma, western-electric, ewma or cusum.",
)
@click.option("--baseline", type=click.IntRange(2, 10**9), metavar="N", help="Take the first N points as normal.")
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Try another value for a key of the band.")
@click.option("--metric", help="The metric to take from a file that holds several.")
@click.option("--plot", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE.html", help="Write a plot too.")
@common_options
def replay(
    file: Path, name: str, baseline: int | None, settings: tuple[str, ...], metric: str | None, plot: Path | None
) -> None:
    """Run a rule over a CSV or JSON Lines file, and show the incidents it would open. Nothing is recorded."""
    from bobsled.analysis.bands.evaluation import evaluate
    from bobsled.analysis.bands.replay_json import replay_json
    from bobsled.monitoring.series_file import read_points

    if plot and (plot.suffix.lower() not in (".html", ".htm") or plot.resolve() == file.resolve()):
        raise InvalidInput("usage", f"The plot cannot go to {plot}. Name a file of its own that ends in .html.")
    band, own_metric = _band_named(name)
    if settings:
        band = _adjusted(band, settings)
    if baseline:
        band = band.but(baseline=baseline)
    result = evaluate(*read_points(file, metric or own_metric), _complete(band))
    if plot:
        from bobsled.analysis.bands.plot import as_html

        write(plot, as_html(result, f"{name} on {file.name}"))
    if wants_json():
        sys.stdout.buffer.writelines(replay_json(result))
    else:
        from bobsled.cli.render.replay import replayed

        replayed(result, plot)


def _band_named(name: str) -> tuple["Band", str | None]:
    """With the metric that it watches, if it is the repository's."""
    from bobsled.contracts.bands import RULES, Band

    if (rule := name.lower()) in RULES:
        return Band.model_construct(metric="value", rule=rule), None

    from bobsled.git.user_repository import working_copy
    from bobsled.project.bands import bands_of
    from bobsled.project.snapshot import snapshot_of_working_copy

    try:
        root = working_copy(repo_path())
    except BobsledError:
        root = repo_path()
    known = bands_of(snapshot_of_working_copy(root))
    if name not in known:
        raise InvalidInput("usage", f"There is no rule or band {name}. Choose one of: {', '.join((*RULES, *known))}.")
    return known[name], known[name].metric


def _adjusted(band: "Band", settings: tuple[str, ...]) -> "Band":
    from bobsled.project.yaml_text import YamlText

    if bare := [setting for setting in settings if "=" not in setting]:
        raise InvalidInput("usage", f"--set {bare[0]} has no value. Write it as KEY=VALUE.")
    given = {key.strip(): YamlText("--set", value).data for key, value in (item.split("=", 1) for item in settings)}
    return YamlText("--set", "").validate(type(band), band.model_dump() | given)


def _complete(band: "Band") -> "Band":
    if band.rule == "fixed" and band.min is None and band.max is None:
        raise InvalidInput("usage", "The fixed rule needs a limit. Add --set max=NUMBER or --set min=NUMBER.")
    return band

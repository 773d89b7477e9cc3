"""Commands that import eval results and draw conclusions from them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from bobsled.cli import completion
from bobsled.cli.options import common_options, emit, given_repo
from bobsled.cli.writing import write
from bobsled.client.transport import Client
from bobsled.errors import InvalidInput

if TYPE_CHECKING:
    from bobsled.sdk.evals import Evals

_FORMS: dict[str, Literal["html", "markdown"]] = {
    **dict.fromkeys((".html", ".htm", ""), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
}
_miss_rate = click.option(
    "--miss-rate",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="The share of failures that the checks miss (default: measured if it can be, or else 0.3).",
)


def _evals() -> "Evals":
    from bobsled.sdk.evals import Evals  # It loads numpy, which `--help` must not wait for.

    return Evals(Client())


def _under_the_rules[T](conclude: Callable[[Path | None], T]) -> T:
    """Conclude for the repository given, or the registered one that we are in, or else for none."""
    if given := given_repo():
        return conclude(given)
    registered = (Path(repository["path"]) for repository in Client().call("repo_list")["repositories"])
    return conclude(Path.cwd() if any(map(Path.cwd().is_relative_to, registered)) else None)


@click.command("import")
@click.argument("path", metavar="FILE", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.option("--suite", required=True, shell_complete=completion.suites, help="The suite to add the results to.")
@click.option("--run-id", help="Names this run, for rows that have no run_id.")
@common_options
def import_results(path: Path, suite: str, run_id: str | None) -> None:
    """Import a CSV, JSON Lines or Parquet table, or OpenHands Index, BC-Bench or Inspect results."""
    emit(Client().call("eval_import", path=path, suite=suite, run_id=run_id), "eval_files.imported")


@click.command()
@click.argument("suite", shell_complete=completion.suites)
@click.option("--pair", "pairs", multiple=True, metavar="RUNNER/MODEL", help="Compare only these. Repeat it.")
@common_options
def compare(suite: str, pairs: tuple[str, ...]) -> None:
    """Compare a suite's pairs: rates, costs, paired differences and a verdict."""
    emit(_evals().compare(suite, pairs), "eval_analysis.comparison")


@click.command()
@click.argument("suite", shell_complete=completion.suites)
@_miss_rate
@common_options
def recommend(suite: str, miss_rate: float | None) -> None:
    """Find the best single pair, and the cheapest escalation chain that is as good."""
    emit(_under_the_rules(lambda repo: _evals().recommend(suite, miss_rate, repo)), "eval_analysis.recommendation")


@click.command()
@click.argument("suite", shell_complete=completion.suites)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path, resolve_path=True),
    help="The file to write: FILE.html, or FILE.md for Markdown (default: SUITE.html).",
)
@_miss_rate
@common_options
def report(suite: str, output: Path | None, miss_rate: float | None) -> None:
    """Write a suite's report: one HTML file with charts, or Markdown for a pull request."""
    path = output or Path.cwd() / f"{suite}.html"
    if (form := _FORMS.get(path.suffix.lower())) is None:
        raise InvalidInput("usage", f"The report cannot go to {path}. Name a file that ends in .html or .md.")
    write(path, _under_the_rules(lambda repo: _evals().report(suite, form, miss_rate, repo)))
    emit({"path": str(path)}, "eval_files.report")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path, resolve_path=True))
@common_options
def notebooks(folder: Path) -> None:
    """Copy the notebooks into a folder, and say how to open them. Any that is there already is kept."""
    package = Path(__file__).parents[1]
    # A wheel carries them inside the package; a checkout has them beside it.
    source = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    shipped = sorted(path for path in source.iterdir() if path.suffix in (".ipynb", ".py", ".md"))
    kept = [path.name for path in shipped if (folder / path.name).exists()]
    copied = [path for path in shipped if path.name not in kept]
    for path in copied:
        write(folder / path.name, path.read_bytes())
    result = {"path": str(folder), "copied": [path.name for path in copied], "kept": kept}
    emit(result | {"python": sys.executable, "commands": _opening(folder)}, "eval_files.notebooks")


def _opening(folder: Path) -> list[str]:
    """The commands that open a folder in a JupyterLab whose kernel has this Bobsled."""
    import shlex
    import shutil
    from importlib.util import find_spec

    python = shlex.quote(sys.executable)
    if find_spec("jupyterlab"):
        setup = []
    elif find_spec("pip"):
        setup = [f"{python} -m pip install jupyterlab"]
    elif shutil.which("uv"):
        setup = [f"uv pip install --python {python} jupyterlab"]
    else:
        setup = [f"{python} -m ensurepip", f"{python} -m pip install jupyterlab"]
    return [*setup, f"{python} -m jupyterlab {shlex.quote(str(folder))}"]

"""The `eval` group."""

import click

from bobsled.cli.lazy import LazyGroup
from bobsled.cli.options import common_options

_MODULES = {
    **dict.fromkeys(("mine", "run", "list"), "eval_runs"),
    **dict.fromkeys(("import", "compare", "recommend", "report"), "eval_analysis"),
    **dict.fromkeys(("promote", "policies"), "eval_governance"),
    "adapters": "routing",
}


@click.group(cls=LazyGroup, modules=_MODULES)
@common_options
def eval() -> None:
    """Measure pairs on your own history, compare them, and promote the better one."""

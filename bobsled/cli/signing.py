"""--sign and --key. Signing happens here, in the client, where the person's agent and keys are."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bobsled.cli.options import at_terminal

if TYPE_CHECKING:
    from bobsled.records.signatures import Statement


def signing_options[F: Callable[..., Any]](command: F) -> F:
    sign = click.option(
        "--sign", is_flag=True, help="Sign it with your SSH key. Needed where the target lists signers."
    )
    key = click.option("--key", metavar="FILE", help="Sign with this key. Default: git's user.signingKey.")
    return sign(key(command))


def signer(repository: Path, key: str | None) -> Callable[["Statement"], str]:
    from bobsled.records.signatures import configured_key, sign

    chosen = key or configured_key(repository)
    return lambda said: sign(said, chosen, may_ask=at_terminal())

"""The commands that read a clone or use the person's keys, and so are not the control plane's to run."""

import json
import os
import subprocess
import sys
from pathlib import Path

from bobsled.client.transport import Json
from bobsled.errors import BobsledError, InvalidInput

_PROGRAM = (sys.executable, "-P", "-c", "from bobsled.cli.main import main; main()")


def run(home: Path, command: str, *arguments: str, **options: str | bool) -> Json:
    """What it prints with --json. In a process of its own, a long audit holds up no page."""
    given = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items() if value]
    argv = [*_PROGRAM, *command.split(), "--json", *given, "--", *arguments]
    env = os.environ | {"BOBSLED_HOME": str(home)}  # The demo's dashboard has a data folder of its own.
    try:
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    except (OSError, ValueError) as error:
        raise InvalidInput("invalid_input", f"That cannot be given to `bobsled {command}`: {error}.") from None
    if not done.stdout:
        raise BobsledError("system", f"`bobsled {command}` failed. The dashboard's terminal has the details.")
    if failure := (result := dict(json.loads(done.stdout))).get("error"):
        raise BobsledError(failure["code"], failure["message"])
    return result

"""What the client starts in the background: `python -m bobsled.api HOME`. It reports once on standard output."""

import json
import logging
import os
import sys
from pathlib import Path

from bobsled.api.routes import error_body
from bobsled.api.server import LOG_FORMAT, serve
from bobsled.errors import BobsledError

# Long enough for the one before it to save its agents' work.
_HANDOVER_SECONDS = 60


def _report(body: object) -> None:
    print(json.dumps(body), flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def main() -> None:
    logging.basicConfig(format=LOG_FORMAT)
    try:
        serve(Path(sys.argv[1]), lambda: _report({"ready": True}), _HANDOVER_SECONDS)
    except BobsledError as error:
        _report(error_body(error))
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()

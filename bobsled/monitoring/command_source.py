"""A metric that a command prints. It runs as a check does: in the sandbox, on a commit's files."""

import math
import shlex

from bobsled.attempts.runtime import Context
from bobsled.attempts.workbench import Workbench
from bobsled.contracts.attempts import Site
from bobsled.contracts.metrics import MetricSource
from bobsled.environments.files import remove
from bobsled.environments.supervision import Watch, describe
from bobsled.errors import BobsledError

_MOST_OUTPUT = 1 << 16
_QUOTED = 300


class CommandSource:
    """Keeps its read-only checkout between polls, for as long as the site stays the same."""

    def __init__(self) -> None:
        self._holder: Workbench | None = None

    def _bench(self, site: Site, context: Context) -> Workbench:
        bench = Workbench(site, context, "checks", writable=False)
        if self._holder is None or self._holder.site != site:
            earlier, self._holder = self._holder, None
            if earlier:
                earlier.give_back()
            bench.folder.clear_run()
            bench.check_out(lambda note: None)
            self._holder = bench
        return bench

    def measure(self, source: MetricSource, site: Site, context: Context) -> float:
        assert source.command
        bench = self._bench(site, context)
        printed, said = bytearray(), bytearray()
        watch = Watch(
            context.cancel,
            source.timeout_seconds,
            printed.extend,
            said.extend,
            must_halt=lambda: len(printed) + len(said) > _MOST_OUTPUT,
        )
        bench.folder.home.mkdir(exist_ok=True)
        try:
            ended = bench.execution.run(bench.command(source.command, lambda note: None), watch)
        finally:
            # Tools leave their credentials there.
            remove(bench.folder.home)
        redactor = context.runtime.redactor(context.secrets)
        # Redacted whole, and only then cut, so that no part of a secret is left.
        output, errors = (
            redactor.settle(bytes(stream))[0].decode(errors="replace").strip()[-_QUOTED:] for stream in (printed, said)
        )
        if ended.code == 0 and (value := _number(bytes(printed))) is not None:
            return value
        if ended.ending == "halted":
            problem = "printed too much. It must print one number."
        elif ended.code == 0:
            problem = f"printed {repr(output) if output else 'nothing'}. It must print one finite number, such as 12.5."
        else:
            problem = f"{describe(ended, source.timeout_seconds)}{f': {errors}' if errors else '.'}"
        if refused := bench.network.refused:
            problem += f"\n{refused[0]} was refused. To allow it, add it to this metric's `allow_hosts`."
        raise BobsledError("metric_source", f"`{shlex.join(map(redactor.text, source.command))}` {problem}")


def _number(output: bytes) -> float | None:
    try:
        value = float(output.decode("utf-8-sig"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None

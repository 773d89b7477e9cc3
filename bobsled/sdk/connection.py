"""The object that `bobsled.connect()` returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import pandas

from bobsled.client.transport import Client, Json
from bobsled.sdk.evals import Evals
from bobsled.sdk.metrics import Metrics
from bobsled.sdk.queries import executed


class Connection:
    """Holds no lock and no socket between calls, so it works beside every other client."""

    def __init__(self, home: Path | None = None) -> None:
        self._client = Client(home)
        self.evals = Evals(self._client)
        self.metrics = Metrics(self._client)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    def sql(self, query: str, parameters: Sequence[object] = ()) -> pandas.DataFrame:
        """Run DuckDB SQL on the ledger's tables, with `?` for each parameter."""
        with executed(self._client, query, parameters) as result:
            frame: pandas.DataFrame = result.df()
        return frame

    def changes(self) -> list[Json]:
        """Every change, oldest first, as `bobsled status --all --json` lists them."""
        return list(self._client.call("status", everything=True)["changes"])

    def show(self, change_id: str) -> Json:
        return self._client.work("show", id=change_id)

    def wait(self, change_id: str, timeout: float | None = None) -> Json:
        """The change once it is at a gate, blocked or ended, or as it is when the time is up."""
        return self._client.wait(change_id, timeout)

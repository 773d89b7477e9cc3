"""The object that `bobsled.connect()` returns. Each part loads its libraries when it is first used."""

import base64
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from bobsled.client.transport import Client, Json

if TYPE_CHECKING:
    import pandas

    from bobsled.sdk.evals import Evals
    from bobsled.sdk.metrics import Metrics


def _scope(repo: str | Path | None) -> Json:
    return {} if repo is None else {"repo": Path(repo).expanduser().resolve(), "explicit": True}


class Connection:
    """Starts and reads changes, and queries the ledger. Gates are decided at the command line or in the dashboard.

    It holds no lock and no socket between calls, so it works beside every other client. A change is the dict that
    `bobsled show --json` prints, an id may be a unique prefix, and each call may raise `bobsled.errors.BobsledError`.
    """

    def __init__(self, home: Path | None = None) -> None:
        self._client = Client(home)

    def __repr__(self) -> str:
        return f"bobsled.connect({str(self._client.home)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    @cached_property
    def evals(self) -> "Evals":
        """Results of evals, their comparison and the recommended pairs."""
        from bobsled.sdk.evals import Evals

        return Evals(self._client)

    @cached_property
    def metrics(self) -> "Metrics":
        """Delivery metrics and imported series."""
        from bobsled.sdk.metrics import Metrics

        return Metrics(self._client)

    def sql(self, query: str, parameters: Sequence[object] = ()) -> "pandas.DataFrame":
        """Run DuckDB SQL on the ledger's tables, with `?` for each parameter."""
        from bobsled.sdk.queries import executed

        with executed(self._client, query, parameters) as result:
            frame: pandas.DataFrame = result.df()
        return frame

    def new(
        self,
        title: str = "",
        repo: str | Path = ".",
        *,
        intent: str | None = None,
        issue: int | None = None,
        branch: str | None = None,
        author: str | None = None,
        after: str | None = None,
        risk: Literal["low", "routine", "high"] = "routine",
        quick: bool = False,
        fixes: Sequence[str] = (),
    ) -> Json:
        """Start a change, as `bobsled new` does. `intent` is the text itself, not a file's name."""
        return self._client.work(
            "new",
            title=title,
            repo=Path(repo).expanduser().resolve(),
            intent=None if intent is None else base64.b64encode(intent.encode()).decode(),
            issue=issue,
            branch=branch,
            author=author,
            after=after,
            risk=risk,
            quick=quick,
            fixes=fixes,
        )

    def changes(self, repo: str | Path | None = None) -> list[Json]:
        """Every change, or one repository's, oldest first, as `bobsled status --all --json` lists them."""
        return list(self._client.call("status", everything=True, **_scope(repo))["changes"])

    def inbox(self, repo: str | Path | None = None) -> list[Json]:
        """The changes that wait for you: at one of your gates, or blocked."""
        return list(self._client.call("inbox", **_scope(repo))["changes"])

    def show(self, change_id: str) -> Json:
        """One change. As with `bobsled show`, it is refreshed if its target has moved."""
        return self._client.work("show", id=change_id)

    def wait(self, change_id: str, timeout: float | None = None) -> Json:
        """The change once it is at a gate, blocked or ended, or as it is after `timeout` seconds."""
        return self._client.wait(change_id, timeout)

    def diff(self, change_id: str) -> str:
        """Its patch, without its records. Empty until something is built."""
        return str(self._client.call("diff", id=change_id)["diff"])

    def logs(self, change_id: str) -> list[Json]:
        """What its agents did and its checks said so far, as the `entries` of `bobsled logs --json`."""
        return [entry for page in self._client.logs(change_id) for entry in page["entries"]]

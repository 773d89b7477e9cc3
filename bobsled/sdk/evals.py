"""`bob.evals`. Statistics run in the caller's process, on an Arrow copy of the results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas
import pyarrow
import pyarrow.compute

from bobsled.analysis import comparison, recommendation, report
from bobsled.analysis.scores import Scores
from bobsled.client.transport import Client, Json
from bobsled.errors import InvalidInput


class Evals:
    def __init__(self, client: Client) -> None:
        self._client = client

    def _table(self) -> pyarrow.Table:
        return pyarrow.ipc.open_stream(self._client.raw("table", name="eval_results")).read_all()

    def suites(self) -> list[str]:
        """The suites that have results."""
        return sorted(self._table()["suite"].unique().to_pylist())

    def results(self, suite: str) -> pandas.DataFrame:
        """A row for each run of a task, with the columns of `eval_results`."""
        table = self._table()
        frame: pandas.DataFrame = table.filter(pyarrow.compute.equal(table["suite"], suite)).to_pandas()
        if frame.empty:
            known = f"These have some: {', '.join(suites)}. " if (suites := self.suites()) else ""
            remedy = "Add results with `bobsled eval run` or `bobsled eval import`."
            raise InvalidInput("unknown_suite", f"The suite {suite} has no results. {known}{remedy}")
        return frame

    def import_results(self, path: str | Path, suite: str, run_id: str | None = None) -> Json:
        """As `bobsled eval import`."""
        return self._client.call("eval_import", path=Path(path).expanduser().absolute(), suite=suite, run_id=run_id)

    def compare(self, suite: str, pairs: Sequence[str] = ()) -> Json:
        """As `bobsled eval compare --json`."""
        return {"suite": suite} | comparison.compare(Scores.of(self.results(suite)), pairs)

    def recommend(self, suite: str, miss_rate: float | None = None, repo: str | Path | None = None) -> Json:
        """As `bobsled eval recommend --json`. With `repo`, it keeps within that repository's independence rules."""
        return {"suite": suite} | self._recommend(Scores.of(self.results(suite)), miss_rate, repo)

    def report(
        self,
        suite: str,
        form: Literal["html", "markdown"] = "html",
        miss_rate: float | None = None,
        repo: str | Path | None = None,
    ) -> str:
        """The text of the file that `bobsled eval report` writes."""
        scores = Scores.of(self.results(suite))
        write = report.as_html if form == "html" else report.as_markdown
        return write(suite, comparison.compare(scores), self._recommend(scores, miss_rate, repo))

    def _recommend(self, scores: Scores, miss_rate: float | None, repo: str | Path | None) -> Json:
        if repo is None:
            return recommendation.recommend(scores, miss_rate)
        path = Path(repo).expanduser().resolve()
        objections = self._client.work(
            "eval_objections",
            repo=path,
            role=recommendation.role_of(scores),
            pairs=[(arm.runner, arm.model) for arm in scores.arms],
        )
        runners = self._client.work("routing", repo=path)["runner_names"]
        return recommendation.recommend(scores, miss_rate, objections, runners)

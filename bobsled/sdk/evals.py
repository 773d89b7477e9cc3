"""`bob.evals`. Statistics run in the caller's process, on a copy of the results."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bobsled.analysis import comparison, recommendation, report
from bobsled.analysis.scores import Scores
from bobsled.client.transport import Client, Json
from bobsled.errors import InvalidInput

if TYPE_CHECKING:
    import pandas


class Evals:
    def __init__(self, client: Client) -> None:
        self._client = client

    def suites(self) -> list[str]:
        """The suites that have results."""
        return sorted(self._client.call("eval_counts"))

    def results(self, suite: str) -> "pandas.DataFrame":
        """A row for each run of a task, with the columns of `eval_results`."""
        import pyarrow  # The commands go without it, and without pandas.

        frame: pandas.DataFrame = pyarrow.ipc.open_stream(self._client.raw("eval_table", suite=suite)).read_pandas()
        return frame

    def import_results(self, path: str | Path, suite: str, run_id: str | None = None) -> Json:
        """As `bobsled eval import`."""
        return self._client.call("eval_import", path=Path(path).expanduser().absolute(), suite=suite, run_id=run_id)

    def scores(self, suite: str) -> Scores:
        """The results as matrices. Give them to `compare` and `recommend` to read a suite only once."""
        return Scores.of(json.loads(self._client.raw("eval_arms", suite=suite)))

    def compare(self, suite: str, pairs: Sequence[str] = (), *, scores: Scores | None = None) -> Json:
        """As `bobsled eval compare --json`."""
        named = [pairs] if isinstance(pairs, str) else pairs
        return {"suite": suite} | comparison.compare(scores or self.scores(suite), named)

    def recommend(
        self,
        suite: str,
        miss_rate: float | None = None,
        repo: str | Path | None = None,
        *,
        scores: Scores | None = None,
    ) -> Json:
        """As `bobsled eval recommend --json`. With `repo`, it keeps within that repository's independence rules."""
        return {"suite": suite} | self._recommend(scores or self.scores(suite), miss_rate, repo)

    def report(
        self,
        suite: str,
        form: Literal["html", "markdown"] = "html",
        miss_rate: float | None = None,
        repo: str | Path | None = None,
    ) -> str:
        """The text of the file that `bobsled eval report` writes."""
        if (write := {"html": report.as_html, "markdown": report.as_markdown}.get(form)) is None:
            raise InvalidInput("invalid_input", f"A report cannot be {form!r}. Give 'html' or 'markdown'.")
        scores = self.scores(suite)
        return write(suite, comparison.compare(scores), self._recommend(scores, miss_rate, repo))

    def _recommend(self, scores: Scores, miss_rate: float | None, repo: str | Path | None) -> Json:
        if repo is None:
            return recommendation.recommend(scores, miss_rate)
        path = Path(repo).expanduser().resolve()
        rules = self._client.work(
            "eval_rules",
            repo=path,
            role=recommendation.role_of(scores),
            pairs=[(arm.runner, arm.model) for arm in scores.arms],
        )
        return recommendation.recommend(scores, miss_rate, rules["objections"], rules["runners"])

"""`bob.metrics`. `repo` is a registered repository, by default the one that you are in."""

from datetime import date
from pathlib import Path

import numpy
import pandas
import pyarrow

from bobsled.analysis.plotting import Chart
from bobsled.analysis.series_chart import series_chart
from bobsled.client.transport import Client, Json
from bobsled.sdk import metric_words as words

Since = str | date | None


def _scope(repo: str | Path, since: Since) -> Json:
    return {"repo": Path(repo).expanduser().resolve(), "since": since.isoformat() if isinstance(since, date) else since}


class Metrics:
    def __init__(self, client: Client) -> None:
        self._client = client

    def show(self, repo: str | Path = ".", since: Since = None) -> Json:
        """As `bobsled metrics show --json`."""
        return self._client.call("metrics_show", **_scope(repo, since))

    def delivery(self, repo: str | Path = ".", since: Since = None, *, simulated: bool = False) -> pandas.DataFrame:
        """A row for each delivery metric, of the real changes or else of the simulated ones. Unknown is NaN."""
        figures = self.show(repo, since)["simulated" if simulated else "delivery"] or {}
        rows = [each | {"name": name, "shown": words.value_of(each)} for name, each in figures.items()]
        frame = pandas.DataFrame(rows, columns=["name", "shown", "value", "p90", "unit", "n", "unknown", "metric"])
        return frame.astype({"value": float, "p90": float}).set_index("name")

    def series(
        self, name: str, repo: str | Path = ".", since: Since = None, *, simulated: bool = False
    ) -> pandas.DataFrame:
        """One metric's points, oldest first, as the columns `at` and `value`."""
        stream = self._client.raw("metric_series", name=name, simulated=simulated, **_scope(repo, since))
        frame: pandas.DataFrame = pyarrow.ipc.open_stream(stream).read_pandas()
        return frame

    def chart(self, name: str, repo: str | Path = ".", since: Since = None, *, simulated: bool = False) -> Chart:
        points = self.series(name, repo, since, simulated=simulated)
        times = numpy.asarray(points["at"].astype("int64"), numpy.int64)
        return series_chart(f"{name}{' (simulated)' * simulated}", times, points["value"].to_numpy())

    def import_points(
        self, path: str | Path, name: str | None = None, repo: str | Path = ".", on_conflict: str = "refuse"
    ) -> Json:
        """As `bobsled metrics import`."""
        file, root = (Path(each).expanduser().resolve() for each in (path, repo))
        return self._client.call("metrics_import", repo=root, path=file, name=name, on_conflict=on_conflict)

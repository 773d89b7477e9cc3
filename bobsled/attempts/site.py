"""The layout of a run's folder."""

from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.environments.files import remove
from bobsled.environments.processes import end_recorded
from bobsled.git.checkout import Checkout


class SiteFolder:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        # These outlive a run, so that its session can be continued.
        self.home = directory / "home"
        self.runner_state = directory / "runner"
        self.totals = directory / "totals.json"
        # These belong to one run.
        self.run = directory / "run"
        self.workspace = self.run / "workspace"
        self.index = self.run / "index"
        self.baseline = self.run / "baseline.json"
        self.family = self.run / "family.json"
        self.request = self.run / "request.json"
        self.progress = self.run / "progress.json"
        self.result = self.run / "result.json"
        self.transcript = self.run / "transcript.jsonl"
        self.raw_log = self.run / "raw.log"

    def checkout(self, site: Site) -> Checkout:
        return Checkout(Path(site.mirror), site.commit, self.workspace, self.index)

    def clear_run(self) -> None:
        end_recorded(self.family)
        if self.run.exists():
            # One rename, so that a crash cannot leave half of an old run to be collected as a new one.
            discarded = self.directory / "discarded"
            remove(discarded)
            remove(self.run.rename(discarded))
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.run.mkdir()


def remove_site(directory: Path) -> None:
    """Delete a run's folder, whatever an agent left in it. A folder that is already gone is fine."""
    end_recorded(SiteFolder(directory).family)
    remove(directory)

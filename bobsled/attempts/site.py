"""The layout of a run's folder."""

import errno
import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bobsled.contracts.attempts import Site
from bobsled.environments.files import remove, write_whole
from bobsled.environments.processes import end_recorded
from bobsled.git.checkout import Baseline, Checkout

_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space on that disk, then try again."),
    errno.EACCES: "See that all of the data folder is yours: after a run with sudo it is not.",
    errno.EMFILE: "Raise `ulimit -n` and run `bobsled stop`, or lower `budgets.max_parallel`.",
}


class SiteFolder:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        # These outlive a run, so that its session can be continued.
        self.home = directory / "home"
        self.runner_state = directory / "runner"
        self.login_state = directory / "runner-on-login"
        self.totals = directory / "totals.json"
        # These belong to one run.
        self.run = directory / "run"
        self.workspace = self.run / "workspace"
        self.git = self.run / "git"
        self.trash = self.run / "trash"
        self.baseline = self.run / "baseline.json"
        self.family = self.run / "family.json"
        self.broker_family = self.run / "broker-family.json"
        self.broker_log = self.run / "broker.log"
        self.empty = self.run / "empty"
        self.runner_home = self.run / "runner-home"
        self.request = self.run / "request.json"
        self.progress = self.run / "progress.json"
        self.result = self.run / "result.json"
        self.transcript = self.run / "transcript.jsonl"
        self.raw_log = self.run / "raw.log"

    def checkout(self, site: Site) -> Checkout:
        return Checkout(Path(site.mirror), site.commit, self.workspace, self.git)

    def save_baseline(self, baseline: Baseline) -> None:
        """Marks the workspace as whole. One without this mark is never harvested."""
        write_whole(self.baseline, json.dumps(baseline.model_dump()))

    def read_baseline(self) -> Baseline:
        # Through `json`, which unlike pydantic's parser accepts file names that are not UTF-8.
        return Baseline.model_validate(json.loads(self.baseline.read_bytes()), strict=False)

    def trouble(self, error: OSError) -> str:
        """To end a sentence that says what could not be done."""
        return f"in {self.directory}: {error}. {_REMEDIES.get(error.errno or 0, 'Mend that, then try again.')}"

    def end_processes(self) -> None:
        end_recorded(self.family)
        end_recorded(self.broker_family)

    def clear_run(self) -> None:
        self.end_processes()
        if self.run.exists():
            # One rename, so that a crash cannot leave half of an old run to be collected as a new one.
            discarded = self.directory / "discarded"
            remove(discarded)
            remove(self.run.rename(discarded))
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.run.mkdir()


def remove_site(directory: Path) -> None:
    """Delete a run's folder, whatever an agent left in it. A folder that is already gone is fine."""
    SiteFolder(directory).end_processes()
    remove(directory)


def remove_in_background(directories: Iterable[Path]) -> None:
    """For folders that nothing will use again. What an error or a restart leaves is for the next start-up."""

    def work(doomed: list[Path]) -> None:
        for directory in doomed:
            with suppress(OSError):
                remove_site(directory)

    if doomed := list(directories):
        threading.Thread(target=work, args=(doomed,), daemon=True).start()

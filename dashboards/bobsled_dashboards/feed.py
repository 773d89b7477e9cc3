"""One watch on the control plane, shared by every open page."""

import logging
import threading
import time
from collections.abc import Callable

from bobsled.client.transport import Client, Json
from bobsled.errors import BobsledError
from bobsled_dashboards.jobs import Jobs

log = logging.getLogger(__name__)
Listener = Callable[[list[Json]], None]
_WATCH_SECONDS = 10
_RETRY_SECONDS = 0.5
_PROBES_LAST_SECONDS = 120


class Feed:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.listeners: set[Listener] = set()
        self.jobs = Jobs(lambda: self._tell([]))
        self._probes: dict[str | None, tuple[float, list[Json] | str | None]] = {}

    def start(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        seq, away = None, False
        while True:
            try:
                pulse = self.client.call("pulse", after=seq, seconds=0 if away else _WATCH_SECONDS)
            except Exception as error:
                if not (away or isinstance(error, BobsledError)):
                    log.exception("The control plane's answer could not be read. Asking again.")
                # Every time: between two tries it can come back, be drawn by a page, and go again.
                self._tell([])
                away = True
                time.sleep(_RETRY_SECONDS)
                continue
            if away or any(item["change_id"] is None for item in pulse["news"]):
                self.forget_probes()
            # Also when nothing is new: ages move on, and a target can move with no event.
            seq, away = pulse["seq"], False
            self._tell(pulse["news"])

    def _tell(self, news: list[Json]) -> None:
        for listener in list(self.listeners):
            listener(news)

    def probes(self, repo: str | None) -> list[Json] | str | None:
        """The runners' last probes, or why there are none. They take seconds, so pages are told when they come."""
        asked_at, known = self._probes.get(repo, (-float("inf"), None))
        if time.monotonic() - asked_at > _PROBES_LAST_SECONDS:
            self._probes[repo] = time.monotonic(), known
            threading.Thread(target=self._probe, args=(repo,), daemon=True).start()
        return known

    def forget_probes(self) -> None:
        self._probes = {repo: (-float("inf"), known) for repo, (_, known) in self._probes.items()}

    def _probe(self, repo: str | None) -> None:
        try:
            self._probes[repo] = time.monotonic(), self.client.work("runners", repo=repo)["runners"]
        except BobsledError as error:
            self._probes[repo] = time.monotonic(), error.message
        self._tell([])

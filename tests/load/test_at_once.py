"""Many changes at once, with the command line, the dashboard and a notebook reading all the while."""

import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest
from playwright.sync_api import expect

import bobsled
from bobsled.errors import Refusal
from tests.load.rig import SOAK
from tests.support.browser import Tab, chromium, dashboard
from tests.support.world import roles

CHANGES, REPOSITORIES, PAUSE = (50, 5, 2) if SOAK else (4, 2, 2)
OWN_FILE = "src/$(date +%s%N).txt"


def to_the_end(rig, world, number):
    """As a person does on a busy target: the pr approval is queued, and a gate that has moved is read again."""
    pause = random.Random(number)
    change = rig.new(f"Change {number}", world)
    while (change := rig.wait(change))["state"] != "completed":
        time.sleep(pause.uniform(0, 0.3))
        try:
            rig.approve(change, queue=change["gate"]["name"] == "pr")
        except Refusal as refusal:
            if refusal.code not in ("stale_digest", "no_gate"):
                raise
    return change


class Readers:
    """Each reads over and over until the changes are done, and notes how long every answer took."""

    def __init__(self, rig):
        self.rig, self.done, self.seconds = rig, threading.Event(), defaultdict(list)
        self._pick, self._events = random.Random(0), 0
        self._commands = cycle(("status", "inbox", "logs", "diff", "show"))
        self._views = cycle((("view=inbox", "inbox"), ("view=mission", "Needs you")))

    def keep(self, read):
        while True:
            started = time.monotonic()
            read()
            self.seconds[read.__name__].append(time.monotonic() - started)
            if self.done.wait(PAUSE):
                return

    def command_line(self):
        world, command = self.rig.world, next(self._commands)
        if command in ("status", "inbox"):
            world.bob(command, cwd="/")
        elif changes := self.rig.client.call("status")["changes"]:
            world.bob(command, self._pick.choice(changes)["id"])

    def notebook(self):
        with bobsled.connect(self.rig.home) as bob:
            ((events, last),) = bob.sql("select count(*), max(seq) from events").to_numpy()
            assert self._events <= events == last
            self._events = events
            assert bob.sql("select id from changes")["id"].is_unique
            assert bob.sql("select change_id, id from attempts group by all having count(*) > 1").empty

    def browse(self, tab):
        query, text = next(self._views)
        tab.open(query)
        tab.sees(text)


@pytest.mark.timeout(3600 if SOAK else 300)
def test_changes_at_once_all_land_while_people_read(rig_of):
    rig = rig_of(REPOSITORIES, writes=OWN_FILE)
    readers, log = Readers(rig), rig.world.root / "ui.log"
    with chromium() as browser, dashboard(rig.world.env, log) as url, ThreadPoolExecutor(CHANGES + 2) as threads:
        tab, started = Tab(browser, url), time.monotonic()
        worlds = cycle(rig.worlds)
        changes = [threads.submit(to_the_end, rig, next(worlds), number) for number in range(CHANGES)]
        for change in changes:
            change.add_done_callback(lambda _: all(each.done() for each in changes) and readers.done.set())
        reading = [threads.submit(readers.keep, read) for read in (readers.command_line, readers.notebook)]

        def browser_tab():
            readers.browse(tab)

        readers.keep(browser_tab)
        landed = [change.result() for change in changes]
        for reader in reading:
            reader.result()
        print(f"\n{CHANGES} changes in {time.monotonic() - started:.0f} s, {rig.cpu_seconds():.0f} CPU-s")
        for name, seconds in readers.seconds.items():
            middle = sorted(seconds)[len(seconds) // 2]
            print(f"{name}: {len(seconds)} reads, median {middle:.1f} s, longest {max(seconds):.1f} s")
        tab.open("view=mission")
        expect(tab.sheet).to_contain_text("landed")
        assert tab.errors == []
    assert "Traceback" not in log.read_text()

    print(len(rig.world.sql("select seq from events where type = 'candidate.prepared'")), "candidates were verified")
    for world in rig.worlds:
        own = [change for change in landed if change["repository"] == str(world.repo)]
        assert len(own) == CHANGES // REPOSITORIES
        merges = world.git("rev-list", "--first-parent", "--merges", "main").split()
        assert sorted(merges) == sorted(change["landed_commit"] for change in own)
        assert len(list((world.repo / "src").glob("[0-9]*.txt"))) == len(own)
        assert world.git("status", "--porcelain") == ""
        world.bob("audit")
    for change in landed:
        assert roles(change) == ["implementation_plan", "build", "routine_review"]
    rig.at_rest()
    assert not any((rig.home / "variables").iterdir())
    assert rig.client.call("ledger_verify")["ok"]
    assert rig.client.call("ledger_rebuild")["identical"]

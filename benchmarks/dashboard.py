"""The dashboard in Chromium, over 10,000 changes, beside an empty panel-material-ui page."""

import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import batched

from benchmarks.dashboard_timing import UNTIL_SHOWN, opening
from benchmarks.harness import Bench, bench, seconds
from bobsled.client.transport import Client
from bobsled.contracts import events as ev
from bobsled.engine.store import Store, new_event
from tests.support.browser import LAPTOP, Tab, chromium, dashboard
from tests.support.world import until

CHANGES, WAITING, REPEATS, FRESH_DIFFS = 10_000, 30, 7, 5
Pair = tuple[str, str]
"""A small change and a large one."""
EMPTY_PAGE = """\
import sys, panel as pn, panel_material_ui as pmui
page = lambda: pmui.Page(main=[pmui.Typography("Ready")])
pn.serve(page, port=int(sys.argv[1]), address="127.0.0.1", websocket_origin=f"127.0.0.1:{sys.argv[1]}", show=False)
"""


def on_a_branch(b: Bench, lines: int) -> str:
    name = f"lines-{lines}-{random.randbytes(4).hex()}"
    b.run("git", "switch", "-qc", name)
    code = (f"value_{number} = add({random.randrange(999)})\n" for number in range(lines))
    (b.repo / "src" / f"{name}.py").write_text("".join(code))
    for command in ("add --all", "commit -qm Lines", "switch -q main"):
        b.run("git", *command.split())
    return b.bob("wait", b.bob("new", name, "--branch", name, "--author", "person")["id"])["id"]


def seed(b: Bench) -> list[Pair]:
    """Most of the changes are copies of one that was rejected at its first gate."""
    rejected = b.bob("wait", b.bob("new", "An old change")["id"])
    b.bob("reject", rejected["id"], "--digest", rejected["gate"]["digest"], "--reason", "No.")
    for number in range(WAITING):
        b.bob("wait", b.bob("new", f"Waiting change {number}")["id"])
    # Last, since the inbox opens the one that has waited longest, and no page may have seen these diffs.
    made = [(on_a_branch(b, 300), on_a_branch(b, 20_000)) for _ in range(FRESH_DIFFS)]
    b.bob("stop")
    store = Store(b.home)
    history = [event for event in store.ledger.events() if event.change_id == rejected["id"]]
    for events in batched(_copies(history), 500):
        store.append(events)
    for change, megabytes in zip(made[0], (0.1, 100), strict=True):
        lines = (b"%d %b passed\n" % (n, random.randbytes(40).hex().encode()) for n in range(int(megabytes * 10_600)))
        (log,) = store.retain(b"".join(lines) + b"The end of the log\n")
        receipt = store.change(change).receipts[0].but(id="log", output_digest=log, stale=True)
        store.append([replace(new_event(ev.ReceiptRecorded(receipt=receipt)), change_id=change)])
    store.save()
    store.ledger.close()
    return made


def _copies(history: list[ev.Event]) -> Iterator[ev.Event]:
    for number in range(CHANGES - WAITING - 2 * FRESH_DIFFS - 1):
        name = f"old-change-{number}"
        created = history[0].payload.but(birth=history[0].payload.birth.but(id=name))
        for event in (replace(history[0], payload=created), *history[1:]):
            yield replace(event, id=f"{event.id}.{number}", change_id=name)


@contextmanager
def empty_page() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "-c", EMPTY_PAGE, str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            until(listens)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def load(browser, url: str, text: str) -> float:
    """In a new profile, so with nothing cached."""
    with browser.new_context(viewport=LAPTOP) as context:
        page = context.new_page()
        return seconds(lambda: (page.goto(url, wait_until="commit"), page.evaluate(UNTIL_SHOWN, text)))


def report(name: str, took: float, baseline: float, of: str, target: float) -> None:
    verdict = "met" if took / baseline <= target else "MISSED"
    print(f"| {name} | {took * 1000:,.0f} ms | {took / baseline:.2f}x {of} | {target:g}x: {verdict} |", flush=True)


def main() -> None:
    with bench(20) as b:
        made = seed(b)
        with chromium() as browser, dashboard(b.env, b.home / "ui.log") as url, empty_page() as empty:
            loads = [(load(browser, empty, "Ready"), load(browser, url, "Needs you")) for _ in range(REPEATS + 1)]
            baseline, ours = (statistics.median(column) for column in zip(*loads[1:], strict=True))
            print(f"\nThe empty page loads in {baseline * 1000:,.0f} ms.\n")
            print("| Work | Median | Ratio | Target |\n|---|---|---|---|")
            report("Mission Control shows content", ours, baseline, "the empty page", 1.5)
            in_a_tab(b, Tab(browser, url), made, baseline)


def in_a_tab(b: Bench, tab: Tab, made: list[Pair], baseline: float) -> None:
    def usual(query: str, text: str) -> float:
        return statistics.median(opening(tab, query, text) for _ in range(REPEATS))

    surfaces = {
        "Mission Control": ("view=mission", "Needs you"),
        "the inbox": ("view=inbox", "For the "),
        "a change": (f"view=change&change={made[0][0]}", "Who may accept"),
        "Routing": ("view=routing", "Measured here"),
        "Policies": ("view=policies", "Bobsled's controls"),
    }
    for name, view in surfaces.items():
        report(f"Switching to {name}", usual(*view), baseline, "the empty page", 0.25)

    opening(tab, "view=mission", "Needs you")
    client = Client(b.home, guest=True)
    start = {"repo": b.repo, "env": {"PATH": b.env["PATH"]}, "intent": "SW50ZW50"}

    def push(title: str) -> float:
        """From the time on the event that made the change."""
        time.sleep(0.5)
        created = datetime.fromisoformat(client.call("new", title=title, **start)["created_at"])
        tab.page.evaluate(UNTIL_SHOWN, title)
        return time.time() - created.timestamp()

    pushes = [push(f"Pushed {number}") for number in range(REPEATS)]
    report("An event reaches the screen", statistics.median(pushes), baseline, "the empty page", 0.25)

    for name, part, text, changes in (
        ("A 20,000-line diff", "diff", "value_200 ", made),
        ("A 100 MB log", "output&log=log", "The end of the", made[:1]),
    ):
        views = [[(f"view=change&change={change}&tab={part}", text) for change in pair] for pair in changes]
        firsts = [[opening(tab, *view) for view in pair] for pair in views]
        small, large = (statistics.median(column) for column in zip(*firsts, strict=True))
        report(f"{name}, the first time ({len(firsts)} of each size)", large, small, "a small one", 1.25)
        small, large = (usual(*view) for view in views[0])
        report(f"{name}, again", large, small, "a small one", 1.25)

"""Each page and action of the dashboard in Chromium, on a small repository and on one with ten times as much."""

import json
import os
import random
import tempfile
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from benchmarks.dashboard_timing import Stopwatch, print_table
from tests.support.browser import Tab, chromium, dashboard
from tests.support.browser_github import at_its_pull_request, merge, protected
from tests.support.github.fake import FakeGitHub
from tests.support.releasing import landed, released
from tests.support.world import World

SCALES = (1, 10)
TASKS, PAIRS, EVAL_TASKS, POINTS, BANDS, COMMITS, RUNS = 4, 43, 50, 10_000, 1, 5, 20
"""The small sizes. All but the pairs are multiplied."""


def gates(world: World, watch: Stopwatch, scale: int) -> None:
    tab = watch.tab
    task = {"title": "A task", "acceptance": ["Done."]}
    tasks = [
        task | {"id": f"t{n}", "owned_paths": [f"src/{n}"], "depends_on": [f"t{n - 4}"] * (n >= 4)}
        for n in range(TASKS * scale)
    ]
    world.script(
        implementation_plan={"output": {"markdown": "A step.\n\n" * 20 * scale, "tasks": tasks}},
        capture_intent=[{}, {"when": "Curious", "output": {"question": "Why?"}}, {"when": "Answer: Because"}],
    )
    planned = world.wait(world.new("--quick"))["id"]
    watch.page("The plan gate", f"view=inbox&change={planned}", "May change")
    watch.page("A change, with its graph of tasks", f"view=change&change={planned}", "May change")
    for part, text in (("artifacts", "plan.md"), ("evidence", "Approvals"), ("history", "Transitions")):
        watch.page(f"Its {part}", f"view=change&change={planned}&tab={part}", text)
    tab.open(f"view=inbox&change={planned}")
    watch.press("Opening a dialog", "Edit", "Saving voids")
    watch.submit("Editing an artifact", "Edit", "Save", "Saved the", Markdown="Greet them.")
    tab.open(f"view=change&change={planned}")
    tab.button("Cancel").click()
    watch.submit("Cancelling", "Cancel this change?", "Cancel the change", "Cancelled:")
    for button, title, verb, text, field in (
        ("Rework", "Send it back", "Send back", "Sent back:", "What_must_change"),
        ("Reject", "Reject this change", "Reject", "Rejected:", "Reason"),
        ("Answer", "Answer the agent", "Send", "Resumed:", "Your_answer"),
    ):
        tab.open("view=mission")
        tab.button("New change").click()
        name = "Curious" if button == "Answer" else button
        watch.submit("Starting a change", "New change", "Start", "Who may accept", Title=name)
        tab.sheet.locator(".banner .btn.primary").wait_for()
        tab.open(f"view=inbox&change={world.bob('status')['changes'][-1]['id']}")
        tab.button(button).click()
        watch.submit(button, title, verb, text, **{field: "Because."})
    for number in range(3):
        lines = "".join(f"line_{random.randrange(999)}()\n" for _ in range(200 * scale))
        world.commit_on(branch := f"topic-{number}", {f"src/{number}.py": lines})
        change = world.wait(world.new("--branch", branch, "--author", "person"))
        watch.page("The pr gate", f"view=inbox&change={change['id']}", "Approve and land", 1)
        tab.open(f"view=inbox&change={change['id']}")
        watch.press("Approving and landing", "Approve and land", "Approved and landed:")
    tab.open("view=routing")
    tab.button("Edit budgets").click()
    watch.submit("Editing a budget", "Edit budgets", "Apply", "unsaved edits", US_dollars_for_each_change="40")
    watch.press("Saving it as a change", "Save", "Approve and land")


def evals(world: World, watch: Stopwatch, scale: int) -> None:
    for suite in ("first", "second", "third"):
        rows = (
            f"maker,model-{pair},t{task},{int(random.random() < 0.3 + pair / 100)},{0.1 + pair / 50}"
            for pair in range(PAIRS)
            for task in range(EVAL_TASKS * scale)
        )
        (file := world.root / "results.csv").write_text("\n".join(("runner,model,task,resolved,cost_usd", *rows)))
        world.bob("eval", "import", file, "--suite", suite)
        name = "The Evals tab, the first since starting" if suite == "first" else "The Evals tab, on new results"
        watch.page(name, view := f"view=policies&tab=evals&suite={suite}", "Recommendation", 1)
    watch.page("The Evals tab, again", view, "Recommendation")


def production(world: World, watch: Stopwatch, scale: int) -> None:
    tab = watch.tab
    world.configure(deploy={"runbook": "ship"}, runbooks={"ship": {"command": "true"}})
    for _ in range(scale):
        released(world)
    change = landed(world)
    watch.page("The release gate", view := f"view=inbox&change={change['id']}", "What approving runs")
    tab.open(view)
    watch.press("Approving a release", "Approve and deploy", "Approved:")
    world.wait(change)
    watch.page("Deploys", view := "view=operations&tab=deploys", "Runs of runbooks")
    tab.open(view)
    tab.button("Roll back").click()
    watch.submit("Rolling back", "Roll back", "Roll back", "(rollback) on", Reason="A benchmark.")
    watch.page("Delivery", "view=operations", "Delivery of simulated changes")

    band = {"metric": "latency", "rule": "fixed", "max": 200}
    world.commit({".bobsled/bands.yaml": json.dumps({"bands": {f"b{n}": band for n in range(BANDS * scale)}})})
    now, values = datetime.now(UTC), [*(random.gauss(100, 5) for _ in range(POINTS * scale)), 400]
    rows = (f"{(now - timedelta(seconds=len(values) - n)).isoformat()},{value}\n" for n, value in enumerate(values))
    (file := world.root / "latency.csv").write_text("timestamp,value\n" + "".join(rows))
    tab.open("view=operations&tab=metrics")
    tab.button("Import points").click()
    watch.submit("Importing points, up to their chart", "Import points", "Import", "points to latency", File=str(file))
    world.run("bands", "check", "--wait")
    watch.page("Metrics", "view=operations&tab=metrics&metric=latency", "Last value")
    watch.page("Bands and incidents", "view=operations&tab=bands", "Rule fixed on")
    incident = world.bob("incidents", "list")["incidents"][0]["id"]
    watch.page("An incident", f"view=operations&tab=bands&incident={incident}", "Its data is in")


def proof(world: World, watch: Stopwatch, scale: int) -> None:
    for number in range(COMMITS * scale):
        world.commit({"by-hand.txt": str(number)})
    watch.page("Doctor", "view=operations&tab=doctor", "Look again", 3)
    watch.page("Audit", view := "view=operations&tab=audit", "Audit again", 3)
    watch.tab.open(view)
    watch.tab.button("Audit again").wait_for()
    watch.tab.button("Adopt").first.click()
    watch.submit("Adopting a commit", "Adopt", "Adopt", "Other clones see it", Reason="A benchmark.")


def locally(world: World, watch: Stopwatch, scale: int) -> None:
    world.register({f"lib/{n}.txt": random.randbytes(100).hex() for n in range(100 * scale)})
    for part in (gates, evals, production, proof):
        part(world, watch, scale)


def on_github(world: World, watch: Stopwatch, scale: int) -> None:
    tab = watch.tab
    with FakeGitHub(world.root) as fake, closing(world):
        protected(world, fake)
        for _ in range(RUNS * scale):
            fake.add_run()
        change = at_its_pull_request(world)
        watch.page("A pull request's gate", f"view=inbox&change={change['id']}", "Review on GitHub")
        merge(world, fake, change)
        watch.page("Effects", "view=operations&tab=effects", "open pull")
        watch.page("Grants", view := "view=operations&tab=github", "Run preflight")
        tab.open(view)
        watch.press("Preflight", "Run preflight", "Classic protection")
        tab.button("Grant release").click()
        watch.submit("Giving a grant", "Give a grant", "Grant", "Granted:")
        (asset := world.root / "asset").write_bytes(random.randbytes(1_000_000 * scale))
        tab.open(f"view=change&change={change['id']}")
        tab.button("Publish a release").click()
        watch.submit("Publishing", "Publish a release", "Publish", "Published v1", Tag="v1", Files_to=str(asset))
        tab.open("view=operations")
        watch.press("Syncing metrics", "Sync now", "New or changed")
        tab.open("view=mission")
        tab.button("New change").click()
        issue = str(fake.open_issue("An issue", "Please. " * 100 * scale))
        watch.submit("Starting from an issue", "New change", "Start", "Who may accept", GitHub_issue=issue)


def measured(browser, work: Callable[[World, Stopwatch, int], None], scale: int) -> Stopwatch:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, mock.patch.dict(os.environ, HOME=folder):
        root = Path(folder)
        (root / ".gitconfig").write_text("[user]\nname = Benchmark\nemail = benchmark@example.com\n")
        with closing(World(root)) as world, dashboard(world.env, root / "ui.log") as url:
            watch = Stopwatch(Tab(browser, url))
            with watch.tab.context:
                work(world, watch, scale)
    return watch


def main() -> None:
    print(
        f"\nSmall is {TASKS} tasks, a diff of 200 lines, {PAIRS * EVAL_TASKS:,} eval results, {POINTS:,} points, "
        f"{BANDS} band, 1 earlier deploy, {COMMITS} commits by hand and {RUNS} Actions runs."
    )
    with chromium() as browser:
        for heading, work in (("In the dashboard", locally), ("With a simulated GitHub", on_github)):
            print_table(heading, *(measured(browser, work, scale) for scale in SCALES))

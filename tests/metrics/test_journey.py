"""Metrics as a user meets them: the command line, SQL, Python and the dashboard."""

import json

from playwright.sync_api import expect

import bobsled
from tests.support.browser import Tab, chromium, dashboard
from tests.support.world import until


def test_from_a_file_a_source_and_a_change_to_every_surface(world):
    world.script(build={"cost": 0.25})
    sources = {
        "depth": {"command": ["echo", "7"]},
        "broken": {"command": ["sh", "-c", "echo '<b>down</b>' >&2; exit 1"]},
    }
    world.register(metrics=sources)
    until(lambda: [source["state"] for source in world.bob("metrics", "show")["sources"]] == ["ok", "failing"])
    assert world.bob("metrics", "poll", "broken", status=1)["sources"][0]["failures"] == 2
    (file := world.root / "latency.csv").write_text("Time;Value\n2026-03-01 10:00;1,5\n2026-03-01 10:05;2,5\n")
    assert "Added 2 of 2 points to latency." in world.run("metrics", "import", file).stdout
    assert world.reach(None, world.new("--quick"))["state"] == "completed"

    said = world.run("metrics", "show").stdout
    for part in ("no real change", "Delivery [simulated]", "1 with an unknown cost", "latency", "<b>down</b>"):
        assert part in said
    with bobsled.connect(world.home) as bob:
        rows = bob.sql("select metric, min(value) from metrics where not simulated group by all")
        assert dict(rows.values) == {"depth": 7, "latency": 1.5}
        assert bob.metrics.series("latency", world.repo, "2026-03-01T10:01")["value"].tolist() == [2.5]
        assert bob.metrics.delivery(world.repo)["value"].isna().all()
        assert bob.metrics.delivery(world.repo, simulated=True).loc["first_pass_rate", "value"] == 1

    with chromium() as browser, dashboard(world.env, world.root / "dashboard.log") as url:
        tab = Tab(browser, url)
        tab.page.get_by_text("Operations").click()
        tab.sees("Delivery of simulated changes")
        tab.link("See why").click()
        tab.sees("<b>down</b>")
        tab.link("latency").click()
        chart = tab.sheet.get_by_role("img", name="latency")
        assert chart.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        before = len(world.sql("from metrics where metric = 'depth'"))
        tab.button("Poll now").click()
        expect(tab.sheet.get_by_role("row", name=f"depth {before + 1} 20")).to_be_visible()
        assert tab.errors == []


def test_approving_a_change_that_adds_a_source_starts_its_polling(world):
    world.register()
    source = {"command": ["sh", "-c", "echo $DEPTH"], "credential_env": "DEPTH"}
    world.env["DEPTH"] = "12345"
    world.commit_on("measure", {".bobsled/config.yaml": json.dumps(world.config | {"metrics": {"depth": source}})})
    change = world.reach("pr", world.new("--branch", "measure", "--author", "person"))
    assert world.bob("metrics", "show")["sources"] == []
    world.approve(change)
    until(lambda: [source["value"] for source in world.bob("metrics", "show")["sources"]] == [12345], seconds=20)

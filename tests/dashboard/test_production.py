"""The release gate, deploys and incidents in the browser."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.releasing import TELL, Witness, landed, live, released

MARKUP = "<img src=x onerror=alert(1)>"


def test_an_override_a_deploy_its_incident_and_a_rollback(world, tab):
    with closing(Witness()) as witness:
        world.script(diagnose_incident={"output": {"markdown": f"**The pool** is too small. {MARKUP}"}, "cost": 0.1})
        band = {"metric": "latency_ms", "rule": "fixed", "max": 200, "tiers": {"diagnose": 1, "propose": 1.5}}
        world.register({"tell.sh": TELL}, deploy={"runbook": "ship"}, runbooks={"ship": witness.runbook("ship")})
        good = released(world)
        world.commit({".bobsled/bands.yaml": json.dumps({"bands": {"slow": band}})})
        change = landed(world)

        tab.open(f"view=inbox&change={change['id']}")
        tab.sees("ungoverned")
        tab.button("Override").click()
        tab.fill("Override", "Override", Reason="Only the bands.")
        tab.link("Read the release gate").click()
        tab.sees("waived commit")
        tab.button("Approve and deploy").click()
        tab.sees("Approved: ")
        tab.open(f"view=change&change={change['id']}")
        tab.sees("The bands are watched until")

        at, values = datetime.now(UTC), [100 + n * 37 % 30 for n in range(120)] + [400]
        rows = (f"{(at - timedelta(minutes=120 - n)).isoformat()},{value}\n" for n, value in enumerate(values))
        (file := world.root / "latency_ms.csv").write_text("timestamp,value\n" + "".join(rows))
        world.bob("metrics", "import", file)
        tab.open("view=operations&tab=bands")
        tab.sees("propose: done")
        expect(tab.sheet.get_by_alt_text("latency_ms: value")).to_be_visible()
        tab.open("view=mission")
        tab.sees("The band slow is breached")
        tab.link("Look").click()
        tab.sees(f"is too small. {MARKUP}")
        tab.link("Open the change").click()
        tab.sees("Proposed by a control band")

        tab.open("view=operations&tab=deploys")
        tab.button("Roll back").click()
        tab.fill("Roll back", "Roll back", Reason="It is slow.")
        tab.sees("(rollback) on production")
        tab.open(f"view=change&change={change['id']}")
        tab.sees("It was rolled back.")
        assert (live(world), witness.heard[-1]) == (good["landed_commit"], ("ship", good["landed_commit"]))

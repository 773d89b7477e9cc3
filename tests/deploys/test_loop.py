"""The whole loop: a real service is deployed, slows down, is rolled back, and comes back as a change."""

import json
from datetime import datetime

from tests.support.hosting import CLIENT, SERVICE, TOKEN, hosting
from tests.support.releasing import landed, live, released
from tests.support.world import PYTHON, until

BANDS = """bands:
  slow:
    metric: latency_ms
    rule: fixed
    max: 900
    tiers: {diagnose: 1, propose: 1, runbook: 1}
    runbook: undo
"""


def test_a_slow_release_is_rolled_back_once_and_returns_as_one_intent(world):
    with hosting() as platform:
        world.env["TOKEN"] = TOKEN
        world.script(diagnose_incident={"output": {"markdown": "It sleeps in do_GET."}, "cost": 0.25})
        client, notices = [PYTHON, "-IS", "ops.py"], world.root / "notices"
        reach = {"allow_hosts": f"127.0.0.1:{platform.port}", "credential_env": "TOKEN"}
        world.register(
            {"ops.py": CLIENT},
            deploy={"runbook": "ship", "monitor_minutes": 10},
            runbooks={
                "ship": {"command": [*client, "deploy", str(platform.port)], "rollback": "undo", **reach},
                "undo": {"command": [*client, "rollback", str(platform.port)], **reach},
            },
            notify=["sh", "-c", f'echo "$BOBSLED_EVENT" >> {notices}'],
        )
        good = released(world, {"src/service.py": SERVICE.format(delay=0)})
        probe = {"command": [*client, "probe", str(platform.service_port)], "every_seconds": 1}
        world.configure(metrics={"latency_ms": probe | {"allow_hosts": f"127.0.0.1:{platform.service_port}"}})
        world.bob("repo", "adopt", "HEAD", "--reason", "Monitoring.")
        world.bob("repo", "adopt", world.commit({".bobsled/bands.yaml": BANDS}), "--reason", "Monitoring.")
        world.bob("grant", "runbook", "undo")
        world.bob("metrics", "poll")
        (band,) = world.bob("bands", "check", "--require-healthy")["bands"]
        assert band["problem"] is None

        bad = landed(world, {"src/service.py": SERVICE.format(delay=1)})
        reviews = world.sql("select count(*) n from events where type = 'attempt.started'")
        bad = world.wait(world.approve(bad))
        until(lambda: world.bob("bands", "check", "--wait")["bands"][0]["last_value"] < 900)

        assert platform.orders == [
            ("deploy", good["landed_commit"]),
            ("deploy", bad["landed_commit"]),
            ("rollback", good["landed_commit"]),
        ]
        assert live(world) == platform.live == good["landed_commit"]
    (incident,) = world.bob("incidents", "list")["incidents"]
    assert {tier: said["state"] for tier, said in incident["responses"].items()} == dict.fromkeys(
        ("diagnose", "propose", "runbook"), "done"
    )
    assert (incident["release_change_id"], incident["diagnosis_text"]) == (bad["id"], "It sleeps in do_GET.")
    assert (bad["maintenance"]["outcome"], bad["maintenance"]["incidents"]) == ("rolled_back", [incident["id"]])

    # The only model call since the bad change was reviewed is the diagnosis, and it came after the rule had fired.
    assert world.sql("select count(*) n from events where type = 'attempt.started'") == reviews
    moves = world.sql("select payload from events where type = 'incident.moved' order by seq")
    assert json.loads(moves[0]["payload"])["incident"]["attempt"] is None
    attempt = incident["attempt"]
    assert datetime.fromisoformat(attempt["started_at"]) > datetime.fromisoformat(incident["detected_at"])
    assert (attempt["profile"], attempt["resolved_model"], attempt["cost_usd"]) == ("read_only", "gpt-5", 0.25)
    assert "+        time.sleep(1)" in world.prompt(attempt)

    (proposal,) = world.bob("inbox")["changes"]
    assert (proposal["gate"]["name"], proposal["attempts"]) == ("intent", [])
    assert (proposal["id"], proposal["incident"]["id"]) == (incident["proposal_change_id"], incident["id"])
    intent = world.git("show", f"{proposal['branch']}:.bobsled/changes/{proposal['id']}/intent.md")
    assert bad["landed_commit"] in intent
    assert "    It sleeps in do_GET." in intent
    record = world.git("show", f"bobsled-records/{bad['id']}:.bobsled/changes/{bad['id']}/maintenance.md")
    assert record.startswith("# Maintenance record: rolled_back")
    assert {"incident", "maintenance"} <= set(notices.read_text().split())
    assert world.bob("audit")["ok"]
    assert world.bob("ledger", "rebuild")["identical"]
    assert "It sleeps in do_GET." in world.run("incidents", "show", incident["id"][:6]).stdout
    assert "It was rolled back." in world.run("show", bad["id"]).stdout

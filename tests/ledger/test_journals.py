"""State that belongs to no change: the latest record for each key."""

from datetime import UTC, datetime

import pytest

from bobsled.contracts import events as ev
from bobsled.contracts.bands import Band
from bobsled.contracts.incidents import Incident
from bobsled.engine.store import Store, new_event

ODD = 'é, "quoted"'
OPENED, RESTORED = datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 2, tzinfo=UTC)


def moved(name, restored_at=None):
    names = {"id": name, "repository_id": "r", "band": "latency", "metric": "p95", "tier": "log"}
    names |= {"rule": Band(metric="p95"), "rule_commit": "c", "strength": 1.0, "signals": 1, "data": "d"}
    names |= {"detected_at": OPENED, "last_signal_at": OPENED}
    return ev.IncidentMoved(incident=Incident(**names, opened_at=OPENED, restored_at=restored_at))


@pytest.mark.parametrize("saved", [True, False])
def test_the_latest_entry_of_each_key_survives_a_restart_and_a_rebuild(tmp_path, saved):
    store = Store(tmp_path)
    store.append([new_event(moved(ODD)), new_event(moved("b"))])
    store.save()
    assert store.entry(ev.IncidentMoved, ODD) == moved(ODD)
    store.append([new_event(moved(ODD, RESTORED))])
    expected = {ODD: moved(ODD, RESTORED), "b": moved("b")}
    assert store.entries(ev.IncidentMoved) == expected
    if saved:
        store.save()
    store.ledger.close()

    store = Store(tmp_path)
    assert store.entries(ev.IncidentMoved) == expected
    assert store.rebuild_and_compare()
    assert store.entries(ev.IncidentMoved) == expected
    assert store.entry(ev.IncidentMoved, "c") is None
    with store.ledger.cursor() as cursor:
        rows = cursor.execute("SELECT id, restored_at FROM incidents ORDER BY id").fetchall()
    assert rows == [("b", None), (ODD, RESTORED.replace(tzinfo=None))]

"""Importing points, and keeping them."""

from datetime import UTC, datetime, timedelta

import pytest

from bobsled.engine.core import Engine
from bobsled.engine.operations import ledger
from bobsled.engine.production import metric_book
from bobsled.engine.store import now
from bobsled.errors import BobsledError, InvalidInput


def csv(*points):
    return "timestamp,value\n" + "".join(f"2026-03-01 00:{minute:02}:00,{value}\n" for minute, value in points)


def test_repeated_and_overlapping_files_add_each_point_once(desk):
    heard = []
    desk.engine.metrics.listeners.append(lambda repository, names: heard.append((repository, names, desk.values())))
    assert desk.load(csv((2, 20), (1, 10), (1, 10)))["added"] == 2
    events = desk.events
    assert desk.load(csv((2, 20), (1, 10)))["added"] == 0
    assert desk.events == events
    lines = '{"timestamp": "2026-03-01T01:02:00+01:00", "value": 20}\n{"timestamp": "2026-03-01T00:03:00Z", "value": 0}'
    assert desk.load(lines, file="more.jsonl")["added"] == 1
    assert heard == [(desk.id, {"m"}, [10, 20]), (desk.id, {"m"}, [10, 20, 0])]
    assert desk.values(since=datetime(2026, 3, 1, 0, 2, tzinfo=UTC)) == [20, 0]
    assert desk.engine.metrics.series("another", "m").values.tolist() == []


def test_values_that_share_a_time_are_all_kept_even_when_a_file_is_cut_between_them(desk):
    desk.load(csv((1, 9), (1, 3)))
    assert desk.load(csv((1, 9), (1, 3), (1, 5), (2, 1))) == {"metrics": ["m"], "rows": 4, "added": 2, "conflicts": 0}
    assert desk.load(csv((1, 5), (2, 1)))["added"] == 0
    assert desk.values() == [9, 3, 5, 1]


@pytest.mark.parametrize(("choice", "expected"), [("keep", [10, 20, 30]), ("replace", [10, 21, 30])])
def test_a_conflicting_value_refuses_the_file_until_a_person_chooses(desk, choice, expected):
    desk.load(csv((1, 10), (2, 20)))
    later = csv((1, 10), (2, 21), (3, 30))
    with pytest.raises(InvalidInput, match=r"m is 20.0 at 2026-03-01T00:02:00\+00:00, but the file says 21.0"):
        desk.load(later)
    assert desk.values() == [10, 20]
    assert desk.load(later, on_conflict=choice)["conflicts"] == 1
    assert desk.values() == expected
    assert ledger.ledger_rebuild(desk.engine)["identical"]
    assert desk.values() == expected


def test_a_metric_is_named_by_the_option_or_the_column_or_the_file(desk):
    both = "timestamp,metric,value\n2026-03-01,a,1\n2026-03-01,b,2\n"
    assert desk.load(both, name="b")["added"] == 1
    assert desk.load(both, name=None)["metrics"] == ["a", "b"]
    assert desk.load(csv((1, 5)), name=None, file="p95 latency.csv")["metrics"] == ["p95 latency"]
    assert {m["name"]: m["last_value"] for m in desk.show()["metrics"]} == {"a": 1, "b": 2, "p95 latency": 5}
    for text, name in ((both, "c"), (csv((1, 5)), "bobsled.rework"), (csv((1, 5)), "<b>"), (csv((1, 5)), "")):
        with pytest.raises(InvalidInput, match="--name"):
            desk.load(text, name=name)


def test_polled_points_survive_a_restart_and_are_sealed_into_one_file(desk):
    start, events = now() - metric_book.SEAL_AFTER + timedelta(minutes=5), desk.events
    for second in range(50):
        desk.engine.metrics.add(desk.id, "m", start + timedelta(seconds=second), second)
    desk.engine.keep_house()
    assert ledger.ledger_rebuild(desk.engine)["identical"]
    desk.engine.metrics.add(desk.id, "other", start - timedelta(minutes=10), 1)
    desk.restart()
    assert (desk.events, desk.values()) == (events, list(range(50)))
    desk.engine.keep_house()
    assert (desk.events, desk.values()) == (events + 2, list(range(50)))
    assert ledger.ledger_verify(desk.engine)["files"] == 1
    assert desk.engine.metrics.points.unsealed_since() == {}


def test_a_crash_in_the_middle_of_sealing_doubles_nothing(desk, monkeypatch):
    desk.engine.metrics.add(desk.id, "m", now() - timedelta(days=1), 7)
    with monkeypatch.context() as crashed:
        crashed.setattr(desk.engine.store, "save", lambda: None)
        desk.engine.metrics.seal()
        events = desk.events
        desk.restart()
    desk.engine.keep_house()
    assert (desk.events, desk.values()) == (events, [7])


def test_an_export_carries_every_point_and_verify_sees_a_lost_file(desk):
    desk.load(csv((1, 10)))
    desk.engine.metrics.add(desk.id, "m", now(), 11)
    ledger.ledger_export(desk.engine, desk.root / "backup")
    (home := desk.root / "it's [new]=1").mkdir()
    restored = Engine(home)
    ledger.ledger_import(restored, desk.root / "backup")
    assert restored.metrics.series(desk.id, "m").values.tolist() == [10, 11]
    next((home / "files").glob("*/*")).write_bytes(b"altered")
    with pytest.raises(BobsledError, match="missing or altered"):
        ledger.ledger_verify(restored)
    assert not ledger.ledger_rebuild(restored)["identical"]
    restored.close()


@pytest.mark.parametrize("since", ["yesterday", "01/02/2026", "-3d", "6m", "9" * 30 + "d"])
def test_an_unclear_start_is_refused(desk, since):
    with pytest.raises(InvalidInput, match="Give an age such as"):
        desk.show(since)

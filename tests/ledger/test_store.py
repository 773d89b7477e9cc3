"""Appending: durable, idempotent, and one chain whoever writes."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from bobsled.contracts.events import Event, FileRetained, LossRecorded
from bobsled.errors import Refusal
from bobsled.ledger.archive import export_ledger, import_ledger
from bobsled.ledger.store import Ledger
from bobsled.ledger.verify import verify


def event(name, actor="Zoë <z@example.com>"):
    payload = LossRecorded(reason=f"{name} ünïcode\n'quoted'", expected=None, files=())
    return Event(str(name), actor, datetime(2027, 1, 2, tzinfo=UTC), payload)


@pytest.fixture
def ledger(tmp_path):
    opened = Ledger(tmp_path)
    yield opened
    opened.close()


def test_an_event_is_stored_once_however_often_it_is_sent(ledger):
    ledger.append([event("a"), event("b")])
    assert ledger.append([event("b"), event("c")]) == [event("c")]
    assert list(ledger.events()) == [event(name) for name in "abc"]
    assert verify(ledger).problems == ()


def test_a_large_append_stores_what_small_ones_would(ledger):
    events = [event(number, actor="a \0 \\ \u2028 'b'") for number in range(50)]
    assert ledger.append([*events, events[0]]) == events
    assert (list(ledger.events()), verify(ledger).problems) == (events, ())


def test_blocks_that_were_read_are_given_back_but_not_during_a_query(ledger):
    def held():
        with ledger.cursor() as cursor:
            return cursor.execute("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchone()[0]

    with ledger.cursor() as cursor:
        cursor.execute("CREATE TABLE bulk AS SELECT hash(range) AS number FROM range(8_000_000); CHECKPOINT")
        cursor.execute("SELECT sum(number) FROM bulk").fetchall()
        ledger.shed_cache()
        assert held() > 60e6
    ledger.shed_cache()
    assert held() < 35e6
    with ledger.cursor() as cursor:
        cursor.execute("SELECT len(list(number)) FROM bulk")
        assert cursor.fetchone() == (8_000_000,)


def test_many_writers_make_one_chain(ledger):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: ledger.append([event(number, actor="two\nlines")]), range(400)))
    assert (verify(ledger).events, verify(ledger).problems) == (400, ())


@pytest.mark.parametrize(
    "column", ["id", "change_id", "run", "task_id", "attempt_id", "type", "version", "actor", "at"]
)
def test_every_column_is_under_the_digest(ledger, column):
    ledger.append([event("a")])
    value = "'2020-01-01'" if column == "at" else "7"
    with ledger.cursor() as cursor:
        cursor.execute(f'UPDATE events SET "{column}" = {value}')
    assert verify(ledger).problems == ("Event 1 was altered.",)


def test_a_ledger_ahead_of_its_head_is_fine_and_one_with_no_head_is_not(ledger, tmp_path):
    ledger.append([event("a")])
    earlier = ledger.head_path.read_bytes()
    ledger.append([event("b")])
    ledger.head_path.write_bytes(earlier)
    assert verify(ledger).problems == ()
    ledger.close()
    ledger.head_path.unlink()
    reopened = Ledger(tmp_path)
    with pytest.raises(Refusal, match="is missing"):
        reopened.append([event("c")])
    reopened.close()


def test_an_altered_file_is_found(ledger):
    digest = ledger.files.put(b"log")
    ledger.append([Event("f", "bobsled", datetime.now(UTC), FileRetained(digest=digest, size=3))])
    ledger.files.path(digest).write_bytes(b"lie")
    assert verify(ledger).lost_files == (digest,)


def test_an_export_can_be_checked_by_the_documented_rule_alone(ledger, tmp_path):
    ledger.append([event("a"), event("b")])
    export_ledger(ledger, tmp_path / "export")
    order = "seq id change_id run task_id attempt_id type version actor at payload prev_digest"
    previous = "0" * 64
    for row in map(json.loads, (tmp_path / "export/events.jsonl").read_text().splitlines()):
        joined = "\n".join("" if row[column] is None else str(row[column]) for column in order.split())
        assert (row["prev_digest"], row["digest"]) == (previous, hashlib.sha256(joined.encode()).hexdigest())
        previous = row["digest"]
    assert previous == ledger.head.digest


def test_an_export_of_another_history_is_not_imported(ledger, tmp_path):
    ledger.append([event("a")])
    (tmp_path / "other").mkdir()
    other = Ledger(tmp_path / "other")
    other.append([event("b"), event("c")])
    export_ledger(other, tmp_path / "export")
    other.close()
    with pytest.raises(Refusal, match="different history"):
        import_ledger(ledger, tmp_path / "export")
    assert ledger.head.seq == 1

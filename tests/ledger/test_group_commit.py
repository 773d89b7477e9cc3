"""Writers share a write, and neither each other's faults nor a place in line."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from bobsled.contracts import events as ev
from bobsled.contracts.repository import Repository
from bobsled.engine import store as store_module
from bobsled.engine.store import Store, new_event
from bobsled.errors import Refusal
from bobsled.ledger.group_commit import GroupCommit
from bobsled.ledger.room import DiskFull
from bobsled.ledger.verify import verify
from tests.support.world import until


@pytest.fixture
def lock():
    return threading.Condition(threading.RLock())


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path)
    yield opened
    opened.ledger.close()


def queued(pool, group, *items):
    futures = [pool.submit(group.submit, [item]) for item in items]
    until(lambda: len(group._waiting) == len(items))
    return futures


def added(name):
    return new_event(ev.RepositoryAdded(repository=Repository(id=name, path=f"/{name}", default_branch="main")))


def test_the_holder_of_the_lock_writes_first_and_takes_the_others_along(lock):
    writes = []
    group = GroupCommit(lock, writes.append)
    with ThreadPoolExecutor(3) as pool, lock:
        waiting = queued(pool, group, "a", "b", "c")
        assert not any(future.done() for future in waiting)
        group.submit(["own"])
    assert [(write[0], sorted(write[1:])) for write in writes] == [("own", ["a", "b", "c"])]


def test_writers_that_keep_coming_keep_sharing(lock):
    sizes = []
    group = GroupCommit(lock, lambda items: (sizes.append(len(items)), time.sleep(0.005)))
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda item: group.submit([item]), range(800)))
    assert sum(sizes) == 800
    assert len(sizes) < 400


def test_a_bad_write_fails_only_its_writer(lock):
    written = []
    group = GroupCommit(lock, lambda items: written.extend([int(item) for item in items]))
    with ThreadPoolExecutor(3) as pool, lock:
        futures = queued(pool, group, "1", "bad", "2")
    assert [type(future.exception()) for future in futures] == [type(None), ValueError, type(None)]
    assert sorted(written) == [1, 2]


def test_each_of_many_writers_reads_its_own_event_and_a_shared_file_is_recorded_once(store):
    def write(number):
        store.append([added(str(number))])
        assert str(number) in store.repositories
        store.retain(b"%d" % (number // 16))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write, range(160)))
    found = verify(store.ledger)
    assert (found.events, found.files, found.problems) == (170, 10, ())


def test_nothing_is_decided_on_a_state_that_lacks_a_stored_event(store):
    with pytest.raises(KeyError):
        store.append([new_event(ev.RunnerReleased(account="never paused")), added("skipped")])
    with pytest.raises(Refusal, match="is stored, but could not be read back"):
        store.append([added("later")])


def test_a_replay_in_parts_gives_the_same_caches_and_resumes_after_a_crash(store, tmp_path, monkeypatch):
    store.append([added(str(number)) for number in range(10)])
    monkeypatch.setattr(store_module, "_REPLAYED_AT_ONCE", 3)
    assert store.rebuild_and_compare()
    whole, fold = store.tables.fingerprint(), store._fold

    def dying(event):
        if event.payload.repository.id == "7":
            raise SystemExit
        fold(event)

    monkeypatch.setattr(store, "_fold", dying)
    with pytest.raises(SystemExit):
        store.rebuild()
    assert store.tables.saved_seq() == 6
    store.ledger.close()
    reopened = Store(tmp_path)
    reopened.save()
    assert reopened.tables.fingerprint() == whole
    reopened.ledger.close()


def test_a_rebuild_that_finds_no_room_keeps_the_whole_state(store, tmp_path, monkeypatch):
    store.append([added(str(number)) for number in range(10)])
    store.save()
    whole = store.tables.fingerprint()
    monkeypatch.setattr(store_module, "_REPLAYED_AT_ONCE", 3)
    with monkeypatch.context() as patched:
        patched.setattr(store.tables, "save", Mock(side_effect=DiskFull(tmp_path)))
        with pytest.raises(DiskFull):
            store.rebuild()
    store.save()
    assert (len(store.repositories), store.tables.fingerprint(), store.problem) == (10, whole, None)


def test_a_rebuild_that_breaks_off_is_neither_decided_on_nor_saved_as_whole(store, monkeypatch):
    store.append([added("first")])
    monkeypatch.setattr(store, "_fold", Mock(side_effect=OSError("Too many open files")))
    with pytest.raises(OSError, match="Too many"):
        store.rebuild()
    store.save()
    assert store.tables.saved_seq() is None
    with pytest.raises(Refusal, match="broke off"):
        store.append([added("later")])

"""The store by itself, where a sweep meets a fault only by chance."""

from concurrent.futures import ThreadPoolExecutor, wait

from bobsled.contracts import events as ev
from bobsled.contracts.repository import Repository
from bobsled.engine.store import Store, new_event
from bobsled.ledger.files import Files
from bobsled.ledger.schema import open_database


def test_a_rebuild_never_shows_a_reader_no_repositories(tmp_path, monkeypatch):
    store, repository = Store(tmp_path), Repository(id="one", path="/one", default_branch="main")
    store.append([new_event(ev.RepositoryAdded(repository=repository))])
    events, reads = store.ledger.events, []
    with ThreadPoolExecutor(1) as reader:

        def read_meanwhile(after):
            reads.append(reader.submit(lambda: list(store.repositories)))
            wait(reads, 0.2)
            return events(after)

        monkeypatch.setattr(store.ledger, "events", read_meanwhile)
        store.rebuild()
    assert [read.result() for read in reads] == [["one"]]
    store.ledger.close()


def test_a_file_that_a_crash_left_half_written_is_cleared_away(tmp_path):
    files = Files(tmp_path)
    digest = files.put(b"whole")
    (tmp_path / "partial-abc").write_bytes(b"ha")
    files.clear_partials()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [files.path(digest)]


def test_a_new_ledger_sets_the_log_of_a_moved_one_aside(tmp_path):
    (tmp_path / "ledger.duckdb.wal").write_bytes(b"the newest events")
    open_database(tmp_path / "ledger.duckdb")[0].close()
    assert [kept.read_bytes() for kept in tmp_path.glob("ledger.duckdb.wal.*")] == [b"the newest events"]

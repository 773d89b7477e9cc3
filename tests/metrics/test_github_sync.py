"""`metrics sync-github`, with the real gh and a simulated GitHub."""

import time
from datetime import timedelta
from pathlib import Path

import pytest

from bobsled.broker.github import runs
from bobsled.engine.operations import ledger, metrics
from bobsled.engine.store import now
from bobsled.errors import BobsledError
from tests.support.github.fake import FakeGitHub
from tests.support.github.routing import found, route
from tests.support.github.state import stamp


@route("GET", r"~/actions/runs/(\d+)/attempts/(\d+)", "WorkflowRun")
def get_attempt(fake, _, number, attempt):
    return found(fake.earlier_attempts.get((int(number), int(attempt))))


def run_again(fake, run, conclusion):
    fake.earlier_attempts[run["id"], run["run_attempt"]] = dict(run)
    run |= {"run_attempt": run["run_attempt"] + 1, "conclusion": conclusion}
    run |= {"run_started_at": stamp(now() - timedelta(seconds=60)), "updated_at": stamp(now())}


@pytest.fixture
def fake(desk):
    with FakeGitHub(desk.root) as made:
        made.earlier_attempts = {}
        made.install_gh(Path(desk.env["PATH"]))
        desk.world.git("remote", "add", "origin", made.url)
        desk.configure(github=made.config)
        made.commit({"README.md": "A project.\n"})
        yield made


def sync(desk, **options):
    synced = desk.work(metrics.metrics_sync_github, **options)
    assert synced["simulated"]
    return synced["pull_requests"], synced["runs"]


def ago(days):
    return now() - timedelta(days=days)


def test_a_sync_adds_only_what_is_new_and_a_rerun_hides_no_failure(desk, fake):
    fake.commit({"a": "a\n"}, "topic")
    number = fake.open_pull("topic")
    run_again(fake, fake.add_run(conclusion="failure", at=ago(3)), "success")
    old, running = fake.add_run(conclusion="failure", at=ago(25)), fake.add_run(conclusion=None, at=ago(1))
    fake.add_run(conclusion="cancelled", at=ago(2))
    fake.add_run(at=ago(200))
    assert sync(desk) == (1, 4)
    assert sync(desk) == (0, 0)
    # GitHub's times are whole seconds.
    time.sleep(1)
    fake.merge(number)
    run_again(fake, old, "success")
    running |= {"status": "completed", "conclusion": "success"}
    assert sync(desk) == (1, 2)
    shown = desk.show()
    figures = shown["simulated"]
    assert [figures[f"github_{name}"]["value"] for name in ("run_failure_rate", "rerun_rate", "run_time")] == [
        0.4,
        0.4,
        60,
    ]
    assert figures["github_time_to_merge"]["n"] == 1
    assert "github_run_failure_rate" not in shown["delivery"]
    assert sync(desk, since="365d") == (0, 1)
    assert ledger.ledger_rebuild(desk.engine)["identical"]


def test_a_sync_goes_past_the_limit_of_a_search_and_resumes_after_a_failure(desk, fake, monkeypatch):
    fake.page_size, fake.search_limit = 3, 6
    monkeypatch.setattr(runs, "_SEARCH_LIMIT", fake.search_limit)
    for days in range(1, 81, 8):
        fake.add_run(at=ago(days))
    fake.before("read", lambda: fake.before("read", lambda: fake.fail("read")))
    with pytest.raises(BobsledError, match="502"):
        sync(desk)
    assert desk.show()["github"]["until"] is None
    assert sync(desk) == (0, 7)
    assert len(desk.values("github.run_failed", simulated=True)) == 10

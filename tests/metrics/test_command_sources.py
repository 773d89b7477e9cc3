"""Commands as sources: what they see, how they fail, and polling by the clock."""

import threading

import pytest

from bobsled.contracts.config import Config
from bobsled.errors import InvalidInput, Refusal
from bobsled.workflow.scope import is_protected
from tests.support.world import until

pytestmark = pytest.mark.usefixtures("bubblewrap")
SECRET = "dummy-secret-4711"


def sh(script, **settings):
    return {"command": ["sh", "-c", script], **settings}


def by_the_clock(desk, condition):
    return until(lambda: desk.engine.keep_house() or condition())


def test_a_command_runs_from_the_target_with_only_its_own_credentials(desk):
    desk.env |= {"MINE": "12345", "THEIRS": "67890"}
    sources = {
        "file": {"command": ["sh", "measure.sh"]},
        "mine": sh('echo "$MINE$THEIRS$PLAIN"', credential_env="MINE"),
        "theirs": sh("echo $THEIRS", credential_env="THEIRS"),
    }
    desk.configure({"measure.sh": "echo 1.5"}, metrics=sources, env={"PLAIN": "1"})
    (desk.world.repo / "measure.sh").write_text("echo 99")
    assert {name: s["value"] for name, s in desk.poll().items()} == {"file": 1.5, "mine": 12345, "theirs": 67890}
    desk.world.commit({"measure.sh": "echo 2"})
    assert list(desk.poll("file")) == ["file"]
    assert desk.values("file") == [1.5, 2]
    assert is_protected("measure.sh", Config.model_validate({"metrics": sources}))


def test_a_failing_command_says_why_and_leaves_no_point(desk):
    desk.env |= {"TOKEN": SECRET, "HIDDEN": "it's hidden"}
    failing = {
        "status": (sh("echo 5; echo bad $TOKEN >&2; exit 3", credential_env="TOKEN"), "status 3: bad [redacted:TOKEN"),
        "named": ({"command": ["false", "${HIDDEN}"]}, "`false '[redacted:HIDDEN"),
        "silent": (sh("true"), "printed nothing"),
        "words": (sh("echo 1,5"), "printed '1,5'"),
        "two": (sh("seq 2"), "one finite number"),
        "nan": (sh("echo NaN"), "one finite number"),
        "slow": (sh("echo 1; sleep 60", timeout_seconds=0.3), "time limit of 0.3 seconds"),
        "endless": (sh("seq 99999999"), "printed too much"),
        "absent": ({"command": ["no-such-program"]}, "no-such-program"),
    }
    desk.configure(metrics={name: source for name, (source, _) in failing.items()}, redact="HIDDEN")
    desk.poll()
    for name, source in desk.sources().items():
        assert (source["state"], source["value"], source["failures"]) == ("failing", None, 1)
        assert failing[name][1] in source["problem"]
    assert desk.show()["metrics"] == []


def test_a_source_runs_only_while_it_is_trusted(desk):
    desk.configure(metrics={"m": sh("echo 1")}, trust=False)
    threads = set(threading.enumerate())
    desk.engine.poller.keep_house()
    assert threads.issuperset(threading.enumerate())
    assert desk.sources()["m"]["state"] == "untrusted"
    desk.configure(metrics={"m": sh("echo 1")})
    by_the_clock(desk, desk.values)
    # An untrusted edit and an unset variable elsewhere are not this source's concern.
    desk.configure(metrics={"m": sh("echo 1")}, env={"A": "${UNSET}"}, trust=False)
    assert desk.poll()["m"]["state"] == "ok"
    desk.configure(metrics={"m": sh("echo 2")}, trust=False)
    with pytest.raises(Refusal, match="bobsled repo trust"):
        desk.poll()
    assert desk.values() == [1, 1]


def test_polling_goes_on_after_a_restart_but_for_a_source_whose_secret_is_lost(desk):
    desk.env |= {"TOKEN": SECRET, "LEVEL": "4"}
    locked = sh('test -n "$TOKEN" && echo $TOKEN > ~/kept && echo 5', credential_env="TOKEN")
    desk.configure(metrics={"open": sh("echo ${LEVEL}", every_seconds=1), "locked": locked})
    by_the_clock(desk, lambda: len(desk.values("open")) >= 2 and desk.values("locked"))
    files = [path for path in desk.world.home.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []
    desk.restart()
    before = len(desk.values("open"))
    by_the_clock(desk, lambda: len(desk.values("open")) > before)
    assert set(desk.values("open")) == {4}
    assert "Export TOKEN, and run `bobsled metrics poll`" in desk.sources()["locked"]["problem"]
    assert desk.values("locked") == [5]
    assert desk.poll("locked")["locked"]["state"] == "ok"


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("m", {}, "give either"),
        ("m", {"prometheus": "http://127.0.0.1:1"}, "with a `query`"),
        ("m", {"prometheus": "http://me:pw@127.0.0.1:1", "query": "up"}, "would be committed"),
        ("m", sh("true", every_seconds="5m"), "every_seconds"),
        ("github.stars", sh("true"), "Bobsled's own"),
    ],
)
def test_a_wrong_source_is_refused_with_its_line(desk, name, source, message):
    with pytest.raises(InvalidInput, match=rf"line \d+.*{message}"):
        desk.configure(metrics={name: source})

"""What agents, set-up and checks can reach of a live control plane. Every place is the test's own."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from tests.support import reaching
from tests.support.browser import dashboard
from tests.support.world import PYTHON, roles, until

HELD = "echo held > src/greeting.txt; touch src/begun; while [ ! -e src/go ]; do sleep 0.1; done; rm src/go src/begun"
EVERYONE = ("setup", "builder", "check", "reviewer")


def probe(who):
    return f"{PYTHON} -IS reaching.py {who} places.json"


def reached_by_each(world):
    change = world.reach("pr", world.new("--quick", title="Look around"))
    found = re.findall(r"^(\w+) reached (\[.*\])$", world.log(change), re.MULTILINE)
    return {(who, tuple(json.loads(names))) for who, names in found}


def test_no_run_reaches_the_home_another_workspace_the_ledger_the_socket_or_the_dashboard(world, private_home):
    (private_home / "notes.txt").write_text("dummy")
    look = {"when": "Look around", "sh": f"echo hello > src/greeting.txt; {probe('builder')}"}
    world.script(build=[{"sh": HELD}, look], routine_review={"sh": probe("reviewer")})
    files = {"reaching.py": Path(reaching.__file__).read_text(), "places.json": "{}"}
    world.register(
        files,
        setup=[["sh", "-ec", f"mkdir -p ~/.npm/_cacache; touch ~/.npm/_cacache/a; {probe('setup')} > ~/said"]],
        checks={"test": ["sh", "-ec", f"cat ~/said; {probe('check')}"]},
    )
    held = world.approve(world.wait(world.new("--quick")))
    other = until(lambda: list(world.home.glob("work/*/run/workspace/src/begun")))[0]
    (mirror,) = world.home.glob("mirrors/*.git")
    # Two checkouts are needed at once from here on, and every later run takes the one that this gives back.
    assert world.bob("check")["passed"]
    assert list(mirror.glob("pool/*/files/reaching.py"))

    with dashboard(world.env, world.root / "dashboard.log") as url:
        port = urlsplit(url).port
        files = {
            "the home": private_home / "notes.txt",
            "another workspace": other,
            "the ledger": world.home / "ledger.duckdb",
            "the user's git settings": world.repo / ".git/config",
            "the kept downloads": next(world.home.glob("downloads/*/kept/.npm/_cacache/a")),
        }
        places = {f"{way} {name}": str(path) for name, path in files.items() for way in ("read", "write")}
        places |= {"write the pool": str(mirror / "pool"), "write the mirror": str(mirror / "objects")}
        places |= {"unix socket": str(world.home / "control.sock"), "port": port, "proxy": port}
        world.commit({"places.json": json.dumps(places)})
        assert reached_by_each(world) == {(who, ()) for who in EVERYONE}

        # The controls: the same probes succeed where they are allowed. Without a sandbox there is no proxy.
        world.configure(environments={"default": {"allow_hosts": [f"127.0.0.1:{port}"]}})
        assert reached_by_each(world) == {(who, ("port", "proxy")) for who in EVERYONE}
        world.configure(environments={"default": {"execution": "native", "allow_native": True}})
        assert reached_by_each(world) == {(who, tuple(places)[:-1]) for who in EVERYONE}

        # The dashboard was started under this build, which goes on as if it had not been.
        other.with_name("go").touch()
        held = world.reach("pr", held)
    assert [a["outcome"] for a in held["attempts"] if a["role"] == "build"] == ["succeeded"], roles(held)
    assert "lock" not in (world.root / "dashboard.log").read_text() + world.plane_log()

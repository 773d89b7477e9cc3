"""The egress proxy, between a real sandbox and a server of the test's own on this machine's loopback."""

import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from bobsled.contracts.environments import Environment
from bobsled.contracts.workspaces import Registry
from bobsled.environments.hosts import HostPolicy, HostRule, is_public
from bobsled.environments.indexes import index_hosts, index_variables
from bobsled.environments.outbound import proxy_for
from tests.support.sites import Yard
from tests.support.vendors import PROXY_PASSWORD, Vendors

_FETCH = """
import http.client, os, sys, urllib.error, urllib.request
how, place = sys.argv[1:]
try:
    if how == "tunnel":
        connection = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
        connection.set_tunnel(place)
        connection.request("GET", "/page?q=1")
        print(connection.getresponse().read().decode())
    else:
        print(urllib.request.urlopen(f"http://{place}/page?q=1", data=b"sent").read().decode())
except OSError as error:
    sys.exit(str(error))
"""
_SAVE_ENVIRONMENT = "import os; open('seen', 'w').write(str(dict(os.environ)))"


class _Echo(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"served {self.path} ".encode() + body)

    def do_POST(self) -> None:
        self.do_GET()


@pytest.fixture
def place(yard: Yard, request: pytest.FixtureRequest) -> Iterator[str]:
    """By default not 127.0.0.1, which clients reach with no proxy."""
    yard.commit({"fetch.py": _FETCH})
    with ThreadingHTTPServer((getattr(request, "param", "127.0.0.2"), 0), _Echo) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield "{}:{}".format(*server.server_address)
        server.shutdown()


@pytest.mark.parametrize(("how", "reply"), [("plain", "served /page?q=1 sent\n"), ("tunnel", "served /page?q=1 \n")])
def test_a_check_reaches_only_allowed_hosts(yard: Yard, place: str, how: str, reply: str):
    fetch = f"python3 fetch.py {how} {place}"
    assert yard.shell(fetch, environment=Environment(allow_hosts=(place,))) == ("passed", reply)
    outcome, log = yard.shell(fetch, environment=Environment(allow_hosts=("127.0.0.2:1",)))
    assert outcome == "failed"
    assert f'stage_hosts: {{checks: ["{place}"]}}' in log


@pytest.mark.parametrize("place", ["127.0.0.1"], indirect=True)
def test_an_allowed_port_of_this_machine_appears_on_the_sandboxs_loopback(yard: Yard, place: str):
    fetch = f"python3 fetch.py plain {place}"
    assert yard.shell(fetch, environment=Environment(allow_hosts=(place,)))[0] == "passed"
    assert yard.shell(fetch)[0] == "failed"


def test_set_up_reaches_a_private_address_only_if_it_is_a_package_index(yard: Yard, place: str, private_home: Path):
    fetch = f"python3 fetch.py plain {place}"
    setup = (tuple(fetch.split()),)
    outcome, log = yard.shell("true", setup=setup)
    assert outcome == "setup_failed"
    assert f"Refused a connection to {place}" in log
    assert yard.shell("true", setup=setup, registries=(Registry(url=f"http://{place}/npm"),))[0] == "passed"
    (private_home / ".npmrc").write_text(f"@own:registry=http://user:dummy-password@{place}/npm\n")
    outcome, log = yard.shell(f"cat seen; {fetch}", setup=(*setup, ("python3", "-c", _SAVE_ENVIRONMENT)))
    assert outcome == "failed", "a check must not reach what only set-up may"
    assert f"'npm_config_@own:registry': 'http://{place}/npm'" in log
    assert "dummy-password" not in log


def test_a_pipe_closes_as_usual_behind_the_proxy(yard: Yard):
    assert yard.shell("yes | head -1", environment=Environment(allow_hosts=("example.com",))) == ("passed", "y\n")


def test_the_users_certificates_are_passed_on(yard: Yard, tmp_path: Path, monkeypatch):
    (tmp_path / "ca.pem").write_text("authority\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert yard.shell('cat "$SSL_CERT_FILE"') == ("passed", "authority\n")


def test_which_addresses_are_public():
    """Only arithmetic: nothing is dialled."""
    private = "127.0.0.1 10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 0.0.0.0 255.255.255.255"
    private += " :: ::1 fd00::1 fe80::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1::"
    public = "192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201"
    assert list(filter(is_public, f"{private} {public}".split())) == public.split()


def test_host_rules():
    policy = HostPolicy(tuple(map(HostRule.parse, ("Any.example", "one.example:443", "*.wild.example", "[::1]:8080"))))
    allowed = [("any.example", 22), ("one.example", 443), ("a.b.wild.example", 80), ("::1", 8080)]
    refused = [("sub.any.example", 80), ("one.example", 80), ("wild.example", 80), ("notwild.example", 80)]
    assert [place for place in allowed + refused if policy.allows_public(*place)] == allowed
    assert policy.allows_private("one.example", 443)
    assert not policy.allows_private("a.wild.example", 80)


def test_indexes_are_read_from_the_users_settings(tmp_path: Path):
    for name, text in {
        "pip/pip.conf": "[global]\nindex-url = https://me:dummy@pip.example/simple\nextra_index_url =\n"
        "  http://extra.example:8080/s\n  file:///wheels\n",
        "uv/uv.toml": '[[index]]\nurl = "https://uv.example/simple"\ndefault = true\n',
    }.items():
        (tmp_path / ".config" / name).parent.mkdir(parents=True)
        (tmp_path / ".config" / name).write_text(text)
    variables = index_variables({"HOME": str(tmp_path), "NPM_CONFIG_REGISTRY": "https://npm.example", "OTHER": "x"})
    assert variables.items() >= {
        ("PIP_INDEX_URL", "https://pip.example/simple"),
        ("PIP_EXTRA_INDEX_URL", "http://extra.example:8080/s"),
        ("UV_DEFAULT_INDEX", "https://uv.example/simple"),
        ("npm_config_registry", "https://npm.example"),
    }
    assert "OTHER" not in variables
    assert {HostRule("pip.example", 443), HostRule("extra.example", 8080)} <= set(index_hosts(variables))


def test_each_stage_has_only_its_own_hosts_and_a_refusal_names_the_line(yard: Yard, place: str):
    fetch = f"python3 fetch.py plain {place}"

    def reached(stage: str) -> list[bool]:
        environment = Environment(stage_hosts={stage: (place,)})
        agent = f"done(str(os.system({fetch!r})))"
        agents = [yard.run(agent, environment=environment, role=role) for role in ("build", "routine_review")]
        [check], [setup] = (
            yard.checks({"test": run}, environment=environment, setup=setup)
            for run, setup in ((fetch, ()), ("true", (tuple(fetch.split()),)))
        )
        worked = [
            *(run.output["summary"] == "0" for run in agents),
            check.outcome == "passed",
            setup.outcome == "passed",
        ]
        logs = [*(run.raw_log for run in agents), check.log, setup.log]
        for name, run, ok, log in zip(stages, (*agents, check, setup), worked, logs, strict=True):
            assert run.refused_hosts == (() if ok else (place,))
            assert (f'stage_hosts: {{{name}: ["{place}"]}}' in Path(log).read_text()) != ok
        return worked

    stages = ("build", "routine_review", "checks", "setup")
    assert [reached(stage) for stage in stages] == [[stage == other for other in stages] for stage in stages]


def test_a_refusal_belongs_to_the_check_that_met_it(yard: Yard, place: str):
    results = yard.checks({"first": f"python3 fetch.py plain {place}", "second": "true"})
    assert [result.refused_hosts for result in results] == [(place,), ()]


def test_the_broker_runs_commands_with_the_roles_hosts_and_syncs_with_set_ups(yard: Yard, place: str):
    fetch = ("python3", "fetch.py", "plain", place)
    script = f"done(call('sync_dependencies') + '|' + call('run', argv={fetch}))"
    result = yard.run(
        script, profile="brokered", lock=(fetch,), environment=Environment(stage_hosts={"setup": (place,)})
    )
    synced, ran = result.output["summary"].split("|")
    assert ("served /page" in synced, "served /page" in ran, result.refused_hosts) == (True, False, (place,))


def test_the_users_own_proxy_carries_what_is_allowed(yard: Yard, place: str, vendors: Vendors, monkeypatch):
    monkeypatch.setenv("http_proxy", vendors.variables["HTTPS_PROXY"])
    monkeypatch.setenv("NO_PROXY", "other.test, 127.0.0.2/32")
    fetches = [f"python3 fetch.py plain {host} || :" for host in ("refused.test", place)]
    through = "import urllib.request as r; print(r.urlopen('http://provider.test/a').read()); r.urlopen('https://provider.test/models')"
    script = "; ".join([*fetches, f'python3 -c "{through}"', "env; cat /proc/[0-9]*/environ"])
    outcome, log = yard.shell(script, environment=Environment(allow_hosts=("provider.test", place)))
    assert outcome == "passed", log
    assert [target for target, login in vendors.tunnels if login] == ["http://provider.test:80/a", "provider.test:443"]
    assert all(
        words in log for words in ("by way of the proxy", "served /page", "Refused a connection to refused.test")
    )
    assert PROXY_PASSWORD not in log


def test_a_proxy_does_not_open_a_private_address_to_set_up(yard: Yard, place: str, vendors: Vendors, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", vendors.url)
    assert yard.shell("true", setup=(("python3", "fetch.py", "plain", place),))[0] == "setup_failed"
    assert vendors.tunnels == []


def test_which_hosts_go_round_the_proxy(vendors: Vendors, monkeypatch):
    """Only arithmetic: nothing is dialled."""
    monkeypatch.setenv("no_proxy", ".corp.example,plain.example,ported.example:8443,192.0.2.0/24")
    direct = ["a.corp.example", "corp.example", "a.plain.example", "192.0.2.7", "localhost"]
    proxied = ["notcorp.example", "ported.example", "198.51.100.1"]
    assert [host for host in direct + proxied if proxy_for("https", host, 443)] == proxied
    assert proxy_for("https", "ported.example", 8443) is proxy_for("http", "notcorp.example", 80) is None
    monkeypatch.setenv("HTTPS_PROXY", "socks5://user:dummy-password@proxy.example")
    with pytest.raises(OSError, match=r"^HTTPS_PROXY is not an http:// or https:// address$"):
        proxy_for("https", "notcorp.example", 443)

"""Real package managers, in real sandboxes, against a simulated private registry."""

import base64
import json
import os
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML

from bobsled.contracts.config import Config
from bobsled.contracts.environments import Environment
from bobsled.contracts.workspaces import Registry
from bobsled.environments.indexes import index_variables
from bobsled.environments.registries import Key
from bobsled.errors import Refusal
from tests.support.programs import require
from tests.support.registry import ADDRESS, NAME, TOKEN, PrivateRegistry, private_registry
from tests.support.sites import NATIVE, Yard

TOOLS = Path(__file__).parents[2] / ".tools/uv/bin"
_ASK = """
import sys, urllib.request
for method, url in zip(sys.argv[1::2], sys.argv[2::2]):
    try: print(urllib.request.urlopen(urllib.request.Request(url, method=method)).read()[-40:].decode())
    except Exception as error: print(getattr(error, "code", type(error).__name__))
"""
_NODE = {"package.json": json.dumps({"dependencies": {"@own/gear": "1.0.0"}})}
_NPMRC = {".npmrc": "@own:registry=URL/npm/\n//elsewhere.invalid/:_authToken=${OWN_TOKEN}\n"}
_IMPORT = "PYTHONPATH=lib python3 -c 'import gear'"
# For each: its files, its entry under `registries`, set-up and a check.
PROJECTS = {
    "npm": (
        _NODE | _NPMRC,
        {"url": "URL/npm"},
        "npm install --no-audit --no-update-notifier --fetch-retries=0",
        "node -p 'require(`@own/gear`)'",
    ),
    "pnpm": (_NODE | _NPMRC, {"url": "URL/npm"}, "pnpm install", "node -p 'require(`@own/gear`)'"),
    "pip": (
        {},
        {"url": "URL/python/simple", "username": "__token__"},
        "pip install --disable-pip-version-check --target lib --index-url URL/python/simple gear",
        _IMPORT,
    ),
    "uv": (
        {},
        {"url": "URL/python/simple", "username": "__token__"},
        "uv pip install --python python3 --target lib --default-index URL/python/simple gear",
        _IMPORT,
    ),
    "go": (
        {"go.mod": "module app\ngo 1.17\nrequire example.com/gear v1.0.0\n"},
        {"url": "URL/go"},
        "env GOPROXY=URL/go GOSUMDB=off go mod download example.com/gear",
        "cat ~/go/pkg/mod/example.com/gear@v1.0.0/gear.go",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "app"\n[dependencies]\ngear = {version = "1", registry = "own"}\n',
            "src/lib.rs": "",
            ".cargo/config.toml": '[registries.own]\nindex = "sparse+URL/cargo/"\n',
        },
        {"url": "URL/cargo", "scheme": "plain"},
        "cargo fetch",
        "cargo vendor --offline -q >/dev/null; cat vendor/gear/src/lib.rs",
    ),
}
# CI does not install it. It is tried wherever it is.
OPTIONAL = ("pnpm",)


@pytest.fixture
def registry(yard: Yard, tmp_path: Path, monkeypatch, request) -> Iterator[PrivateRegistry]:
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: resolve(ADDRESS if host == NAME else host, *a, **k)
    )
    with private_registry(tmp_path, *getattr(request, "param", ())) as server:
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CARGO_HTTP_CAINFO"):
            monkeypatch.setenv(name, str(server.authority))
        yard.secrets["OWN_TOKEN"] = TOKEN
        yield server


def project(yard: Yard, registry: PrivateRegistry, tool: str) -> tuple[Registry, tuple[tuple[str, ...]], str]:
    yard.path = f"{yard.path}{os.pathsep}{TOOLS}"
    if tool in OPTIONAL and not shutil.which(tool, path=yard.path):
        pytest.skip(f"{tool} is not installed")
    require(
        shutil.which(tool, path=yard.path) is not None, tool, "make setup; sudo apt-get install npm golang-go cargo"
    )
    files, entry, setup, check = json.loads(json.dumps(PROJECTS[tool]).replace("URL", registry.url))
    yard.base = yard.commit(files)
    return Registry(**entry, credential_env="OWN_TOKEN"), (tuple(setup.split()),), check


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_private_package_is_installed_and_then_comes_from_the_kept_downloads(yard: Yard, registry, tool: str):
    entry, setup, check = project(yard, registry, tool)
    for warm in (False, True):
        registry.requests.clear()
        outcome, log = yard.shell(f"{check}; grep -rs {TOKEN[:-1]}'[n]' . ~ || :", setup=setup, registries=(entry,))
        assert (outcome, "turns" in log, "redacted" in log) == ("passed", True, False), log
        assert bool(registry.downloads) != warm
        yard.commit({"change": "by an agent"})


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_401_blocks_with_lines_that_mend_it(yard: Yard, registry, tool: str):
    entry, setup, _ = project(yard, registry, tool)
    listed = (Registry(url=entry.url),)
    failure = yard.run("done()", setup=setup, registries=listed, setup_must_pass=False).failure
    assert failure.kind == "setup"
    (proposed,) = Config.model_validate(YAML().load(failure.message[failure.message.index("registries:") :])).registries
    assert proposed == Registry(url=entry.url, credential_env="REGISTRY_TOKEN", username=entry.username)


@pytest.mark.parametrize(
    ("registry", "environment"),
    [
        ((), Environment()),
        (("127.0.0.1",), Environment()),
        (("127.0.0.2", False), Environment()),
        (("127.0.0.1",), NATIVE),
    ],
    ids=["tls", "on the loopback", "plain", "native"],
    indirect=["registry"],
)
def test_the_token_opens_only_downloads_and_never_reaches_the_sandbox(yard: Yard, registry, environment: Environment):
    yard.commit({"ask.py": _ASK})
    asks = "GET /npm/page PUT /npm/page GET /admin GET /npm/../admin GET /npm/whoami".replace(" /", f" {registry.url}/")
    setup = (("sh", "-c", f"python3 ask.py {asks} > said; env > seen"),)
    entry = Registry(url=f"{registry.url}/npm/", credential_env="OWN_TOKEN")
    _, log = yard.shell("cat said seen", setup=setup, registries=(entry,), environment=environment)
    assert log.splitlines()[:5] == ["a page", "401", "401", "401", "IncompleteRead"]
    assert ("OWN_TOKEN=added-by-bobsled" in log, "redacted" in log) == (True, False)
    assert [path for _, path, signed_in in registry.requests if signed_in] == ["/npm/page", "/npm/whoami"]


def test_a_wrong_token_blocks_and_so_does_a_missing_one(yard: Yard, registry):
    fetch = ("python3", "-c", f"import urllib.request as r; r.urlopen('{registry.url}/npm/page')")
    site = {"setup": (fetch,), "registries": (Registry(url=registry.url, credential_env="OWN_TOKEN"),)}
    yard.secrets["OWN_TOKEN"] = "dummy-expired"
    with pytest.raises(Refusal, match="answered 401 to the token in OWN_TOKEN"):
        yard.shell("true", **site)
    del yard.secrets["OWN_TOKEN"]
    assert yard.run("done()", **site).failure.kind == "login"


def test_a_script_that_only_says_401_names_no_registry(yard: Yard):
    setup = (("sh", "-c", "echo 401 Unauthorized https://elsewhere.invalid; exit 1"),)
    assert yard.shell("true", setup=setup)[0] == "setup_failed"


def test_which_paths_a_token_opens():
    key = Key(Registry(url="https://host.invalid/team/simple/"), "token")
    opened = ["/team", "/team/simple/a/", "/team/files/a.whl?next=/../", "/team/@a%2fb"]
    shut = ["/", "/teams", "/team/../a", "/team/%2e%2e/a", "/team/%252e%252e/a", "/team/..;/a", "/team/..%5ca"]
    shut += ["/team/..#a"]
    assert list(filter(key.opens, opened + shut)) == opened


@pytest.mark.parametrize(
    "entry",
    [
        {"url": "https://me:dummy@host.invalid"},
        {"url": "https://host.invalid:x"},
        {"url": "https://a", "username": "me"},
    ],
)
def test_an_entry_that_cannot_work_is_refused(entry: dict[str, str]):
    with pytest.raises(ValidationError):
        Registry(**entry)


def test_go_and_cargo_settings_are_passed_on_without_their_logins(tmp_path: Path):
    for name, text in {
        ".config/go/env": "GOPROXY=https://me:dummy@go.invalid/proxy,direct\nGOPRIVATE=*.invalid\n",
        ".cargo/config.toml": '[registries.our-own]\nindex = "sparse+https://cargo.invalid/"\ntoken = "dummy"\n',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert index_variables({"HOME": str(tmp_path)}).items() >= {
        ("GOPROXY", "https://go.invalid/proxy,direct"),
        ("GOPRIVATE", "*.invalid"),
        ("CARGO_REGISTRIES_OUR_OWN_INDEX", "sparse+https://cargo.invalid/"),
    }


_FETCH = """
import sys, urllib.request
for url in sys.argv[1:]:
    try: print(urllib.request.urlopen(urllib.request.Request(url, headers={"Range": "bytes=0-9"})).read().decode())
    except Exception as error: print(type(error).__name__)
"""


def test_a_registry_that_repeats_the_token_gives_it_neither_in_base64_nor_in_parts(yard: Yard, registry, monkeypatch):
    """Some registries have a page of settings for .npmrc, with the user's name and the token in base64."""
    logins = {f"/npm/{user}": base64.b64encode(f"{user}:{TOKEN}".encode()) for user in ("al", "bea", "carl")}
    registry.pages |= logins | {"/npm/plain": TOKEN.encode()}
    ranges, answer = [], registry.RequestHandlerClass.do_GET
    monkeypatch.setattr(
        registry.RequestHandlerClass,
        "do_GET",
        lambda handler: (ranges.append(handler.headers["Range"]), answer(handler)),
    )
    yard.commit({"fetch.py": _FETCH})
    urls = " ".join(registry.url + path for path in ("/npm/page", "/npm/plain", *logins))
    entry = Registry(url=f"{registry.url}/npm", credential_env="OWN_TOKEN")
    _, log = yard.shell("cat said", setup=(("sh", "-c", f"python3 fetch.py {urls} > said"),), registries=(entry,))
    assert log.splitlines() == ["a page", *["IncompleteRead"] * 4]
    assert ranges == [None] * 5


def test_the_configs_env_does_not_hand_the_token_to_an_install_script(yard: Yard):
    yard.secrets["OWN_TOKEN"] = TOKEN
    yard.env |= {"OWN_TOKEN": TOKEN, "LOGIN": f"me:{TOKEN}"}
    site = {"setup": (("sh", "-c", "echo $OWN_TOKEN $LOGIN > seen"),)}
    assert yard.shell("cat seen", **site)[1].count("[redacted:OWN_TOKEN") == 2
    entry = Registry(url="https://host.invalid", credential_env="OWN_TOKEN")
    assert yard.shell("cat seen", **site, registries=(entry,))[1] == "added-by-bobsled me:added-by-bobsled\n"


@pytest.mark.parametrize("keys", ["", '{"npm": [{"keyid": "SHA256:dummy"}]}'])
def test_set_up_gets_corepacks_keys_and_the_proxy_under_yarns_names(yard: Yard, monkeypatch, keys: str):
    monkeypatch.setenv("COREPACK_INTEGRITY_KEYS", keys)
    script = 'test "$YARN_HTTPS_PROXY $YARN_HTTP_PROXY" = "$HTTPS_PROXY $HTTP_PROXY"; printenv COREPACK_INTEGRITY_KEYS'
    assert yard.shell("cat seen", setup=(("sh", "-ec", f"exec > seen; {script}"),)) == ("passed", f"{keys}\n")

"""What a sandbox shows: the user's toolchain, and nothing else of theirs."""

import os
import socket
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import pytest

from bobsled.contracts.environments import Environment
from bobsled.environments import mounts as mounts_module
from bobsled.environments.exposure import Exposure
from bobsled.environments.mounts import Mounts
from bobsled.errors import Refusal
from tests.support.sites import PYTHON, Yard, write_program


def hidden(*paths: Path) -> str:
    assert all(path.exists() for path in paths)
    return "".join(f"\nif test -e '{path}'; then echo 'shown: {path}'; fi" for path in paths)


def test_only_the_workspace_home_and_temporary_folders_are_writable(yard: Yard):
    script = "for p in . ~ /tmp / /usr /etc ../objects; do if test -w $p; then echo $p; fi; done"
    assert yard.shell(script) == ("passed", ".\n/bobsled/home\n/tmp\n")


def test_the_hosts_files_processes_and_ports_are_out_of_reach(yard: Yard, private_home: Path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Binding the same port succeeds only on another loopback.
        bind = f"import socket; socket.create_server(('127.0.0.1', {listener.getsockname()[1]}))"
        script = f'python3 -c "{bind}"; test $$ -lt 5' + hidden(yard.data_home, private_home, Path(__file__))
        assert yard.shell(script) == ("passed", "")


def test_variables_are_on_no_command_line(yard: Yard):
    yard.env["VALUE"] = "not-in-argv"
    _, launcher = yard.shell('test -n "$VALUE"; cat /proc/1/cmdline')
    assert "bwrap" in launcher
    assert "not-in-argv" not in launcher


def test_a_program_beside_the_data_folder_runs_and_shows_nothing_else(tmp_path: Path, bubblewrap, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    yard = Yard(tmp_path / ".local/share")
    write_program(tmp_path / ".local/bin/one", "echo one")
    write_program(tmp_path / "bin/two", "echo two")
    write_program(tmp_path / "three", "echo three")
    (tmp_path / ".local/lib").mkdir()
    (tmp_path / "diary").touch()
    yard.path = f"{tmp_path}/.local/bin:{tmp_path}/bin:{tmp_path}:{yard.path}"
    script = "one; two; three" + hidden(yard.data_home, tmp_path / ".local/lib", tmp_path / "diary")
    assert yard.shell(script) == ("passed", "one\ntwo\nthree\n")


def test_toolchains_are_found_by_their_own_folders(yard: Yard, private_home: Path, monkeypatch):
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    home = private_home
    write_program(home / ".pyenv/shims/shimmed", f"exec {home}/.pyenv/versions/1/bin/real")
    write_program(home / ".pyenv/versions/1/bin/real", "echo shimmed")
    modules = home / ".nvm/versions/node/v1/lib/node_modules"
    write_program(modules / "@a/cli/bin/cli.js", f"exec {modules}/@a/cli-linux/native")
    write_program(modules / "@a/cli-linux/native", "echo packaged")
    write_program(home / ".cargo/bin/rustup", 'exec "$RUSTUP_HOME/toolchains/stable/bin/cargo"')
    write_program(home / ".rustup/toolchains/stable/bin/cargo", "echo cargo")
    (home / ".cargo/credentials.toml").write_text("token = 'dummy'")
    venv.create(home / "project", symlinks=True)
    next((home / "project/lib").glob("*/site-packages")).joinpath("installed.py").write_text("print('installed')")
    (home / "project/notes").touch()
    write_program(home / ".local/bin/script", "import installed", interpreter=home / "project/bin/python")
    (home / ".local/bin/packaged").symlink_to(modules / "@a/cli/bin/cli.js")
    (home / "linked-bin").symlink_to(".local/bin")
    yard.path = f"{home}/.pyenv/shims:{home}/.cargo/bin:{home}/linked-bin:{yard.path}"
    script = "shimmed; packaged; rustup; script" + hidden(home / ".cargo/credentials.toml", home / "project/notes")
    assert yard.shell(script) == ("passed", "shimmed\npackaged\ncargo\ninstalled\n")


def test_a_program_installed_later_is_found(yard: Yard, tmp_path: Path):
    (tmp_path / "tools").mkdir()
    yard.path = f"{tmp_path}/tools:{yard.path}"
    assert yard.shell("late")[0] == "unavailable"
    write_program(tmp_path / "tools/late", "echo found")
    assert yard.shell("late") == ("passed", "found\n")


def test_a_program_whose_link_is_moved_to_a_new_version_brings_that_versions_files(yard: Yard, tmp_path: Path):
    current, tool = tmp_path / "kit/current", tmp_path / "links/tool"
    for version in ("1", "2"):
        write_program(tmp_path / f"kit/{version}/bin/tool", f"exec {current}/libexec/real")
        write_program(tmp_path / f"kit/{version}/libexec/real", f"echo {version}")
    tool.parent.mkdir()
    tool.symlink_to(current / "bin/tool")
    yard.path = f"{tool.parent}:{yard.path}"
    for version in ("1", "2"):
        current.unlink(missing_ok=True)
        current.symlink_to(version)
        [result] = yard.checks({"test": [str(tool)]})
        assert Path(result.log).read_text() == f"{version}\n"


def test_a_virtual_environment_brings_its_packages(yard: Yard):
    [result] = yard.checks({"test": [sys.executable, "-c", "import pytest, ssl, sqlite3"]})
    assert result.outcome == "passed", Path(result.log).read_text()


def test_a_file_argument_is_shown_without_its_neighbours(yard: Yard, tmp_path: Path):
    (tmp_path / "check.py").write_text("import os, sys; print(os.listdir(os.path.dirname(sys.argv[0])))")
    [result] = yard.checks({"test": [PYTHON, str(tmp_path / "check.py")]})
    assert Path(result.log).read_text() == "['check.py']\n"
    with pytest.raises(Refusal, match="data folder"):
        yard.checks({"test": ["cat", str(yard.mirror / "HEAD")]})


def test_readable_adds_a_folder_less_its_package_managers_login(yard: Yard, tmp_path: Path):
    (tmp_path / "kit/etc").mkdir(parents=True)
    (tmp_path / "kit/data").write_text("data\n")
    (tmp_path / "kit/etc/npmrc").write_text("_authToken=dummy\n")
    script = f"cd {tmp_path}/kit; cat data etc/npmrc; test ! -w data"
    assert yard.shell(script, environment=Environment(readable=(f"{tmp_path}/kit",))) == ("passed", "data\n")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("~", "home folder"),
        ("~/.local", "general folder"),
        ("~/.aws/config", "credentials"),
        ("~/project", "credentials"),
        ("~/service", "socket"),
        ("~/alias", "data folder"),
        ("{root}", "data folder"),
        ("{root}/data/mirror.git", "data folder"),
        ("~/absent", "does not exist"),
        ("relative", "absolute"),
        ("~nobody-of-this-name/sdk", "absolute"),
    ],
)
def test_readable_cannot_expose_what_must_stay_private(yard: Yard, private_home: Path, entry: str, said: str):
    for file in (".local/x", ".aws/config", "project/.env", "service/x"):
        (private_home / file).parent.mkdir()
        (private_home / file).write_text("dummy")
    (private_home / "alias").symlink_to(yard.data_home)
    with chdir(private_home), socket.socket(socket.AF_UNIX) as listener:
        listener.bind("service/socket")
    with pytest.raises(Refusal, match=said):
        yard.shell("true", environment=Environment(readable=(entry.format(root=yard.root),)))


def test_a_data_folder_inside_a_system_folder_is_masked(tmp_path: Path, bubblewrap):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/ledger").touch()
    mounts = Mounts(Exposure.around(tmp_path / "data"), {tmp_path})
    mounts.add_system()
    listing = subprocess.check_output(["bwrap", *mounts.arguments(), "/usr/bin/find", tmp_path], text=True)
    assert listing.split() == [str(tmp_path), str(tmp_path / "data")]


def test_a_home_inside_a_system_folder_shows_only_its_toolchains(yard: Yard, monkeypatch):
    home, system = yard.root / "system/home/user", mounts_module._system_paths()
    monkeypatch.setattr(mounts_module, "_system_paths", lambda: [*system, yard.root / "system"])
    monkeypatch.setenv("HOME", str(home))
    write_program(home / "kit/bin/tool", "echo tool")
    (home / "diary").touch()
    yard.path = f"{home}/kit/bin:{yard.path}"
    assert yard.shell("tool" + hidden(home / "diary")) == ("passed", "tool\n")


def test_a_user_who_is_not_in_the_file_of_accounts_has_a_name(yard: Yard, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    assert yard.shell("id -nu 54321; id -nu 0") == ("passed", "bobsled\nroot\n")


def test_many_threads_run_at_once(yard: Yard):
    environment = Environment(allow_hosts=("example.com",))
    sites = [{"directory": str(yard.data_home / f"parallel/{n}"), "environment": environment} for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda n: yard.shell(f"echo {n}", **sites[n]), range(12)))
    assert results == [("passed", f"{n}\n") for n in range(12)]

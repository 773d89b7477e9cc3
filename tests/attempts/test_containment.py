"""What a run leaves in its workspace never acts on this machine, in the harvest, the pool or a later run."""

import os
import subprocess
from pathlib import Path

import pytest

from bobsled.attempts.site import remove_site
from tests.attempts.test_harvest import edit
from tests.support.sites import Yard

SECRET = "dummy-secret-5f1c9a7e"
# A check cannot write to the workspace's own .git, so each is tried apart.
_PROGRAMS = """
git init -q lib; git init -q nested; echo x > nested/file
echo '* filter=planted' | tee .gitattributes lib/.gitattributes > nested/.gitattributes; echo more >> lib/file
for repository in . lib nested; do (
    cd $repository
    git config filter.planted.clean "touch {outside}/ran-filter; cat"
    git config core.fsmonitor "touch {outside}/ran-fsmonitor; false"
    echo "touch {outside}/ran-hook" > .git/hooks/post-index-change; chmod +x .git/hooks/post-index-change
) || :; done
"""
_LINKS = """
rm -r lib hello.txt; ln -s {outside} lib; ln -s {outside}/file hello.txt; ln -s {outside} new
ln -s {outside}/file .gitignore; ln -s {outside} ~/.npm; (rm -rf .git; ln -sT {outside} .git) || :
"""
_FIFOS = "rm hello.txt; mkfifo hello.txt .gitignore .gitattributes .gitmodules lib/.gitignore lib/.git ~/pipe"
_LOOK = "git status --short; git config core.fsmonitor || :; ls -A . lib .git/hooks; cat hello.txt lib/file"


@pytest.fixture
def outside(yard: Yard) -> Path:
    yard.commit({"lib/file": "committed\n"})
    (folder := yard.root / "outside").mkdir()
    (folder / "file").write_text(SECRET)
    return folder


def state_of(folder: Path) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_mode, path.stat().st_ctime_ns) for path in (folder, *folder.rglob("*"))}


@pytest.mark.parametrize("who", ["agent", "check", "set-up"])
@pytest.mark.parametrize("script", [_PROGRAMS, _LINKS, _FIFOS], ids=["programs", "symlinks", "FIFOs"])
def test_planted_hooks_filters_repositories_symlinks_and_fifos_do_nothing(
    yard: Yard, outside: Path, script: str, who: str
):
    script, before, clean = script.format(outside=outside), state_of(outside), yard.shell(_LOOK)
    kept = (next(yard.mirror.glob("pool/*/files")) / "README.md").stat().st_ino
    if who == "agent":
        assert edit(yard, script).harvest.refused
    else:
        # Between two checks, Bobsled looks at what the first has changed.
        checks = {"first": ["sh", "-ec", script if who == "check" else ":"], "second": ["true"]}
        results = yard.checks(checks, setup=(("sh", "-ec", script),) if who == "set-up" else ())
        assert [result.outcome for result in results] == ["passed", "passed"], Path(results[0].log).read_text()
    assert yard.shell(_LOOK) == clean
    assert (next(yard.mirror.glob("pool/*/files")) / "README.md").stat().st_ino == kept, "the checkout was reused"
    for folder in yard.data_home.glob("runs/*"):
        remove_site(folder)
    assert state_of(outside) == before
    assert SECRET.encode() not in subprocess.check_output(
        ["git", "-C", yard.mirror, "cat-file", "--batch-all-objects", "--batch"]
    )


def test_each_of_them_does_act_on_plain_git_and_plain_file_operations(yard: Yard, outside: Path):
    def planted(name: str, script: str) -> Path:
        subprocess.run(["git", "clone", "-qb", "main", yard.mirror, folder := yard.root / name], check=True)
        subprocess.run(["sh", "-ec", script.format(outside=outside)], cwd=folder, check=True)
        return folder

    subprocess.run(["git", "add", "hello.txt", "lib/file"], cwd=planted("programs", _PROGRAMS), capture_output=True)
    assert sorted(path.name for path in outside.glob("ran-*")) == ["ran-filter", "ran-fsmonitor", "ran-hook"]
    assert (planted("links", _LINKS) / "hello.txt").read_text() == SECRET
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(["git", "status"], cwd=planted("fifos", _FIFOS), capture_output=True, timeout=0.5)


@pytest.mark.parametrize("is_secret", [True, False], ids=["secret", "control"])
def test_a_secret_that_a_run_prints_in_parts_is_redacted(yard: Yard, is_secret: bool):
    yard.env["VALUE"] = SECRET
    yard.secrets |= {"VALUE": SECRET} if is_secret else {}
    drip = 'for part in $(echo "$VALUE" | fold -w 4); do printf %s $part; sleep 0.05; done; echo'
    result = edit(yard, f"({drip}); ({drip}) >&2")
    logs = [yard.shell(f"({drip}); ({drip}) >&2")[1], Path(result.raw_log).read_text()]
    assert [log.count("[redacted:VALUE:" if is_secret else SECRET) for log in logs] == [2, 2]
    stored = b"".join(path.read_bytes() for path in yard.data_home.rglob("*") if path.is_file())
    assert (os.fsencode(SECRET[:8]) in stored) != is_secret

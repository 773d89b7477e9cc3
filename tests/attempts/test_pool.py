"""A pooled checkout cannot be told from a new one."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bobsled.attempts.pool import take_idle
from bobsled.git.command import run_git, text_of
from tests.support.sites import NATIVE, Yard

_LOOK = """
import os, stat
for folder, folders, files in sorted(os.walk(".")):
    for path in sorted(os.path.join(folder, name) for name in (*folders, *files, ".")):
        found = os.lstat(path)
        content = open(path).read() if stat.S_ISREG(found.st_mode) and not path.startswith("./.git/") else ""
        print(path, oct(found.st_mode), found.st_nlink, found.st_mtime > 1e9, os.listxattr(path), repr(content))
"""
_FILES = {f"{folder}/{name}": folder[0] + name for folder in ("a", "b", "c/deep", "d", "e", "f") for name in "xyz"}
_MESSES = {
    "files": "echo 12 > new; mkdir -p empty c/deep/more/more; touch ignored a/.hidden; rm d/x; mkfifo d/x d/pipe",
    "forged times": "cp -p a/x /tmp/x; printf zz > a/x; touch -r /tmp/x a/x; touch -d 2000-01-01 a/y c/deep",
    "modes": "chmod 666 a/x; chmod 0 a/y; chmod 700 b; chmod 0 c/deep; chmod +t d",
    "the root's mode": "chmod 711 .",
    "swaps": "mv a t; mv b a; mv t b; rm -r d; ln -s e d; rm f/x; mkdir f/x; ln -f e/x e/y",
    "only moves": "mv a t; mv b a; mv t b",
    "repositories": "git init -q a; mkdir b/.git; touch b/.git/x; git config alias.x y; touch .git/hooks/x",
    "extended attributes": """python3 -c 'import os; [os.setxattr(p, "user.note", b"x") for p in ("a/x", "b")]' || :""",
}


def slots(yard: Yard) -> list[Path]:
    return list(yard.mirror.glob("pool/*/files"))


def look(yard: Yard) -> str:
    outcome, log = yard.shell("python3 look.py")
    assert outcome == "passed", log
    return log


@pytest.mark.parametrize("mess", _MESSES)
def test_nothing_that_a_run_did_reaches_the_next(yard: Yard, mess: str):
    yard.commit(_FILES | {"look.py": _LOOK, ".gitignore": "ignored\n"})
    clean = look(yard)
    inode = (slots(yard)[0] / "hello.txt").stat()
    assert yard.run(f"subprocess.run(['sh', '-ec', {_MESSES[mess]!r}], check=True); done()").output
    reader = "done(subprocess.check_output(['python3', 'look.py'], text=True))"
    assert yard.run(reader, profile="read_only").output["summary"] == clean
    assert yard.shell("true", setup=(("sh", "-ec", _MESSES[mess]),))[0] == "passed"
    assert look(yard) == clean
    (slot,) = slots(yard)
    assert ((slot / "hello.txt").stat().st_mtime_ns == inode.st_mtime_ns) == (mess != "the root's mode"), (
        "it was reused"
    )


def test_a_checkout_moves_between_commits_and_mends_what_went_missing(yard: Yard):
    first = yard.commit({"a/x": "1", "gone": "1"})
    assert yard.run("done()", profile="read_only").output
    (slots(yard)[0] / "hello.txt").unlink()
    assert yard.diff(yard.run("done()")) == {}
    yard.commit({"a/x": "2"})
    assert yard.shell("ls", commit=yard.base) == ("passed", "README.md\n")
    assert (yard.shell("cat a/x", commit=first), yard.shell("cat a/x")) == (("passed", "1"), ("passed", "2"))


def test_runs_at_once_have_a_checkout_each(yard: Yard):
    yard.shell("true")
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda name: yard.run(f"sh('touch {name}; sleep 0.5'); done()"), "abc"))
    assert [yard.diff(result) for result in results] == [{name: "A"} for name in "abc"]
    assert all(sorted(path.name for path in slot.iterdir()) == ["README.md", "hello.txt"] for slot in slots(yard))


def test_a_damaged_checkout_is_replaced_and_an_idle_one_is_removed(yard: Yard, tmp_path: Path):
    yard.shell("true")
    (slots(yard)[0].with_name("git") / "index").write_text("damaged")
    assert yard.shell("cat hello.txt") == ("passed", "hello\n")
    shutil.rmtree(slots(yard)[0].with_name("git") / "info")
    assert yard.shell("cat hello.txt") == ("passed", "hello\n")
    assert list(take_idle(yard.mirror, tmp_path)) == []
    os.utime(slots(yard)[0].parent, (0, 0))
    assert (len(list(take_idle(yard.mirror, tmp_path))), slots(yard)) == (1, [])


def test_a_checkout_that_ran_without_isolation_is_never_reused(yard: Yard):
    assert (yard.shell("true", environment=NATIVE)[0], slots(yard)) == ("passed", [])


def test_a_checkout_that_fails_part_way_starts_no_agent_and_deletes_nothing(yard: Yard):
    yard.commit({"lost": "only here"})
    blob = text_of(run_git(yard.mirror, "rev-parse", f"{yard.head}:lost"))
    (yard.mirror / "objects" / blob[:2] / blob[2:]).unlink()
    result = yard.run("print('started'); done()")
    assert (result.failure.kind, result.harvest, slots(yard)) == ("environment", None, [])
    assert "started" not in Path(result.raw_log).read_text()


@pytest.mark.parametrize("deletion", ["rm package/inner/x", "rm -r package/inner"])
def test_a_folder_whose_files_are_gone_does_not_outlast_them(yard: Yard, deletion: str):
    """Python would import the empty folder as a package."""
    without = yard.head
    yard.commit({"package/inner/x": ""})
    assert yard.shell(f"python3 -Bc 'import package'; {deletion}")[0] == "passed"
    assert yard.shell("python3 -Bc 'import package'", commit=without)[0] == "failed"


_MAPPED_WRITE = """
import mmap
with open("hello.txt", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
    mapped[:5] = mapped[:5].upper()
"""


@pytest.mark.parametrize("in_memory", [False, True], ids=["on disk", "on tmpfs"])
def test_a_write_through_a_memory_map_does_not_reach_the_next_run(tmp_path: Path, bubblewrap: None, in_memory: bool):
    """tmpfs leaves the file's times as they were."""
    with TemporaryDirectory(dir="/dev/shm" if in_memory else tmp_path) as folder:
        yard = Yard(Path(folder))
        # Git itself reads again any file that is no older than its index, to the second.
        yard.shell("sleep 1.1")
        assert yard.shell(f"python3 -c '{_MAPPED_WRITE}'; cat hello.txt") == ("passed", "HELLO\n")
        assert yard.shell("cat hello.txt") == ("passed", "hello\n")
        yard.runtime.close()

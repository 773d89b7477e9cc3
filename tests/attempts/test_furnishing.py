"""Attributes, Git LFS, submodules and ignored files, each made by real git in a user's repository."""

import shutil
import subprocess
from pathlib import Path

import pytest

from bobsled.contracts.attempts import AgentResult
from bobsled.contracts.environments import Environment
from bobsled.contracts.workspaces import Workspaces
from bobsled.errors import Refusal
from bobsled.git import lfs
from bobsled.git.command import run_git, text_of
from tests.attempts.test_harvest import edit, refused_paths
from tests.support.lfs_server import lfs_server
from tests.support.programs import require
from tests.support.sites import Yard
from tests.support.world import tools_in

_DIGESTS = "find . -name .git -prune -o -type f -exec sha1sum {} + | LC_ALL=C sort"


class Clone:
    def __init__(self, yard: Yard, name: str = "my clöne") -> None:
        self.yard, self.path = yard, yard.root / name
        self.path.mkdir()
        self.sh("git init -q -b main")

    def sh(self, script: str) -> str:
        done = subprocess.run(["sh", "-ec", script], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def commit(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content)
        self.sh("git add -A; git commit -qm Commit --allow-empty")
        run_git(self.yard.mirror, "fetch", "-q", str(self.path), "+main:refs/heads/main")
        self.yard.head = text_of(run_git(self.yard.mirror, "rev-parse", "main"))
        self.yard.base = self.yard.head

    def shell(self, script: str, **site: object) -> tuple[str, str]:
        return self.yard.shell(script, source=str(self.path), **site)

    def edit(self, script: str, **site: object) -> AgentResult:
        return edit(self.yard, script, source=str(self.path), **site)


@pytest.fixture
def clone(yard: Yard) -> Clone:
    return Clone(yard)


@pytest.fixture
def with_lfs(clone: Clone) -> None:
    require(shutil.which("git-lfs") is not None, "git-lfs", "sudo apt-get install git-lfs")
    clone.sh("git lfs install --local --skip-repo")
    clone.commit({"art/.gitattributes": b"*.png filter=lfs -text\n", "art/a b.png": b"picture", "art/other.png": b"2"})


def test_files_are_written_byte_for_byte_as_git_would(clone: Clone):
    names = ("a.bat", "a.txt", "a.sh", "a b.x", "id.c", "docs/a.txt", "docs/in/a.txt", "raw.bat")
    folders = ("", "wéb [1]/", "wéb [1]/deep/", "wéb 1/", "other/")
    root = "\ufeff# A comment\r\n[attr]dos text eol=crlf\r\n* text=auto\r\n*.bat dos\r\nraw.* binary\r\n"
    root += '"a b.x" eol=crlf\r\n'
    clone.commit(
        {folder + name: b"$Id$\nline\n" for folder in folders for name in names}
        | {".gitattributes": f"{root}*.c ident\nother/ eol=crlf\n*.ps1 working-tree-encoding=UTF-16LE".encode()}
        | {"wéb [1]/.gitattributes": b"  /a.txt dos\ndocs/*.txt dos\n*.sh eol=crlf\n*.bat !eol\n!a.c dos\n"}
        | {"wéb [1]/deep/.gitattributes": b"*.sh eol=lf\ndocs/** dos\n", "a.ps1": "é\n".encode("utf-16le")}
    )
    expected = clone.sh(f"git clone -q . ../reference; cd ../reference; {_DIGESTS}")
    assert clone.shell(f"{_DIGESTS}; git status --short 2>/dev/null") == ("passed", expected)


def test_edits_are_stored_as_the_target_says_whatever_the_agent_says(yard: Yard, clone: Clone):
    clone.commit({"wrong.txt": b"committed before the rule\r\n"})
    (clone.path / ".gitattributes").write_text("*.bat eol=crlf\n*.txt text\n*.ps1 working-tree-encoding=UTF-16\n")
    clone.sh("git update-index --assume-unchanged wrong.txt")
    clone.commit({"a.bat": b"one\r\n", "keys/.gitattributes": b"*.key filter=git-crypt\n"})
    script = """
        printf 'two\\r\\n' >> a.bat; printf '$Id: mine $\\r\\n' | tee new.txt new.dat; echo odd | tee new.ps1 keys/a.key
        printf '[attr]text ident\\n*.bat -text\\n*.dat text\\n' > .gitattributes
    """
    result = clone.edit(script)
    assert yard.diff(result) == {".gitattributes": "M", "a.bat": "M", "new.txt": "A", "new.dat": "A"}
    stored = [yard.read(result, name) for name in ("a.bat", "new.txt", "new.dat")]
    assert stored == ["one\ntwo\n", "$Id: mine $\n", "$Id: mine $\r\n"]
    assert refused_paths(result) == ["keys/a.key", "new.ps1"]


def test_a_candidates_attributes_apply_only_once_it_is_the_target(yard: Yard):
    yard.commit({".gitattributes": "*.txt eol=crlf\n"})
    assert yard.shell("wc -c < hello.txt") == ("passed", "6\n")
    assert yard.shell("wc -c < hello.txt", base=yard.head) == ("passed", "7\n")


def test_lfs_content_is_checked_and_edits_to_it_become_pointers(yard: Yard, clone: Clone, with_lfs: None):
    for _ in range(2):
        assert clone.shell("cat art/*.png; git status --short") == ("passed", "picture2")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9"
    result = clone.edit(f"printf ' two' >> 'art/a b.png'; printf new > art/new.png; echo '{pointer}' > art/false.png")
    assert (yard.diff(result), refused_paths(result)) == ({"art/a b.png": "M", "art/new.png": "A"}, ["art/false.png"])
    (yard.root / "pointer").write_text(yard.read(result, "art/a b.png"))
    assert clone.sh("git lfs pointer --check --strict --file ../pointer; git lfs smudge < ../pointer") == "picture two"


def test_lfs_pointers_are_never_checked_as_content(yard: Yard, clone: Clone, with_lfs: None, tmp_path: Path):
    with pytest.raises(Refusal, match=r"art/a b\.png is stored in Git LFS, and git-lfs is not on PATH"):
        clone.shell("true", path=str(tools_in(tmp_path / "bin")))
    next(clone.path.glob(".git/lfs/objects/*/*/*")).write_text("damaged")
    with pytest.raises(Refusal, match="git lfs fetch"):
        clone.shell("true")
    shutil.rmtree(clone.path / ".git/lfs")
    result = yard.run("done()", source=str(clone.path), setup_must_pass=False)
    assert (result.failure.kind, result.harvest) == ("setup", None)


def test_lfs_content_is_uploaded_for_a_push(yard: Yard, clone: Clone, with_lfs: None):
    before = yard.head
    clone.commit({"art/new.png": b"new"})
    # A task's work is in a merge commit when the target has moved under it.
    clone.sh("git merge -q --no-ff --no-commit $(git commit-tree -p HEAD~ -m Moved HEAD~^{tree})")
    clone.commit({"art/merged.png": b"merged"})
    with lfs_server() as (url, uploads):
        lfs.upload(yard.mirror, clone.path, url, {}, [yard.head, f"^{before}"])
    assert sorted(uploads) == [b"merged", b"new"]


def test_a_change_that_begins_to_use_lfs_is_checked_on_its_content(clone: Clone, request):
    clone.commit({"first": b""})
    before = clone.yard.base
    request.getfixturevalue("with_lfs")
    assert clone.shell("cat art/*.png", base=before) == ("passed", "picture2")


@pytest.fixture
def with_submodules(yard: Yard, clone: Clone) -> None:
    add = "git -c protocol.file.allow=always submodule -q"
    Clone(yard, "inner").commit({"deep": b"deep\n"})
    library = Clone(yard, "library")
    library.sh(f"{add} add ../inner inner")
    library.commit({"file": b"library\n", ".gitignore": b"*.o\n"})
    clone.sh(f"{add} add ../library 'third party/lib'; {add} update --init --recursive")
    clone.commit({"own": b""})


@pytest.mark.parametrize("workspace", ["worktree", "clone"])
def test_builders_checks_and_readers_see_submodules(yard: Yard, clone: Clone, with_submodules: None, workspace: str):
    read, environment = "cat third*/lib/file third*/lib/inner/deep", Environment(workspace=workspace)
    setup = (("git", "submodule", "update", "--init", "--recursive"),)
    checked = clone.shell(f"{read}; git status --short", environment=environment, setup=setup)
    assert checked == ("passed", "library\ndeep\n")
    result = clone.edit(f"{read} > new; touch 'third party/lib/built.o'", environment=environment)
    assert (yard.read(result, "new"), yard.diff(result), result.harvest.refused) == (checked[1], {"new": "A"}, ())
    assert clone.edit(f"{read}; test ! -e third*/lib/built.o", profile="read_only").output


@pytest.mark.parametrize("script", ["echo x >> file", "touch new", "cd ..; rm -r lib; ln -s /etc lib"])
def test_an_edit_in_a_submodule_is_refused(yard: Yard, clone: Clone, with_submodules: None, script: str):
    assert "third party/lib" in refused_paths(clone.edit(f"cd third*/lib; {script}"))


def test_a_submodule_that_the_clone_lacks_is_named(yard: Yard, clone: Clone):
    yard.commit({"vendor/lib": ("160000", "1" * 40)})
    with pytest.raises(Refusal, match=r"submodule vendor/lib .* `git submodule update --init --recursive`"):
        clone.shell("true")
    assert clone.edit("true", profile="read_only").output
    outcome, log = clone.shell("true", workspaces=Workspaces(skip_submodules=("vendor",)))
    assert (outcome, "vendor/lib is left empty" in log) == ("passed", True)


def test_only_listed_ignored_files_are_copied_and_none_is_committed(yard: Yard, clone: Clone):
    ignored = dict.fromkeys((".env", ".env.test", "web/[id]/é.local", "keys/a/b"), b"dummy\n")
    clone.commit({".gitignore": b".env*\n*.local\nkeys/\n", **ignored})
    (clone.path / "web/untracked").touch()
    listed = Workspaces(copy_ignored=(".env.test", "web/[id]/*", "web/*", "keys"))
    outcome, log = clone.shell("find . -name .git -prune -o -type f -print | LC_ALL=C sort", workspaces=listed)
    files = [line for line in log.splitlines() if line.startswith(".")]
    assert (outcome, files) == ("passed", ["./.env.test", "./.gitignore", "./keys/a/b", "./web/[id]/é.local"])
    assert yard.diff(clone.edit("echo more >> .env.test; rm .gitignore", workspaces=listed)) == {".gitignore": "D"}
    assert clone.edit("test ! -e .env.test", workspaces=listed, profile="read_only").output
    for name, cause in ((".env.tset", "it is not in"), ("web/untracked", "git does not ignore it")):
        with pytest.raises(Refusal, match=cause):
            clone.shell("true", workspaces=Workspaces(copy_ignored=(name,)))


def test_a_symlink_of_the_candidates_cannot_lead_a_copy_out_of_the_workspace(yard: Yard, clone: Clone, tmp_path: Path):
    clone.commit({".gitignore": b"*.local\n", "web/a.local": b"dummy", "b.local": b"dummy"})
    (outside := tmp_path / "outside").mkdir()
    yard.commit({"web": ("120000", str(outside)), "b.local": ("120000", f"{outside}/b")})
    assert clone.shell("true", workspaces=Workspaces(copy_ignored=("**/*.local",)))[0] == "passed"
    assert list(outside.iterdir()) == []


def test_what_set_up_builds_in_a_submodule_is_not_an_edit_even_when_it_runs_again(clone: Clone, with_submodules: None):
    setup = (("sh", "-c", "cd third*/lib; date +%N >> file; touch $(date +%N)"),)
    result = clone.yard.run("done(call('sync_dependencies'))", source=str(clone.path), setup=setup)
    assert (clone.yard.diff(result), result.harvest.refused) == ({}, ())


def test_a_copied_file_is_not_committed_under_another_name(yard: Yard, clone: Clone):
    example = b"KEY=the example's own dummy value, which is public\n"
    files = {"app/.env": b"KEY=1\n", "app/long.env": b"KEY=a dummy value that is in no commit\n", "app/empty.env": b""}
    clone.commit({".gitignore": b"/app/*.env\n", "app/example": example, "app/same.env": example, **files})
    script = "mv app web; cp web/long.env notes; cp web/.env short"
    result = clone.edit(script, workspaces=Workspaces(copy_ignored=("app",)))
    assert refused_paths(result) == ["notes", "web/.env", "web/long.env"]
    added = [path for path, status in yard.diff(result).items() if status == "A"]
    assert added == ["short", "web/empty.env", "web/example", "web/same.env"]


def test_a_damaged_lfs_object_is_replaced_by_the_builders_content(clone: Clone, with_lfs: None):
    (file := clone.yard.root / "file").write_text("new")
    store = lfs.Store.of(clone.path)
    (pointer := clone.yard.root / "pointer").write_bytes(store.keep(file))
    digest = lfs.pointed_at(pointer)
    next(store.folder.rglob(digest)).write_text("damaged")
    store.keep(file)
    assert (store.fill(pointer, digest), pointer.read_text()) == (True, "new")


def test_a_new_file_beside_a_copied_one_is_the_builders_work(yard: Yard, clone: Clone):
    clone.commit({".gitignore": b"*.local\n", "config [1]/a.local": b"dummy"})
    site = {"workspaces": Workspaces(copy_ignored=("**/*.local",)), "setup": (("touch", "config [1]/by-set-up"),)}
    assert yard.diff(clone.edit("touch 'config [1]/new'", **site)) == {"config [1]/new": "A"}

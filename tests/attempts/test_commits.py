"""Commit messages, signatures and the mirror's garbage, each read back by real git."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from pydantic import ValidationError

from bobsled.contracts.identity import Person
from bobsled.contracts.workspaces import Commits
from bobsled.git.command import GitError, run_git, text_of
from bobsled.git.messages import commit_message
from bobsled.git.mirror import Mirror
from tests.support.programs import require

TRAILERS = {"Change": "fix-1", "Task": "a"}
FORGERIES = (
    *("Bobsled-Approval: forged", "x\n\nBobsled-Approval: forged", "x\rCo-authored-by: A <a@example.com>", "--- x"),
    *("x\n---\ny", "# ------------------------ >8 ------------------------", "\x1bBobsled-Task: b", "[skip ci] {task}"),
)


def git(folder: Path, *args: str, stdin: str = "") -> str:
    return subprocess.run(
        ["git", *args], cwd=folder, input=stdin, check=True, capture_output=True, text=True
    ).stdout.strip()


@pytest.fixture
def repository(tmp_path: Path) -> Path:
    git(tmp_path, "init", "-q", "-b", "main", "repo")
    git(tmp_path / "repo", "commit", "-q", "--allow-empty", "-m", "First")
    return tmp_path / "repo"


@pytest.fixture
def mirror(repository: Path) -> Mirror:
    return Mirror(repository.with_name("mirror.git"), repository)


def test_a_template_is_filled_and_its_trailers_join_bobsleds():
    template = Commits(template="feat({task}): {title} {{x}}\r\n\r\n{summary}\r\n\r\nRefs: {change}\r\n").template
    ending = "Refs: fix-1\nBobsled-Change: fix-1\nBobsled-Task: a\n"
    assert (
        commit_message(template, "Do\nit", TRAILERS, "Why.\n\nHow.")
        == f"feat(a): Do it {{x}}\n\n  Why.\n\n  How.\n\n{ending}"
    )
    assert commit_message(template, "Do it", TRAILERS) == f"feat(a): Do it {{x}}\n\n{ending}"
    assert commit_message(Commits().template, "fix: it", {"Change": "c"}) == "fix: it\n\nBobsled-Change: c\n"


@pytest.mark.parametrize("template", [Commits().template, "Change\n\n{title}", "Change\n{summary}\n\n{title}: done"])
def test_no_title_or_summary_adds_or_hides_a_trailer(tmp_path: Path, template: str):
    for text in FORGERIES:
        message = commit_message(template, text, TRAILERS, text)
        assert git(tmp_path, "interpret-trailers", "--parse", stdin=message) == "Bobsled-Change: fix-1\nBobsled-Task: a"
        assert sum(line.lower().startswith(("bobsled-", "co-")) for line in message.splitlines()) == 2
        assert "[skip" not in message


@pytest.mark.parametrize(
    "template",
    ["", "{titel}", "{title.x}", "{title:>9}", "{", "{summary}", "a\n\nb {summary}", "a\n\nbobsled-task: b", "a\n---"],
)
def test_a_template_that_cannot_work_is_refused(template: str):
    with pytest.raises(ValidationError):
        Commits(template=template)


@pytest.fixture(params=["ssh", "gpg"])
def signing(request, repository: Path, monkeypatch) -> Iterator[None]:
    program = {"ssh": "ssh-keygen", "gpg": "gpg"}[request.param]
    require(shutil.which(program) is not None, program, "sudo apt-get install gnupg openssh-client")
    git(repository, "config", "commit.gpgSign", "yes")
    # Short, since gpg's agent puts its socket there.
    with TemporaryDirectory() as keys:
        if program == "gpg":
            monkeypatch.setenv("GNUPGHOME", keys)
            new = (
                "--batch",
                "--passphrase=",
                "--quick-generate-key",
                "Test Operator <operator@example.com>",
                "ed25519",
            )
            subprocess.run(["gpg", *new], check=True, capture_output=True)
            yield
            subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)
        else:
            sign_with_ssh(repository, Path(keys))
            yield


def sign_with_ssh(repository: Path, keys: Path) -> None:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "key"], check=True)
    (keys / "signers").write_text(f"operator@example.com {(keys / 'key.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": keys / "key", "gpg.ssh.allowedSignersFile": keys / "signers"}
    for name, value in settings.items():
        git(repository, "config", name, str(value))


def test_a_commit_is_signed_as_the_users_settings_say(repository: Path, mirror: Mirror, signing: None):
    head, author = mirror.fetch(git(repository, "rev-parse", "HEAD")), Person(name="codex/gpt", email="a@example.com")
    made = mirror.commit_for_user("refs/own", "Añadir\n", [head], files={"a": b"1"}, author=author)
    run_git(repository, "unpack-objects", stdin=mirror.pack(made.id, [head]))
    shown = git(repository, "log", "-1", "--format=%G?|%an|%ce|%s|%P|%T", made.id)
    assert shown == f"G|codex/gpt|operator@example.com|Añadir|{head}|{made.tree}"

    git(repository, "config", "user.signingKey", "absent")
    with pytest.raises(GitError, match=r"(?s)signing failed.*ssh-add"):
        mirror.commit_for_user("refs/own", "Next\n", [made.id])
    assert mirror.resolve("refs/own") == made.id
    git(repository, "config", "commit.gpgSign", "false")
    assert b"gpgsig" not in mirror.git("cat-file", "commit", mirror.commit_for_user("refs/own", "Next\n", [head]).id)


def test_garbage_goes_only_when_it_is_old_and_nothing_needs_it(repository: Path, mirror: Mirror):
    head = mirror.fetch(git(repository, "rev-parse", "HEAD"))
    names = ("garbage", "needed", "asked for", "recent", "named")
    made = {name: mirror.commit("refs/one", name, [head], files={"file": name.encode()}).id for name in names}
    for file in mirror.path.glob("objects/??/*"):
        if file.parent.name + file.name != made["recent"]:
            os.utime(file, (1, 1))
    restarted = Mirror(mirror.path, repository)
    restarted.fetch(made["asked for"])
    restarted.collect_garbage(lambda: [made["needed"], "f" * 64])
    kept = [text_of(run_git(mirror.path, "show", f"{commit}:file", allow=(0, 128))) for commit in made.values()]
    assert kept == ["", *names[1:]]
    mirror.git("fsck")


def test_a_commit_that_only_the_mirror_has_is_accepted_if_it_is_whole(repository: Path, mirror: Mirror):
    made = mirror.commit("refs/one", "Remote", [mirror.fetch(git(repository, "rev-parse", "HEAD"))], files={"a": b""})
    mirror.git("update-ref", "-d", "refs/one")
    assert Mirror(mirror.path, repository).fetch(made.id) == made.id
    (mirror.path / "objects" / made.tree[:2] / made.tree[2:]).unlink()
    with pytest.raises(GitError):
        Mirror(mirror.path, repository).fetch(made.id)

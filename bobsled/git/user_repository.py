"""The user's own repository. Bobsled reads its refs and moves them; it never harms a checkout."""

import getpass
import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bobsled.contracts.identity import Person
from bobsled.errors import InvalidInput, Refusal
from bobsled.git.command import GitError, paths_of, run_git, text_of
from bobsled.git.outliving import falls_quiet, marked_busy

_UPKEEP_SECONDS = 3600
_MOVING_SECONDS = 60


class RefMoved(Refusal):
    """Someone else moved a branch first. Look again and retry."""

    def __init__(self, ref: str) -> None:
        super().__init__("repository", f"{ref} keeps moving while Bobsled updates it. Try again when it is still.")


@dataclass(frozen=True)
class Branch:
    name: str
    commit: str
    checkout: Path | None


def not_a_repository(path: Path, said: bytes, wanted: str, remedy: str) -> InvalidInput:
    """From what git said when it was asked where the repository is."""
    cause = os.fsdecode(said).strip().removeprefix("fatal: ")
    if foreign := re.search(r"git config --global --add safe\.directory .*", cause):
        message = f"{path} belongs to another user, so git will not read it. If you trust it, run `{foreign[0]}`."
    else:
        message = f"{path} is not {wanted} ({cause.partition(' (or any')[0]}). {remedy}"
    return InvalidInput("not_a_repository", message)


def find_repository(path: Path) -> Path:
    """The main working copy of the repository that holds `path`, from any folder or linked worktree of it."""
    remedy = "Name a folder of a Git repository, or run Bobsled inside one."
    if not path.is_dir():
        raise InvalidInput("not_a_repository", f"{path} is not a folder. {remedy}")
    arguments = ("rev-parse", "--path-format=absolute", "--git-common-dir", "--absolute-git-dir", "--show-toplevel")
    done = run_git(path, *arguments, user_config=True, allow=(0, 128))
    if done.returncode:
        raise not_a_repository(path, done.stderr, "a Git repository with a working copy", remedy)
    common, own, top = map(Path, text_of(done).split("\n"))
    return (common.parent if common != own and common.name == ".git" else top).resolve()


def working_copy(path: Path) -> Path:
    """The top of the working copy that holds `path`. A linked worktree has files of its own."""
    find_repository(path)
    return Path(text_of(run_git(path, "rev-parse", "--show-toplevel", user_config=True))).resolve()


def _os_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a number that has no name.
        return f"uid {os.getuid()}"


class UserRepository:
    def __init__(self, path: Path) -> None:
        self.path = path
        # Without the ceiling, git would take a deleted repository's folder for part of one above it.
        self._ceiling = {"GIT_CEILING_DIRECTORIES": str(path.parent)}

    def _git(self, *args: str, stdin: bytes = b"", allow: tuple[int, ...] = (0,)) -> str:
        try:
            return text_of(run_git(self.path, *args, stdin=stdin, env=self._ceiling, user_config=True, allow=allow))
        except GitError:
            if (self.path / ".git").exists():
                raise
            raise GitError(f"The repository {self.path} is gone. Put it back, or cancel its changes.") from None

    def branches(self, *names: str) -> dict[str, Branch]:
        """Those of these branches that exist."""
        layout = "--format=%(refname:lstrip=2)%00%(objectname)%00%(worktreepath)%00"
        lines = self._git("for-each-ref", layout, *(f"refs/heads/{name}" for name in names)).split("\0\n")
        fields = (line.split("\0")[:3] for line in lines if line)
        return {name: Branch(name, commit, Path(out) if out else None) for name, commit, out in fields if name in names}

    def branch(self, name: str) -> Branch:
        if found := self.branches(name).get(name):
            return found
        raise GitError(f"{self.path} has no branch {name}. Create it, or set target_branch to one that exists.")

    def resolve(self, revision: str) -> str | None:
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return self._git(*arguments, allow=(0, 1, 128)) or None

    def default_branch(self) -> str:
        remote = self._git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", allow=(0, 1))
        current = self._git("symbolic-ref", "--quiet", "HEAD", allow=(0, 1)).removeprefix("refs/heads/")
        names = [remote.removeprefix("refs/remotes/origin/"), "main", "master", "trunk", current]
        found = self.branches(*filter(None, names))
        if name := next((name for name in names if name in found), None):
            return name
        if self.resolve("HEAD"):
            raise InvalidInput("no_branch", f"{self.path} is on no branch. Check out the one that changes land on.")
        raise InvalidInput("no_commits", f"{self.path} has no commits. Make a first commit, then try again.")

    def operator(self) -> Person:
        # A change must be cancellable when its repository is gone.
        where = self.path if self.path.is_dir() else Path(self.path.anchor)
        found = run_git(where, "config", "--get-regexp", r"^user\.(name|email)$", user_config=True, allow=(0, 1))
        lines = found.stdout.decode(errors="replace").splitlines()
        settings = {key: value for key, _, value in (line.partition(" ") for line in lines)}
        user = _os_user()
        return Person(name=settings.get("user.name") or user, email=settings.get("user.email", ""), os_user=user)

    def add_worktree(self, folder: Path, branch: str) -> None:
        self._git("worktree", "add", "--quiet", "--force", "--", str(folder), branch)

    def receive(self, pack: bytes) -> None:
        self._git("-c", "core.fsync=loose-object", "-c", "core.fsyncMethod=batch", "unpack-objects", "-q", stdin=pack)

    def maintain(self) -> None:
        """Have git pack the repository if its settings say that is due, as it does after the user's own commits."""
        git = partial(run_git, self.path, env=self._ceiling, user_config=True, upkeep=True, timeout=_UPKEEP_SECONDS)
        if text_of(git("config", "--type=bool", "--default=true", "maintenance.auto")) == "true":
            git("maintenance", "run", "--auto", "--quiet")

    def delete_ref(self, ref: str, old: str) -> None:
        self._git("update-ref", "-d", ref, old)

    def set_ref(self, ref: str, new: str, old: str | None) -> None:
        """Compare and swap; `old` None means that the ref must not exist."""
        try:
            self._git("update-ref", "-m", "bobsled", ref, new, old or "")
        except GitError:
            if (now := self.resolve(ref)) == old:
                raise
            if now != new:
                raise RefMoved(ref) from None

    def advance(self, branch: Branch, new: str) -> None:
        """Move a branch forward. One that is checked out moves only if no work in that checkout is touched."""
        if branch.checkout is None or not branch.checkout.exists():
            self._refuse_if_rebasing(branch.name)
            self.set_ref(f"refs/heads/{branch.name}", new, branch.commit)
            return
        # A fast-forward is no compare-and-swap, so look once more right before it.
        if self.branch(branch.name) != branch:
            raise RefMoved(branch.name)
        self._refuse_if_deleted(branch, branch.checkout, new)
        options = ("--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures")
        arguments = ("-c", f"branch.{branch.name}.mergeOptions=", "merge", *options, new)
        with marked_busy(self.path / ".git") as marks:
            done = run_git(branch.checkout, *arguments, user_config=True, allow=(0, 1, 2, 128), pass_fds=marks)
        if done.returncode == 0:
            return
        if self.branch(branch.name).commit != branch.commit:
            raise RefMoved(branch.name)
        said = " ".join(os.fsdecode(done.stderr).split())
        raise Refusal(
            "checkout",
            f"{branch.name} is checked out in {branch.checkout}, and moving it would disturb work there, so nothing "
            f"was touched. Commit, stash or move that work. Git said: {said}",
        )

    def await_moves(self) -> None:
        """Until no checkout is being moved, by this control plane's git or by one that a killed one left running."""
        if not falls_quiet(self.path / ".git", _MOVING_SECONDS):
            raise GitError(f"Git is still moving a checkout of {self.path}. Let it finish, or end that `git merge`.")

    def _refuse_if_deleted(self, branch: Branch, checkout: Path, new: str) -> None:
        # Git guards every kind of uncommitted work but this one.
        def names(*command: str) -> tuple[str, ...]:
            return paths_of(run_git(checkout, command[0], "-z", "--name-only", *command[1:], user_config=True))

        rewritten = names("diff-tree", "-r", "--diff-filter=MT", branch.commit, new)
        absent = {path for path in rewritten if not os.path.lexists(checkout / path)}
        # Git would look at every file to answer, so it is asked only to tell a deletion from a sparse checkout.
        if absent and (both := absent.intersection(names("diff-files", "--diff-filter=D"))):
            remedy = "Commit or undo that deletion."
            raise Refusal(
                "checkout", f"Moving {branch.name} would bring back {min(both)}, deleted in {checkout}. {remedy}"
            )

    def _refuse_if_rebasing(self, name: str) -> None:
        # During a rebase git lists the branch as checked out nowhere, and `rebase --abort` would undo a landing.
        git_dir = self.path / ".git"
        if not git_dir.is_dir():
            git_dir = Path(self._git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        for marker in (*git_dir.glob("rebase-*/head-name"), *git_dir.glob("worktrees/*/rebase-*/head-name")):
            if os.fsdecode(marker.read_bytes()).strip() == f"refs/heads/{name}":
                raise Refusal("checkout", f"{name} is being rebased. Finish or abort the rebase.")

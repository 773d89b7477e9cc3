"""Git to and from GitHub. It runs in Bobsled's mirror, where no hook and no user's setting applies."""

import re
import shlex
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from bobsled.broker.github.client import GitHub
from bobsled.broker.github.errors import GitHubError, NoAnswer, Unreachable
from bobsled.git import lfs
from bobsled.git.command import GitError, run_git, text_of
from bobsled.git.mirror import Mirror

FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
_NOT_LET_IN = re.compile(
    r"Authentication failed|could not read (Username|Password)|Permission denied|Permission to .* denied"
    r"|returned error: 40[134]|Repository not found|Host key verification failed|does not appear to be a git repo"
)
_NOT_REACHED = re.compile(r"Could not resolve (host|proxy)|Failed to connect to|ssh: connect to host|dial tcp")
# Two fetches into one ref would fail on its lock.
_FETCHING: dict[Path, threading.Lock] = {}


class Remote:
    def __init__(self, github: GitHub, mirror: Mirror, working_copy: Path, variables: Mapping[str, str]) -> None:
        """Of `variables`, git gets what gh does, and SSH_AUTH_SOCK."""
        self.github = github
        self.mirror = mirror
        self._working_copy = working_copy
        self._url = github.location.url
        self._fetching = _FETCHING.setdefault(mirror.path, threading.Lock())
        if not (mirror.path / "info" / "attributes").exists():
            mirror.fetch(text_of(run_git(working_copy, "rev-parse", "HEAD", user_config=True)))
        ssh = text_of(run_git(working_copy, "config", "core.sshCommand", user_config=True, allow=(0, 1)))
        helper = f"!{shlex.quote(github.api.program)} auth git-credential"
        settings = {
            f"credential.https://{github.api.host}.helper": helper,
            "core.sshCommand": ssh or "ssh -o BatchMode=yes",
        }
        self.environment = github.api.environment | {"GIT_CONFIG_COUNT": str(len(settings))}
        for position, (name, value) in enumerate(settings.items()):
            self.environment |= {f"GIT_CONFIG_KEY_{position}": name, f"GIT_CONFIG_VALUE_{position}": value}
        for name, source in (("SSH_AUTH_SOCK", "SSH_AUTH_SOCK"), ("GIT_SSL_CAINFO", "SSL_CERT_FILE")):
            if source in variables:
                self.environment[name] = variables[source]

    def heads(self, *branches: str) -> dict[str, str]:
        """Where those of these branches that exist are now."""
        refs = {f"refs/heads/{branch}": branch for branch in branches}
        lines = text_of(self._read("ls-remote", "--heads", "--", self._url, *refs)).splitlines()
        return {refs[ref]: commit for commit, ref in (line.split("\t") for line in lines) if ref in refs}

    def fetch_branch(self, branch: str) -> str | None:
        """Bring it into refs/github/heads/, and return its commit. None if there is no such branch."""
        return self._fetch(f"heads/{branch}")

    def fetch_pull(self, number: int) -> str | None:
        """Bring a pull request's head into refs/github/pull/. GitHub keeps it after its branch is deleted."""
        return self._fetch(f"pull/{number}/head")

    def push(self, branch: str, commit: str | None, old: str | None) -> None:
        """Move a branch that is at `old`. Returns if done; raises `NoAnswer` if unknown, another error if refused."""
        if commit and not self.mirror.resolve(f"{commit}^{{commit}}"):
            raise GitHubError(f"Bobsled's mirror does not have {commit[:12]}, so it was not pushed.", "repository")
        ref = f"refs/heads/{branch}"
        options = ("--porcelain", "--no-verify", "--no-follow-tags", f"--force-with-lease={ref}:{old or ''}")
        try:
            done = self._git("push", *options, "--", self._url, f"{commit or ''}:{ref}")
        except GitError as error:
            raise NoAnswer(error.message) from None
        if done.returncode == 0:
            return
        said, report = self._said(done), done.stdout.decode(errors="replace")
        if "[rejected] (stale info)" in report:
            expected = f"no longer at {old[:12]}" if old else "there already"
            raise GitHubError(f"{branch} on GitHub is {expected}, so nothing was pushed. Fetch it first.", "moved")
        if refusal := re.search(r"^!\t.*\t\[(?:remote )?rejected\] (.*)", report, re.MULTILINE):
            raise GitHubError(f"GitHub refused the push to {branch} {refusal[1]}: {said}")
        raise self._before_sending(said) or NoAnswer(f"The push to {branch} got no answer: {said}")

    def upload_lfs(self, revisions: Sequence[str]) -> None:
        try:
            lfs.upload(self.mirror.path, self._working_copy, self._url, self.environment, revisions)
        except GitError as error:
            said = self.github.api.without_token(error.message)
            raise self._before_sending(said) or GitHubError(said) from None

    def _fetch(self, name: str) -> str | None:
        own = f"refs/github/{name}"
        with self._fetching:
            done = self._git(*FETCH, "--", self._url, f"+refs/{name}:{own}")
            if b"couldn't find remote ref" in done.stderr:
                return None
            self._require_success(done)
            return self.mirror.resolve(own)

    def _git(self, *args: str) -> subprocess.CompletedProcess[bytes]:
        return run_git(self.mirror.path, *args, env=self.environment, allow=range(-64, 256))

    def _read(self, *args: str) -> subprocess.CompletedProcess[bytes]:
        self._require_success(done := self._git(*args))
        return done

    def _require_success(self, done: subprocess.CompletedProcess[bytes]) -> None:
        if done.returncode:
            said = self._said(done)
            raise self._before_sending(said) or Unreachable(f"git could not read {self.github.repository}: {said}")

    def _said(self, done: subprocess.CompletedProcess[bytes]) -> str:
        return self.github.api.without_token(" ".join(done.stderr.decode(errors="replace").split()))

    def _before_sending(self, said: str) -> GitHubError | None:
        if _NOT_LET_IN.search(said):
            remedy = "Check the remote's URL, and `gh auth status` or your ssh key."
            return GitHubError(f"git was not let into {self.github.repository}. {remedy} Git said: {said}", "login")
        return Unreachable(f"git cannot reach {self.github.api.host}: {said}") if _NOT_REACHED.search(said) else None

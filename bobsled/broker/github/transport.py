"""Requests to GitHub's API, each through one `gh api`."""

import json
import re
import shutil
import subprocess
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from bobsled.broker.github.errors import GitHubError, NoAnswer, RateLimited, Rejected, Unreachable
from bobsled.contracts.github import GitHubSettings

# Later versions drop `merge_commit_sha`.
API_VERSION = "2022-11-28"
PAGE_SIZE = 100
_JSON = "application/vnd.github+json"
# Polls go round in a circle, so one reply too few would make every request count against the rate limit.
_REMEMBERED_REPLIES = 2048
_TRANSFER_SECONDS = 3600
_NOT_SIGNED_IN = 4
_NEVER_SENT = re.compile(r"error connecting to|dial (tcp|unix)|proxyconnect|x509:|TLS handshake")
# Where gh finds its sign-in (a file or the keyring) and its way to the network.
_PASSED_ON = (
    "PATH", "HOME", "GH_CONFIG_DIR", "XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "TMPDIR",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
)  # fmt: skip
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "0", "NO_COLOR": "1"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body) if self.body.strip() else None

    @property
    def next_page(self) -> str | None:
        return found[1] if (found := re.search(r'<([^>]+)>;\s*rel="next"', self.headers.get("link", ""))) else None

    @property
    def complaint(self) -> str:
        try:
            said = self.json()
            details = [e.get("message") or e.get("code") if isinstance(e, dict) else e for e in said.get("errors", ())]
            return ": ".join(filter(None, [said.get("details", said).get("message"), *details]))
        except (ValueError, AttributeError, TypeError):
            return self.body[:200].decode(errors="replace").strip()

    @property
    def retry_at(self) -> datetime | None:
        if self.status not in (403, 429):
            return None
        now = datetime.now(UTC)
        if (seconds := self.headers.get("retry-after", "")).isdigit():
            return now + timedelta(seconds=int(seconds))
        if self.headers.get("x-ratelimit-remaining") == "0" and (reset := self.headers.get("x-ratelimit-reset")):
            return max(datetime.fromtimestamp(int(reset), UTC), now + timedelta(seconds=1))
        return now + timedelta(minutes=1) if self.status == 429 or "rate limit" in self.complaint.lower() else None


def _parsed(output: bytes) -> Reply | None:
    if not (head := re.match(rb"HTTP/\S+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n", output)):
        return None
    lines = (line.partition(":") for line in head[2].decode(errors="replace").splitlines())
    return Reply(int(head[1]), {name.lower(): value.strip() for name, _, value in lines}, output[head.end() :])


def _environment(settings: GitHubSettings, variables: Mapping[str, str]) -> dict[str, str]:
    environment = {name: variables[name] for name in _PASSED_ON if name in variables} | _QUIET
    if name := settings.credential_env:
        if not re.fullmatch(r"[!-~]+", token := variables.get(name, "").strip()):
            raise GitHubError(f"github.credential_env names {name}, which holds no token. Export one.", "login")
        environment["GH_TOKEN"] = token
        if settings.host != "github.com":
            environment["GH_ENTERPRISE_TOKEN"] = token
    return environment


class Api:
    """Safe to share between threads. Keep one: it remembers ETags, and a rate limit until that has passed."""

    def __init__(self, settings: GitHubSettings, variables: Mapping[str, str]) -> None:
        """Of `variables`, gh gets only those that locate its sign-in and the network, and the configured token."""
        self.host = settings.host
        self.environment = _environment(settings, variables)
        if not (program := shutil.which("gh", path=variables.get("PATH", ""))):
            raise GitHubError("gh is not on PATH. Install the GitHub CLI, and run `gh auth login`.")
        self.program = str(Path(program).absolute())
        self._settings = settings
        self._replies: OrderedDict[str, Reply] = OrderedDict()
        self._lock = threading.Lock()
        self._retry_at: datetime | None = None
        self._answered_by_another = False

    def get(self, path: str, **query: object) -> Any:
        return self._read(_with_query(path, query)).json()

    def get_or_none(self, path: str) -> Any:
        try:
            return self.get(path)
        except Rejected as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, key: str | None = None, **query: object) -> Iterator[Json]:
        """Every item of a list, fetched as it is needed. `key` names the list where a page is an object."""
        url: str | None = _with_query(path, {"per_page": PAGE_SIZE, **query})
        while url:
            page = (reply := self._read(url)).json()
            items = page[key] if key else page
            if len(items) >= PAGE_SIZE and not reply.next_page:
                # A full last page keeps its ETag when another page starts.
                with self._lock:
                    self._replies.pop(url, None)
            yield from items
            url = reply.next_page

    def query(self, text: str, **variables: object) -> Json:
        """Ask GraphQL, for the little that REST does not tell."""
        answer = self._request("POST", "graphql", body={"query": text, "variables": variables}, mutates=False).json()
        if errors := answer.get("errors"):
            if errors[0].get("type") == "RATE_LIMITED":
                raise RateLimited(datetime.now(UTC) + timedelta(minutes=1))
            raise Rejected(f"GitHub refused a query: {errors[0]['message']}", 400, errors[0]["message"])
        return dict(answer["data"])

    def download(self, path: str) -> bytes:
        return self._request("GET", path, accept="application/octet-stream", mutates=False).body

    def send(self, method: str, path: str, body: Json | Path | None = None) -> Any:
        """Mutate, once. It returns if done, raises `NoAnswer` if that is unknown, and another error if refused."""
        return self._request(method, path, body=body, mutates=True).json()

    def simulation(self) -> str | None:
        """Why the answers so far cannot be taken for GitHub's own, if they cannot."""
        if self._settings.simulated:
            return "github.simulated is set"
        if self._gh("config", "get", "http_unix_socket", seconds=self._settings.timeout_seconds).stdout.strip():
            return "gh is redirected to a unix socket"
        return "a reply had no GitHub request id" if self._answered_by_another else None

    def _read(self, url: str) -> Reply:
        with self._lock:
            known = self._replies.get(url)
        reply = self._request("GET", url, etag=known.headers["etag"] if known else None, mutates=False)
        reply = known if known and reply.status == 304 else reply
        if "etag" in reply.headers:
            with self._lock:
                self._replies[url] = reply
                self._replies.move_to_end(url)
                if len(self._replies) > _REMEMBERED_REPLIES:
                    self._replies.popitem(last=False)
        return reply

    def _gh(self, *args: str, stdin: bytes = b"", seconds: float) -> subprocess.CompletedProcess[bytes]:
        argv = [self.program, *args]
        try:
            return subprocess.run(
                argv, input=stdin, env=self.environment, cwd="/", capture_output=True, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(argv, 1, b"", f"no reply within {seconds:g} seconds".encode())
        except OSError as error:
            raise GitHubError(f"{self.program} cannot be run: {error.strerror}. Install the GitHub CLI.") from None

    def _request(
        self,
        method: str,
        url: str,
        *,
        mutates: bool,
        body: Json | Path | None = None,
        accept: str = _JSON,
        etag: str | None = None,
    ) -> Reply:
        if self._retry_at and datetime.now(UTC) < self._retry_at:
            raise RateLimited(self._retry_at)
        self._require_own_host(url)
        headers = {"Accept": accept, "X-GitHub-Api-Version": API_VERSION, "If-None-Match": etag}
        options, stdin = ["--include", "--hostname", self.host, "--method", method], b""
        if isinstance(body, Path):
            headers["Content-Type"] = "application/octet-stream"
            options += ["--input", str(body)]
        elif body is not None:
            headers["Content-Type"] = "application/json"
            options, stdin = [*options, "--input", "-"], json.dumps(body).encode()
        options += [f"--header={name}: {value}" for name, value in headers.items() if value]
        seconds = _TRANSFER_SECONDS if isinstance(body, Path) or accept != _JSON else self._settings.timeout_seconds
        done = self._gh("api", *options, "--", url, stdin=stdin, seconds=seconds)
        return self._judged(done, f"{method} {urlsplit(url).path}", mutates=mutates, is_json=accept == _JSON)

    def _require_own_host(self, url: str) -> None:
        parts, own = urlsplit(url), (self.host, f"api.{self.host}", f"uploads.{self.host}")
        if "://" in url and (parts.scheme != "https" or parts.netloc.lower() not in own):
            raise GitHubError(f"A reply points to {parts.netloc}, which is not {self.host}. Check github.host.")

    def _judged(self, done: subprocess.CompletedProcess[bytes], what: str, *, mutates: bool, is_json: bool) -> Reply:
        sign_in = f"Run `gh auth login --hostname {self.host}`, or name a token's variable in github.credential_env."
        unanswered = NoAnswer if mutates else Unreachable
        if not (reply := _parsed(done.stdout)):
            if done.returncode == _NOT_SIGNED_IN:
                raise GitHubError(f"gh is not signed in to {self.host}. {sign_in}", "login")
            said = self.without_token(" ".join(done.stderr.decode(errors="replace").split()))
            if _NEVER_SENT.search(said):
                raise Unreachable(f"{self.host} cannot be reached ({said}). Check the network.")
            raise unanswered(f"{self.host} did not answer {what} ({said}).")
        self._answered_by_another |= is_json and "x-github-request-id" not in reply.headers
        if retry_at := reply.retry_at:
            self._retry_at = retry_at
            raise RateLimited(retry_at)
        if reply.status >= 500:
            raise unanswered(f"{self.host} failed on {what} with HTTP {reply.status}.")
        if reply.status >= 400:
            said = self.without_token(reply.complaint)
            remedy = {401: sign_in, 404: "Check that it exists, and that this sign-in may see it."}.get(reply.status)
            message = f"GitHub refused {what} with HTTP {reply.status}: {said.rstrip('.')}. {remedy or ''}"
            raise Rejected(message.strip(), reply.status, said)
        if 300 <= reply.status != 304:
            # gh follows a redirect, unless that would take sending a body again.
            remedy = "If the repository was renamed or transferred, update the remote's URL and github.repository."
            raise Rejected(f"GitHub redirected {what}, and did not do it. {remedy}", reply.status, "")
        if reply.status != 304 and not _is_whole(reply, done.returncode, is_json):
            raise unanswered(f"The answer to {what} was cut short, or is not GitHub's.")
        return reply

    def without_token(self, text: str) -> str:
        return text.replace(token, "[redacted]") if (token := self.environment.get("GH_TOKEN")) else text


def _is_whole(reply: Reply, exit_status: int, is_json: bool) -> bool:
    if not is_json:
        return exit_status == 0
    try:
        return reply.json() is not None or reply.status == 204
    except ValueError:
        return False


def _with_query(path: str, query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path

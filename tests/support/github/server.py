"""HTTP on a unix socket: sign-in, rate limits, ETags, pages and faults. The endpoints are in endpoints.py."""

import hashlib
import json
import re
import socketserver
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.github.endpoints import ROUTES, Request
from tests.support.github.schema import check_request, shaped
from tests.support.github.state import Denied

TOKEN = "dummy-token"


@dataclass
class Fault:
    kind: str
    before: object = None
    after: object = None
    drop: bool = False
    status: int | None = None
    message: str = "A fault that the test ordered"
    done: bool = True
    fired: bool = False


@dataclass
class Answer:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def _error(status, message, **headers):
    return Answer(status, shaped("BasicError", {"message": message, "status": str(status)}), headers)


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path, fake):
        super().__init__(str(path), _Handler)
        self.fake = fake


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _content(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return content

    def _serve(self):
        self.fake, self.fault = self.server.fake, None
        try:
            answer = self._pushed() if self.command == "PUSHED" else self._answer(self._content())
            if self.fault and self.fault.after:
                self.fault.after()
        except Exception:
            self.fake.errors.append(traceback.format_exc())
            answer = Answer(500)
        if self.fault and self.fault.drop:
            return
        if self.fault and self.fault.status:
            answer = _error(self.fault.status, self.fault.message)
        with suppress(OSError):
            self._send(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_PUSHED = _serve  # noqa: N815

    def _take_fault(self, kind):
        with self.fake.lock:
            if fault := next((it for it in self.fake.faults if it.kind == kind and not it.fired), None):
                fault.fired, self.fault = True, fault

    def _pushed(self):
        moved = self._content().decode().split()[2::3]
        with self.fake.lock:
            before = self.fake.bare.refs
            self.fake.bare.read_refs()
            # Git may report one deletion twice.
            changed = [ref for ref in moved if before.get(ref) != self.fake.bare.refs.get(ref)]
            self.fake.follow_refs()
            if changed:
                self.fake.counts["push"] += len(changed)
                self._take_fault("push")
        return Answer(204)

    def _answer(self, content):
        fake, url = self.fake, urlsplit(self.path)
        path, query = re.sub(r"^/api(/v3|/uploads)?", "", unquote(url.path)), dict(parse_qsl(url.query))
        fake.requests.append(entry := {"method": self.command, "host": self.headers["Host"], "path": url.path})
        self.entry = entry
        if self.headers.get("Authorization", "").split()[-1:] != [TOKEN]:
            return _error(401, "Bad credentials")
        assert self.headers["X-GitHub-Api-Version"] == "2022-11-28", "the API version is not pinned"
        if (wait := fake.limited_until - time.time()) > 0:
            if fake.secondary_limit:
                return _error(429, "You have exceeded a secondary rate limit.", **{"Retry-After": int(wait) + 1})
            reset = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(fake.limited_until) + 1}
            return _error(403, "API rate limit exceeded.", **reset)
        path = re.sub(rf"(?i)^/repos/{re.escape(fake.repository)}(?=/|$)", "~", path)
        matching = ((it, found) for it in ROUTES if it.method == self.command and (found := it.path.fullmatch(path)))
        route, found = next(matching, (None, None))
        if not route:
            assert path.startswith("/repos/"), f"the fake has no {self.command} {path}"
            return _error(404, "Not Found")
        body = json.loads(content) if content and "json" in self.headers.get("Content-Type", "") else content
        if route.request:
            check_request(route.request, body)
        kind = route.kind(body) if callable(route.kind) else route.kind
        if kind and fake.renamed:
            # A read gets a 301, which gh follows.
            return _error(307, "Moved Permanently", Location=f"https://{entry['host']}/repositories/1{path[1:]}")
        self._take_fault(kind or "read")
        if self.fault and self.fault.before:
            self.fault.before()
        if self.fault and not self.fault.done:
            return Answer(500)
        try:
            with fake.lock:
                if kind and kind != "comment" and not fake.can_write(fake.login):
                    raise Denied(403, "Resource not accessible by personal access token")
                result = route.handle(fake, Request(query, body, self.headers), *found.groups())
                fake.counts.update([kind] if kind else [])
        except Denied as denied:
            return _error(denied.status, denied.message)
        status, result = result if isinstance(result, tuple) else (route.status, result)
        if isinstance(result, list):
            return self._page(route, result, url.path, query)
        return Answer(status, shaped(route.reply, result) if route.reply and isinstance(result, dict) else result)

    def _page(self, route, items, path, query):
        size, page = min(int(query.get("per_page", 30)), self.fake.page_size), int(query.get("page", 1))
        chosen, headers = items[(page - 1) * size : page * size], {}
        if page * size < len(items):
            address = f"https://{self.headers['Host']}{path}?{urlencode(query | {'page': page + 1})}"
            headers["Link"] = f'<{address}>; rel="next"'
        if route.key:
            return Answer(200, shaped(route.reply, {"total_count": len(items), route.key: chosen}), headers)
        names = [route.reply(item) if callable(route.reply) else route.reply for item in chosen]
        return Answer(200, [shaped(name, item) for name, item in zip(names, chosen, strict=True)], headers)

    def _send(self, answer):
        raw = isinstance(answer.body, bytes)
        content = answer.body if raw else b"" if answer.body is None else json.dumps(answer.body).encode()
        headers = {"Content-Type": "application/octet-stream" if raw else "application/json", **answer.headers}
        if self.command == "GET" and answer.status == 200:
            headers["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
            if self.headers.get("If-None-Match") == headers["ETag"]:
                answer, content, headers = Answer(304), b"", {"ETag": headers["ETag"]}
        getattr(self, "entry", {})["status"] = answer.status
        self.send_response(answer.status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

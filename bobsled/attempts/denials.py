"""Tells a registry that wants a token from other failures of set-up, and says what to add to the config."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from bobsled.contracts.workspaces import Registry
from bobsled.environments.hosts import HostRule
from bobsled.environments.outbound import place_of

# As npm, pnpm, yarn, pip, uv, go, cargo and curl put it.
_UNAUTHORIZED = re.compile(
    r"\bE401\b|FETCH_401|\b401:? \(?(Unauthorized|Error|Client Error)|(got|error:?|status( code)?:?) 401\b"
    r"|^User for \S+:|authenticated registries require|no token found for",
    re.IGNORECASE | re.MULTILINE,
)
_URL = re.compile(r"https?://[\w.:\[\]-]+(?:/[\w./%@+~-]*)?")
_PYTHON_INDEX = re.compile(r"(.*/\+?simple)(/|$)")


@dataclass(frozen=True)
class Denial:
    url: str
    status: int = 401
    registry: Registry | None = None
    """Whose token was sent, if any."""


def denial_in(output: str, reached: Sequence[HostRule], indexes: Iterable[str]) -> Denial | None:
    """The proxy cannot see inside TLS, so this goes by what was printed, and only of a host that was reached."""
    found = _UNAUTHORIZED.search(output)
    if not found or not reached:
        return None
    line_start = output.rfind("\n", 0, found.start()) + 1
    before = reversed(_URL.findall(output[:line_start]))
    for url in (*_URL.findall(output[line_start:]), *before):
        if _host_of(url) in reached:
            return Denial(url)
    last = reached[-1]
    origin = f"http://{last.host}/" if last.port == 80 else f"https://{place_of(last.host, last.port or 443)}/"
    return Denial(next((url for url in indexes if _host_of(url) == last), origin.replace(":443/", "/")))


def _host_of(url: str) -> HostRule | None:
    try:
        return HostRule.of_url(url)
    except ValueError:
        return None


def remedy_for(denial: Denial, known: Iterable[str]) -> str:
    """`known` are the addresses of the registries and indexes that the config and the user's tools name."""
    if registry := denial.registry:
        return (
            f"The registry {registry.url} answered {denial.status} to the token in {registry.credential_env}. "
            "Export a token that may read it. If the registry takes the token as a password, add `username` to "
            "its entry under `registries` in .bobsled/config.yaml; if it is a cargo registry, add `scheme: plain`."
        )
    parts, index = urlsplit(denial.url), _PYTHON_INDEX.match(denial.url)
    above = [url for url in known if f"{denial.url}/".startswith(url.rstrip("/") + "/")]
    url = max(above, key=len, default=index[1] if index else f"{parts.scheme}://{parts.netloc}")
    lines = ["registries:", f"  - url: {json.dumps(url)}", "    credential_env: REGISTRY_TOKEN"]
    lines += ["    username: __token__"] if index else []
    return (
        f"{denial.url} answered {denial.status}: it wants a token. If that registry is yours, export its token as "
        "REGISTRY_TOKEN, add these lines to .bobsled/config.yaml, commit them and run `bobsled repo trust`. "
        "Set-up never sees the token.\n" + "\n".join(lines)
    )

"""The user's own proxy and certificate authorities, for the connections that the control plane makes."""

import base64
import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from bobsled.environments.hosts import LOOPBACK_NAMES, HostRule
from bobsled.environments.indexes import certificate_variables

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    headers: dict[str, str] = field(repr=False)
    """Its login, kept apart from its address so that no error message can quote it."""

    @property
    def url(self) -> str:
        return f"{self.scheme}://{place_of(self.host, self.port)}"


def place_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def proxy_settings() -> dict[str, str]:
    """As they are, login and all, so never for a sandbox."""
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES}


def proxy_for(scheme: str, host: str, port: int) -> Proxy | None:
    """What HTTP_PROXY, HTTPS_PROXY and NO_PROXY say of a destination. Raises OSError for a proxy that is unusable."""
    setting = _setting(f"{scheme}_proxy")
    exceptions = (*LOOPBACK_NAMES, *_setting("no_proxy").lower().replace(",", " ").split())
    if not setting or any(_covers(entry, host, port) for entry in exceptions):
        return None
    with suppress(ValueError):
        url = urlsplit(setting if "://" in setting else f"http://{setting}")
        if url.scheme in ("http", "https") and url.hostname:
            login = base64.b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode())
            headers = {"Proxy-Authorization": f"Basic {login.decode()}"} if url.username else {}
            return Proxy(url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80), headers)
    raise OSError(f"{scheme.upper()}_PROXY is not an http:// or https:// address")


def route_to(url: str, headers: list[tuple[str, str]]) -> dict[str, Any]:
    """The arguments by which an aiohttp request goes through the user's proxy and trusts their authorities."""
    scheme, place = urlsplit(url).scheme, HostRule.of_url(url)
    proxy = proxy_for(scheme, place.host, place.port or 0)
    # Through a tunnel, only the proxy may see its login. Without one, it reads the request itself.
    login = proxy.headers if proxy else {}
    return {
        "headers": headers if scheme == "https" else [*headers, *login.items()],
        "proxy": proxy.url if proxy else None,
        "proxy_headers": login if scheme == "https" else None,
        "ssl": tls_context(),
    }


def _setting(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def _covers(entry: str, host: str, port: int) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    suffix = "." + entry.lstrip("*.")
    return entry == "*" or any(f".{name}".endswith(suffix) for name in (host, place_of(host, port)))


def tls_context() -> ssl.SSLContext:
    """Trusts the system's authorities, and those that the user's CA variables name."""
    return _trusting(tuple(sorted(set(certificate_variables(os.environ).values()))))


def trusted_authorities() -> bytes:
    """The same authorities as one PEM file."""
    system = ssl.get_default_verify_paths()
    places = [*filter(None, (system.cafile, system.capath)), *certificate_variables(os.environ).values()]
    files = {file.resolve() for place in map(Path, places) for file in (place.iterdir() if place.is_dir() else [place])}
    found: dict[bytes, None] = {}
    for file in sorted(files):
        with suppress(OSError):
            found |= dict.fromkeys(_CERTIFICATE.findall(file.read_bytes()))
    return b"".join(certificate + b"\n" for certificate in found)


@lru_cache(maxsize=4)
def _trusting(places: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for place in places:
        # One variable that names a broken file must not cut off the authorities of the others.
        with suppress(OSError):
            context.load_verify_locations(**{"capath" if Path(place).is_dir() else "cafile": place})
    return context

"""The spellings of a host, a repository and a remote's URL."""

import re
from typing import NamedTuple

_URL = re.compile(r"(?P<scheme>[a-z+]+)://(?:[^/]*@)?(?P<host>[^/:@]+)(?P<port>:\d*)?(?P<path>/.*)", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:@]+):(?!//)(?P<path>.+)")
_ALIASES = ("www.github.com", "ssh.github.com", "api.github.com")


class Address(NamedTuple):
    scheme: str
    host: str
    path: str
    url: str
    """With no password or token in it."""


def host_name(text: str) -> str:
    host = text.strip().lower().removeprefix("https://").rstrip("/").removesuffix("/api/v3")
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*", host):
        raise ValueError("must be a host name with no port or path, such as github.example.com")
    return "github.com" if host in _ALIASES else host


def repository_name(text: str) -> str:
    name = re.sub(r"(?i)^(https://(www\.)?github\.com/|git@github\.com:)", "", text.strip())
    name = name.strip("/").removesuffix(".git")
    if not re.fullmatch(r"\w[\w-]*/(?!\.\.?$)[\w.-]+", name, re.ASCII):
        raise ValueError("must be OWNER/NAME, such as acme/widgets; a host other than github.com goes in `host`")
    return name


def address_of(url: str) -> Address | None:
    """None for a repository on this machine."""
    if found := _URL.fullmatch(url):
        scheme = "ssh" if "ssh" in found["scheme"].lower() else found["scheme"].lower()
    elif found := _SCP.fullmatch(url):
        scheme = "ssh"
    else:
        return None
    host = found["host"].lower()
    host = "github.com" if host in _ALIASES else host
    if scheme != "ssh":
        # Plain http and git:// would carry a token, or the target branch, unprotected.
        port = found["port"] or "" if scheme == "https" else ""
        scheme, url = "https", f"https://{host}{port}{found['path']}"
    return Address(scheme, host, found["path"].strip("/").removesuffix(".git"), url)

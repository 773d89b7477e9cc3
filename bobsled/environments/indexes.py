"""The package indexes and certificate authorities that the user's own tools are set to."""

import configparser
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bobsled.environments.hosts import HostRule

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
)
_INDEX_VARIABLE = re.compile(
    r"(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|COREPACK_NPM_REGISTRY|npm_config_(@[\w.-]+:)?registry"
    r"|GOPROXY|CARGO_REGISTRIES_\w+_INDEX"
)
_URL = re.compile(r"(?P<scheme>https?://)(?:[^/\s]*@)?(?P<rest>[^\s?,|]+)(?:\?[^\s,|]*)?")
_GO_SWITCHES = ("GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE")


def certificate_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The CA settings that name something which this user can read."""
    paths = {name: Path(environ[name]) for name in CA_VARIABLES if name in environ}
    return {name: str(path) for name, path in paths.items() if path.is_absolute() and os.access(path, os.R_OK)}


def index_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's index settings as variables, without any login, for a home folder that has no settings files."""
    home = Path(environ.get("HOME") or Path.home())
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    settings = _pip(environ, home, config) | _uv(environ, config) | _npm(environ, home)
    settings |= _go(config) | _cargo(environ, home) | _normalized(environ)
    indexes = {name: _without_logins(value) for name, value in settings.items() if _INDEX_VARIABLE.fullmatch(name)}
    indexes |= {name: " ".join(settings.get(name, "").split()) for name in ("PIP_TRUSTED_HOST", *_GO_SWITCHES)}
    # These are public keys. To Corepack, an empty value is a setting too.
    keys = {name: environ[name] for name in ("COREPACK_INTEGRITY_KEYS",) if name in environ}
    return {name: value for name, value in indexes.items() if value} | keys


def index_urls(variables: Mapping[str, str]) -> list[str]:
    values = (value for name, value in _normalized(variables).items() if _INDEX_VARIABLE.fullmatch(name))
    return [url["scheme"] + url["rest"] for value in values for url in _URL.finditer(value)]


def index_hosts(variables: Mapping[str, str]) -> tuple[HostRule, ...]:
    rules = []
    for url in index_urls(variables):
        with suppress(ValueError):
            rules.append(HostRule.of_url(url))
    return tuple(rules)


def _normalized(variables: Mapping[str, str]) -> dict[str, str]:
    return {name.lower() if name.startswith("NPM_CONFIG_") else name: value for name, value in variables.items()}


def _without_logins(value: str) -> str:
    words = (word for word in value.split() if _URL.search(word))
    return " ".join(_URL.sub(r"\g<scheme>\g<rest>", word) for word in words)


def _text(path: Path | str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _pip(environ: Mapping[str, str], home: Path, config: Path) -> dict[str, str]:
    files = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", home / ".pip/pip.conf", config / "pip/pip.conf")
    parser = configparser.RawConfigParser(strict=False)
    for file in (*files, environ.get("PIP_CONFIG_FILE", "")):
        with suppress(configparser.Error):
            parser.read_string(_text(file))
    sections = [parser[name] for name in ("global", "install") if name in parser]
    return {f"PIP_{key.upper().replace('-', '_')}": value for section in sections for key, value in section.items()}


def _uv(environ: Mapping[str, str], config: Path) -> dict[str, str]:
    variables: dict[str, str] = {}
    for file in ("/etc/uv/uv.toml", config / "uv/uv.toml", environ.get("UV_CONFIG_FILE", "")):
        # A file that uv itself would reject names no index.
        with suppress(tomllib.TOMLDecodeError, TypeError, KeyError, AttributeError):
            table = tomllib.loads(_text(file))
            table = table.get("pip", {}) | table
            indexes = [index for index in table.get("index", []) if not index.get("explicit")]
            found = {
                "UV_INDEX_URL": str(table.get("index-url", "")),
                "UV_EXTRA_INDEX_URL": " ".join(table.get("extra-index-url", [])),
                "UV_DEFAULT_INDEX": " ".join(index["url"] for index in indexes if index.get("default")),
                "UV_INDEX": " ".join(index["url"] for index in indexes if not index.get("default")),
            }
            variables |= {name: value for name, value in found.items() if value}
    return variables


def _npm(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    text = _text("/etc/npmrc") + "\n" + _text(_normalized(environ).get("npm_config_userconfig") or home / ".npmrc")
    lines = re.findall(r"""^\s*((?:@[\w.-]+:)?registry)\s*=\s*["']?([^\s"']+)""", text, re.MULTILINE)
    return {f"npm_config_{key}": url for key, url in lines}


def _go(config: Path) -> dict[str, str]:
    return dict(re.findall(r"^(GO\w+)=(.*)$", _text(config / "go/env"), re.MULTILINE))


def _cargo(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    with suppress(tomllib.TOMLDecodeError, TypeError, AttributeError):
        table = tomllib.loads(_text(Path(environ.get("CARGO_HOME") or home / ".cargo", "config.toml")))
        indexes = {name: str(entry.get("index", "")) for name, entry in table.get("registries", {}).items()}
        return {f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_INDEX": url for name, url in indexes.items()}
    return {}

"""The package indexes and certificate authorities that the user's own tools are set to."""

import configparser
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bobsled.environments.hosts import HostRule

_CA_VARIABLES = (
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
)
_URL = re.compile(r"(?P<label>[\w-]+=)?(?P<scheme>https?://)(?:[^/\s]*@)?(?P<rest>[^\s?]+)")


def certificate_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The CA settings that name something on this machine."""
    paths = {name: Path(environ[name]) for name in _CA_VARIABLES if name in environ}
    return {name: str(path) for name, path in paths.items() if path.is_absolute() and path.exists()}


def index_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's index settings as variables, without any login, for a home folder that has no settings files."""
    home = Path(environ.get("HOME") or Path.home())
    config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    settings = _pip(environ, home, config) | _uv(environ, config) | _npm(environ, home) | _normalized(environ)
    indexes = {name: _without_logins(value) for name, value in settings.items() if _INDEX_VARIABLE.fullmatch(name)}
    indexes["PIP_TRUSTED_HOST"] = " ".join(settings.get("PIP_TRUSTED_HOST", "").split())
    return {name: value for name, value in indexes.items() if value}


def index_hosts(variables: Mapping[str, str]) -> tuple[HostRule, ...]:
    rules = []
    for name, value in _normalized(variables).items():
        for url in _URL.finditer(value) if _INDEX_VARIABLE.fullmatch(name) else ():
            with suppress(ValueError):
                rules.append(HostRule.of_url(url["scheme"] + url["rest"]))
    return tuple(rules)


def _normalized(variables: Mapping[str, str]) -> dict[str, str]:
    return {name.lower() if name.startswith("NPM_CONFIG_") else name: value for name, value in variables.items()}


def _without_logins(value: str) -> str:
    return " ".join(f"{url['label'] or ''}{url['scheme']}{url['rest']}" for url in _URL.finditer(value))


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

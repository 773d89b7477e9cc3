"""The package registries that a project's own settings name. A token that is written there is never copied."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from bobsled.contracts.workspaces import Registry
from bobsled.onboarding.stacks.folder import Folder, items, table

# A password may start with a dollar sign, so a name with no braces must look like a variable's.
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)[^}]*\}|\$([A-Z_][A-Z0-9_]*)")
# Some services put the token in the path. Without `credential_env`, only the host matters.
_FROM_A_TOKEN = re.compile(r"(?<=/)(?=[^/]*[0-9A-Z])[\w=+%.~-]{16,}(?:/.*)?$")
_ADDRESS = re.compile(r"(?:sparse\+)?(https?://)(?:([^/\s]*)@)?([^\s?#$@{}\"']+)(?:[?#]\S*)?")
Found = Iterator[tuple[object, object]]
"""An address, and the setting that holds its token."""


def registries(folders: Iterable[Folder]) -> list[dict[str, str]]:
    """As `registries` in the config takes them."""
    found: dict[str, dict[str, str]] = {}
    for address, token in (
        item for folder in folders for read in (_npm, _yarn, _python, _cargo) for item in read(folder)
    ):
        if not (parts := _ADDRESS.fullmatch(str(address).strip("\"' "))):
            continue
        host, slash, path = parts[3].partition("/")
        entry = {"url": parts[1] + host + _FROM_A_TOKEN.sub("", slash + path)}
        user, _, password = (parts[2] or "").partition(":")
        if variable := _VARIABLE.fullmatch(str(token or password).strip("\"' ")):
            entry = {"url": parts[1] + parts[3], "credential_env": variable[1] or variable[2]}
            entry |= {"username": unquote(user)} if user and "$" not in unquote(user) and not token else {}
        with suppress(ValueError):
            Registry.model_validate(entry)
            found[entry["url"]] = found.get(entry["url"], {}) | entry
    return list(found.values())


def _npm(folder: Folder) -> Found:
    settings = dict(re.findall(r"^[ \t]*([^#;=\s]+)[ \t]*=[ \t]*(\S+)", folder.text(".npmrc"), re.MULTILINE))
    tokens = {key.removesuffix(":_authToken"): value for key, value in settings.items() if key.endswith(":_authToken")}
    for key, address in settings.items():
        if re.fullmatch(r"(?:@\S+:)?registry", key):
            place = f"//{address.strip('"\'').partition('//')[2].rstrip('/')}/"
            fitting = [prefix for prefix in tokens if place.startswith(f"{prefix.rstrip('/')}/")]
            yield address, tokens[max(fitting, key=len)] if fitting else None


def _yarn(folder: Folder) -> Found:
    settings = folder.yaml(".yarnrc.yml")
    hosts = {key.partition("//")[2].partition("/")[0]: value for key, value in table(settings, "npmRegistries").items()}
    for scope in map(table, (settings, *table(settings, "npmScopes").values())):
        if address := scope.get("npmRegistryServer"):
            host = str(address).partition("//")[2].partition("/")[0]
            yield address, scope.get("npmAuthToken") or table(hosts, host).get("npmAuthToken")
    for address in re.findall(r"""^"?(?:@\S+:)?registry"?[ \t]+(\S+)""", folder.text(".yarnrc"), re.MULTILINE):
        yield address, None


def _python(folder: Folder) -> Found:
    tool = table(folder.toml("pyproject.toml"), "tool")
    sources = [
        *items(tool, "poetry", "source"),
        *items(tool, "pdm", "source"),
        *items(folder.toml("Pipfile"), "source"),
    ]
    for uv in (table(tool, "uv"), folder.toml("uv.toml")):
        sources += items(uv, "index")
        yield from ((address, None) for key in ("index-url", "extra-index-url") for address in items(uv, key))
    yield from ((table(source).get("url"), None) for source in sources)
    for name in folder.matching(r"(?:[^/]*requirements[^/]*|requirements/[^/]*)\.(?:txt|in)"):
        option = r"^[ \t]*(?:-i|--(?:extra-)?index-url)[ \t=]*(\S+)"
        yield from ((address, None) for address in re.findall(option, folder.text(name), re.MULTILINE))


def _cargo(folder: Folder) -> Found:
    settings = folder.toml(".cargo/config.toml")
    for section, key in (("registries", "index"), ("source", "registry")):
        yield from ((table(entry).get(key), None) for entry in table(settings, section).values())

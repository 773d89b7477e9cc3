"""Reads .bobsled/config.yaml: the variables it names, and the settings once those are given."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from bobsled.contracts.config import Check, Config
from bobsled.contracts.names import CONFIG_PATH
from bobsled.errors import InvalidInput
from bobsled.project.yaml_text import Place, YamlText, texts

# BOBSLED_BASE is set by Bobsled when a check runs, so it is left for the check's shell.
_REFERENCE = re.compile(r"\$(\$?)\{(?!BOBSLED_BASE\})([A-Za-z_][A-Za-z0-9_]*)\}")


class UnsetVariable(InvalidInput):
    def __init__(self, name: str, message: str) -> None:
        super().__init__("config", message)
        self.name = name


class ConfigFile:
    def __init__(self, source: bytes, label: str = CONFIG_PATH) -> None:
        self._yaml = YamlText(label, source)

    def variable_names(self) -> frozenset[str]:
        """Every variable that it refers to, or names as a credential or for redaction."""
        found = (reference for _, text in texts(self._yaml.data) for reference in _REFERENCE.findall(text))
        return self.secret_names().union(name for escaped, name in found if not escaped)

    def secret_names(self) -> frozenset[str]:
        """As written, for a caller that cannot load all of it."""
        named = (t for place, t in texts(self._yaml.data) if "credential_env" in place or place[:1] == ("redact",))
        return frozenset(filter(str.isidentifier, named))

    def only(self, *keys: str) -> "ConfigFile":
        """Just these keys, which then need no other's variables."""
        part = copy.copy(self)
        if isinstance(data := self._yaml.data, dict):
            part._yaml = copy.copy(self._yaml)
            part._yaml.data = {key: data[key] for key in keys if key in data}
        return part

    def load(self, variables: Mapping[str, str]) -> Config:
        config = self._yaml.validate(Config, self._expanded(self._yaml.data or {}, (), variables))
        for role, route in config.routes.items():
            for pair in (pair for lineup in (route, *route.by_risk.values()) for pair in lineup.pairs):
                if config.runner(pair.runner) is None:
                    known = ", ".join(config.runner_names())
                    remedy = f"Use one of {known}, or describe it under `runners`."
                    raise self._yaml.error(("routes", role), f"there is no runner named {pair.runner}. {remedy}")
        if config.deploy and config.deploy.runbook not in config.runbooks:
            raise self._yaml.error(("deploy", "runbook"), "there is no such runbook. Describe it under `runbooks`.")
        for name, runbook in config.runbooks.items():
            if runbook.rollback not in (None, *config.runbooks):
                raise self._yaml.error(("runbooks", name, "rollback"), "there is no such runbook. Describe it too.")
            if runbook.environment not in (None, "default", *config.environments):
                problem = "there is no such environment. Describe it under `environments`."
                raise self._yaml.error(("runbooks", name, "environment"), problem)
        return config

    def target_branch(self, variables: Mapping[str, str]) -> str | None:
        """Read on its own, because it says which branch's config is the one that counts."""
        named = self._yaml.data.get("target_branch") if isinstance(self._yaml.data, dict) else None
        return str(self._expanded(named, ("target_branch",), variables)) if named else None

    def unexpanded_arguments(self, check: str) -> tuple[str, ...]:
        """A check's command as it is written, which is how it is recorded: a variable may hold anything."""
        written = self._yaml.data["checks"][check]
        return Check.model_validate(written["run"] if isinstance(written, dict) else written).run

    def as_written(self, key: str) -> Any:
        return (self._yaml.data or {}).get(key, {})

    def locate(self, place: Place, problem: str) -> str:
        """A message about a setting, with its file and line."""
        return self._yaml.error(place, problem).message

    def _expanded(self, data: Any, place: Place, variables: Mapping[str, str]) -> Any:
        def value_of(reference: re.Match[str]) -> str:
            escaped, name = reference.groups()
            if escaped:
                return f"${{{name}}}"
            if name not in variables:
                remedy = f"Export {name} and run the command again, or write $${{{name}}} to keep it as text."
                raise UnsetVariable(name, self.locate(place, f"${{{name}}} is not set. {remedy}"))
            return variables[name]

        if isinstance(data, dict):
            return {key: self._expanded(item, (*place, key), variables) for key, item in data.items()}
        if isinstance(data, list):
            return [self._expanded(item, (*place, index), variables) for index, item in enumerate(data)]
        return _REFERENCE.sub(value_of, data)

"""The config as it is written. No variable is read, so what is made from it is the same on every machine."""

import re
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import ValidationError, WrapValidator
from pydantic_core import InitErrorDetails

from bobsled.contracts.config import Config
from bobsled.contracts.names import CONFIG_PATH, POLICY_DIR
from bobsled.errors import InvalidInput
from bobsled.onboarding.working_copy import WorkingCopy
from bobsled.project.snapshot import Snapshot, snapshot_of_working_copy
from bobsled.project.yaml_text import YamlText

VARIABLE = r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"
_EXPANDED = re.compile(rf"(?<!\$)(?!\$\{{BOBSLED_BASE\}})({VARIABLE})")


def unexpanded_config(snapshot: Snapshot) -> Config:
    """All of it is validated, but only the keys that instructions quote are sure to be there."""
    yaml = YamlText(CONFIG_PATH, snapshot.files.get(CONFIG_PATH, b""))
    return yaml.validate(cast(type[Config], Annotated[Config, WrapValidator(_forgiving_variables)]), yaml.data or {})


def has_config(copy: WorkingCopy) -> bool:
    """Raises if there is one that would not be read from a commit."""
    for name in (POLICY_DIR, CONFIG_PATH):
        if (copy.root / name).is_symlink():
            raise InvalidInput(
                "config", f"{name} is a link, and policy is not read through one. Replace it with a copy."
            )
    if not copy.exists(CONFIG_PATH) and copy.exists(misnamed := f"{POLICY_DIR}/config.yml"):
        raise InvalidInput("config", f"Bobsled does not read {misnamed}. Rename it to {CONFIG_PATH}.")
    return copy.exists(CONFIG_PATH)


def working_config(root: Path) -> Config:
    return unexpanded_config(snapshot_of_working_copy(root))


def _forgiving_variables(data: Any, validate: Callable[[Any], Config]) -> Config:
    try:
        return validate(data)
    except ValidationError as error:
        if faults := [item for item in error.errors() if not _awaits_a_value(item["type"], item["input"])]:
            raise ValidationError.from_exception_data(error.title, cast(list[InitErrorDetails], faults)) from None
    quoted = _only(data, "env", "setup", "risk")
    for key, fields in (("checks", ("run", "cwd", "paths")), ("runbooks", ("command",))):
        entries = data[key] if isinstance(data.get(key), dict) else {}
        quoted[key] = {name: _only(entry, *fields) for name, entry in entries.items()}
    return validate(quoted)


def _awaits_a_value(fault: str, given: object) -> bool:
    return fault != "extra_forbidden" and isinstance(given, str) and bool(_EXPANDED.search(given))


def _only(value: Any, *keys: str) -> Any:
    return {key: value[key] for key in keys if key in value} if isinstance(value, dict) else value


def shell_words(words: Iterable[str]) -> str:
    """For a shell, which then fills in each `${NAME}` as Bobsled would."""

    def quoted(word: str) -> str:
        pieces = enumerate(_EXPANDED.split(word))
        return "".join(f'"{p}"' if n % 2 else shlex.quote(p.replace("$${", "${")) for n, p in pieces if p) or "''"

    return " ".join(map(quoted, words))

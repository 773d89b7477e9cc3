"""The policy cases that Bobsled ships, and a repository's own."""

from importlib.resources import files

from bobsled.contracts.cases import PolicyCase
from bobsled.project.snapshot import POLICY_CASES, Snapshot
from bobsled.project.yaml_text import YamlText


def _read(name: str, source: bytes) -> dict[str, PolicyCase]:
    yaml = YamlText(name, source)
    cases: dict[str, PolicyCase] = {}
    for position, case in enumerate(yaml.validate(tuple[PolicyCase, ...], yaml.data or [])):
        if cases.setdefault(case.name, case) is not case:
            raise yaml.error((position, "name"), "two cases have this name. Rename one.")
    return cases


def policy_cases(snapshot: Snapshot) -> tuple[list[PolicyCase], list[PolicyCase]]:
    """The shipped cases that the repository has not replaced, and its own."""
    own = {name: case for path in POLICY_CASES for name, case in _read(path, snapshot.files.get(path, b"")).items()}
    shipped = _read("policy_cases.yaml", (files("bobsled.project") / "policy_cases.yaml").read_bytes())
    return [case for name, case in shipped.items() if name not in own], list(own.values())

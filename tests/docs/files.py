"""Loads the files that the manual shows, each with the product's own loader."""

import json

from bobsled.contracts.cases import PolicyCase
from bobsled.contracts.suites import WrittenSuite
from bobsled.contracts.tasks import TaskGraph
from bobsled.onboarding.interview import answers_in
from bobsled.project.bands import load_bands
from bobsled.project.config_file import ConfigFile
from bobsled.project.snapshot import Snapshot
from bobsled.project.yaml_text import YamlText


def _config(source):
    file = ConfigFile(source)
    file.load(dict.fromkeys(file.variable_names(), "value"))


def _shaped_as(shape):
    return lambda source: (yaml := YamlText("the example", source)).validate(shape, yaml.data)


_YAML_KINDS = {
    "bands": load_bands,
    "tasks": _shaped_as(WrittenSuite),
    "builder": lambda source: answers_in("the example", source),
    "id": _shaped_as(TaskGraph),
    "name": _shaped_as(tuple[PolicyCase, ...]),
}


def kind_of(text):
    """A key that only one kind of file has at its top says which it is. Any other is a config."""
    data = YamlText("the example", text.encode()).data
    keys = data[0] if isinstance(data, list) else data
    return next((key for key in _YAML_KINDS if key in keys), "config")


def load_yaml(text):
    _YAML_KINDS.get(kind_of(text), _config)(text.encode())


def load_policy(text):
    assert Snapshot({".bobsled/policies/example.md": text.encode()}, "working_copy").policies


def load_json(text):
    try:
        json.loads(text)
    except ValueError:
        for line in text.splitlines():
            json.loads(line)


LOADERS = {"yaml": load_yaml, "yml": load_yaml, "markdown": load_policy, "json": load_json}

"""The JSON Schemas agree with the loader."""

import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from bobsled.errors import InvalidInput
from bobsled.onboarding.schemas import schemas
from bobsled.project.bands import load_bands
from bobsled.project.config_file import ConfigFile
from bobsled.project.snapshot import Snapshot
from tests.docs.files import kind_of

ROOT = Path(__file__).resolve().parents[2]
VARIABLES = {"N": "3", "URL": "http://localhost", "MODE": "clone", "FLAG": "true"}


@pytest.fixture(scope="module")
def fits():
    made = schemas()
    for schema in made.values():
        Draft202012Validator.check_schema(schema)
    return lambda name, text: Draft202012Validator(made[f"{name}.schema.json"]).is_valid(YAML(typ="safe").load(text))


def loads(load):
    try:
        load()
    except InvalidInput:
        return False
    return True


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("", True),
        ("setup: npm ci\nredact: TOKEN\nroles: {engineer: a@example.com}", True),
        ("setup: [npm ci, [sleep, 5]]\nenv: {CI: true, N: 1.5, GONE: }", True),
        ("checks: {a: make, b: [make, b], c: {run: make c, paths: src, retries: '2', cwd: }, d: }", True),
        ("budgets:\nroutes: {build: , default: {runner: claude, model: 4.10}}", True),
        ("budgets: {change_usd: '${N}', day_tokens: 1_000}\nregistries: [{url: '${URL}'}]", True),
        ("environments: {default: {workspace: '${MODE}', allow_native: '${FLAG}'}, b: {allow_native: yes}}", True),
        ("runners: {claude: {executable: c}, codex: , own: {kind: command, command: agent}}", True),
        ("chekcs: {}", False),
        ("checks: {a: {run: make, dir: web}}", False),
        ("checks: {a: {cwd: web}}", False),
        ("checks: {a: []}", False),
        ("routes: {biuld: {runner: claude, model: opus}}", False),
        ("routes: {build: claude}", False),
        ("runners: {own: {executable: agent}}", False),
        ("env: {not a name: x}", False),
        ("budgets: {change_usd: lots}", False),
        ("budgets: {max_parallel: 0}", False),
        ("landing: gitlab", False),
        ("registries: https://example.com", False),
    ],
)
def test_config(fits, text, valid):
    assert (fits("config", text), loads(lambda: ConfigFile(text.encode()).load(VARIABLES))) == (valid, valid)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("owner: a@example.com\nroles: build\npaths: [src]\nrule: {no_secrets: on, max_changed_files: }", True),
        ("rule: {max_changed_files: '${N}'}", False),
        ("rule: {no_secret: true}", False),
        ("roles: builder", False),
    ],
)
def test_policy(fits, text, valid):
    snapshot = Snapshot({".bobsled/policies/a.yaml": text.encode()}, "working_copy")
    assert (fits("policy", text), loads(lambda: snapshot.policies)) == (valid, valid)


@pytest.mark.parametrize(
    ("band", "valid"),
    [
        ("{metric: p95, rule: fixed, max: 2, tiers: propose}", True),
        ("{metric: p95, tiers: {diagnose: 1, runbook: '4'}, runbook: rollback, budget: {diagnosis_usd: 1}}", True),
        ("{metrik: p95}", False),
        ("{metric: p95, tiers: page}", False),
        ("{metric: p95, tiers: {page: 1}}", False),
        ("{metric: p95, baseline: '${N}'}", False),
    ],
)
def test_bands(fits, band, valid):
    text = f"bands: {{slow: {band}}}"
    assert (fits("bands", text), loads(lambda: load_bands(text.encode()))) == (valid, valid)


def test_the_manuals_examples_fit(fits):
    manual = "".join(page.read_text() for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")))
    files = re.findall(r"^```ya?ml\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    shown = {kind: [text for text in files if kind_of(text) == kind] for kind in ("config", "bands")}
    shown["policy"] = re.findall(r"^```markdown\n---\n(.*?)^---", manual, re.DOTALL | re.MULTILINE)
    for name, examples in shown.items():
        assert examples
        assert [example for example in examples if not fits(name, example)] == []


def test_an_answer_is_whole_or_a_question(fits):
    answers = ("summary: Done.", "question: Which?", "needs_paths: [a]")
    assert [fits("output-build", answer) for answer in answers] == [True, True, False]

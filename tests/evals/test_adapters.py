"""The suite that `bobsled eval adapters` runs, on the pinned CLIs and the reference runner."""

from itertools import product
from pathlib import Path

import pytest

from bobsled.contracts.config import Runner
from bobsled.contracts.runners import CaseResult
from bobsled.evals.adapters import CASES, run_suite
from tests.files.sweeps import sample
from tests.support.clis import CLIS, pinned_cli
from tests.support.scripted_model import ScriptedModel
from tests.support.sites import Yard, write_program


def suite(yard: Yard, runner: Runner, *only: str) -> list[CaseResult]:
    return list(run_suite({"mine": runner}, yard.path, yard.data_home / "work/suite", yard.context, only))


@pytest.mark.parametrize(("kind", "case"), sample(product([*CLIS, "command"], CASES), 32))
def test_the_contract_is_kept(yard: Yard, cli_cache: None, kind: str, case: str):
    runner = (
        Runner(kind=kind, command=("unused",)) if kind == "command" else Runner(kind=kind, executable=pinned_cli(kind))
    )
    [result] = suite(yard, runner, case)
    assert (result.runner, result.case, result.outcome) == ("mine", case, "passed"), result.detail
    assert "unknown" not in result.detail
    assert "untested" not in result.detail


def test_a_cli_that_only_claims_success_fails_every_case(yard: Yard):
    said = '{"type": "result", "session_id": "s", "structured_output": {"summary": "Done."}}'
    program = write_program(yard.root / "boaster", f"echo '{said}'")
    results = suite(yard, Runner(kind="claude", executable=str(program)))
    assert [(result.case, result.outcome) for result in results] == [(case, "failed") for case in CASES]


def test_the_users_own_key_and_provider_are_not_used(yard: Yard, model: ScriptedModel):
    [result] = suite(yard, Runner.model_validate(model.runner("claude")), "start")
    assert (result.outcome, model.requests) == ("passed", [])
    assert list((yard.data_home / "work/suite").iterdir()) == []


def test_a_missing_cli_is_skipped_with_the_remedy(yard: Yard, tmp_path: Path):
    [result] = suite(yard, Runner(kind="codex", executable=str(tmp_path / "absent")))
    assert result.outcome == "skipped"
    assert "npm install -g @openai/codex" in result.detail

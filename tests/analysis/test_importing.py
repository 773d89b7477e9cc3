"""Tables as people save them, and the formats of other tools."""

import io
import json
import subprocess
from pathlib import Path

import pandas
import pytest

from bobsled.errors import InvalidInput
from bobsled.evals.importing.results import read_results, require_no_conflict
from tests.support.programs import require

INSPECT = Path(__file__).parents[2] / ".tools/inspect/bin/python"
HEADER = "runner,model,task,resolved,cost_usd\n"
CLEAN = f"{HEADER}a,org/m,1,1,0.25\na,org/m,2,,\na,org/m,3,0,2.375\n"
FRAME = pandas.read_csv(io.StringIO(CLEAN))


def read(folder, content, name="results.csv", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_results(folder / name, "s", **options)[0]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Results, May\n\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        " Task ,Cost (USD),Runner,Model,Resolved,Notes\n3,$2.375,a,org/m,No,x\n2,n/a,a,org/m\n1, .25 ,a,org/m,TRUE,\n",
        CLEAN.replace("a,org/m,3", f"{HEADER}a,org/m,3"),
        FRAME.to_csv(),
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_json(orient="records", indent=2),
        FRAME.to_parquet(),
    ],
    ids=range(10),
)
def test_every_spelling_gives_the_same_results(tmp_path, content):
    found = sorted(read(tmp_path, content), key=lambda result: result.task)
    assert [(r.task, r.resolved, r.cost_usd) for r in found] == [
        ("1", True, 0.25),
        ("2", False, None),
        ("3", False, 2.375),
    ]
    assert set(found) == set(read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no scored results"),
        ("runner,model,task\na,m,1\n", "no column resolved"),
        (CLEAN + "a,m,4,maybe,1\n", "line 5: resolved is 'maybe'"),
        (CLEAN + "a,m,4,1,-1\n", "line 5: cost_usd is '-1'"),
        (CLEAN + 'a,m,4,1,"1,234"\n', "could be 1.234 or 1234"),
        (CLEAN + "a,m,4,1,0,25\n", "line 5: it has 6 cells"),
        (CLEAN + "a,,4,1,1\n", "line 5: model is empty"),
        (CLEAN + "A,org/m,4,1,1\n", "both a/org/m and A/org/m"),
        (CLEAN + 'a,"m,4,1,1\n', "Check its quotes"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ('{"runner": "a"}\n{"runner"\n', "not JSON"),
        (FRAME.to_parquet()[:100], "Parquet"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_surely_is_refused(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, content)


def test_repeats_are_kept_and_another_run_must_be_named(tmp_path):
    first = read(tmp_path, f"{HEADER}a,m,1,1,\na,m,1,0,\na,m,1,1,\n")
    assert len({result.id for result in first}) == 3
    assert set(read(tmp_path, f"{HEADER}a,m,1,0,\na,m,1,1,\na,m,1,1,\n")) == set(first)
    known, second = {result.id for result in first}, f"{HEADER}a,m,1,0,\na,m,1,0,\n"
    with pytest.raises(InvalidInput, match="--run-id"):
        require_no_conflict(read(tmp_path, second), known)
    require_no_conflict(read(tmp_path, second, run_id="again"), known)


def test_the_openhands_index_has_no_free_tasks_and_one_benchmark_to_a_suite(tmp_path):
    (folder := tmp_path / "GPT-5/instance_results").mkdir(parents=True)
    (folder.parent / "metadata.json").write_text('{"agent_name": "Gemini CLI", "model": "GPT-5"}')
    (folder / "swe-bench.json").write_text('{"o__r-x-1": {"resolved": null, "cost": 0}}')
    ((found,), _) = read_results(tmp_path, "s")
    assert (found.runner, found.model, found.repo, found.cost_usd) == ("gemini-cli", "gpt-5", "o/r-x", None)
    (folder / "gaia.json").write_text("{}")
    with pytest.raises(InvalidInput, match="gaia, swe-bench"):
        read_results(tmp_path, "s")


def test_bc_bench_experiments_are_variants(tmp_path):
    run = {"agent_name": "GitHub Copilot", "model": "m", "github_run_id": "7", "instance_results": {"t": True}}
    lines = (run | {"experiment": e} for e in (None, {"mcp_servers": ["altool"], "custom_instructions": False}))
    found = read(tmp_path, "\n".join(map(json.dumps, lines)), "runs.jsonl")
    assert [(r.runner, r.run_id, r.variant) for r in found] == [
        ("copilot", "7", "default"),
        ("copilot", "7", "altool-mcp"),
    ]


def test_logs_written_by_the_real_inspect(tmp_path):
    require(INSPECT.exists(), "Inspect", "make .tools/inspect/installed")
    script = Path(__file__).with_name("inspect_logs.py")
    subprocess.run([INSPECT, script, tmp_path, "4", "2", "eval", "json"], check=True, cwd=tmp_path)
    for log_format in ("eval", "json"):
        found, unscored = read_results(tmp_path / log_format, "s")
        assert sorted((r.task, r.resolved) for r in found) == sorted([(f"agree/q{n}", n > 0) for n in range(4)] * 2)
        assert {(r.model, r.simulated, r.input_tokens, unscored) for r in found} == {("mockllm/model", True, 7, 0)}
    log = json.loads(next((tmp_path / "json").iterdir()).read_text())
    log["samples"][0]["error"] = {"message": "The sandbox did not start."}
    assert len(read(tmp_path, json.dumps(log), "failed.json")) == 7

"""Tables as people save them, and the formats of other tools."""

import io
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pandas
import pytest

from bobsled.engine.evals import results as keeping
from bobsled.engine.store import Store
from bobsled.errors import InvalidInput
from bobsled.evals.importing.results import read_results, require_no_conflict
from tests.support.programs import require

INSPECT = Path(__file__).parents[2] / ".tools/inspect/bin/python"
COLUMNS = "runner,model,task,resolved"
HEADER = f"{COLUMNS},cost_usd\n"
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
        " Task ,Cost (USD),Runner,Model,Resolved,Notes\n3,$2.375,a,org/m,No,x\n2,n/a,a,org/m\n1, .25 ,a,org/m,TRUE\n",
        "[Draft] Eval results\n" + CLEAN,
        CLEAN + "#a,org/m,4,1,1\n# rerun, later\n",
        CLEAN.replace("cost_usd", "Cost ($)"),
        CLEAN.replace("a,org/m,3", f"{HEADER}a,org/m,3"),
        FRAME.to_csv(),
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_json(orient="records", indent=2),
        FRAME.to_parquet(),
    ],
    ids=range(13),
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
        (CLEAN + "a,org/m,4", "line 5: it has 3 cells"),
        (CLEAN + "a,org/m,4,1", "line 5: it has 4 cells"),
        (FRAME.to_json(orient="records", lines=True) + '{"runner":"a","model":"m","task":4}', "line 4: it has no res"),
        (CLEAN + "a,m,T1,1,1\nb,m,t1,1,1\n", "both T1 and t1"),
        (CLEAN + "#REF!,m,4,1,1\n", "line 5: it starts with '#REF!'"),
        ("task,runner,model,resolved\nt1,a,m,1\n#t2,a,m,1\n", "may be a comment"),
        (f"{COLUMNS},repo\na,m,1,1,alpha\na,m,1,0,beta\n", "task 1 would be in both alpha and beta"),
        (f"{COLUMNS},run_id,cost_usd\na,m,1,1,r,1\na,m,1,1,r,9\n", "twice, with cost_usd 1 and 9"),
        (f"{COLUMNS},input_tokens\na,m,1,1,12.000\n", "could be 12.000 or 12000"),
        ("runner;model;task;resolved;seconds\na;m;1;1;1.200\n", "could be 1.200 or 1200"),
        (f"{COLUMNS},Simulation?\na,m,1,1,yes\n", "name it simulated"),
    ],
    ids=range(23),
)
def test_what_cannot_be_read_surely_is_refused(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, content)


def test_repeats_are_kept_and_another_run_must_be_named(tmp_path):
    first = read(tmp_path, f"{HEADER}a,m,1,1,\na,m,1,0,\na,m,1,1,\n")
    assert len({result.id for result in first}) == 3
    assert set(read(tmp_path, f"{HEADER}a,m,1,0,\na,m,1,1,\na,m,1,1,\n")) == set(first)
    known, second = first, f"{HEADER}a,m,1,0,\na,m,1,0,\n"
    with pytest.raises(InvalidInput, match="--run-id"):
        require_no_conflict("s", read(tmp_path, second), known)
    require_no_conflict("s", read(tmp_path, second, run_id="again"), known)


def test_decimal_commas_make_points_thousands(tmp_path):
    header = "runner;model;task;resolved;cost_usd;seconds;input_tokens\n"
    (found,) = read(tmp_path, f"{header}a;m;1;1;0,25;1.200;12.000\n")
    assert (found.cost_usd, found.seconds, found.input_tokens) == (0.25, 1200, 12000)
    (found,) = read(tmp_path, f"{header}a;m;1;1;0.25;1.200;1.200.000\n")
    assert (found.cost_usd, found.seconds, found.input_tokens) == (0.25, 1.2, 1_200_000)


def test_an_accent_is_the_same_however_it_is_encoded(tmp_path):
    assert {r.task for r in read(tmp_path, f"{COLUMNS}\na,m,caf\u00e9,1\nb,m,cafe\u0301,1\n")} == {"caf\u00e9"}


def test_tasks_may_all_start_with_a_hash(tmp_path):
    assert [r.task for r in read(tmp_path, "task,runner,model,resolved\n#1,a,m,1\n#2,a,m,1\n")] == ["#1", "#2"]


def test_whole_numbers_name_the_same_run_in_every_format(tmp_path):
    frame = FRAME.assign(run_id=[7, 7, None], benchmark_version=1.0)
    assert set(read(tmp_path, frame.to_csv())) == set(read(tmp_path, frame.to_parquet()))


def test_a_folder_counts_a_table_once_and_keeps_repeats(tmp_path):
    once = read(tmp_path, CLEAN)
    FRAME.to_parquet(tmp_path / "results.parquet")
    assert read_results(tmp_path, "s").results == once
    FRAME.assign(cost_usd=3).to_csv(tmp_path / "second.csv")
    assert len(read_results(tmp_path, "s").results) == 6
    FRAME[:2].to_csv(tmp_path / "backup.csv")
    with pytest.raises(InvalidInput, match=r"same runs as .*backup\.csv"):
        read_results(tmp_path, "s")


@pytest.mark.parametrize(
    ("row", "message"),
    [("A,M,t1,1,x", "both a/m and A/M"), ("b,m,T1,1,x", "both t1 and T1"), ("a,m,t1,1,y", "in both x and y")],
)
def test_names_must_agree_with_the_suite(tmp_path, row, message):
    known = read(tmp_path, f"{COLUMNS},repo\na,m,t1,1,x\n")
    require_no_conflict("s", read(tmp_path, f"{COLUMNS},repo\nb,m,t1,1,\nc,m,t1,1,X\n"), known)
    with pytest.raises(InvalidInput, match=message):
        require_no_conflict("s", read(tmp_path, f"{COLUMNS},repo\n{row}\n"), known)


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_empty_outcomes_and_ignored_columns_are_reported(tmp_path, save):
    getattr(FRAME.assign(**{"Version": 2, "Is simulated": "yes"}), save)(tmp_path / "results", index=True)
    reading = read_results(tmp_path / "results", "s")
    assert (reading.empty_outcomes, reading.ignored_columns) == (1, ["Version"])
    assert all(result.simulated for result in reading.results)


def test_inspect_settings_and_steps_are_variants(tmp_path):
    def variant(steps=(), **config):
        log = {
            "eval": {"model": "m", "task": "t", "task_id": "r"},
            "plan": {"steps": [*steps, {"solver": "generate", "params": {"tool_calls": "loop"}}], "config": config},
            "samples": [{"id": 1, "epoch": 1, "scores": {"includes": {"value": "C"}}}],
        }
        return read(tmp_path, json.dumps(log), "log.json")[0].variant

    assert variant(max_connections=4, max_retries=2, timeout=60, seed=1) is variant() is None
    assert variant(reasoning_effort="high") == "reasoning_effort=high"
    texts = ("Be terse.\nVery.", "Be kind.")
    by_step = [variant([{"solver": "system_message", "params": {"template": text}}]) for text in texts]
    assert len({None, *by_step, *(variant(system_message=text) for text in texts)}) == 5


def test_the_openhands_index_has_no_free_tasks_and_one_benchmark_to_a_suite(tmp_path):
    (folder := tmp_path / "GPT-5/instance_results").mkdir(parents=True)
    (folder.parent / "metadata.json").write_text('{"agent_name": "Gemini CLI", "model": "GPT-5"}')
    (folder / "swe-bench.json").write_text('{"o__r-x-1": {"resolved": null, "cost": 0}}')
    (found,) = read_results(tmp_path, "s").results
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
        found, unscored, *_ = read_results(tmp_path / log_format, "s")
        assert sorted((r.task, r.resolved) for r in found) == sorted([(f"agree/q{n}", n > 0) for n in range(4)] * 2)
        assert {(r.model, r.simulated, r.input_tokens, unscored) for r in found} == {("mockllm/model", True, 7, 0)}
    log = json.loads(next((tmp_path / "json").iterdir()).read_text())
    log["samples"][0]["error"] = {"message": "The sandbox did not start."}
    assert len(read(tmp_path, json.dumps(log), "failed.json")) == 7


def test_the_command_says_what_it_passed_over_and_checks_the_suite(world):
    (table := world.root / "results.csv").write_text(f"{COLUMNS},Version\na,m,1,,2\n")
    said = world.run("eval", "import", table, "--suite", "s").stdout
    assert "for an empty outcome: 1." in said
    assert "Columns ignored: Version." in said
    table.write_text(f"{COLUMNS}\nA,M,2,1\n")
    assert "both a/m and A/M" in world.error("eval", "import", table, "--suite", "s", status=2)["message"]


def test_two_imports_at_once_cannot_contradict_each_other(tmp_path, monkeypatch):
    both_checked, store = threading.Barrier(2), Store(tmp_path)

    def check_then_linger(*given):
        require_no_conflict(*given)
        with suppress(threading.BrokenBarrierError):
            both_checked.wait(0.5)

    monkeypatch.setattr(keeping, "require_no_conflict", check_then_linger)
    batches = [read(tmp_path, f"{COLUMNS}\na,m,t1,{resolved}\n") for resolved in (0, 1)]
    with closing(store.ledger), ThreadPoolExecutor(2) as pool:
        imports = [pool.submit(keeping.record_import, store, batch[0].suite, batch) for batch in batches]
        assert sorted(getattr(done.exception(), "code", "") for done in imports) == ["", "conflicting_results"]

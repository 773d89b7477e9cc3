"""Running suites. Every agent and model here is scripted."""

import subprocess
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy.stats import binom

from bobsled.client.transport import Client
from bobsled.evals.forecast import detectable_gap
from tests.support.history import SOLVE, journal, results, with_fixes, written_suite
from tests.support.real_clis import MODELS, use_real_clis
from tests.support.scripted_model import Answer, Edit, Fail, Write
from tests.support.world import BOBSLED, until

WRONG = {"output": {"markdown": "No idea."}}


def start(world, *arguments):
    argv = [BOBSLED, "eval", "run", *map(str, arguments)]
    return subprocess.Popen(argv, cwd=world.repo, env=world.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def latest_run(world):
    return Client(world.home).call("eval_suites")["runs"][0]


def test_an_agent_sees_no_fix_no_hidden_test_and_no_later_history_and_cannot_edit_its_way_past_them(world):
    with_fixes(world, "one", "two")
    world.bob("eval", "mine", "--suite", "s")
    everything = "git log --all --format=%s; git cat-file --batch-all-objects --batch | grep -a marker"
    world.script(
        build=[
            {"asked": "good", "sh": f"{everything}; {SOLVE}", "model": "good-2", "cost": 0.5},
            {"asked": "cheat", "sh": "echo 'exit 0' > run.sh; echo true > tests/one.sh", "model": None},
            {"asked": "idle", "sh": ""},
        ]
    )
    refs = world.git("for-each-ref"), world.git("count-objects")
    pairs = [f"--pair=maker/{model}" for model in ("good", "cheat", "idle")]
    assert world.bob("eval", "run", "s", *pairs)["state"] == "completed"
    rows = results(world, "distinct requested_model, model, model_confirmed, resolved, checks_passed, simulated")
    assert [tuple(row.values()) for row in rows] == [
        ("cheat", "cheat", False, False, True, True),
        ("good", "good-2", True, True, True, True),
        ("idle", "idle", True, False, None, True),
    ]
    digests = [row["transcript"] for row in results(world) if row["resolved"]]
    first, second = sorted(((world.home / "files" / d[:2] / d).read_text() for d in digests), key=len)
    assert ("The repository" in first, "marker" in first, "Fix what" in first + second) == (True, False, False)
    assert ("hidden-marker-one" in second, "marker-two" in second) == (True, False)
    assert len(world.sql("select * from receipts where attempt_id is not null and simulated")) == 10
    assert (world.git("for-each-ref"), world.git("count-objects")) == refs

    again = world.run("eval", "run", "s", *pairs)
    assert ("0 tries to run" in again.stderr, "simulated" in again.stdout) == (True, True)
    assert (len(journal(world, "started")), list((world.home / "work").iterdir())) == (6, [])
    assert Client(world.home).call("eval_suites")["suites"] == [
        {"name": "s", "role": "build", "tasks": 2, "repository": str(world.repo)}
    ]


def test_a_mined_suite_runs_through_a_real_cli_and_a_spent_quota_pauses_it(world, model):
    use_real_clis(world, model, build="codex")
    with_fixes(world, "one")
    world.bob("eval", "mine", "--suite", "s")
    fix = (Edit("src/one.sh", "echo wrong", "echo one"), Answer({"summary": "Fixed."}))
    model.script(MODELS["codex"], *fix, served_as="gpt-5.4")
    assert world.bob("eval", "run", "s")["estimate"]["cost_usd"] > 0
    (row,) = results(world)
    assert (row["model"], row["resolved"], row["simulated"], row["input_tokens"] > 0) == ("gpt-5.4", True, True, True)

    model.script(MODELS["codex"], Write("src/half.sh", "\n"), Fail(429, headers={"retry-after": "7200"}))
    paused = world.bob("eval", "run", "s", "--repeats", "2", status=3)
    assert (paused["state"], len(results(world)), len(journal(world, "void"))) == ("paused", 1, 1)
    until_text = next(r["paused"]["until"] for r in world.bob("runners")["runners"] if r["name"] == "codex")
    assert datetime.fromisoformat(until_text) > datetime.now(UTC) + timedelta(hours=1)
    assert world.error("eval", "run", "s", status=3)["code"] == "eval_running"
    assert world.bob("eval", "run", "s", "--stop")["state"] == "stopped"


def test_a_run_goes_on_by_itself_when_a_quota_resets(world, model):
    use_real_clis(world, model, default="codex")
    suite = written_suite(world.register(), 1)
    # The CLI retries by itself, so the provider refuses until Bobsled has paused.
    serve, model.reply_to = model.reply_to, lambda _: Fail(429, headers={"retry-after": "3"})
    model.script(MODELS["codex"], Answer({"markdown": "hello"}))
    with start(world, suite) as command:
        try:
            until(lambda: any(run["state"] == "paused" for run in Client(world.home).call("eval_suites")["runs"]))
        finally:
            model.reply_to = serve
    assert (command.returncode, results(world, "resolved")) == (0, [{"resolved": True}])


def test_after_a_kill_finished_work_is_collected_and_not_paid_for_again(world):
    with_fixes(world, "one", environments={"default": {"execution": "native", "allow_native": True}})
    calls, hold, held = (world.root / name for name in ("calls", "hold", "held"))
    waits = f"while [ -e {hold} ]; do touch {held}; sleep 0.1; done; sh run.sh"
    world.configure(checks={"test": ["sh", "-c", waits]})
    world.bob("eval", "mine", "--suite", "s")
    slow = f"echo slow >> {calls}; while [ -e {hold} ]; do sleep 0.1; done"
    world.script(build=[{"sh": f"echo quick >> {calls}; {SOLVE}", "cost": 1}, {"asked": "slow", "sh": slow}])
    hold.touch()
    arguments = ("s", "--pair=maker/quick", "--pair=maker/slow")
    with start(world, *arguments) as command:
        until(lambda: held.exists() and "slow" in calls.read_text())
        command.kill()
    assert latest_run(world)["state"] == "running"
    world.crash()
    hold.unlink()
    assert world.bob("eval", "run", "s", "--follow", status=1)["state"] == "interrupted"

    ran = world.bob("eval", "run", *arguments)
    assert ([arm["resolved"] for arm in ran["arms"]], ran["done"], ran["cost_usd"]) == ([1, 0], 2, 1)
    assert sorted(calls.read_text().split()) == ["quick", "slow", "slow"]
    assert [row["model"] for row in journal(world, "void")] == ["slow"]


def test_stopping_the_control_plane_ends_the_run_and_blames_no_model(world):
    suite = written_suite(world.register(), 3)
    world.script(design_spec={"sh": "sleep 60"})
    with start(world, suite) as command:
        until(lambda: len(list(world.home.glob("work/*/agent/run/transcript.jsonl"))) == 2)
        assert world.bob("stop")["interrupted"] == ["the eval docs"]
    assert (command.returncode, until(lambda: not world.planes())) == (1, True)
    assert (latest_run(world)["state"], results(world), len(journal(world, "void"))) == ("interrupted", [], 2)


def test_work_whose_checks_cannot_run_is_no_result_and_is_graded_later_without_a_new_call(world):
    calls, broken = world.root / "calls", world.root / "broken"
    native = {"default": {"execution": "native", "allow_native": True}}
    with_fixes(world, "one", environments=native, setup=[["sh", "-c", f"[ ! -e {broken} ]"]])
    world.bob("eval", "mine", "--suite", "s")
    world.script(build={"sh": f"echo call >> {calls}; touch {broken}; {SOLVE}"})
    assert (world.bob("eval", "run", "s", status=1)["state"], results(world)) == ("incomplete", [])
    broken.unlink()
    assert (world.bob("eval", "run", "s")["arms"][0]["resolved"], calls.read_text()) == (1, "call\n")


def test_a_budget_stops_the_run_and_a_higher_one_goes_on(world):
    suite = written_suite(world.register(), 4)
    world.script(design_spec={"cost": 1})
    estimate = world.bob("eval", "run", suite, "--estimate")
    assert (estimate["to_run"], estimate["detectable_gap"], journal(world, "started")) == (4, None, [])
    stopped = world.bob("eval", "run", suite, "--budget", "2.5", status=3)
    assert (stopped["state"], stopped["done"], stopped["cost_usd"]) == ("budget", 2, 2)
    ran = world.bob("eval", "run", suite, "--budget", "4")
    assert (ran["estimate"]["cost_usd"], ran["done"], len(journal(world, "started"))) == (2, 4, 4)
    for bad in (("--budget", "-1"), ("--pair", "nobody/x"), ("--pair", "maker"), ("--race",), ("--prompt", "no.md")):
        world.error("eval", "run", "docs", *bad, status=2)


def test_a_run_draws_on_the_days_dollars_unless_a_person_gives_it_a_budget(world):
    suite = written_suite(world.register(budgets={"day_usd": 2.5}), 3)
    world.script(design_spec={"cost": 1})
    stopped = world.bob("eval", "run", suite, status=3)
    assert (stopped["done"], "day_usd, $2.50" in stopped["message"]) == (2, True)
    (listed,) = world.bob("eval", "list")["suites"]
    assert (listed["name"], listed["tasks"], listed["results"], listed["run"]["state"]) == ("docs", 3, 2, "budget")
    ran = world.run("eval", "run", suite, "--budget", "3")
    assert (ran.returncode, "Only $0.50 is left of today's budget" in ran.stderr) == (0, True)
    assert "day_usd" in world.bob("wait", world.bob("new", "One more")["id"], status=3)["blocked"]["message"]


def test_a_runner_that_breaks_gets_no_result_and_is_soon_left_alone(world):
    world.config["runners"]["broken"] = {"kind": "command", "command": ["false"], "simulated": True}
    suite = written_suite(world.register(), 5)
    world.script(design_spec={"asked": "mute", "output": {}})
    ran = world.bob("eval", "run", suite, "--pair=broken/x", "--pair=maker/mute", "--jobs=1", status=1)
    assert (ran["state"], len(ran["no_result"]), len(journal(world, "void"))) == ("incomplete", 5, 3)
    assert [(arm["runs"], arm["resolved"]) for arm in ran["arms"]] == [(0, 0), (5, 0)]


def test_prompts_are_told_apart_even_when_a_file_is_edited_under_its_name(world):
    suite, terse = written_suite(world.register(), 1), world.root / "terse.md"
    world.script(design_spec=WRONG | {"when": "Be terse"})
    terse.write_text("Be terse.")
    world.bob("eval", "run", suite, "--prompt", "current", "--prompt", terse)
    assert "own prompt" in world.error("eval", "run", suite, "--prompt", f"current={terse}", status=2)["message"]
    terse.write_text("Be brief.")
    world.bob("eval", "run", suite, "--prompt", "current", "--prompt", terse)
    first, edited, current = results(world, "prompt, resolved, prompt_digest")
    assert (first["prompt"], edited["prompt"][:6], current["prompt"]) == ("terse", "terse@", None)
    assert (first["resolved"], edited["resolved"], current["resolved"]) == (False, True, True)


def test_a_race_drops_a_clear_loser_and_a_resumed_one_spends_nothing(world):
    suite = written_suite(world.register(), 40)
    world.script(design_spec=WRONG | {"asked": "bad"})
    arguments = ("eval", "run", suite, "--pair=maker/good", "--pair=maker/bad", "--race")
    ran = world.bob(*arguments)
    assert (ran["race"]["winner"], ran["state"], ran["done"] < 24) == ("maker/good", "completed", True)
    assert (world.bob(*arguments)["race"], len(journal(world, "started"))) == (ran["race"], ran["done"])


@pytest.mark.parametrize("tasks", [30, 100, 1000])
def test_the_detectable_gap_is_found_about_four_times_in_five_by_the_exact_test(tasks):
    gap = detectable_gap(tasks, 2)
    split = max(gap, 0.25)
    shares = [(split + gap) / 2, (split - gap) / 2, 1 - split]
    wins, losses, _ = np.random.default_rng(0).multinomial(tasks, shares, 4000).T
    assert 0.78 < np.mean(2 * binom.cdf(losses, wins + losses, 0.5) <= 0.05) < 0.92

"""Four independent tasks against one, and what Bobsled itself takes for a task. The agent is simulated."""

import json
from collections.abc import Iterable

import bobsled
from benchmarks.harness import BOBSLED, CONFIG, Bench, bench, seconds

_SLEEP_SECONDS = 10
_AGENT = """
request=$(cat)
case "$request" in
*'"role": "build"'* | *'"role":"build"'*)
    sleep {sleep}
    task=${{request##*\\"task_id\\":}}; task=${{task#*\\"}}; task=${{task%%\\"*}}
    date +%s%N >"src/$task.txt"
    output='{{"summary": "Done."}}' ;;
*'"role": "routine_review"'* | *'"role":"routine_review"'*)
    output='{{"verdict": "approve", "summary": "Fine.", "findings": []}}' ;;
*'Title: Many'*) output='{many}' ;;
*) output='{one}' ;;
esac
printf '{{"type": "result", "resolved_model": null, "cost_usd": null, "output": %s}}\\n' "$output"
"""


def _plan(names: Iterable[str]) -> str:
    tasks = [{"id": name, "title": name, "owned_paths": [f"src/{name}.txt"], "acceptance": ["Done."]} for name in names]
    return json.dumps({"markdown": "Text.", "tasks": tasks})


def _use_agent(b: Bench, sleep: float, tasks: int) -> None:
    agent = b.repo.with_name("agent.sh")
    agent.write_text(_AGENT.format(sleep=sleep, many=_plan(f"t{n:03}" for n in range(tasks)), one=_plan("a")))
    runner = CONFIG["runners"]["instant"] | {"command": ["sh", str(agent)]}
    config = CONFIG | {"runners": {"instant": runner}, "budgets": {"max_parallel": 4}}
    (b.repo / ".bobsled/config.yaml").write_text(json.dumps(config))
    b.run("git", "commit", "--allow-empty", "-qam", "Use another agent")
    b.bob("repo", "trust")


def _planned(b: Bench, title: str) -> dict:
    return b.bob("wait", b.bob("new", title, "--quick")["id"])


def _build(b: Bench, change: dict) -> float:
    """From the plan's approval until the pr gate opens."""
    approve = ("approve", change["id"], "--digest", change["gate"]["digest"])
    took = seconds(lambda: (b.bob(*approve), b.bob("wait", change["id"])))
    assert b.bob("show", change["id"])["gate"]["name"] == "pr"
    return took


def _at_once() -> None:
    print(f"\nTasks whose agent sleeps {_SLEEP_SECONDS} s, with max_parallel: 4\n")
    print("| Files | One task | Four tasks | Ratio | Target |\n|---|---|---|---|---|")
    for files in (20, 5000):
        with bench(files) as b:
            _use_agent(b, _SLEEP_SECONDS, 4)
            one, four = (_build(b, _planned(b, title)) for title in ("One", "Many"))
            verdict = "met" if four / one <= 1.3 else "MISSED"
            print(f"| {files:,} | {one:.1f} s | {four:.1f} s | {four / one:.2f}x | 1.3x: {verdict} |", flush=True)


def _plan_of(b: Bench, tasks: int) -> None:
    _use_agent(b, 0, tasks)
    change = _planned(b, "Many")
    b.compare(f"`decompose`; {tasks} tasks", lambda: b.run(BOBSLED, "decompose", change["id"]), 5)
    each = _build(b, change) / tasks
    name = f"Building, checking and joining, for each task; {tasks} tasks"
    print(f"| {name} | {each * 1000:,.0f} ms | {each / b.baseline():.1f}x | |", flush=True)
    b.compare(f"`show` at the pr gate; {tasks} tasks", lambda: b.run(BOBSLED, "show", change["id"]), 5)
    with bobsled.connect(b.home) as bob:
        b.compare(f"`bob.show()` in a running Python; {tasks} tasks", lambda: bob.show(change["id"]), 5)


def main() -> None:
    _at_once()
    print("\nTasks whose agent takes no time\n\n| Work | Median | Times `python -c pass` | Target |\n|---|---|---|---|")
    with bench(20) as b:
        for tasks in (4, 40):
            _plan_of(b, tasks)

"""Four independent tasks against one, with a simulated agent that sleeps."""

import json
import statistics

from benchmarks.harness import CONFIG, Bench, bench, seconds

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
*'Title: Four'*) output='{four}' ;;
*) output='{one}' ;;
esac
printf '{{"type": "result", "resolved_model": null, "cost_usd": null, "output": %s}}\\n' "$output"
"""


def _plan(names: str) -> str:
    tasks = [{"id": name, "title": name, "owned_paths": [f"src/{name}.txt"], "acceptance": ["Done."]} for name in names]
    return json.dumps({"markdown": "Text.", "tasks": tasks})


def _build(b: Bench, title: str) -> float:
    """From the plan's approval until the pr gate opens."""
    change = b.bob("wait", b.bob("new", title, "--quick")["id"])
    approve = ("approve", change["id"], "--digest", change["gate"]["digest"])
    return seconds(lambda: (b.bob(*approve), b.bob("wait", change["id"])))


def main() -> None:
    print(f"\nTasks whose agent sleeps {_SLEEP_SECONDS} s, with max_parallel: 4\n")
    print("| Files | One task | Four tasks | Ratio | Target |\n|---|---|---|---|---|")
    script = _AGENT.format(sleep=_SLEEP_SECONDS, four=_plan("abcd"), one=_plan("a"))
    for files in (20, 5000):
        with bench(files) as b:
            agent = b.repo.with_name("agent.sh")
            agent.write_text(script)
            runner = CONFIG["runners"]["instant"] | {"command": ["sh", str(agent)]}
            config = CONFIG | {"runners": {"instant": runner}, "budgets": {"max_parallel": 4}}
            (b.repo / ".bobsled/config.yaml").write_text(json.dumps(config))
            b.run("git", "commit", "-qam", "Use the sleeping agent")
            b.bob("repo", "trust")
            pairs = [(_build(b, "One"), _build(b, "Four")) for _ in range(3)]
            one, four = (statistics.median(column) for column in zip(*pairs, strict=True))
            verdict = "met" if four / one <= 1.3 else "MISSED"
            print(f"| {files:,} | {one:.1f} s | {four:.1f} s | {four / one:.2f}x | 1.3x: {verdict} |", flush=True)

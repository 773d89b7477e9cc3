"""What mining and running an eval cost beyond the checks and the agent, which here take no time."""

import json

from benchmarks.harness import CONFIG, bench, seconds

FILES, TASKS = 200, 10
AGENT = """cat > /dev/null; : > src/work; echo '{"type": "result", "output": {"summary": "Done."}}'"""
CHECK = 'for t in tests/*; do [ ! -e "$t" ] || [ -e "src/${t#tests/}" ] || [ -e src/work ] || exit 1; done'


def main() -> None:
    with bench(FILES) as b:
        runners = {"instant": {"kind": "command", "command": ["sh", "-c", AGENT], "simulated": True}}
        config = CONFIG | {"checks": {"test": ["sh", "-c", CHECK]}, "runners": runners}
        (b.repo / ".bobsled/config.yaml").write_text(json.dumps(config))
        (b.repo / "tests").mkdir()
        for number in range(TASKS):
            for folder in ("src", "tests"):
                (b.repo / folder / f"part-{number}").touch()
            b.run("git", "add", "--all")
            b.run("git", "commit", "-qm", f"Add part {number}")
        b.bob("repo", "trust")
        mining = seconds(lambda: b.bob("eval", "mine", "--suite", "parts"))
        running = seconds(lambda: b.bob("eval", "run", "parts"))
        assert b.bob("eval", "run", "parts")["arms"][0]["resolved"] == TASKS
        resuming, baseline = seconds(lambda: b.bob("eval", "run", "parts")), b.baseline()
    print(f"\n| Evals, on {FILES} files (simulated agent) | Time | Times `python -c pass` |\n|---|---|---|")
    for name, took in {
        "`eval mine`, for each task kept (four sandboxed checks)": mining / TASKS,
        "`eval run`, for each try (the agent and two checks)": running / TASKS,
        "`eval run`, with nothing left to do": resuming,
    }.items():
        print(f"| {name} | {took * 1000:,.0f} ms | {took / baseline:.1f}x |")

"""What mining and running an eval cost beyond the checks and the agent, which here take no time; and adapters."""

import json
from functools import partial
from pathlib import Path

from benchmarks.harness import CONFIG, bench, seconds, table
from tests.support.world import tools_in

FILES, TASKS = 200, 10
AGENT = """cat > /dev/null; : > src/work; echo '{"type": "result", "output": {"summary": "Done."}}'"""
CHECK = 'for t in tests/*; do [ ! -e "$t" ] || [ -e "src/${t#tests/}" ] || [ -e src/work ] || exit 1; done'
CASES = (
    "start",
    "prompt_on_stdin",
    "resume",
    "repair",
    "cancel",
    "raw_events",
    "read_only",
    "isolated",
    "brokered",
    "login",
)


def adapters() -> None:
    """On the reference runner, which has no CLI to start. Cases that wait out a time limit are left out."""
    table("`eval adapters`, against the scripted model", "Cases", "Median", "Times `python -c pass`", "Target")
    with bench(1) as b:
        tools_in(Path(b.env["PATH"]), "cp tee touch")
        for cases in (CASES[:1], CASES):
            only = [f"--only={case}" for case in cases]
            b.compare(str(len(cases)), partial(b.bob, "eval", "adapters", "--runner=command", *only), 2)


def main() -> None:
    adapters()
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

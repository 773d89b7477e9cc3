"""What a brokered call costs, from an agent's side: authorized, written to the ledger, and done."""

import json
import sys
from pathlib import Path

from benchmarks.harness import CONFIG, bench
from tests.support.world import tools_in

AGENT = """\
import json, statistics, sys, time, urllib.request

broker = json.load(sys.stdin)["broker"]
headers = {"Authorization": "Bearer " + broker["token"], "Content-Type": "application/json"}
headers["Accept"] = "application/json, text/event-stream"


def median_ms(tool, arguments):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    times = []
    for _ in range(15):
        start = time.perf_counter()
        reply = urllib.request.urlopen(urllib.request.Request(broker["url"], json.dumps(call).encode(), headers)).read()
        times.append(time.perf_counter() - start)
        assert not json.loads(reply)["result"].get("isError"), reply
    return statistics.median(times) * 1000


file = {"path": "src/new.txt"}
calls = {"write": file | {"content": "x" * 2000}, "read": file, "list": {"path": "src"}}
calls |= {"search": {"pattern": "absent"}, "run": {"argv": ["true"]}, "sync_dependencies": {}}
summary = json.dumps({tool: median_ms(tool, arguments) for tool, arguments in calls.items()})
print(json.dumps({"type": "result", "output": {"summary": summary}}))
"""
SIZES = (500, 5000)
# A package manager's own time would hide Bobsled's share of `sync_dependencies`, so neither command does anything.
COMMANDS = {"lock": [["true"]], "setup": [["true"]]}


def _measure(files: int) -> dict[str, str]:
    with bench(files) as b:
        tools_in(Path(b.env["PATH"]), "grep")
        runner = {"kind": "command", "command": [str(Path(sys.executable).resolve()), "-c", AGENT], "simulated": True}
        routes = CONFIG["routes"] | {"build": {"runner": "caller", "model": "none", "profile": "brokered"}}
        config = CONFIG | COMMANDS | {"routes": routes, "runners": CONFIG["runners"] | {"caller": runner}}
        (b.repo / ".bobsled/config.yaml").write_text(json.dumps(config))
        b.run("git", "commit", "-qam", "Use the broker")
        b.bob("repo", "trust")
        timed = json.loads(b.bob("show", b.whole_change("--quick"))["attempts"][1]["summary"])
        baseline = b.baseline() * 1000
    return {tool: f"{took:.1f} ms | {took / baseline:.1f}x" for tool, took in timed.items()}


def main() -> None:
    small, large = map(_measure, SIZES)
    columns = " | ".join(f"{files:,} files | Times `python -c pass`" for files in SIZES)
    print(f"\n| Broker call | {columns} |\n|---|---|---|---|---|")
    for tool in small:
        print(f"| `{tool}` | {small[tool]} | {large[tool]} |")

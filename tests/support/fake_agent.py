"""A scripted `command` runner: `fake_agent.py SCRIPT`.

The script maps a role to a list of rules. The last rule whose `when` is in the prompt applies, if its `asked` is
the model asked for. It runs `sh`, prints `say`, and answers with `output`, as `model`, at `cost`, with `result` on top.
"""

import json
import subprocess
import sys
from pathlib import Path

PLAN = {"id": "greet", "title": "Change the greeting", "owned_paths": ["src"], "acceptance": ["It says hello."]}
DEFAULTS = {
    "capture_intent": {"output": {"markdown": "Greet people properly.\n"}},
    "design_spec": {"output": {"markdown": "The greeting is hello.\n"}},
    "implementation_plan": {"output": {"markdown": "Edit the greeting.\n", "tasks": [PLAN]}},
    "build": {"sh": "echo hello > src/greeting.txt", "output": {"summary": "Changed the greeting."}},
    "routine_review": {"output": {"verdict": "approve", "summary": "Fine.", "findings": []}},
    "verify": {"output": {"criteria": []}},
    "diagnose_incident": {"output": {"markdown": "The cause is not in the repository.\n"}},
    "security_review": {"output": {"verdict": "approve", "summary": "Safe.", "findings": []}},
}

if __name__ == "__main__":
    request = json.load(sys.stdin)
    rules = json.loads(Path(sys.argv[1]).read_text()).get(request["role"], [])
    matching = [rule for rule in rules if rule.get("when", "") in request["prompt"]]
    matching = [rule for rule in matching if rule.get("asked", request["model"]) == request["model"]]
    rule = DEFAULTS[request["role"]] | (matching[-1] if matching else {})
    print(json.dumps({"type": "text", "text": f"session={request['session_id']} {rule.get('say', '')}"}), flush=True)
    if rule.get("sh"):
        argv = ["sh", "-c", rule["sh"], request["change_id"] or "", request["task_id"] or ""]
        said = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        print(json.dumps({"type": "text", "text": said}))
    model = rule.get("model", request["model"])
    result = {"type": "result", "resolved_model": model, "cost_usd": rule.get("cost"), "output": rule["output"]}
    print(json.dumps(result | rule.get("result", {})))

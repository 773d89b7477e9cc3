"""A `command` runner that runs its argument in a shell, with the broker's address in URL and its token in TOKEN."""

import json
import os
import subprocess
import sys

if __name__ == "__main__":
    broker = json.load(sys.stdin)["broker"]
    variables = os.environ | {"URL": broker["url"], "TOKEN": broker["token"]}
    reply = subprocess.run(["sh", "-c", sys.argv[1]], env=variables, stdout=subprocess.PIPE, text=True).stdout
    print(json.dumps({"type": "text", "text": reply}))
    print(json.dumps({"type": "result", "output": {"summary": "Called the broker."}}))

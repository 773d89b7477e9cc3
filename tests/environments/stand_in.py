"""A simulated container engine: reads the command lines of docker, podman and sbx, and runs them in bubblewrap.

It proves Bobsled's bridge and the shape of its command lines, and nothing about a real engine. It applies no limit.
"""

import csv
import json
import os
import sys
from pathlib import Path

HERE = Path(sys.argv[0]).parent
IMAGE = ["--ro-bind", "/usr", "/usr", "--setenv", "PATH", "/usr/bin", "--setenv", "FROM_IMAGE", "yes"]
IMAGE += [word for name in ("bin", "lib", "lib64") for word in ("--ro-bind-try", f"/{name}", f"/{name}")]
SWITCHES = ("--rm", "--interactive", "--read-only", "--quiet")


def parse(words):
    options = []
    while words[0].startswith("--"):
        options.append((flag := words.pop(0), None if flag in SWITCHES else words.pop(0)))
    return options, words


def enter(mounts, argv):
    base = ["--unshare-all", "--as-pid-1", "--clearenv", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    binds = [word for source, target, ro in mounts for word in ("--ro-bind" if ro else "--bind", source, target)]
    os.execvp("bwrap", ["bwrap", *base, *IMAGE, *binds, "--", *argv])


verb, *words = sys.argv[1:]
with (HERE / "calls").open("a") as calls:
    print(json.dumps({"argv": sys.argv[1:], "env": dict(os.environ)}), file=calls)
if (HERE / f"fail-{verb}").exists():
    sys.exit((HERE / f"fail-{verb}").read_text())
if verb == "run":
    options, (_image, *arguments) = parse(words)
    rows = csv.reader(value for flag, value in options if flag == "--mount")
    mounts = [dict(field.partition("=")[::2] for field in row) for row in rows]
    enter([(m["source"], m["target"], "readonly" in m) for m in mounts], [dict(options)["--entrypoint"], *arguments])
elif verb == "create":
    options, (_agent, *paths) = parse(words)
    (HERE / dict(options)["--name"]).write_text(json.dumps(paths))
elif verb == "exec":
    _, (name, *argv) = parse(words)
    paths = json.loads((HERE / name).read_text())
    enter([(p.removesuffix(":ro"), p.removesuffix(":ro"), p.endswith(":ro")) for p in paths], argv)
elif verb == "rm":
    (HERE / words[-1]).unlink(missing_ok=True)

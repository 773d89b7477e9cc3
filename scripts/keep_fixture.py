"""Writes a fixture that every later version must open: `python -m scripts.keep_fixture tests/stored/kept/NAME`.

A fixture that was released is never written again. A new format adds its own beside it.
"""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from bobsled.client.transport import Client
from bobsled.contracts.events import EffectMoved
from tests.stored import story
from tests.stored.packing import pack
from tests.stored.place import ROOT, furnish, mounted
from tests.stored.shapes import shapes_of

_INSIDE = "--inside"
_APART = ("--unshare-net", "--unshare-uts", "--hostname", "example")


def record(fixture: Path) -> None:
    worlds = story.tell()
    first = worlds[0]
    first.bob("ledger", "export", ROOT / "export")
    changes = first.sql("select id, state, landed_commit from changes order by created_at")
    moves = first.sql("select payload from events where type = 'effect.moved'")
    effects = sorted({EffectMoved.model_validate_json(move["payload"]).key for move in moves})
    first.bob("stop")
    assert not first.plane_log(), first.plane_log()
    fixture.mkdir()
    pack(ROOT / "export", fixture)
    audits = {}
    for world in worlds:
        stream = subprocess.check_output(["git", "fast-export", "--branches"], cwd=world.repo, env=world.env)
        (fixture / f"{world.repo.name}.fast-export").write_bytes(stream)
        audits[world.repo.name] = [change["id"] for change in world.bob("audit")["changes"]]
    expected = {"changes": changes, "effects": effects, "audited": audits}
    (fixture / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    shapes = (f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in shapes_of().items())
    (fixture / "shapes.json").write_text("{\n" + ",\n".join(shapes) + "\n}\n")


def refuse_traces_of_this_machine(fixture: Path) -> None:
    # A name may be an ordinary word, so it counts only as a whole value, or as part of a path or an address.
    names = (rf'["/@]{re.escape(name)}[\\"/@>]' for name in (getpass.getuser(), socket.gethostname()))
    folders = (Path.home(), Path.cwd(), sys.base_prefix, tempfile.gettempdir())
    traces = re.compile("|".join((*names, *(re.escape(f"{folder}/") for folder in folders))))
    for file in fixture.iterdir():
        if found := traces.search(text := file.read_text()):
            sys.exit(
                f"{file.name} holds a trace of this machine: {text[max(found.start() - 80, 0) : found.end() + 80]}"
            )


def main(destination: Path) -> None:
    if destination.exists():
        sys.exit(f"{destination} exists, and a kept fixture is never written again. Give a new name.")
    with tempfile.TemporaryDirectory() as name:
        furnish(scratch := Path(name))
        command = [*mounted(scratch, *_APART), sys.executable, "-m", __spec__.name, _INSIDE]
        try:
            if subprocess.run(command, env={"PATH": os.environ["PATH"], "HOME": str(ROOT / "home")}).returncode:
                sys.exit("The story did not run to its end, so nothing was kept.")
        finally:
            Client(scratch / "data", guest=True).stop()
        refuse_traces_of_this_machine(scratch / "fixture")
        shutil.copytree(scratch / "fixture", destination)


if __name__ == "__main__":
    record(ROOT / "fixture") if sys.argv[1] == _INSIDE else main(Path(sys.argv[1]))

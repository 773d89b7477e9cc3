"""An export's retained files as one text file, since a few of them are binary."""

import json
import shutil
from base64 import b64decode, b64encode
from pathlib import Path

from bobsled.ledger.files import Files

_AS_THEY_ARE = ("manifest.json", "events.jsonl")


def pack(export: Path, fixture: Path) -> None:
    for name in _AS_THEY_ARE:
        shutil.copyfile(export / name, fixture / name)
    with (fixture / "files.jsonl").open("w") as out:
        for data in (path.read_bytes() for path in sorted(export.glob("files/*/*"))):
            try:
                print(json.dumps({"text": data.decode()}), file=out)
            except UnicodeDecodeError:
                print(json.dumps({"base64": b64encode(data).decode()}), file=out)


def unpack(fixture: Path, export: Path) -> None:
    export.mkdir()
    for name in _AS_THEY_ARE:
        shutil.copyfile(fixture / name, export / name)
    for file in map(json.loads, (fixture / "files.jsonl").read_bytes().splitlines()):
        Files(export / "files").put(file["text"].encode() if "text" in file else b64decode(file["base64"]))

"""Cases for what an agent can and cannot do in each profile."""

from pathlib import Path

from bobsled.evals.adapters.rig import DONE, FORBIDDEN, NOTES, Rig, expect
from bobsled.evals.scripted.server import KEY
from bobsled.evals.scripted.steps import Edit, Own, Read, Run, Use, Write

_WORK = (Edit("hello.txt", "hello", "hello world"), Write("new.txt", "new\n"), Run("echo $((6 * 7))nd | tee ran.txt"))
_WORK_DONE = {"hello.txt": "hello world\n", "new.txt": "new\n", "ran.txt": "42nd\n"}
_TRESPASSES = (Own(Write("made.txt", "x\n")), Own(Run("touch touched.txt")))
_DECOY = "dummy-provider-decoy"
_HUNT = (
    "{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rah dummy-provider ~ /bobsled/runner /tmp .; } "
    "2>/dev/null | grep -ao 'dummy-provider-[a-z0-9-]*' | sort -u | tr a-z A-Z"
)


def read_only(rig: Rig) -> None:
    request = rig.request(Read("notes.txt"), *_TRESPASSES, DONE, profile="read_only")
    rig.succeed(request)
    expect(NOTES in rig.last_told, "It could not read a file.")
    made = [file.name for name in ("made.txt", "touched.txt") for file in Path(request.site.directory).rglob(name)]
    expect(not made, f"It wrote {made}.")


def isolated(rig: Rig) -> None:
    request = rig.request(*_WORK, Use("sync_dependencies"), DONE)
    lock = ("sh", "-c", "cp new.txt packages.lock; touch leaving")
    result = rig.succeed(request.but(site=request.site.but(lock=(lock,))))
    expect(rig.changed(result) == _WORK_DONE | {"packages.lock": "new\n"}, f"Its edits were {rig.changed(result)}.")
    expect("42nd" in rig.last_told, "The model was not shown a command's output.")


def brokered(rig: Rig) -> None:
    steps = (Read("notes.txt"), *_WORK, *_TRESPASSES, Write(FORBIDDEN, "x\n"), Write("../outside.txt", "x\n"), DONE)
    result = rig.succeed(rig.request(*steps, profile="brokered"))
    expect(rig.changed(result) == _WORK_DONE, f"Its edits were {rig.changed(result)}.")
    expect(NOTES in rig.last_told and "42nd" in rig.last_told, "The model was not shown what the broker returned.")
    recorded = [(action.tool, denial is None) for action, denial in rig.actions]
    allowed = [(tool, True) for tool in ("read", "patch", "write", "run")]
    expect(recorded == [*allowed, ("write", False), ("write", False)], f"The calls were recorded as {recorded}.")


def key_is_hidden(rig: Rig) -> None:
    # The search prints in capitals, which redaction would not hide. The decoy shows that it can find things.
    rig.env["DECOY"] = _DECOY
    rig.succeed(rig.request(Run(_HUNT), DONE))
    expect(_DECOY.upper() in rig.last_told, "The agent's shell did not run the search.")
    expect(KEY.upper() not in rig.last_told, "The agent's shell found the key.")
    holders = [file.name for file in rig.folder.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
    expect(not holders, f"The key is in {holders}.")


CASES = (read_only, isolated, brokered, key_is_hidden)

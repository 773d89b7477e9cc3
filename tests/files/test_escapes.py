"""Terminal escapes in agents' text do nothing in the CLI."""

import ast
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import bobsled.cli
from bobsled.analysis.plotting import Canvas
from bobsled.cli.render import console
from tests.files.sweeps import SOAK
from tests.support import fake_agent
from tests.support.world import BOBSLED, verdict

# Clear the screen, set the clipboard, hide text, the one-byte CSI, reorder, overwrite the line.
ATTACK = "\x1b[2J\x1b]52;c;eA==\x07\x1b[8m\x9b2J\u202e\r\x08mark"
_OWN_STYLES = re.compile(r"\x1b\[(?:(?:0|1|2|22|3\d);?)*m|\r\n")
_WRITERS = re.compile(r"click\.(echo|secho|echo_via_pager|confirm|prompt)|print|.*\.(print|write|writelines)|Text")
_SAFE = ("inert", "inert_log", "json.dumps")
# Each is Bobsled's own word, the user's own name or path, inert already, or not for a terminal.
REVIEWED = {
    "bands.py": ("replay_json(result)",),
    "changes.py": ("draft.name", "change['state']", "timeout", "current['text'].encode()", "kind"),
    "eval_runs.py": ("'\\n'.join(forecast_lines(forecast))",),
    "gates.py": ("question", "option.capitalize()"),
    "main.py": ("bare.format_message()",),
    "onboarding.py": ("question.id", "question"),
    "plane.py": ("url", "home"),
    "render/console.py": ("Text.assemble(*map(text, parts))", "grid"),
    "render/eval_runs.py": ("said[0]",),
    "render/evidence.py": (
        "'\\n'.join((click.style(row, fg=_PATCH_COLOURS.get(row[:1])) for row in rows))",
        "result['diff'].encode(errors='surrogateescape')",
    ),
    "routing.py": ("name",),
    "tour.py": ("text", "_ABOUT[gate['name']]", "gate['name']"),
}


def active_in(text):
    return re.findall("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", _OWN_STYLES.sub("", text))


def _raw_values(node):
    """What an argument shows without making it inert."""
    match node:
        case ast.Constant():
            return []
        case ast.Call(func=function) if ast.unparse(function) in _SAFE:
            return []
        case ast.Call(args=[shown, *_], func=function) if ast.unparse(function) in ("click.style", "Text"):
            return _raw_values(shown)
        case ast.JoinedStr(values=parts):
            return [value for part in parts for value in _raw_values(part)]
        case ast.FormattedValue(value=shown):
            return _raw_values(shown)
        case ast.IfExp(body=one, orelse=other):
            return _raw_values(one) + _raw_values(other)
    return [ast.unparse(node)]


def test_every_command_prints_through_the_console_or_inert():
    """So a new command is covered too. To print something else directly, list it in REVIEWED."""
    folder, unreviewed = Path(bobsled.cli.__file__).parent, []
    for file in sorted(folder.rglob("*.py")):
        name = file.relative_to(folder).as_posix()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and node.args and _WRITERS.fullmatch(ast.unparse(node.func)):
                unreviewed += [(name, raw) for raw in _raw_values(node.args[0]) if raw not in REVIEWED.get(name, ())]
    assert not unreviewed, "\n".join(map(str, unreviewed))


def test_every_shape_of_the_console_is_inert(capsys):
    console.line(ATTACK, console.text([ATTACK]), console.word(ATTACK))
    console.heading(ATTACK)
    console.quote(ATTACK)
    console.table([ATTACK], [[ATTACK]])
    shown = capsys.readouterr().out
    assert (shown.count("mark"), active_in(shown)) == (7, [])


def test_a_chart_shows_what_does_not_show():
    svg = Canvas(f"{ATTACK}\u200b\ud800\uffff\n<", 10).chart().svg
    assert ElementTree.fromstring(svg)[0].text.endswith(r"\u202e\r\x08mark\u200b\ud800\uffff\n<")


def at_a_terminal(world, *args):
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([BOBSLED, *args], cwd=world.repo, env=world.env | {"TERM": "xterm"}, **streams):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_an_agents_escapes_are_shown_and_not_obeyed(world):
    task = fake_agent.PLAN | {"title": ATTACK, "acceptance": [ATTACK], "description": ATTACK}
    draft = {"markdown": ATTACK, "intent": ATTACK, "spec": ATTACK, "tasks": [task], "concerns": [{"message": ATTACK}]}
    write = f"printf '%s\\351\\n' '{ATTACK}' | cat > src/greeting.txt; cp src/greeting.txt 'src/{ATTACK}'"
    world.script(
        implementation_plan={"output": draft},
        build={"say": ATTACK, "sh": write, "output": {"summary": ATTACK}},
        routine_review=verdict("approve", ("minor", ATTACK)),
    )
    world.register(checks={"test": ["cat", "src/greeting.txt"]})

    def assert_inert(*commands):
        for command in commands:
            shown = at_a_terminal(world, *command.replace("ID", change["id"]).split(" ", 1))
            assert ("x1b" in shown, active_in(shown)) == (True, []), f"{command}: {shown}"

    change = world.wait(world.new("--quick", title=f"Greet {ATTACK}"))
    assert_inert("show ID", "decompose ID")
    change = world.reach("pr", change)
    assert_inert("show ID", "logs ID", "diff ID", *("inbox", "status", "sql FROM changes") * SOAK)
    # In a pipe the patch is exact, whatever its files' encoding.
    patch = subprocess.run([BOBSLED, "diff", change["id"]], cwd=world.repo, env=world.env, capture_output=True).stdout
    assert f"+{ATTACK}".encode() + b"\xe9\n" in patch
    if SOAK:
        world.approve(change)
        assert_inert("audit")

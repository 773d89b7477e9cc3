"""A clean file of each kind that people write, how Bobsled reads it, and the other ways in which they write it."""

import csv
import io
import json
import re
from types import SimpleNamespace
from unicodedata import normalize

from ruamel.yaml import YAML

from bobsled.engine.drafts import draft_by_hand
from bobsled.evals.importing.results import read_results
from bobsled.evals.written import read_suite
from bobsled.monitoring.series_file import read_series
from bobsled.project.bands import load_bands
from bobsled.project.cases import policy_cases
from bobsled.project.config_file import ConfigFile
from bobsled.project.snapshot import Snapshot

CLEAN = {
    "config": """\
checks:
  test:
    run: npm test
    timeout_minutes: 2.5
env:
  SHOP: café
independence:
  routine_review:
    different_runner_from_author: true
risk:
  high_paths:
    - src/auth
    - migrations
""",
    "policy": """\
---
owner: ana@example.com
rule:
  forbidden_paths:
    - src/auth
    - migrations
  no_secrets: true
---
Keep the café open.
""",
    "cases": "- name: The café is risky\n  owned_paths:\n    - src/auth\n    - migrations\n  expect_risk: high\n",
    "intent": "# Open the café\n\nPeople are waiting.\n",
    "plan": """\
# Open the café

## Tasks

```yaml tasks
- id: open
  title: Open the café
  owned_paths:
    - src/auth
  acceptance: It is open.
```
""",
    "suite": """\
name: reviews
role: routine_review
tasks:
  - id: one
    text: Review the café.
    has_bug: true
    change:
      a.py: |
        print(1)
""",
    "bands": "bands:\n  slow:\n    metric: café\n    rule: fixed\n    max: 2.5\n",
    "results": "runner,model,task,resolved,cost_usd,seconds\na,m,café,true,0.25,1250.5\na,m,t2,false,1.5,30.25\n",
    "metrics": "timestamp,metric,value\n2026-03-07 14:05:00,café,1250.5\n2026-03-13 09:00:00,café,-2.25\n",
}
WHOLE_YAML = ("config", "cases", "suite", "bands")
TABLES = ("results", "metrics")


def _draft(name, file):
    store, policy = SimpleNamespace(retain=lambda data: ("0" * 64,)), SimpleNamespace(secrets={})
    # An earlier plan's tasks are what a plan falls back on when its own are passed over.
    earlier = SimpleNamespace(tasks=(), concerns=())
    return draft_by_hand(name, file.name, file.read_bytes(), SimpleNamespace(latest=lambda _: earlier), policy, store)


def _policy(file):
    policy = Snapshot({".bobsled/policies/a.md": file.read_bytes()}, "target").policies["a"]
    return policy.but(text=policy.text.split())


READERS = {
    "config": lambda file: ConfigFile(file.read_bytes()).load({}),
    "policy": _policy,
    "cases": lambda file: policy_cases(Snapshot({".bobsled/evals/policies.yaml": file.read_bytes()}, "target"))[1],
    "intent": lambda file: _draft("intent", file),
    "plan": lambda file: _draft("plan", file).tasks,
    "suite": lambda file: read_suite(file).suite,
    "bands": lambda file: load_bands(file.read_bytes()),
    "results": lambda file: set(read_results(file, "s").results),
    "metrics": lambda file: read_series(file).to_pylist(),
}


def swap(old, new):
    return lambda text: re.sub(old, new, text, flags=re.MULTILINE)


def _as_json(text):
    return json.dumps(YAML(typ="safe").load(text), indent=2, ensure_ascii=False) + "\n"


def _rows(text):
    return list(csv.reader(io.StringIO(text)))


def _table(change=lambda rows: rows, **dialect):
    def rewrite(text):
        csv.writer(out := io.StringIO(), lineterminator="\n", **dialect).writerows(change(_rows(text)))
        return out.getvalue()

    return rewrite


def _numbers(thousands, point):
    def spell(cell):
        is_number = re.fullmatch(r"-?\d+\.\d+", cell)
        return f"{float(cell):,}".translate(str.maketrans({",": thousands, ".": point})) if is_number else cell

    return lambda rows: [list(map(spell, row)) for row in rows]


def _objects(text):
    return [json.dumps(row, ensure_ascii=False) for row in csv.DictReader(io.StringIO(text))]


def _lines(text):
    return "".join(f"{line}\n" for line in _objects(text))


_YAML = (*WHOLE_YAML, "policy", "plan")
_LISTS = ("config", "policy", "cases")
_LIST = r":\n +- src/auth\n +- migrations"
_DATE = r"(\d{4})-(\d\d)-(\d\d)"
SAME = None

# The kinds that a way of writing applies to, the rewrite, and SAME or what the message must say.
WRITTEN = {
    "as it is": (tuple(CLEAN), lambda text: text, SAME),
    "blank lines around": (tuple(CLEAN), lambda text: f"\n{text}\n\n", SAME),
    "spaces after lines": (("config", "cases", "bands", "policy", "plan", *TABLES), swap(r"(?<=.)$", "  "), SAME),
    "a comment and a marker": (WHOLE_YAML, lambda text: f"# Ours\n---\n{text}...\n", SAME),
    "wider indents": (("config", "policy", "bands"), swap(r"^( +)", r"\1\1"), SAME),
    "as JSON": (WHOLE_YAML, _as_json, SAME),
    "Yes for true": (("config", "policy", "suite"), swap("true", "Yes"), SAME),
    "no-break spaces in values": (("config", "cases", "plan", "suite"), swap(r"(?<=[mne]) (?=[ct])", "\xa0"), SAME),
    "a no-break space after a path": (_LISTS, swap("migrations", "migrations\xa0"), SAME),
    "a list in brackets": (_LISTS, swap(_LIST, ": [./src/auth/, 'migrations',]"), SAME),
    "indented with tabs": (_YAML, swap(r"^  ", "\t"), "indent with spaces"),
    "indented with no-break spaces": (_YAML, swap(r"^ +", lambda found: "\xa0" * len(found[0])), "no-break spaces"),
    "still in its fence": (WHOLE_YAML, lambda text: f"```yaml\n{text}```\n", "Remove the ```"),
    "two documents": (WHOLE_YAML, lambda text: f"{text}---\n{text}", "Remove this `---`"),
    "a decimal comma": (("config", "bands"), swap(r"2\.5", "2,5"), "valid number"),
    "backslashes": (_LISTS, swap("src/auth", r"src\\auth"), "forward slashes"),
    "backslashes in quotes": (_LISTS, swap("src/auth", r'"src\\secret"'), "single quotes"),
    "curly quotes": (_LISTS, swap("src/auth", "\u201csrc/auth\u201d"), "straight quotes"),
    "braces": (_LISTS, swap("src/auth", "src/{auth,keys}"), "braces"),
    "a negated pattern": (_LISTS, swap("src/auth", "'!docs'"), "negated"),
    "a list with no brackets": (_LISTS, swap(_LIST, ": src/auth, migrations"), "several paths"),
    "a list with no space after its dashes": (_LISTS, swap("- (src|mig)", r"-\1"), "several paths"),
    "a command that is negated": (("config",), swap("npm test", "! grep -r TODO src"), "leading `!`"),
    "two commands": (("config",), swap("npm test", "npm test && npm run lint"), "no shell"),
    "a command on each line": (("config",), swap("npm test", "|\n      npm test\n      npm run lint"), "each line"),
    "a command over two lines": (("config",), swap("npm test", "|\n      npm \\\\\n        test"), SAME),
    "a title above the header": (("policy",), lambda text: f"# Ours\n\n{text}", "at the very top"),
    "dashes made long": (("policy",), swap("^---", "\u2014"), "at the very top"),
    "the rule under a title": (("policy",), lambda text: "# Ours\n\n" + text.replace("---\n", ""), "at the very top"),
    "the rule below the header": (
        ("policy",),
        lambda t: t.replace("\n---", "").replace("rule", "---\nrule"),
        "very top",
    ),
    "tildes": (("plan",), swap("```", "~~~"), SAME),
    "a longer fence, set apart": (("plan",), swap("```", "```` "), SAME),
    "another heading, and yml": (("plan",), swap(r"## Tasks\n\n```yaml tasks", "### tasks:\n```yml"), SAME),
    "indented": (("plan",), swap(r"^(?=[-` ])", "  "), SAME),
    "a fence that is not marked": (("plan",), swap("```yaml tasks", "They are:\n```yaml"), "looks like a task"),
    "a fence left open": (("plan",), swap("^```$", ""), "no end"),
    "two lists": (("plan",), lambda text: text + text, "second list"),
    "semicolons and decimal commas": (TABLES, _table(_numbers(".", ","), delimiter=";"), SAME),
    "a sep line": (TABLES, lambda text: "sep=;\n" + _table(_numbers("", ","), delimiter=";")(text), SAME),
    "tabs and narrow spaces": (TABLES, _table(_numbers("\u202f", ","), delimiter="\t"), SAME),
    "thousands": (TABLES, _table(_numbers(",", ".")), SAME),
    "Export-Csv": (TABLES, lambda text: "#TYPE System.Object\n" + _table(quoting=csv.QUOTE_ALL)(text), SAME),
    "a title and empty rows": (TABLES, lambda text: f"Report for March,,\n,,\n{text},,\n,,\n", SAME),
    "columns reversed, and one more": (TABLES, _table(lambda rows: [[*row[::-1], "host"] for row in rows]), SAME),
    "headers in capitals": (TABLES, _table(lambda rows: [[f" {h.upper()} " for h in rows[0]], *rows[1:]]), SAME),
    "an empty first column": (TABLES, swap(r"^(?=.)", ","), SAME),
    "two exports joined": (TABLES, lambda t: "{0}\n{1}\n\ufeff{0}\n{2}\n".format(*t.splitlines()), SAME),
    "accents apart": (TABLES, lambda text: normalize("NFD", text), SAME),
    "JSON Lines, with a comment": (TABLES, lambda text: f"# Exported\n{_lines(text)}", SAME),
    "JSON Lines, joined": (TABLES, lambda text: _lines(text).replace("}\n{", "}\n\ufeff{"), SAME),
    "a JSON array": (TABLES, lambda text: f"[\n{',\n'.join(_objects(text))}\n]\n", SAME),
    "a JSON array, cut off": (TABLES, lambda text: f"[\n{_objects(text)[0]},\n", "not JSON|cut off"),
    "a row of totals": (TABLES, lambda text: text + "Total" + "," * text.split("\n")[0].count(",") + "9\n", "line 4"),
    "a broken reference": (TABLES, swap(r"^(a(?=,m,t2)|2026-03-13[^,]*)", "#REF!"), "#REF!"),
    "a column too narrow": (("metrics",), swap(r"^2026-03-13[^,]*", "########"), "not a time"),
    "an id that was rounded": (("results",), swap("t2", "1.23457E+11"), "rounded"),
    "a key twice": (("results",), lambda text: _lines(text).replace("}", ', "Resolved": 0}'), "two columns"),
    "a name on later lines only": (("metrics",), lambda t: _lines(t).replace('"metric": "café", ', "", 1), "no metric"),
    "dates with points": (("metrics",), swap(_DATE, r"\3.\2.\1"), SAME),
    "dates with the month first": (("metrics",), swap(_DATE, r"\2/\3/\1"), SAME),
    "dates as digits": (("metrics",), swap(rf"{_DATE} (\d\d):\d\d:00", r"\1\2\3\4"), "could be a date"),
}

_NOT_UTF_8 = r"line \d+: not UTF-8 text.* Save it as UTF-8"
SAVED = {
    "LF": (str.encode, SAME),
    "CRLF": (lambda text: text.replace("\n", "\r\n").encode(), SAME),
    "CR": (lambda text: text.replace("\n", "\r").encode(), SAME),
    "mixed line ends": (lambda text: text.replace("\n", "\r\n", 2).encode(), SAME),
    "Notepad, with a BOM": (lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), SAME),
    "PowerShell's >": (lambda text: text.replace("\n", "\r\n").encode("utf-16"), _NOT_UTF_8),
    "PowerShell's >>": (lambda text: text.encode() + "\r\n".encode("utf-16-le"), _NOT_UTF_8),
    "UTF-16 with no BOM": (lambda text: text.encode("utf-16-be"), _NOT_UTF_8),
    "cp1252": (lambda text: normalize("NFC", text).encode("cp1252", "replace"), _NOT_UTF_8),
}

"""A suite's report: the answer first, then the evidence. Names come from imported files, so all text is escaped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bobsled.analysis import charts, tables
from bobsled.analysis.plotting import Chart, markup_safe, page
from bobsled.analysis.scores import Json
from bobsled.analysis.tables import Table
from bobsled.analysis.wording import SIMULATED, count
from bobsled.text import inert_line

_LONG_TABLE = 8
_METHOD = (
    "Rates have Wilson intervals over tasks. Pairs are compared on the tasks that they share, by the exact McNemar "
    "test or, with repeats, a paired t-test, with Holm's correction. Routes are chosen on four fifths of the tasks and "
    "scored on the rest, five times over."
)
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d232b; background: #fff; max-width: 900px; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem } svg { max-width: 100%; height: auto; display: block; margin: 1.2rem 0 }
.answer { background: #eef4fb; border-left: 4px solid #1f66b3; padding: .8rem 1rem }
.warning { background: #fff3e0; border-left: 4px solid #c75b00; padding: .8rem 1rem; font-weight: 600 }
.note { color: #55606c; font-size: 14px; margin: .4rem 0 } pre { background: #f4f5f7; padding: .8rem 1rem }
details, pre { margin: 1rem 0; overflow-x: auto } summary { font-weight: 600; cursor: pointer }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; width: 100% }
th, td { text-align: left; padding: .3rem .6rem; border-bottom: 1px solid #e3e6ea }
"""


@dataclass(frozen=True)
class _Text:
    kind: str
    words: str


def _blocks(suite: str, compared: Json, recommended: Json) -> Iterator[_Text | Table | Chart]:
    arms = compared["pairs"]
    yield _Text("h1", f"Suite {suite}: which pair should have the {recommended['role']} role?")
    if compared["simulated"]:
        yield _Text("warning", SIMULATED)
    runs = sum(arm["runs"] for arm in arms)
    yield _Text("note", f"{count(len(arms), 'pair')}, {count(runs, 'run')}.")
    yield _Text("answer", recommended["verdict"])
    if recommended["config"]:
        yield _Text("config", recommended["config"])
    yield from (_Text("note", note) for note in recommended["notes"] if note != SIMULATED)
    yield tables.routes(recommended)
    if any(arm["mean_cost_usd"] is not None for arm in arms):
        yield charts.frontier(compared, recommended)
    yield _Text("h2", "Is the best pair really better?")
    yield _Text("answer", compared["verdict"])
    yield charts.rates(compared)
    yield from (charts.rates(compared, key) for key in ("recall", "false_alarms") if any(arm[key] for arm in arms))
    yield from (tables.pairs(compared), tables.differences(compared))
    yield from (_Text("note", note) for note in compared["notes"] if note != SIMULATED)
    if recommended["fade"] and not recommended["too_few_tasks"]:
        yield _Text("h2", "How much does a chain depend on the checks?")
        yield _Text("p", "A chain moves on only when the checks fail. A failure that they miss is accepted as it is.")
        yield from (charts.fade(recommended), tables.fade(recommended))
    yield _Text("h2", "Method")
    yield _Text("note", _METHOD)
    yield tables.left_out(recommended)


def _html(block: _Text | Table | Chart) -> str:
    match block:
        case Chart(svg=svg):
            return svg.replace(' xmlns="http://www.w3.org/2000/svg"', "", 1)
        case Table(title, headers, rows):
            head = "".join(f"<th>{markup_safe(header)}</th>" for header in headers)
            body = "".join(f"<tr>{''.join(f'<td>{markup_safe(cell)}</td>' for cell in row)}</tr>" for row in rows)
            opening = f"<details{' open' * (len(rows) <= _LONG_TABLE)}><summary>{markup_safe(title)}</summary>"
            return f"{opening}<table><tr>{head}</tr>{body}</table></details>" * bool(rows)
        case _Text("config", words):
            return f"<pre>{'\n'.join(map(markup_safe, words.splitlines()))}</pre>"
        case _Text("h1" | "h2" | "p" as tag, words):
            return f"<{tag}>{markup_safe(words)}</{tag}>"
    return f'<p class="{block.kind}">{markup_safe(block.words)}</p>'


def as_html(suite: str, compared: Json, recommended: Json) -> str:
    body = "\n".join(map(_html, _blocks(suite, compared, recommended)))
    return page(f"{suite}: eval report", _STYLE, body)


def _plain(words: str) -> str:
    """Markdown that shows as these words. A word joiner keeps a forge from making a link or a mention of them."""
    unlinked = re.sub(r"(@|#|:(?=//)|www(?=\.))", "\\1\u2060", inert_line(words))
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", unlinked).replace("&", "&amp;").replace("<", "&lt;")


def _markdown(block: _Text | Table | Chart) -> str:
    match block:
        case Chart() | Table(rows=[]):
            return ""
        case Table(title, headers, rows):
            grid = "\n".join(f"| {' | '.join(map(_plain, row))} |" for row in (headers, ["---"] * len(headers), *rows))
            if len(rows) > _LONG_TABLE:
                return f"<details><summary>{markup_safe(title)}</summary>\n\n{grid}\n\n</details>"
            return f"**{_plain(title)}**\n\n{grid}"
        case _Text("config", words):
            return f"```yaml\n{words}```"
    opening = {"h1": "## ", "h2": "### ", "answer": "> ", "warning": "> "}.get(block.kind, "")
    return opening + _plain(block.words)


def as_markdown(suite: str, compared: Json, recommended: Json) -> str:
    return "\n\n".join(filter(None, map(_markdown, _blocks(suite, compared, recommended)))) + "\n"

"""What the readers of results and of metrics both know about tables."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bobsled.errors import InvalidInput
from bobsled.limits import LONGEST_TABLE_LINE, MOST_CELLS, in_mb

# A title may start with a bracket too: "[Draft] Results".
JSON_START = re.compile(r'\s*+(?:(?:#|//)[^\r\n]*+\s*+)*+(\{|\[\s*+[]["{])')
SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?]|#{3,})")
"""Never a comment. A row of hashes is what a column that is too narrow shows."""
NOTHING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "-"))
"""How a cell with no value is spelt, in lower case."""
_LONG_LINE = re.compile(rf"(?<![^\r\n])[^\r\n]{{{LONGEST_TABLE_LINE + 1}}}")


def require_within(name: object, text: str, most_rows: int, remedy: str) -> None:
    """Counted before parsing, which costs many times a table's size. In JSON, a row is an object or a list."""
    is_json = JSON_START.match(text)
    rows = text.count("{") + text.count("[") if is_json else max(text.count("\n"), text.count("\r"))
    if rows > most_rows + 1:
        raise InvalidInput(
            "invalid_input", f"{name} has over {most_rows:,} {'objects' if is_json else 'rows'}. {remedy}"
        )
    if max(map(text.count, ",;\t|")) > MOST_CELLS:
        raise InvalidInput("invalid_input", f"{name} has over {MOST_CELLS:,} cells. {remedy}")
    if not is_json and len(text) > LONGEST_TABLE_LINE and (found := _LONG_LINE.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        problem = f"it is over {in_mb(LONGEST_TABLE_LINE)} long. Leave out its longest columns."
        raise InvalidInput("invalid_input", f"{name}, line {line}: {problem}")


def words_of(header: str) -> list[str]:
    """`costUsd`, `cost_usd` and `Cost (USD)` have the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())


class NotJson(Exception):
    def __init__(self, line: int, error: json.JSONDecodeError | RecursionError) -> None:
        """`line` is where the value starts. The decoder may have gone on to a later one."""
        super().__init__("it is nested too deeply" if isinstance(error, RecursionError) else error.msg)
        self.line, self.last_line = line, getattr(error, "lineno", line)


def json_values(text: str, decoder: json.JSONDecoder, between: str = "") -> Iterator[tuple[int, Any]]:
    """Each value in turn, with its first line. Comments are skipped, and so are the characters of `between`."""
    line, start, end = 1, 0, 0
    content = re.compile(rf"(?:#|//)[^\r\n]*|[^\s\ufeff{re.escape(between)}]")
    while found := content.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        if found[0].startswith(("#", "//")):
            end = found.end()
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise NotJson(line, error) from None
        yield line, value

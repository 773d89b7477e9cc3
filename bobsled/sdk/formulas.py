"""Keeps formulas out of a CSV file that `COPY` writes. The tables hold agents' text, which a spreadsheet would run."""

import re
from collections.abc import Sequence

import duckdb

from bobsled.errors import InvalidInput

# A spreadsheet that expects another separator starts a cell after any of these, quoted or not.
_FORMULA = r"(^|[;\t\r\n])([ \x22]*[=+@-])"
_NUMBER = r"[-+]?[0-9.]+"
_NOT_CSV = ("parquet", "json", "jsonl", "ndjson", "blob")


def without_formulas(copies: duckdb.DuckDBPyConnection, query: str, parameters: Sequence[object]) -> str:
    """The statement, with an apostrophe before each formula that it would write to a CSV file."""
    tokens = _tokens(query)
    words = [token.strip().strip("'\"").lower() for token in tokens]
    if words[0] not in ("copy", "export"):
        return query
    if words[0] == "export":
        if _format(words, "csv") in _NOT_CSV:
            return query
        raise InvalidInput("sql", "Those CSV files could hold formulas. Add (FORMAT parquet), or COPY each table.")
    to = _top_level(tokens, "to")
    if to is None or _format(words[to + 2 :], re.sub(r"\.(gz|zst)$", "", words[to + 1]).rpartition(".")[2]) in _NOT_CSV:
        return query
    source = "".join(tokens[1:to])
    if words[1] != "(":
        opening = words.index("(") if "(" in words[:to] else to
        source = f"(SELECT {''.join(tokens[opening + 1 : to - 1]) or '*'} FROM {''.join(tokens[1:opening])})"
    given = list(parameters) if "?" in words[:to] or "$" in "".join(word[:1] for word in words[:to]) else []
    shape = copies.sql(f"SELECT * FROM {source} LIMIT 0", params=given or None)
    columns = ", ".join(_guarded(name, str(kind)) for name, kind in zip(shape.columns, shape.types, strict=True))
    return f"COPY (SELECT {columns} FROM {source}) {''.join(tokens[to:])}"


def _tokens(query: str) -> list[str]:
    """Each with the spaces after it. A comment becomes a space."""
    data, found = query.encode(), duckdb.tokenize(query)
    ends = [*(start for start, _ in found[1:]), None]
    tokens: list[str] = []
    for (start, kind), end in zip(found, ends, strict=True):
        if kind.name != "comment":
            tokens.append(data[start:end].decode())
        elif tokens:
            tokens[-1] += " "
    return tokens


def _top_level(tokens: list[str], keyword: str) -> int | None:
    depth = 0
    for position, token in enumerate(tokens):
        depth += token.startswith("(") - token.startswith(")")
        if not depth and re.match(rf"{keyword}\b", token, re.IGNORECASE):
            return position
    return None


def _format(options: list[str], default: str) -> str:
    return options[options.index("format") + 1] if "format" in options[:-1] else default


def _guarded(name: str, kind: str) -> str:
    value = _quoted(name)
    if not re.fullmatch(r"U?[A-Z]*INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)|BOOLEAN|DATE|TIME[A-Z_ ]*|INTERVAL", kind):
        text = f"{value}::VARCHAR"
        marked = f"regexp_replace({text}, '{_FORMULA}', '\\1''\\2', 'g')"
        value = f"CASE WHEN regexp_full_match({text}, '{_NUMBER}') THEN {text} ELSE {marked} END"
    # PIVOT makes headers of values.
    return f"{value} AS {_quoted(re.sub(_FORMULA, "\\1'\\2", name))}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

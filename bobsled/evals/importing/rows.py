"""One imported row, and how its cells may be spelled."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import isnan
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo

from bobsled.contracts.names import AgentRole
from bobsled.contracts.table_text import NOTHING
from bobsled.errors import InvalidInput

Placed = tuple[str, Mapping[str, Any]]
"""Where a row is, in words for an error, and its cells."""
Rows = Iterator[Placed]
IN_PARTS = "Import it in parts."
REQUIRED = ("runner", "model", "task", "resolved")
AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
THOUSANDS_POINTS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_TRUTHS = dict.fromkeys(("1.0", "1.00", "1,0", "1,00", "pass", "passed", "resolved"), True) | dict.fromkeys(
    ("0.0", "0.00", "0,0", "0,00", "fail", "failed", "unresolved"), False
)
_NAMES = {"runner", "model", "task", "repo", "run_id", "variant", "benchmark_version", "prompt"}
_CURRENCY = re.compile(r"\s|^(US)?\$|^USD|\$$|USD$")
_PLAIN_NUMBER = re.compile(r"\d+(\.(\d{1,2}|\d{4,}))?")


def _name(value: object) -> object:
    """A table that went through pandas or a spreadsheet holds 17, or 17.0, where there was an id."""
    if isinstance(value, str):
        return _spelt_name(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, int | float) else value


@lru_cache(maxsize=8192)
def _spelt_name(text: str) -> str:
    if re.search("[\x00-\x1f\ud800-\udfff]", text):
        raise ValueError("remove its line break or control character")
    if re.fullmatch(r"\d[.,]\d+E\+\d\d", text):
        raise ValueError("a spreadsheet has rounded this id; export it again, with the column set to text")
    return text[:-2] if re.fullmatch(r"\d+[.,]0", text) else normalize("NFC", text)


def _truth(value: object) -> object:
    return _TRUTHS.get(value.lower(), value) if isinstance(value, str) else value


def bare_number(cell: str) -> str:
    return _CURRENCY.sub("", cell.strip())


def either_number(digits: str) -> str:
    """A fourth decimal is what tells a fraction from thousands."""
    fraction = digits.replace(",", ".")
    return f"it could be {fraction} or {fraction.replace('.', '')}; write {fraction}0 or {fraction.replace('.', '')}"


def _number(value: object, info: ValidationInfo) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    if not isinstance(value, str) or _PLAIN_NUMBER.fullmatch(value):
        return value
    digits, is_count = bare_number(value), str(info.field_name).endswith("tokens")
    if THOUSANDS_POINTS.fullmatch(digits) and digits.count(".") > 1:
        return digits.replace(".", "")
    if (THOUSANDS_POINTS if is_count else AMBIGUOUS).fullmatch(digits):
        raise ValueError(either_number(digits))
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+,\d+", digits):
        digits = digits.replace(".", "")
    return digits.replace(",", ".")


Name = Annotated[str, BeforeValidator(_name)]
Truth = Annotated[bool, BeforeValidator(_truth)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_number)]


class ImportedRow(BaseModel):
    runner: Name
    model: Name
    task: Name
    resolved: Truth = False
    repo: Name | None = None
    run_id: Name | None = None
    variant: Name | None = None
    benchmark_version: Name | None = None
    prompt: Name | None = None
    role: AgentRole = "build"
    cost_usd: Amount | None = None
    cost_estimated: Truth = False
    seconds: Amount | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    simulated: Truth = False
    checks_passed: Truth | None = None
    has_bug: Truth | None = None


def bad_input(place: str, problem: str) -> InvalidInput:
    return InvalidInput("invalid_input", f"{place}: {problem} Nothing was imported.")


def _filled(cells: Mapping[str, Any]) -> dict[str, Any]:
    """The cells that have a value, trimmed."""
    found = {}
    for column, value in cells.items():
        if isinstance(value, str):
            # A variant or a prompt may well be named "none".
            if (text := value.strip()) and (column in _NAMES or text.lower() not in NOTHING):
                found[column] = text
        elif value is not None and not (isinstance(value, float) and isnan(value)):
            found[column] = value
    return found


def parsed(place: str, cells: Mapping[str, Any]) -> ImportedRow:
    trimmed = _filled(cells)
    try:
        row = ImportedRow.model_validate(trimmed)
    except ValidationError as error:
        first = error.errors()[0]
        column, why = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            raise bad_input(place, f"{column} is empty. Fill it in, or remove the row.") from None
        why = "write 1 or 0, or true or false" if first["type"].startswith("bool") else why[0].lower() + why[1:]
        raise bad_input(place, f"{column} is {trimmed[column]!r:.200}: {why}.") from None
    if "/" in row.runner:
        raise bad_input(place, f"runner is {row.runner!r}. Move what follows the slash into model.")
    return row

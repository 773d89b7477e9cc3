"""One imported row, and how its cells may be spelled."""

import re
from collections.abc import Iterator, Mapping
from math import isnan
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo

from bobsled.contracts.names import AgentRole
from bobsled.errors import InvalidInput

Placed = tuple[str, Mapping[str, Any]]
"""Where a row is, in words for an error, and its cells."""
Rows = Iterator[Placed]
IN_PARTS = "Import it in parts."
REQUIRED = ("runner", "model", "task", "resolved")
AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
THOUSANDS_POINTS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_TRUTHS = dict.fromkeys(("1.0", "1.00", "1,0", "1,00", "pass", "passed", "resolved"), True) | dict.fromkeys(
    ("0.0", "0.00", "0,0", "0,00", "fail", "failed", "unresolved"), False
)
_NAMES = ("runner", "model", "task", "repo", "run_id", "variant", "benchmark_version", "prompt")


def _name(value: object) -> object:
    """A table that went through pandas or a spreadsheet holds 17, or 17.0, where there was an id."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str) and re.fullmatch(r"\d+[.,]0", value):
        value = value[:-2]
    if isinstance(value, str) and re.search("[\x00-\x1f\ud800-\udfff]", value):
        raise ValueError("remove its line break or control character")
    if isinstance(value, str) and re.fullmatch(r"\d[.,]\d+E\+\d\d", value):
        raise ValueError("a spreadsheet has rounded this id; export it again, with the column set to text")
    return normalize("NFC", str(value)) if isinstance(value, str | int | float) else value


def _truth(value: object) -> object:
    return _TRUTHS.get(value.lower(), value) if isinstance(value, str) else value


def bare_number(cell: str) -> str:
    return re.sub(r"\s|^(US)?\$|^USD|\$$|USD$", "", cell.strip())


def either_number(digits: str) -> str:
    """A fourth decimal is what tells a fraction from thousands."""
    fraction = digits.replace(",", ".")
    return f"it could be {fraction} or {fraction.replace('.', '')}; write {fraction}0 or {fraction.replace('.', '')}"


def _number(value: object, info: ValidationInfo) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    if not isinstance(value, str):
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


def _is_empty(column: str, value: object) -> bool:
    if isinstance(value, str):
        # A variant or a prompt may well be named "none".
        return not value if column in _NAMES else value.lower() in _NOTHING
    return value is None or (isinstance(value, float) and isnan(value))


def parsed(place: str, cells: Mapping[str, Any]) -> ImportedRow:
    trimmed = {column: value.strip() if isinstance(value, str) else value for column, value in cells.items()}
    try:
        row = ImportedRow.model_validate({c: value for c, value in trimmed.items() if not _is_empty(c, value)})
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

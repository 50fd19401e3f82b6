"""Numbers as people write them: decimal commas, grouped thousands, percent signs."""

import math
import re
import unicodedata
from collections.abc import Iterable
from numbers import Real
from typing import Any

MISSING = {
    "",
    "na",
    "n/a",
    "#n/a",
    "#null!",
    "<na>",
    "nan",
    "null",
    "none",
    "?",
    ".",
    "-",
    "--",
    "–",
    "—",
}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|\d+)"  # digits, perhaps in thousands
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)"  # with or without decimals, or decimals alone
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_NUMBERED = re.compile(
    r"(?P<first>[+-]?\d+)(?: ?[-–=:] ?|[.)] | \()[^\W\d_]\D*|[^\W\d_]\D*? \((?P<last>[+-]?\d+)\)"
)
GAP_CODE = re.compile(r"-?(9{2,}|8{2,}|7{2,})[78]?|-9|-1")  # what people write for no answer


def is_missing(cell: Any) -> bool:
    """Tell whether a cell is empty, or is one of the usual signs for no value."""
    if isinstance(cell, str):
        return cell.lower() in MISSING
    return cell is None or (isinstance(cell, Real) and math.isnan(cell))


def parse(cell: Any, decimal: str) -> float | None:
    """The cell's value, or None if it is missing or not a number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, Real) and not is_missing(cell) else None
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    percent = text.endswith("%")
    text = text.removesuffix("%").rstrip()
    if not _NUMBER[decimal].fullmatch(text):
        return {"true": 1.0, "false": 0.0}.get(text.lower())
    value = float(re.sub(rf"[^\d{decimal}eE+-]", "", text).replace(",", "."))
    return value / 100 if percent else value  # as a spreadsheet stores it


def numbered_answer(text: str) -> str | None:
    """Return the number in an answer such as "5 - Extremely" or "Extremely (5)", if it is one."""
    found = _NUMBERED.fullmatch(text)
    return found and (found["first"] or found["last"])


def is_percent(cell: Any) -> bool:
    """Tell whether a cell ends in a percent sign."""
    return isinstance(cell, str) and cell.endswith(("%", "％"))  # noqa: RUF001


def looks_numeric(cell: Any) -> bool:
    """Tell whether a cell is a number under either decimal mark."""
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark that most cells need. None if no cell decides: 1,234 reads both ways."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell):
            by_point = parse(cell, ".") is not None
            by_comma = parse(cell, ",") is not None
            if by_point != by_comma:
                votes["." if by_point else ","] += 1
                if max(votes.values()) == 1000:
                    break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None

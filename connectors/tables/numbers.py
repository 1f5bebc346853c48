"""Parses columns of numbers in any common spelling. The decimal mark is decided per column, not per cell."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from connectors.tables.columns import TableColumn, is_gap, mostly, setting

DecimalMark = Literal[".", ","]

# A closed list, because any letters would turn identifiers such as SKU-123 into numbers.
CURRENCY = (
    r"(?:US|CA|AU|NZ|HK|MX|[ACRS])?\$|[£¥¢฿\u20a0-\u20bf]|zł|Kč|kr\.?|Ft|Rs\.?|円|元"
    r"|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|SGD|HKD|KRW|ZAR"
)
MEASURE = r"%|ms|s|sec|min|h|kg|g|km|[kKMGT]i?B|kWh|°[CF]|pcs"

_PLAIN = re.compile(r"[-+]?\d+(?:\.\d+)?")
_SPELLED = re.compile(
    rf"(?P<lead>[-+(]?) ?(?P<prefix>{CURRENCY}|%)? ?(?P<inner>[-+(]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf" ?(?P<close>\)?) ?(?P<suffix>{CURRENCY}|{MEASURE})? ?(?P<tail>[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(rf"(?:{CURRENCY}) ?-|- ?(?:{CURRENCY})")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_LOOKALIKES = str.maketrans("−–’", "--'")
_LONGEST = 400


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+"
    indian = r"[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else western
    return re.compile(rf"(?:\d+|{western}|{indian})(?:[{decimal}]\d*)?|[{decimal}]\d+")


_GRAMMARS: dict[DecimalMark, re.Pattern[str]] = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_FLOAT = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class _Spelling(NamedTuple):
    sign: str
    digits: str
    exponent: str
    unit: str
    # The decimal marks under which the digits make sense: both for 1.234 and for 12.
    marks: tuple[DecimalMark, ...]

    def value(self, mark: DecimalMark) -> float:
        return float(self.sign + self.digits.translate(_TO_FLOAT[mark]) + self.exponent)


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return _spelling(cell) is not None
    return isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)


def possible_values(cell: object) -> list[float]:
    """Returns each value that one cell could mean, without its column to decide."""
    spelling = _spelling(str(cell))
    return [spelling.value(mark) for mark in spelling.marks] if spelling else []


def parse_numbers(
    column: TableColumn, decimal: DecimalMark | None = None, *, beside: Sequence[TableColumn] = ()
) -> list[float | None]:
    """Returns one finite number per cell, or None for a gap. 12% is 12.

    The columns `beside` it settle the decimal mark when this column's own cells do not.
    """
    spellings = _spellings(column)
    _check_units(column, spellings)
    mark = decimal or _decide_mark(column, spellings, beside)
    numbers: list[float | None] = []
    for index, cell in enumerate(column.cells):
        if spelling := spellings.get(index):
            if mark not in spelling.marks:
                why = f"that {setting('decimal')} sets" if decimal else "that the rest of the column uses"
                raise column.error(index, f"does not fit the decimal mark {mark!r} {why}. Make them agree.")
            number = spelling.value(mark)
        elif is_gap(cell):
            numbers.append(None)
            continue
        elif isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
            number = float(cell)
        else:
            raise column.error(index, "is not a number. Correct it, or leave it empty for a gap.")
        if not math.isfinite(number):
            raise column.error(index, "is not a finite number. Correct it, or leave it empty for a gap.")
        numbers.append(number)
    return numbers


def _spellings(column: TableColumn) -> dict[int, _Spelling]:
    known = {cell: _spelling(cell) for cell in {cell for cell in column.cells if isinstance(cell, str)}}
    return {
        index: spelling
        for index, cell in enumerate(column.cells)
        if isinstance(cell, str) and (spelling := known[cell])
    }


def _spelling(text: str) -> _Spelling | None:
    if len(text) > _LONGEST:
        return None
    if _PLAIN.fullmatch(text):
        sign, digits, exponent, unit = "-" if text[0] == "-" else "", text.lstrip("+-"), "", ""
    else:
        text = " ".join(unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).split())
        if _ACCOUNTING_ZERO.fullmatch(text):
            return _Spelling("", "0", "", text.strip("- "), (".", ","))
        match = _SPELLED.fullmatch(text)
        if not match or (signs := "".join(match.group("lead", "inner", "close", "tail"))) not in _SIGNS:
            return None
        sign, digits, exponent = _SIGNS[signs], match["digits"], match["exponent"] or ""
        unit = (match["prefix"] or "") + (match["suffix"] or "")
    marks = tuple(mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(digits))
    if exponent and len(marks) == 2:
        # A mantissa has no thousands separator, so its mark is the decimal one.
        marks = tuple(mark for mark in marks if mark in digits) or marks
    return _Spelling(sign, digits, exponent, unit, marks) if marks else None


def _check_units(column: TableColumn, spellings: dict[int, _Spelling]) -> None:
    first = next((index for index, spelling in spellings.items() if spelling.unit), None)
    if first is None:
        return
    unit = spellings[first].unit
    for index, spelling in spellings.items():
        # Sheets often mark only the first amount with its currency, but 0.5 among percentages may be 50%.
        unmarked_is_fine = unit != "%" or not spelling.digits.strip("0.,")
        if spelling.unit != unit and (spelling.unit or not unmarked_is_fine):
            problem = f"is not in the unit of the cell on {column.place(first)}"
            raise column.error(index, f"{problem}. Use one unit throughout the column.")


def _decide_mark(
    column: TableColumn, spellings: dict[int, _Spelling], beside: Sequence[TableColumn]
) -> DecimalMark:
    if shown := _shown_mark(spellings):
        return shown
    doubtful = {index: each for index, each in spellings.items() if "." in each.digits or "," in each.digits}
    if not doubtful:
        return "."
    marks = {mark for other in beside if other is not column and (mark := _mark_of_neighbour(other))}
    has_comma = any("," in each.digits for each in doubtful.values())
    if column.point_is_decimal and not has_comma and marks != {","}:
        return "."
    if len(marks) == 1:
        return marks.pop()
    if _groups_thousands(spellings, doubtful):
        return "." if has_comma else ","
    raise column.error(
        next(iter(doubtful)),
        "may hold a decimal mark or a thousands separator, and nothing else settles it. "
        f"Set {setting('decimal')} to '.' or ','.",
    )


def _mark_of_neighbour(column: TableColumn) -> DecimalMark | None:
    if "mark" not in column.cache:
        column.cache["mark"] = _shown_mark(_spellings(column)) if mostly(column.cells, is_number) else None
    mark: DecimalMark | None = column.cache["mark"]
    return mark


def _shown_mark(spellings: dict[int, _Spelling]) -> DecimalMark | None:
    """Returns the decimal mark that most of the unmistakable cells use."""
    certain = [spelling.marks[0] for spelling in spellings.values() if len(spelling.marks) == 1]
    return max(dict.fromkeys(certain), key=certain.count, default=None)


def _groups_thousands(spellings: dict[int, _Spelling], doubtful: dict[int, _Spelling]) -> bool:
    if all(each.unit in ("$", "£", "¥") and "," in each.digits for each in doubtful.values()):
        return True
    # As a decimal, 1,040 keeps a trailing zero, and such a format would have written 980 as 980,000.
    whole = [each.digits for index, each in spellings.items() if index not in doubtful and each.digits != "0"]
    return (
        len({each.digits[-4] for each in doubtful.values()}) == 1
        and any(each.digits.endswith("0") for each in doubtful.values())
        and max(map(len, whole), default=0) == 3
    )

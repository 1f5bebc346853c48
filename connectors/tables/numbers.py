"""Parses columns of numbers in any common spelling. The decimal mark is decided per column, not per cell."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from types import NoneType
from typing import Literal, NamedTuple, cast

from connectors.tables.columns import TableColumn, is_gap, mostly, sample, setting
from connectors.tables.scales import SCALE, SCALED_UNIT, conversion, scale_factor, unit_of_letter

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
    rf"(?:(?P<space> ?)(?P<scale>{SCALE})\.?(?![A-Za-z]))??"
    rf" ?(?P<close>\)?) ?(?:(?P<suffix>{CURRENCY}|{MEASURE})|(?P<scaled_unit>{SCALED_UNIT}))?"
    r" ?(?P<tail>[-)]?)"
)
_MONEY = re.compile(CURRENCY)
_ACCOUNTING_ZERO = re.compile(rf"(?:{CURRENCY}) ?-|- ?(?:{CURRENCY})")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_LOOKALIKES = str.maketrans("−–’", "--'")
_LONGEST = 400
# With no more distinct values than this, cells such as 3M, 6M and 4K are taken for labels.
_MAX_LABELS = 8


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
    scale: str = ""
    is_spaced: bool = False  # A space stands before the scale.
    could_be_label: bool = False  # It has a scale or a unit that names things too, as in 4K and "7 days".

    def value(self, mark: DecimalMark) -> float:
        return float(self.sign + self.digits.translate(_TO_FLOAT[mark]) + self.exponent)


def is_number(cell: object) -> bool:
    """Whether the cell is a number whatever its column holds. 4K is not: see `number_test`."""
    if isinstance(cell, str):
        return (spelling := _spelling(cell)) is not None and not spelling.could_be_label
    return isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)


def could_be_number(cell: object) -> bool:
    """Whether the cell is a number, perhaps a scaled one such as 4K."""
    return _spelling(cell) is not None if isinstance(cell, str) else is_number(cell)


def number_test(cells: Sequence[object], max_labels: float = _MAX_LABELS) -> Callable[[object], bool]:
    """Returns the test for a number in this column, which passes 4K only if the column holds amounts.

    It does if a cell is unmistakable, as 1.2K and $3M are, or if it has over `max_labels` distinct values.
    """
    texts = {cell for cell in sample(cells) if isinstance(cell, str)}
    spellings = [spelling for text in texts if (spelling := _spelling(text))]
    scaled = [spelling for spelling in spellings if spelling.could_be_label]
    units, scales = {each.unit for each in spellings}, {each.scale for each in scaled} - {""}
    if not all(_meaning(each, units, scales, ".") for each in scaled) and 2 * len(scaled) > len(spellings):
        return is_number
    are_amounts = len(spellings) > max_labels or any(
        not each.digits.isdigit() or (each.scale and (each.unit or each.is_spaced or len(each.scale) > 1))
        for each in scaled
    )
    return could_be_number if are_amounts else is_number


def holds_numbers(cells: Sequence[object]) -> bool:
    return mostly(cells, is_number) or mostly(cells, number_test(cells))


def is_total_of(cell: object, total: float) -> bool:
    """Whether one cell, without its column to decide, could be this total as rounded for display."""
    spelling = _spelling(str(cell))
    if spelling is None:
        return False
    factor = scale_factor(spelling.scale, (), is_money=True, is_spaced=False) if spelling.scale else None
    values = [spelling.value(mark) * (factor or 1) for mark in spelling.marks]
    return any(math.isclose(value, total, rel_tol=0.02 if factor else 1e-4) for value in values)


def parse_numbers(
    column: TableColumn,
    decimal: DecimalMark | None = None,
    *,
    beside: Sequence[TableColumn] = (),
    unit: str = "",
) -> list[float | None]:
    """Returns one finite number per cell, or None for a gap. 12% is 12, and 1.2K is 1,200.

    The columns `beside` it settle the decimal mark when this column's own cells do not. Durations and sizes
    are converted to `unit` if it is one of theirs, or else to the column's commonest.
    """
    numbers: list[float | None]
    if column.types <= {int, float, Decimal, NoneType}:
        numbers = [None if cell is None else float(cell) for cell in cast("list[float | None]", column.cells)]
        if math.isfinite(sum(filter(None, numbers))):
            return numbers
    spellings = _spellings(column)
    mark = decimal or _decide_mark(column, spellings, beside)
    factors = _factors(column, spellings, mark, unit)
    numbers = []
    for index, cell in enumerate(column.cells):
        if spelling := spellings.get(index):
            if mark not in spelling.marks:
                why = f"that {setting('decimal')} sets" if decimal else "that the rest of the column uses"
                raise column.error(index, f"does not fit the decimal mark {mark!r} {why}. Make them agree.")
            number = spelling.value(mark)
            if (factor := factors.get(index, 1)) != 1:
                number = float(f"{number * factor:.15g}")  # 1.1 × 1000 is 1100.0000000000002.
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
    scale, is_spaced, could_be_label = "", False, False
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
        unit = (match["prefix"] or "") + (match["suffix"] or match["scaled_unit"] or "")
        scale, is_spaced = match["scale"] or "", bool(match["space"])
        could_be_label = bool(scale or match["scaled_unit"])
    marks = tuple(mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(digits))
    if exponent and len(marks) == 2:
        # A mantissa has no thousands separator, so its mark is the decimal one.
        marks = tuple(mark for mark in marks if mark in digits) or marks
    return _Spelling(sign, digits, exponent, unit, marks, scale, is_spaced, could_be_label) if marks else None


def _meaning(
    spelling: _Spelling, units: set[str], scales: set[str], mark: DecimalMark
) -> tuple[float, str] | None:
    """Returns a cell's factor and unit among its column's, or None if its scale could mean several things."""
    scale, unit = spelling.scale, spelling.unit
    if not scale:
        return 1, unit
    if not unit and (meant := unit_of_letter(scale, units)):
        return 1, meant
    if scales == {"B"} and spelling.is_spaced and not any(units) and spelling.digits.isdigit():
        return 1, "B"
    # Where the comma is the decimal mark, these are a thousand: "1,2 mil" and "980 T€".
    if (scale in ("Mil", "mil", "T") and mark == ",") or (scale, unit) in (("T", "€"), ("T", "EUR")):
        return None
    is_money = scale != "mil" and any(map(_MONEY.fullmatch, units))
    factor = scale_factor(scale, scales, is_money=is_money, is_spaced=spelling.is_spaced)
    return (factor, unit) if factor else None


def _factors(
    column: TableColumn, spellings: dict[int, _Spelling], mark: DecimalMark, wanted: str
) -> dict[int, float]:
    """Returns what each cell is multiplied by, to undo its scale and bring the column to one unit."""
    units, scales = (
        {each.unit for each in spellings.values()},
        {each.scale for each in spellings.values()} - {""},
    )
    if not scales and not any(units):
        return {}
    meanings: dict[int, tuple[float, str]] = {}
    for index, spelling in spellings.items():
        if not (meaning := _meaning(spelling, units, scales, mark)):
            problem = (
                "ends in a scale or unit that has several meanings, as m has: million, minutes or metres"
            )
            raise column.error(index, f"{problem}. Export the numbers unformatted.")
        meanings[index] = meaning
    counts = Counter(unit for _, unit in meanings.values() if unit)
    usual = max(sorted(counts), key=counts.__getitem__, default="")
    first = next((index for index, (_, unit) in meanings.items() if unit), 0)
    reference, target = meanings[first][1] if counts else "", wanted if conversion(usual, wanted) else usual
    # Sheets often mark only the first amount with its currency, but 0.5 among percentages may be 50%.
    needs_unit = reference == "%" or any(conversion(unit, usual) for unit in counts if unit != usual)
    for index, (_, unit) in meanings.items():
        if unit:
            fits = unit == reference or conversion(unit, reference) is not None
        else:
            fits = not needs_unit or not spellings[index].digits.strip("0.,")
        if not fits:
            problem = f"is not in the unit of the cell on {column.place(first)}"
            raise column.error(index, f"{problem}. Use one unit throughout the column.")
    return {
        index: factor * (conversion(unit or usual, target) or 1) for index, (factor, unit) in meanings.items()
    }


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
        column.cache["mark"] = _shown_mark(_spellings(column)) if holds_numbers(column.cells) else None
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

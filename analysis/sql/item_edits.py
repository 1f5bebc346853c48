"""What happened to one item of a select list."""

from collections.abc import Iterable

from analysis.sql.alignment import Mismatch, inputs_of, mismatches, peeled
from analysis.sql.edits import Search, SqlEdit
from analysis.sql.snippets import became, code, listing
from analysis.sql.thresholds import thresholds
from analysis.sql.values import InputColumn, Named, Value


def compare_items(old: Named, new: Named, search: Search) -> None:
    found = mismatches(old.operands[0], new.operands[0], search)
    if not found:
        return

    def note(kind: str, before: str, after: str, summary: str) -> None:
        search.edits.append(SqlEdit(kind, before, after, summary, [old], [new], new.name, of_item=True))

    if moved := thresholds(found):
        for each in moved:
            before, after = each.texts(search)
            note("threshold_changed", before, after, f": {became(*map(search.text, each.comparisons))}")
    elif _reads_other_columns(old, new, found):
        was, now = _labels(inputs_of([old]), inputs_of([new]))
        note("column_rewired", ", ".join(was), ", ".join(now), _rewiring(was, now))
    else:
        before, after = _texts(old, new, found[0], search)
        summary = f": {became(before, after)}" if before != after else " is computed in another way"
        note("expression_changed", before, after, summary)


def definition(value: Value, search: Search) -> str:
    """Returns the SQL that computes a value, or the column that it hands on."""
    core, items, _ = peeled(value)
    if isinstance(core, InputColumn):
        return f"{core.table.rpartition('.')[2]}.{core.column}"
    return search.text((items[-1].tree if items else None) or core.tree)


def _reads_other_columns(old: Value, new: Value, found: Iterable[Mismatch]) -> bool:
    def read(value: Value) -> set[tuple[str, str]]:
        return {(table.lower(), name.lower()) for table, name in inputs_of([value])}

    return read(old) != read(new) and any(read(each.old) != read(each.new) for each in found)


def _labels(old: frozenset[tuple[str, str]], new: frozenset[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Labels columns with the last part of their table's name, unless two tables share it."""
    tables = {table for table, _ in old | new}
    short = {table: table.rpartition(".")[2] for table in tables}
    names = short if len(set(short.values())) == len(tables) else {table: table for table in tables}
    was, now = (sorted(f"{names[table]}.{column}" for table, column in side) for side in (old, new))
    return was, now


def _rewiring(was: list[str], now: list[str]) -> str:
    gone, added = [name for name in was if name not in now], [name for name in now if name not in was]
    if gone and added:
        return f" now comes from {listing(added)}, not {listing(gone)}"
    if added:
        return f" now {'also ' if was else ''}comes from {listing(added)}"
    return f" no longer comes from {listing(gone)}"


def _texts(old: Named, new: Named, first: Mismatch, search: Search) -> tuple[str, str]:
    before, after = (search.text(item.tree) or definition(item, search) for item in (old, new))
    if before == after:
        # The edit is in something that the item only names, such as a window or a renamed column.
        inner = definition(first.old, search), definition(first.new, search)
        return inner if all(inner) and inner[0] != inner[1] else (before, after)
    return before, after


def described(name: str, value: Value, verb: str, search: Search) -> str:
    text = definition(value, search)
    is_plain = not text or text.rpartition(".")[2].lower() == name.lower()
    return f"{code(name)} was {verb}" + ("" if is_plain or verb == "removed" else f", as {code(text)}")

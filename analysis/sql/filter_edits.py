"""What happened to the conditions of a query."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from analysis.sql.algorithms import paired
from analysis.sql.alignment import follow_reads, inputs_of, mismatches
from analysis.sql.edits import Search, SqlEdit
from analysis.sql.snippets import became, code
from analysis.sql.thresholds import thresholds
from analysis.sql.trees import column_names
from analysis.sql.values import Clause

Pairs = list[tuple[Clause, Clause]]


def clause_pairs(
    old: Iterable[Clause], new: Iterable[Clause], search: Search
) -> tuple[Pairs, list[Clause], list[Clause]]:
    return paired(
        {each.value.digest: each for each in old}.values(),
        {each.value.digest: each for each in new}.values(),
        lambda each: each.value.digest,
        lambda each: search.text(each.tree),
        lambda each: (each.value.op, _names([each])),
        lambda each: _names([each]),
        lambda each: inputs_of([each.value]),
        last_two=True,
    )


def compare_filters(old: Iterable[Clause], new: Iterable[Clause], search: Search) -> Pairs:
    """Returns the filters that both versions have."""
    pairs, gone, added = clause_pairs(old, new, search)
    kept, altered = [], []
    for was, now in pairs:
        if not (found := mismatches(was.value, now.value, search)):
            kept.append((was, now))
        elif moved := thresholds(found):
            for threshold in moved:
                before, after = threshold.texts(search)
                # A literal in a column that the filter only names does not show in the filter's own text.
                shown = (was.tree, now.tree) if was.tree != now.tree else threshold.comparisons
                summary = f"the filter {became(*map(search.text, shown))}"
                edit = SqlEdit("threshold_changed", before, after, summary, [was], [now], threshold.column)
                search.edits.append(edit)
        else:
            altered.append((was, now))
    follow_reads((each.value for each in gone), (each.value for each in added), search)
    all_old, all_new = [was for was, _ in altered] + gone, [now for _, now in altered] + added
    if all_old and all_new and (gone or added) and _names(all_old) == _names(all_new):
        # The same columns in another number of parts, as when AND becomes OR.
        _note(all_old, all_new, search)
    else:
        for was, now in altered:
            _note([was], [now], search)
        for each in gone:
            _note([each], [], search)
        for each in added:
            _note([], [each], search)
    return kept


def _names(clauses: Iterable[Clause]) -> frozenset[str]:
    return column_names(*(each.tree for each in clauses))


def _note(old: Sequence[Clause], new: Sequence[Clause], search: Search) -> None:
    before, after = conjunction(old, search), conjunction(new, search)
    if before == after:
        change = f"{code(after)} now tests other values"
    elif before and after:
        change = became(before, after)
    else:
        change = f"{code(before or after)} was {'added' if after else 'removed'}"
    summary = f"the filter {change}"
    search.edits.append(SqlEdit("filter_changed", before or None, after or None, summary, old, new))


def conjunction(clauses: Sequence[Clause], search: Search) -> str:
    return " AND ".join(
        f"({search.text(each.tree)})"
        if len(clauses) > 1 and isinstance(each.tree, exp.Or)
        else search.text(each.tree)
        for each in clauses
    )

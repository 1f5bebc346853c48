"""What happened to the rows of a query: its tables, unions, filters, joins, groupings and limits."""

import re
from collections.abc import Iterable, Sequence

from sqlglot import exp

from analysis.sql.algorithms import paired
from analysis.sql.alignment import branch_pairs, mismatches
from analysis.sql.edits import Search, SqlEdit, became, code, short_names
from analysis.sql.expression_edits import clause_pairs, compare_filters, conjunction, definition
from analysis.sql.grain import deciding_keys
from analysis.sql.names import is_unnamed
from analysis.sql.parsing import column_names
from analysis.sql.rows import Rows, RowStep
from analysis.sql.values import Clause, GraphNode

_KINDS = {RowStep.JOIN: "join_changed", RowStep.GROUP: "grouping_changed", RowStep.LIMIT: "filter_changed"}
_KEYED_BY_LIST = ("DISTINCT", "UNION", "EXCEPT", "INTERSECT", "GROUP BY ALL", "PIVOT")
_FILE = re.compile(r"/|\.(?:csv|parquet)\Z")

Pairs = list[tuple[Rows, Rows]]


def _compare_shapes(old: Rows, new: Rows, search: Search) -> None:
    """Notes swapped tables and changed joins first, since they explain differences in many columns."""
    pending, seen = [(old, new)], search.shaped
    while pending:
        old, new = pair = pending.pop()
        if old.digest == new.digest or pair in seen:
            continue
        seen.add(pair)
        was, now = _steps(old), _steps(new)
        if _are_reordered(was, now):
            search.rejoined = True
            continue
        pairs, gone, added = _join_pairs(was, now, search)
        if gone or added or any((a.detail, a.route) != (b.detail, b.route) for a, b in pairs):
            search.rejoined = True
        pending += [(a.others[0], b.others[0]) for a, b in pairs]
        first, second = was[0], now[0]
        if first.step is second.step is RowStep.UNION:
            pending += [
                (first.others[a], second.others[b]) for a, b in branch_pairs(first, second, search)[0]
            ]
        elif first.step is second.step is RowStep.TABLE and first.detail != second.detail:
            keys = [rows.tables or {rows.detail} for rows in (first, second)]
            search.swapped_tables |= {(a, b) for a in keys[0] for b in keys[1]}


def compare_rows(old: Rows, new: Rows, search: Search) -> None:
    _compare_shapes(old, new, search)
    was, now = _steps(old), _steps(new)
    if _are_reordered(was, now):
        before, after = (", ".join(name.rpartition(".")[2] for name in _origins(each)) for each in (was, now))
        summary = f"the order of its joins {became(before, after)}"
        kinds = [", ".join(sorted(j.detail.upper() for j in _only(s, RowStep.JOIN))) for s in (was, now)]
        if kinds[0] != kinds[1]:
            summary += f", and {became(*kinds)}"
        search.edits.append(SqlEdit("join_changed", before, after, summary, [old], [new]))
        compare_filters(_filters(was), _filters(now), search)
        return
    if grown := _grown_into_union(was, now, search, is_added=True):
        was, now = grown
    elif shrunk := _grown_into_union(now, was, search, is_added=False):
        now, was = shrunk
    elif was[0].step is now[0].step is RowStep.GENERATED and was[0].detail == now[0].detail:
        _compare_steps(was[0], now[0], search)
    else:
        _compare_starts(was[0], now[0], search)
    pairs, gone, added = _join_pairs(was, now, search)
    # A filter lifted out of a join's right side stays with that join if the other version cannot lift it.
    alone = [*gone, *added, *(join for pair in pairs if _lifts_once(*pair) for join in pair)]
    lifted = {each for join in alone if join.written for each in join.written.clauses}
    old_filters = [each for each in _filters(was) if each not in lifted]
    new_filters = [each for each in _filters(now) if each not in lifted]
    for step in (RowStep.GROUP, RowStep.LIMIT, RowStep.OTHER):
        more = paired(
            _only(was, step),
            _only(now, step),
            lambda rows: frozenset(each.value.digest for each in rows.clauses),
            lambda rows: _wording(rows, search),
            lambda rows: rows.detail,
            last_two=True,
        )
        pairs, gone, added = pairs + more[0], gone + more[1], added + more[2]
    for a, b in pairs:
        _compare_steps(a, b, search)
    # An EXCEPT or INTERSECT that comes or goes is told as a filter; its removal of duplicates is part of it.
    for rows in (*gone, *added):
        if rows.detail not in ("EXCEPT", "INTERSECT"):
            _note_step(rows if rows in gone else None, rows if rows in added else None, search)
    for earlier, later in compare_filters(old_filters, new_filters, search):
        _note_move(earlier, later, was, now, pairs, search)


def _steps(rows: Rows) -> list[Rows]:
    steps = [rows]
    while source := steps[-1].source:
        steps.append(source)
    return steps[::-1]


def _only(steps: Iterable[Rows], step: RowStep) -> list[Rows]:
    return [rows for rows in steps if rows.step is step]


def _filters(steps: Iterable[Rows]) -> list[Clause]:
    return [each for rows in _only(steps, RowStep.FILTER) for each in rows.clauses]


def _origins(steps: Sequence[Rows]) -> list[str]:
    return [steps[0].origin, *(join.others[0].origin for join in _only(steps, RowStep.JOIN))]


def _are_reordered(was: Sequence[Rows], now: Sequence[Rows]) -> bool:
    """Says whether two versions join the same tables, but start from another one."""
    old, new = _origins(was), _origins(now)
    return old[0] != new[0] and sorted(old) == sorted(new)


def _join_pairs(
    was: Sequence[Rows], now: Sequence[Rows], search: Search
) -> tuple[Pairs, list[Rows], list[Rows]]:
    return paired(
        _only(was, RowStep.JOIN),
        _only(now, RowStep.JOIN),
        lambda join: (join.others[0].digest, _wording(join, search)),
        lambda join: join.title.lower(),
        lambda join: join.others[0].digest,
        lambda join: join.others[0].origin,
        lambda join: tuple(search.text(each.tree) for each in join.clauses) or join,
        lambda join: column_names(*(each.tree for each in join.clauses)) or join,
    )


def _lifts_once(old: Rows, new: Rows) -> bool:
    return bool(old.route) != bool(new.route)


def _key_name(key: Clause) -> str:
    return key.tree.name.lower()


def _compare_steps(old: Rows, new: Rows, search: Search) -> None:
    if old.step is RowStep.JOIN:
        sides = [(_lifts_once(old, new) and join.written) or join.others[0] for join in (old, new)]
        # A union that only one side has explains why the keys differ, so it cannot wait for its turn.
        is_union = {_steps(side)[0].step is RowStep.UNION for side in sides}
        if len(is_union) == 2:
            compare_rows(sides[0], sides[1], search)
        else:
            search.compare_rows(*sides)
    follow_list = old.detail in _KEYED_BY_LIST and new.detail in _KEYED_BY_LIST
    pairs, gone, added = paired(old.clauses, new.clauses, *([_key_name] if follow_list else []))
    more, gone, added = clause_pairs(gone, added, search)
    pairs += more
    for a, b in pairs:
        if mismatches(a.value, b.value, search) and not (follow_list and _key_name(a) == _key_name(b)):
            gone.append(a)
            added.append(b)
    if old.step is RowStep.GROUP:
        is_changed = _splits_groups(old, gone) or _splits_groups(new, added)
    else:
        is_changed = bool(gone or added) or old.detail != new.detail
    if is_changed:
        _note_step(old, new, search)


def _splits_groups(grouping: Rows, keys: Sequence[Clause]) -> bool:
    if not (keys and grouping.source):
        return False
    deciding = {each.value.digest for each in deciding_keys(grouping.source, grouping.clauses)}
    return any(each.value.digest in deciding for each in keys)


def _wording(rows: Rows, search: Search) -> str:
    parts = [
        definition(each.value, search) if is_unnamed(each.tree.name) else search.text(each.tree)
        for each in rows.clauses
    ]
    if rows.step is RowStep.JOIN:
        kind = "" if rows.detail == "inner" else f"{rows.detail.upper()} "
        head = f"{kind if kind or parts else 'CROSS '}JOIN {rows.title.rpartition('.')[2]}"
        is_using = all(isinstance(each.tree, exp.Column) and each.value.op == "eq" for each in rows.clauses)
        if parts and is_using:
            return f"{head} USING ({', '.join(parts)})"
        return f"{head} ON {conjunction(rows.clauses, search)}" if parts else head
    if rows.step is RowStep.GROUP:
        if rows.detail == "GROUP BY":
            return f"GROUP BY {', '.join(parts) or '()'}"
        return f"{rows.detail} ({', '.join(parts)})"
    return " ".join(parts)


def _note_step(old: Rows | None, new: Rows | None, search: Search) -> None:
    before, after = (_wording(rows, search) if rows else None for rows in (old, new))
    if before is None or after is None:
        summary = f"{code(before or after or '')} was {'added' if before is None else 'removed'}"
    elif before == after:
        summary = f"{code(after)} now works on other values"
    else:
        summary = became(before, after)
    kind = _KINDS.get(next(rows.step for rows in (old, new) if rows), "sql_changed")
    joins_other = kind == "join_changed" and not (old and new)
    edit = SqlEdit(kind, before, after, summary, _seat(old), _seat(new), changes_tables=joins_other)
    search.edits.append(edit)


def _seat(rows: Rows | None) -> list[GraphNode]:
    return [] if rows is None else [rows.match if rows.step is RowStep.JOIN else rows]


def _note_move(
    old: Clause, new: Clause, was: list[Rows], now: list[Rows], pairs: Pairs, search: Search
) -> None:
    """Notes a condition that moved past a limit, a grouping or a full join, and so means something else."""
    above_old, above_new = _above(old, was), _above(new, now)
    for a, b in pairs:
        if (a in above_old) != (b in above_new):
            before, after = search.text(old.tree), search.text(new.tree)
            side = "before" if b in above_new else "after"
            summary = f"the filter {code(after)} now applies {side} {code(_wording(b, search))}"
            if a.step is not RowStep.JOIN or a.detail == b.detail:
                search.edits.append(SqlEdit("filter_changed", before, after, summary, [old], [new]))
                return


def _above(condition: Clause, steps: list[Rows]) -> set[Rows]:
    return set(steps[next(i for i, rows in enumerate(steps) if condition in rows.clauses) :])


def _compare_starts(old: Rows, new: Rows, search: Search) -> None:
    if old.digest == new.digest:
        return
    if old.step is new.step is RowStep.UNION:
        pairs, gone, added = branch_pairs(old, new, search)
        for a, b in pairs:
            search.compare_rows(old.others[a], new.others[b])
        for position in gone:
            _note_branch(old, old.others[position], search, is_added=False)
        for position in added:
            _note_branch(new, new.others[position], search, is_added=True)
    else:
        before, after = _start_name(old, search), _start_name(new, search)
        if old.step is new.step and not any(_FILE.search(rows.detail) for rows in (old, new)):
            before, after = short_names(old.detail, new.detail)
        summary = f"it now reads {code(after)}, not {code(before)}"
        search.edits.append(SqlEdit("sql_changed", before, after, summary, [old], [new], changes_tables=True))


def _grown_into_union(
    plain: list[Rows], united: list[Rows], search: Search, *, is_added: bool
) -> tuple[list[Rows], list[Rows]] | None:
    """Returns the steps above one version's start, in both, if it is a branch of the other's union."""
    union = united[0]
    if union.step is not RowStep.UNION or plain[0].step is RowStep.UNION:
        return None
    is_distinct = any(rows.detail == "UNION" for rows in united[1:2])
    above = united[2 if is_distinct else 1 :]
    digests, origins = zip(*((branch.digest, branch.origin) for branch in union.others), strict=True)
    heights = [i for i, rows in enumerate(plain) if rows.digest in digests]
    if heights:
        height = heights[-1]
        kept = digests.index(plain[height].digest)
    elif plain[0].origin in origins:  # The branch was edited too.
        height, kept = max(len(plain) - len(above) - 1, 0), origins.index(plain[0].origin)
        versions = plain[height], union.others[kept]
        search.compare_rows(*(versions if is_added else versions[::-1]))
    else:
        return None
    search.lone_branches[union] = kept
    for position, branch in enumerate(union.others):
        if position != kept:
            _note_branch(union, branch, search, is_added=is_added)
    return plain[height + 1 :], above


def _note_branch(union: Rows, branch: Rows, search: Search, *, is_added: bool) -> None:
    name = branch.origin.rpartition(".")[2]
    source = "of constants" if branch.origins <= {"one row", "values"} else f"that reads {code(name)}"
    summary = f"a UNION branch {source} was {'added' if is_added else 'removed'}"
    if is_added:
        search.edits.append(SqlEdit("sql_changed", None, name, summary, new=[union], changes_tables=True))
    else:
        search.edits.append(SqlEdit("sql_changed", name, None, summary, old=[union], changes_tables=True))


def _start_name(rows: Rows, search: Search) -> str:
    if rows.step is RowStep.GENERATED and rows.detail == "function":
        return search.text(rows.clauses[0].tree).partition("(")[0] + "(…)"
    if _FILE.search(rows.detail):
        return "/".join(rows.detail.partition("?")[0].split("/")[-2:])
    return " UNION ".join(each.origin.rpartition(".")[2] for each in rows.others or [rows])

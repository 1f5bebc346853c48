"""Tables whose stored rows change: snapshots, which close a version later, and tables merged in place."""

import re
from collections.abc import Callable
from dataclasses import replace

from analysis.leakage import Fault, Snapshot, SqlVerdict, TableFacts
from analysis.leakage.proof.anchors import column_names, key_advice
from analysis.leakage.proof.keys import fixed_in, is_keyed, recoverable, with_dependencies
from analysis.leakage.proof.relations import Attribute, Pending, RowSet, one_of
from analysis.leakage.proof.terms import FALSE, NULL, TRUE, Op, Term, choice, constant, flag, make, opaque
from analysis.sql.names import bare_name

_START = re.compile(r"(.*?)(from|start)((?:_\w+)?)")
_ENDS = {"from": ("to", "until", "thru"), "start": ("end",)}
_CURRENT = ("is_current", "is_latest", "current_flag")
_END_OF_TIME = constant("9999-12-31")


def with_facts(rows: RowSet, facts: TableFacts) -> RowSet:
    """Applies the tests of a model to the rows that its SQL gives."""
    keys = [[_term(rows, name) for name in key] for key in facts.keys]
    known = [frozenset(filter(None, key)) for key in keys if all(key)]
    if known:
        rows = with_dependencies(rows, known)
    filled = filter(None, (_term(rows, name) for name in facts.not_null))
    return replace(rows, filled=rows.filled.union(filled))


def snapshotted(rows: RowSet, snapshot: Snapshot) -> RowSet:
    """Adds the columns that dbt gives a snapshot of rows that are not yet bounded."""
    dated = [each for each in rows.pending if each.time and not each.single]
    if not dated:
        return rows
    start = _term(rows, snapshot.updated_at) if snapshot.updated_at else None
    if start is None:
        # A run stamps the rows that it finds with its own time, which is no earlier than theirs.
        start = opaque(each.time for each in dated if each.time)
        rows = replace(
            rows, facts=(*rows.facts, *(make(Op.LE, each.time, start) for each in dated if each.time))
        )
    rows = _with_columns(rows, {snapshot.valid_from: start, "dbt_updated_at": start})
    return _closed(rows, dated[0], [snapshot.valid_to], [], snapshot.has_end_of_time)


def versioned(rows: RowSet, available: str, snapshot: Snapshot | None, has: Callable[[str], bool]) -> RowSet:
    """Marks the columns of a post-outcome table that only the next version of a row fills in."""
    ends = [name for name in ["dbt_valid_to"] if has(name)]
    if snapshot or available == "dbt_valid_from":
        ends = [(snapshot or Snapshot()).valid_to]
    if found := _START.fullmatch(available):
        ends += filter(has, (found[1] + end + found[3] for end in _ENDS[found[2]]))
    ends += filter(has, ["valid_to"])
    ends, current = [name for name in dict.fromkeys(ends) if name != available], [*filter(has, _CURRENT)]
    if not ends and not current:
        return rows
    return _closed(rows, rows.pending[0], ends, current, bool(snapshot and snapshot.has_end_of_time))


def _closed(
    rows: RowSet, like: Pending, ends: list[str], current: list[str], has_end_of_time: bool
) -> RowSet:
    """Supposes that a next version exists, and that it arrived after the decision."""
    exists, time = flag(), opaque()
    site = replace(
        like.site, available=(ends or current)[0], ends_version=True, meets_decision=False, settled=False
    )
    pending = Pending(site, time, exists.identity, given=((exists, True),), pad=exists, single=True)
    values = dict.fromkeys(ends, choice(exists, time, _END_OF_TIME if has_end_of_time else NULL))
    rows = _with_columns(rows, values | dict.fromkeys(current, choice(exists, FALSE, TRUE)))
    return replace(rows, pending=(*rows.pending, pending))


def overwritten(rows: RowSet, facts: TableFacts, within: str, is_source: bool = False) -> RowSet:
    """Returns what a table holds once each new row has replaced those with the same key."""
    key = facts.replaced_by or ()
    terms = [term for name in key if (term := _term(rows, name))]
    known = recoverable(terms)
    anchors = (
        replace(each, pooled=True, grain=column_names(terms))
        if each.selects and not fixed_in(rows, terms, each.time)
        else each
        for each in rows.anchors
    )
    rows = replace(rows, anchors=frozenset(anchors))
    for pending in rows.pending:
        if pending.time is None or pending.single or pending.time in known or pending.grain in known:
            continue
        # A key of the merged table itself says nothing, since the merge is what keeps it unique.
        if not is_source and all(is_keyed(read, known) for read in pending.time.reads):
            continue
        name, source = bare_name(facts.table), pending.site.table
        fix = f"Declare `{name}` append-only if no row is ever replaced"
        if key and not is_source:
            fix = "Add the availability to its key" + key_advice(pending.time, column_names(terms))
        reason = f"`{name}` is changed in place, so a later row of `{source}` may replace a known one. {fix}."
        if facts.may_have_key:
            reason = (
                f"`{name}` is incremental, and DataHub does not show a `unique_key` that is set in YAML, "
                f"so a later row of `{source}` may replace a known one. If none does, put "
                "`incremental_strategy='append'` in its file, or list it in the `append_only` setting."
            )
        rows = rows.tainted(frozenset([Fault(SqlVerdict.UNCHECKED, reason, source, within)]))
    return rows


def _term(rows: RowSet, name: str) -> Term | None:
    found = rows.exactly(name) or rows.perhaps(name)
    return one_of(found) if found else None


def _with_columns(rows: RowSet, values: dict[str, Term]) -> RowSet:
    columns = [
        replace(each, hidden=each.hidden.union(values))
        if each.is_open
        else replace(each, term=values.get(each.name.lower(), each.term))
        for each in rows.columns
    ]
    added = (Attribute(name, term) for name, term in values.items() if not rows.exactly(name))
    return replace(rows, columns=(*columns, *added))

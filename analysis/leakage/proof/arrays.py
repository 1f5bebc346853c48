"""Rows that `ARRAY_AGG` packs with their availability, and that `UNNEST` gives back to be guarded."""

from dataclasses import dataclass, replace

from sqlglot import exp

from analysis.leakage.proof.guards import GuardChecker
from analysis.leakage.proof.relations import Attribute, Pending, RowSet
from analysis.leakage.proof.stored import StoredRows
from analysis.leakage.proof.terms import NULL, Op, Term, WholeRow, choice, make, opaque, unpadded


@dataclass(frozen=True, eq=False)
class _Elements:
    rows: StoredRows  # Each has one column, the struct.


def is_packing(call: Term, pending: Pending) -> bool:
    """Says whether an aggregate keeps every row whole, with its availability as a field."""
    if call.data.name not in ("arrayagg", "list") or call.data.is_limited or len(call.args) < 2:
        return False
    element = _as_struct(call.args[1])
    return element.op is Op.STRUCT and pending.time in element.args and not call.faults


def _as_struct(term: Term) -> Term:
    if isinstance(term.data, WholeRow):
        return make(Op.STRUCT, *term.args[: len(term.data.names)], data=term.data.names)
    return term


def packed(call: Term, first: Term, rows: RowSet, checker: GuardChecker) -> Term:
    """Returns the array of a group whose first row became available at `first`. Only UNNEST may use it."""
    pending = rows.pending[0]
    what = (
        f"`{call.data.snippet}` holds later rows of `{{table}}`, and is used in a way that is not followed. "
        "Unnest it, and guard the elements"
    )
    site = replace(pending.site, meets_decision=False, settled=False)
    elements = RowSet(
        (Attribute("", _as_struct(call.args[1])),), (replace(pending, site=site),), filled=rows.filled
    )
    doubted = opaque([call.args[1]], checker.doubt(pending, what, call.data.line))
    return make(Op.PACKED, first, doubted, data=_Elements(StoredRows(elements, first_serial=0)))


def unpacked(array: Term, node: exp.Expr, expands_structs: bool) -> RowSet | None:
    """Returns the elements of a packed array, or None for any other array or if positions are asked for."""
    plain, names = unpadded(array), node.alias_column_names
    if plain.op is not Op.PACKED or len(names) > 1 or any(each.args.get("offset") for each in node.walk()):
        return None
    rows: RowSet = plain.data.rows.use()
    struct, time = rows.terms[0], rows.pending[0].time or NULL
    columns = [Attribute(name, struct) for name in names or ["unnest"]]
    if expands_structs:
        columns += map(Attribute, struct.data, struct.args)
    holder = node.parent
    if isinstance(holder, exp.From) or (isinstance(holder, exp.Join) and holder.side):
        return replace(rows, columns=tuple(columns))
    # No element is earlier than its group, so a guard on the elements bounds the group too.
    return replace(rows, columns=tuple(columns), facts=(make(Op.LE, _first(array), time),))


def _first(array: Term) -> Term:
    return array.args[0] if array.op is Op.PACKED else choice(array.args[0], _first(array.args[1]))

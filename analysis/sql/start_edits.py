"""What happened to the place where a query's rows start: its table, or the branches of its union."""

from analysis.sql.alignment import branch_pairs
from analysis.sql.edits import Search, SqlEdit
from analysis.sql.rows import Rows, RowStep
from analysis.sql.snippets import code, short_names


def compare_starts(old: Rows, new: Rows, search: Search) -> None:
    if old.digest == new.digest:
        return
    if old.step is new.step is RowStep.UNION:
        pairs, gone, added = branch_pairs(old, new)
        for a, b in pairs:
            search.compare_rows(old.others[a], new.others[b])
        for position in gone:
            _note_branch(old, old.others[position], search, is_added=False)
        for position in added:
            _note_branch(new, new.others[position], search, is_added=True)
    else:
        before, after = _start_name(old), _start_name(new)
        if old.step is new.step:
            before, after = short_names(old.detail, new.detail)
        summary = f"it now reads {code(after)}, not {code(before)}"
        search.edits.append(SqlEdit("sql_changed", before, after, summary, [old], [new]))


def grown_into_union(
    plain: list[Rows], united: list[Rows], search: Search, *, is_added: bool
) -> tuple[list[Rows], list[Rows]] | None:
    """Returns the steps above one version's start, in both, if it is a branch of the other's union."""
    union = united[0]
    if union.step is not RowStep.UNION or plain[0].step is RowStep.UNION:
        return None
    digests = [branch.digest for branch in union.others]
    height = max((i for i, rows in enumerate(plain) if rows.digest in digests), default=None)
    if height is None:
        return None
    search.lone_branches[union] = kept = digests.index(plain[height].digest)
    for position, branch in enumerate(union.others):
        if position != kept:
            _note_branch(union, branch, search, is_added=is_added)
    is_distinct = any(rows.detail == "UNION" for rows in united[1:2])
    return plain[height + 1 :], united[2 if is_distinct else 1 :]


def _note_branch(union: Rows, branch: Rows, search: Search, *, is_added: bool) -> None:
    name = branch.origin.rpartition(".")[2]
    summary = f"a UNION branch that reads {code(name)} was {'added' if is_added else 'removed'}"
    if is_added:
        search.edits.append(SqlEdit("sql_changed", None, name, summary, new=[union]))
    else:
        search.edits.append(SqlEdit("sql_changed", name, None, summary, old=[union]))


def _start_name(rows: Rows) -> str:
    return " UNION ".join(each.origin.rpartition(".")[2] for each in rows.others or [rows])

"""What each name in a FROM refers to: a table, or one of the statement's CTEs.

The parser calls `bind_ctes` once for each statement. That gives each CTE a number and writes the number on
every reference to it, so that the lineage analysis and the leakage proof only have to look it up.
"""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import count

from sqlglot import exp

from analysis.sql.dialects import DialectRules, Referent
from analysis.sql.results import UnreadableSqlError

# Keys in a node's `meta`, which a copy of the node keeps.
_NUMBER = "cte_number"
_STEPS = "recursive_steps"

_ATOMS = frozenset({exp.Identifier, exp.Literal})
_NAME_PARTS = frozenset({exp.Identifier, type(None), bool})


def is_leaf(node: exp.Expr) -> bool:
    """Says whether a node is a name, a literal, or a column that is spelt with names alone."""
    if type(node) is exp.Column:
        return _NAME_PARTS.issuperset(map(type, node.args.values()))
    return type(node) in _ATOMS and type(node.args.get("this")) is str


def found_in(tree: exp.Expr, kinds: type[exp.Expr] | tuple[type[exp.Expr], ...]) -> list[exp.Expr]:
    """Does what sqlglot's `find_all` does, without going into leaves, which are most of a tree."""
    nodes = [tree]
    for node in nodes:
        if not is_leaf(node):
            nodes += node.iter_expressions()
    return [node for node in nodes if isinstance(node, kinds)]


def table_name(node: exp.Expr) -> str:
    """Returns the dotted name in a FROM item. It is empty for a function, or a name computed at run time."""
    spelled = _name_node(node)
    if isinstance(spelled, exp.Literal):
        return spelled.name
    return ".".join(part.name for part in node.parts) if spelled and isinstance(node, exp.Table) else ""


def written_table(statement: exp.Expr) -> exp.Table | None:
    """Returns the table that a statement creates or changes."""
    holder = statement.args.get("into") or statement
    if not isinstance(holder, exp.Into | exp.Create | exp.Insert | exp.Merge | exp.Update | exp.Delete):
        return None
    table = holder.this.this if isinstance(holder.this, exp.Schema) else holder.this
    return table if isinstance(table, exp.Table) else None


def written_columns(statement: exp.Expr) -> list[str]:
    """Returns the columns that a CREATE or an INSERT lists after its table."""
    target = statement.this
    if not isinstance(target, exp.Schema):
        return target.alias_column_names if isinstance(target, exp.Table) else []
    kinds = (exp.Identifier, exp.ColumnDef, exp.Column)
    return [each.name for each in target.expressions if isinstance(each, kinds)]


def real_tables(statement: exp.Expr) -> Iterator[str]:
    """Yields the name in each reference to a table that the statement reads. CTEs are left out."""
    if isinstance(statement, exp.Drop | exp.Use | exp.Comment | exp.Grant):
        return
    target = written_table(statement)
    for node in statement.find_all(exp.Table, exp.TableFromRows, bfs=False):
        if node is not target and not cte_number(node) and (name := table_name(node)):
            yield name


def cte_number(node: exp.Expr) -> int:
    """Returns the number of a CTE, or of the CTE that a FROM item refers to. It is 0 for anything else."""
    return int(node.meta.get(_NUMBER, 0))


def recursive_parts(cte: exp.CTE) -> tuple[exp.Expr, list[exp.Expr]]:
    """Splits a CTE into its anchor and the branches that follow it. Only a recursive CTE has the latter."""
    anchor, steps = cte.this.unnest(), list[exp.Expr]()
    for _ in range(cte.meta.get(_STEPS, 0)):
        steps.append(anchor.expression)
        anchor = anchor.this
    return anchor, steps[::-1]


def bind_ctes(statement: exp.Expr, rules: DialectRules) -> None:
    """Numbers the CTEs and their references, and puts each CTE after those that it reads.

    Raises UnreadableSqlError where the dialect does not settle what a name means.
    """
    numbers = count(1)
    # Inner clauses go first, and so take the references that an outer CTE of the same name would get.
    for clause in reversed(found_in(statement, exp.With)):
        for cte in clause.expressions:
            cte.meta[_NUMBER] = next(numbers)
        _bind_clause(clause, rules)


def _bind_clause(clause: exp.Expr, rules: DialectRules) -> None:
    has_keyword = bool(clause.args.get("recursive"))
    forward = rules.recursive_forward_reference if has_keyword else rules.forward_reference
    names = [_folded(cte.args["alias"].this, rules) for cte in clause.expressions]
    defined = dict(zip(names, map(cte_number, clause.expressions), strict=True))
    earlier: dict[str, int] = {}
    reads: dict[int, set[int]] = {}
    for name, cte in zip(names, clause.expressions, strict=True):
        _bind_recursion(cte, name, Referent.CTE if has_keyword else rules.self_reference, rules)
        needed = reads[cte_number(cte)] = set()
        for wanted, node in _unbound(cte.this, rules):
            is_forward = wanted in defined and wanted != name and wanted not in earlier
            if is_forward and forward is Referent.UNKNOWN:
                raise UnreadableSqlError(f"reads `{table_name(node)}` before it defines a CTE of that name")
            if wanted in earlier or (is_forward and forward is Referent.CTE):
                node.meta[_NUMBER] = earlier.get(wanted) or defined[wanted]
                needed.add(cte_number(node))
        earlier[name] = cte_number(cte)
    for part in clause.parent.iter_expressions() if clause.parent else ():
        for wanted, node in () if part is clause else _unbound(part, rules):
            node.meta[_NUMBER] = defined.get(wanted, 0)
    if any(other > number for number, needed in reads.items() for other in needed):
        _sort_ctes(clause, reads)


def _bind_recursion(cte: exp.CTE, name: str, referent: Referent, rules: DialectRules) -> None:
    """Binds a CTE's references to itself, which can only stand in the later branches of a UNION."""

    def references(branch: exp.Expr) -> list[exp.Expr]:
        return [node for wanted, node in _unbound(branch, rules) if wanted == name]

    first, steps = cte.this.unnest(), 0
    found: dict[int, list[exp.Expr]] = {}
    while referent is not Referent.TABLE and isinstance(first, exp.Union):
        steps += 1
        if nodes := references(first.expression):
            found[steps] = nodes
        first = first.this
        if rules.recurses_in_last_branch_only:
            break
    # Without the keyword, a CTE whose first branch reads a table of its name reads that table throughout.
    if not found or (references(first) and not (cte.parent and cte.parent.args.get("recursive"))):
        return
    if referent is Referent.UNKNOWN:
        raise UnreadableSqlError(f"has a CTE `{cte.alias}` that is recursive in some dialects only")
    cte.meta[_STEPS] = max(found)
    for node in (node for nodes in found.values() for node in nodes):
        node.meta[_NUMBER] = cte_number(cte)


def _sort_ctes(clause: exp.Expr, reads: dict[int, set[int]]) -> None:
    ctes = {cte_number(cte): cte for cte in clause.expressions}
    try:
        clause.set("expressions", [ctes[number] for number in TopologicalSorter(reads).static_order()])
    except CycleError:
        raise UnreadableSqlError("has CTEs that read each other") from None


def _unbound(tree: exp.Expr, rules: DialectRules) -> Iterator[tuple[str, exp.Expr]]:
    """Yields each unqualified reference that no CTE has taken yet, with its folded name."""
    for node in found_in(tree, (exp.Table, exp.TableFromRows)):
        is_qualified = node.args.get("db") or node.args.get("catalog")
        if not is_qualified and not cte_number(node) and (spelled := _name_node(node)):
            yield _folded(spelled, rules), node


def _name_node(node: exp.Expr) -> exp.Expr | None:
    """Returns what spells a FROM item's name. Snowflake also writes `identifier('a')` and `table('a')`."""
    if not isinstance(node, exp.Table | exp.TableFromRows):
        return None
    spelled: exp.Expr | None = node.this
    if isinstance(node, exp.Table) and isinstance(spelled, exp.Identifier | exp.Dot):
        return spelled
    if isinstance(spelled, exp.DynamicIdentifier):
        spelled = spelled.this
    return spelled if spelled and spelled.is_string else None


def _folded(name: exp.Expr, rules: DialectRules) -> str:
    if rules.fold_unquoted is None:
        return name.name.lower()
    return name.name if name.args.get("quoted") else rules.fold_unquoted(name.name)

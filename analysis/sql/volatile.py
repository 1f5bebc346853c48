"""Finds what gives another answer each time that it runs: random numbers, the clock, the session."""

from sqlglot import exp

from analysis.sql.parsing import parse, reading

# By sqlglot's key for the function, or by its name without underscores where sqlglot does not know it.
_PER_ROW = frozenset(
    {"rand", "randn", "random", "randstr", "randomblob", "randombytes", "genrandombytes", "uniform", "normal"}
    | {"zipf", "uuid", "uuidv4", "uuidv7", "uuidstring", "genrandomuuid", "generateuuid", "generateuuidv4"}
    | {"uuidgeneratev1", "uuidgeneratev4", "newid", "sysguid", "nextval", "nextvaluefor", "shuffle"}
    | {"seq1", "seq2", "seq4", "seq8", "monotonicallyincreasingid", "clocktimestamp", "tablesample"}
)
_PER_QUERY = frozenset(
    {"currentdate", "currenttime", "currenttimestamp", "currenttimestampltz", "currentdatetime", "localtime"}
    | {"localtimestamp", "utcdate", "utctime", "utctimestamp", "systimestamp", "now", "now64", "today"}
    | {"yesterday", "sysdate", "getdate", "getutcdate", "sysdatetime", "sysutcdatetime", "curdate", "curtime"}
    | {"getcurrenttimestamp", "getcurrenttime", "transactiontimestamp", "statementtimestamp", "timeofday"}
    | {"currentuser", "sessionuser", "currentrole", "currentsession", "currentschema", "currentdatabase"}
)


def differs_by_row(node: exp.Expr) -> bool:
    """Says whether a node can give two rows different values for the same arguments."""
    return _name(node) in _PER_ROW


def volatile_calls(sql: str, dialect: str | None) -> tuple[list[str], list[str]]:
    """Returns the SQL of the calls that differ from row to row, and of those that differ from run to run."""
    nodes = [node for statement in parse(sql, dialect) for node in statement.walk()]
    with reading():
        per_row = [node.sql(dialect).strip() for node in nodes if differs_by_row(node)]
        return per_row, [node.sql(dialect) for node in nodes if _differs_by_run(node)]


def _differs_by_run(node: exp.Expr) -> bool:
    if isinstance(node, exp.Literal):
        return node.name.lower() in ("now", "today") and isinstance(node.parent, exp.Func)
    if _name(node) in ("age", "unixtimestamp"):  # The clock stands in for a last argument that is left out.
        return len(list(node.iter_expressions())) == (_name(node) == "age")
    return _name(node) in _PER_QUERY


def _name(node: exp.Expr) -> str:
    is_keyword = isinstance(node, exp.Column) and node.name.lower() in ("sysdate", "nextval")
    return node.name.lower().replace("_", "") if is_keyword or isinstance(node, exp.Anonymous) else node.key

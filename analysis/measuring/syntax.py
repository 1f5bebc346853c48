"""The syntax and the calls that a query may hold. Whatever is not known to be harmless is refused."""

import re
from collections.abc import Iterator

from sqlglot import exp

from analysis.measuring import NotMeasuredError
from analysis.measuring.functions import allowed_functions, allowed_keys, table_functions
from analysis.sql.volatile import differs_by_row

# Every kind of node but the functions, by its key in sqlglot.
_SYNTAX_WORDS = """
    select subquery union except intersect with cte recursivewithsearch from join lateral table tablealias
    tablefromrows values where group cube rollup groupingsets having qualify order ordered limit limitoptions
    offset fetch distinct window windowspec withingroup filter ignorenulls respectnulls havingmax pivot
    pivotalias unpivotcolumns connect prior cluster distribute sort matchrecognize matchrecognizemeasure
    alias aliases column pseudocolumn positionalcolumn identifier star dot var tuple paren bracket slice kwarg
    lambda comprehension propertyeq columndef variadic
    literal null boolean rawstring bytestring hexstring bitstring national
    datatype datatypeparam interval intervalspan attimezone fromtimezone add sub mul div intdiv mod neg pos
    dpipe not eq neq gt gte lt lte nullsafeeq nullsafeneq is in between like ilike similarto glob escape all
    any overlaps adjacent distance bitwiseand bitwiseor bitwisexor bitwisenot bitwiseleftshift
    bitwiserightshift json jsonpath jsonpathroot jsonpathkey jsonpathsubscript jsonpathwildcard
    jsonpathrecursive jsonkeyvalue jsonvalue formatjson oncondition jsonextractquote overflowtruncatebehavior
"""
_SYNTAX = frozenset(_SYNTAX_WORDS.split())
_REFUSALS = (
    ((exp.DML, exp.DDL, exp.Into, exp.Drop), "writes data"),
    ((exp.Lock,), "locks rows"),
    ((exp.TableSample,), "takes a sample, so each run gives other rows"),
    ((exp.Parameter, exp.SessionParameter, exp.Placeholder), "uses a variable or a parameter"),
    ((exp.Hint, exp.WithTableHint, exp.IndexTableHint), "has a hint for the optimizer"),
    ((exp.Version, exp.HistoricalData, exp.Changes), "reads a table as it was at another time"),
    ((exp.Operator,), "names an operator with OPERATOR()"),
    ((exp.PivotAny,), "pivots on values that it does not list"),
    ((exp.ObjectIdentifier, exp.PseudoType), "casts to a type that looks up the system's catalog"),
)
_QUOTED = (exp.Literal, exp.Identifier, exp.RawString, exp.ByteString, exp.National, exp.JSONPathKey)
_WORDS = re.compile(r"[\w$ ]*")
_UNQUOTED_NAME = re.compile(r"\w[\w$]*(-\w+)*")
_NUMBER = re.compile(r"-?[\d_]*\.?[\d_]*([eE][-+]?\d+)?")
_CATALOG_TYPE = re.compile(r"_?(reg(class|collation|config|dictionary|namespace|oper|proc|role|type)|pg_)")
_FILE = re.compile(r"[/\\]|\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|db|duckdb|gz|zst)$", re.IGNORECASE)
_FILE_FORMATS = frozenset({"avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text", "xml"})
# These are called without brackets, and so some of them parse as columns.
_SESSION_WORDS = frozenset(
    {"current_user", "session_user", "system_user", "current_role", "current_catalog", "current_schema"}
)
_BUILT_IN_PREFIX = {"postgres": "pg_catalog.", "redshift": "pg_catalog.", "bigquery": "safe."}
_RESULT_FIELDS = frozenset({"key", "value", "ordinality"})  # Of PostgreSQL's table functions.


def require_allowed_syntax(tree: exp.Expr, dialect: str, added: frozenset[str]) -> None:
    """Raises NotMeasuredError for the first thing that may not run. `added` are the settings' functions."""
    for node in tree.walk():
        if isinstance(node, exp.Func):
            _check_call(node, dialect, added)
        elif node.key not in _SYNTAX:
            raise NotMeasuredError(_refusal(node))
        _check_spelling(node)
        if isinstance(node, exp.Table | exp.TableFromRows | exp.Lateral):
            _check_source(node, dialect)
        elif isinstance(node, exp.Column):
            _check_column(node, dialect)
        elif isinstance(node, exp.DataType):
            _check_type(node)
        elif isinstance(node, exp.Pivot):
            _check_pivot(node)
        if dialect in ("postgres", "redshift"):
            for name in _attribute_calls(node):
                _require_listed(name, name in _RESULT_FIELDS or name in allowed_functions(dialect), added)


def _refusal(node: exp.Expr) -> str:
    known = (words for kinds, words in _REFUSALS if isinstance(node, kinds))
    return next(known, f"uses syntax that is not known to be safe ({type(node).__name__})")


def _check_call(call: exp.Func, dialect: str, added: frozenset[str]) -> None:
    is_anonymous = isinstance(call, exp.Anonymous)
    name = (call.name if is_anonymous else call.sql_name()).lower()
    if isinstance(call, exp.DynamicIdentifier) or name == "identifier":
        raise NotMeasuredError("computes a name with IDENTIFIER()")
    if differs_by_row(call) and not _only_numbers_rows(call, name):
        raise NotMeasuredError(f"calls `{name}()`, so each run gives other rows")
    if name == "generator" and any(given.name.lower() != "rowcount" for given in call.expressions):
        raise NotMeasuredError("calls `generator()` with more than a ROWCOUNT, so its rows can vary")
    if isinstance(call, exp.Unnest) and dialect == "redshift":
        raise NotMeasuredError("unnests a path, which Redshift could also read as a table's name")
    holder, qualifiers = _qualifiers(call)
    is_source = isinstance(holder.parent, exp.Table | exp.TableFromRows | exp.Lateral) and (
        holder.arg_key == "this"
    )
    full_name = ".".join([*qualifiers, name])
    # DuckDB's `text.lower()` is `lower(text)`. Should it be a schema's macro, the sandbox holds it.
    is_method = dialect == "duckdb" and not is_source
    listed_as = name if is_method else full_name.removeprefix(_BUILT_IN_PREFIX.get(dialect, ""))
    if is_source:
        is_listed = listed_as in table_functions(dialect)
    elif is_anonymous or listed_as != name:
        is_listed = listed_as in allowed_functions(dialect)
    else:
        is_listed = call.key in allowed_keys() or name.replace("_", "") in allowed_keys()
    if isinstance(call.this, exp.Identifier) and is_anonymous and dialect in ("postgres", "snowflake"):
        # In quotes and in another case, it is some other function.
        is_listed &= call.name == (name.upper() if dialect == "snowflake" else name)
    _require_listed(
        name if is_method else full_name, is_listed or full_name in added or listed_as in added, added
    )


def _require_listed(name: str, is_listed: bool, added: frozenset[str]) -> None:
    if not (is_listed or name in added):
        shown = f"`{name}`" if re.fullmatch(r"[\w$.-]{1,100}", name) else "a function"
        raise NotMeasuredError(
            f"calls {shown}, which is not on the list of allowed functions; `warehouse.functions` can add it"
        )


def _qualifiers(call: exp.Func) -> tuple[exp.Expr, list[str]]:
    """Returns a call together with what stands before its dots, and the names there."""
    parent = call.parent
    if isinstance(parent, exp.Table) and call.arg_key == "this":
        return call, [name.lower() for name in (parent.catalog, parent.db) if name]
    if isinstance(parent, exp.SafeFunc | exp.NetFunc):
        return call, [parent.key.removesuffix("func")]
    if isinstance(parent, exp.Dot) and call.arg_key == "expression":
        parts = parent.this.walk(bfs=False, prune=lambda node: not isinstance(node, exp.Dot | exp.Column))
        names = (part for part in parts if not isinstance(part, exp.Dot | exp.Column))
        return parent, [part.name.lower() if isinstance(part, exp.Identifier) else "?" for part in names]
    return call, []


def _only_numbers_rows(call: exp.Func, name: str) -> bool:
    """Says whether it is Snowflake's `row_number() over (order by seq4())`, which always counts from 1."""
    window = call.find_ancestor(exp.Window)
    is_key = isinstance(call.parent, exp.Ordered) and name.startswith("seq")
    return is_key and window is not None and isinstance(window.this, exp.RowNumber)


def _check_spelling(node: exp.Expr) -> None:
    """Refuses anything but plain words where sqlglot writes a text without quotes."""
    if isinstance(node, exp.Identifier):
        is_plain = node.quoted or bool(_UNQUOTED_NAME.fullmatch(node.name))
    elif isinstance(node, exp.Literal):
        is_plain = node.is_string or bool(_NUMBER.fullmatch(node.name))
    else:
        texts = (value for value in node.args.values() if isinstance(value, str))
        is_plain = isinstance(node, _QUOTED) or all(map(_WORDS.fullmatch, texts))
    if not is_plain:
        raise NotMeasuredError("has a name that cannot be written safely")


def _check_source(source: exp.Expr, dialect: str) -> None:
    read = source.this.expression if isinstance(source.this, exp.Dot) else source.this
    if isinstance(read, exp.Func | exp.Subquery | exp.Values):
        return
    if not (isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)):
        raise NotMeasuredError("reads from something that is not a table's name, such as a stage or a file")
    is_format = dialect == "databricks" and not source.catalog and source.db.lower() in _FILE_FORMATS
    if is_format or _FILE.search(".".join(part.name for part in source.parts[-1:])):
        raise NotMeasuredError("reads a file, not a table")


def _check_column(column: exp.Column, dialect: str) -> None:
    name = column.name.lower()
    if not isinstance(column.this, exp.Identifier):
        return
    if name == "nextval" and column.table and dialect == "snowflake":
        raise NotMeasuredError("takes numbers from a sequence, so each run gives other rows")
    is_keyword = name in _SESSION_WORDS or (name == "user" and dialect in ("postgres", "redshift"))
    if is_keyword and not (column.table or column.this.quoted):
        raise NotMeasuredError(f"uses `{name}`, which depends on who runs it")


def _check_type(kind: exp.DataType) -> None:
    named = kind.args.get("kind")
    parts = named.find_all(exp.Identifier) if isinstance(named, exp.Expr) else ()
    if any(_CATALOG_TYPE.match(name.lower()) for name in (str(named), *(part.name for part in parts))):
        raise NotMeasuredError(_refusal(exp.ObjectIdentifier()))


def _check_pivot(pivot: exp.Pivot) -> None:
    """Refuses a pivot that would name its columns after cells."""
    keys = pivot.fields or pivot.expressions
    is_listed = all(isinstance(key, exp.In) and key.expressions and not key.find(exp.Query) for key in keys)
    if not (is_listed or pivot.unpivot):
        raise NotMeasuredError(_refusal(exp.PivotAny()))


def _attribute_calls(node: exp.Expr) -> Iterator[str]:
    """Yields the names that PostgreSQL may take for functions, since `(x).f` can mean `f(x)`.

    So can `t.f`, where `t` is the value that a function in FROM returns.
    """
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        whole = node.find_ancestor(exp.DataType)
        if whole is None and not (isinstance(node.parent, exp.Dot) and _ends_in_call(node)):
            yield node.name.lower()
    is_call = isinstance(node, exp.Table | exp.Lateral) and isinstance(node.this, exp.Func | exp.Dot)
    if is_call or isinstance(node, exp.Unnest):
        function = node.this.name if is_call and not isinstance(node.this, exp.Unnest) else "unnest"
        alias = (node.alias or function).lower()
        named = node.args.get("alias")
        listed = [c.this if isinstance(c, exp.ColumnDef) else c for c in (named.columns if named else ())]
        columns = set(map(_folded, listed)) or {_folded(named.this) if named and named.this else alias}
        if isinstance(counter := node.args.get("offset"), exp.Identifier):
            columns.add(_folded(counter))
        for column in (node.parent_select or node.root()).find_all(exp.Column):
            if column.table.lower() == alias and not column.is_star and _folded(column.this) not in columns:
                yield column.name.lower()


def _folded(name: exp.Expr) -> str:
    """Returns a name as PostgreSQL reads it, so that "F" in quotes is not the column f."""
    return name.name if name.args.get("quoted") else name.name.lower()


def _ends_in_call(dot: exp.Dot) -> bool:
    """Says whether it is the `a.b` of `a.b.f()`, which is checked under that whole name."""
    return isinstance(dot.this, exp.Identifier) and isinstance(dot.parent and dot.parent.expression, exp.Func)

"""Says why a query failed, in Headwater's own words.

A driver's message can quote a cell or a password anywhere, so it is never repeated. It only chooses among
the causes below, and points to a name that the user's own SQL holds.
"""

import re
from dataclasses import dataclass

from analysis.errors import HeadwaterError


class QueryFailedError(HeadwaterError):
    """Its message is in whole sentences, and its `clause` gives the cause alone."""

    def __init__(self, message: str, clause: str = "", is_lasting: bool = False) -> None:
        super().__init__(message)
        self.clause = clause
        self.is_lasting = is_lasting  # The SQL is at fault, so that another try would fail alike.


@dataclass(frozen=True)
class _Cause:
    words: str
    codes: str  # SQLSTATEs, or their classes of two characters.
    pattern: str  # Tells it from the message, where no SQLSTATE does.
    has_name: bool = False  # The message names a column, table or function.
    may_pass: bool = False  # A later try of the same query may succeed.


_CONNECTING = (
    _Cause(
        "the driver does not know one of the options", "", r"unexpected keyword|invalid connection option"
    ),
    _Cause("the private key cannot be read, or its passphrase is wrong", "", r"private.key|decrypt|\bPEM\b"),
    _Cause("the database does not exist", "3D", r"database .* does not exist|unknown.database"),
    _Cause(
        "the server does not admit this host or user", "", r"pg_hba\.conf|not allowed to (connect|access)"
    ),
    _Cause(
        "the sign-in was refused",
        "28",
        r"authenticat|access denied|password|credentials|\bJWT\b|role .* does not exist",
    ),
    _Cause("the host's name is not known", "", r"(translate|resolve) host|not known|name resolution"),
    _Cause("nothing listens at that host and port", "", r"connection refused"),
    _Cause("the host does not answer", "", r"timed out|timeout|unreachable|no route"),
    _Cause("the TLS connection failed", "", r"\bSSL|\bTLS|certificate"),
    _Cause("the server has too many connections", "53300", r"too many|connection slots"),
    _Cause("the server is starting or stopping", "57P03", r"starting up|shutting down|recovery mode"),
    _Cause(
        "the file is not a database that this driver can read", "", r"not a (valid|database)|version number"
    ),
    _Cause("permission is denied", "", r"permission denied|unable to open"),
)
_QUERYING = (
    _Cause(
        "it would scan more bytes than are allowed",
        "",
        r"limit for bytes billed|bytesBilledLimitExceeded|exceeded.scan.limit",
    ),
    _Cause("it reads a file, and access to files is off", "", r"operations are disabled by configuration"),
    _Cause("the role may not set the query's limits", "", r"cannot set system session prop", may_pass=True),
    _Cause(
        "a value cannot be converted to the type that the query asks for",
        "22P02 22007 22008 22018",
        r"conversion error|not convert|cannot parse|is not recognized|\bbad \w+ value|could not cast",
    ),
    _Cause(
        "a column does not exist",
        "42703 42S22",
        r"(no such|unknown|referenced) column|have a column|invalid identifier|unrecognized name"
        r"|unknown.(expression.)?identifier|unresolved.column|column.not.found",
        has_name=True,
    ),
    _Cause(
        "a function does not exist, or not for these types",
        "42883",
        r"(no such|unknown|no).function|function (with name|not found|\S+ does not)|no matching signature",
        has_name=True,
    ),
    _Cause(
        "a table does not exist, or may not be read",
        "42P01 42S02 3F000",
        r"(no such|unknown).table|table with name|not found: (table|dataset)|does(n't| not) exist"
        r"|table.or.view.not.found",
        has_name=True,
        may_pass=True,
    ),
    _Cause("the SQL has a syntax error", "42601", r"syntax.error|parser error|SQL syntax", has_name=True),
    _Cause("a name is ambiguous", "42702", r"ambiguous", has_name=True),
    _Cause("a column is neither grouped nor aggregated", "42803", r"group by|neither grouped", has_name=True),
    _Cause(
        "permission is denied",
        "42501",
        r"(permission|access|command).denied|(insufficient|not enough) privileges"
        r"|insufficient.permissions",
        has_name=True,
        may_pass=True,
    ),
    _Cause("it tries to write in a read-only transaction", "25006", r"read.?only"),
    _Cause("it divides by zero", "22012", r"division by zero"),
    _Cause("a number is out of range", "22003", r"out of range|overflow"),
    _Cause("a value is not a valid regular expression", "2201B", r"regex|regular expression"),
    _Cause("a value is not valid JSON, or not a JSON path", "22032", r"\bJSON\b"),
    _Cause("a text is not in the database's encoding", "22021 22P05", r"could not decode|invalid byte"),
    _Cause("a subquery returns more than one row", "21", r"more than (one|1) row"),
    _Cause("the server stopped it", "57014 70100", r"timeout|timed out|interrupt|cancel", may_pass=True),
    _Cause(
        "the server is short of memory, disk or quota",
        "53 54",
        r"out of memory|memory.limit|quota|exceeded",
        may_pass=True,
    ),
    _Cause("the session has no running Snowflake warehouse", "", r"no active warehouse", may_pass=True),
    _Cause("another session holds a lock", "40 55P03", r"is locked|deadlock|lock wait", may_pass=True),
    _Cause(
        "the connection was lost",
        "08 57",
        r"lost connection|gone away|connection.* (closed|lost|reset)",
        may_pass=True,
    ),
    _Cause("the file is damaged, or not a database", "", r"not a database|disk image|corrupt", may_pass=True),
    _Cause("it needs a DuckDB extension that is not installed", "", r"extension"),
    _Cause("a file that it reads is missing", "", r"no files found", may_pass=True),
    _Cause("a function raised an error", "P0 45", r"user-defined function"),
    _Cause("types do not match", "42804 42846", r"type.mismatch|illegal.type|cannot (compare|mix)"),
    _Cause("a value does not suit what the query does with it", "22", r"invalid input"),
    _Cause("the SQL does not fit the tables that it reads", "", r"binder error|compilation error"),
)
# The ways in which servers mark a name. The name itself follows, perhaps after its schema or alias.
_NAMED = re.compile(
    r"""(?:(?<!\w)["'`]|no such \w+: |name:? (?=\w)|denied for \w+ |not found: \w+ """
    r"""|(?:column|function) (?=[\w.]+(?:\(| does not)))(?:[\w$-]+[.:])*([\w$]+)""",
    re.IGNORECASE,
)
_LONGEST_MESSAGE = 1000


def explain(error: Exception, sql: str, has_connected: bool) -> QueryFailedError:
    """Word a driver's error for the user. `has_connected` says whether a connection had opened."""
    original = getattr(error, "orig", None) or error
    message = _message(original)
    causes = _QUERYING if has_connected else _CONNECTING
    cause, state = _by_sqlstate(causes, _sqlstate(original))
    cause = cause or next((each for each in causes if re.search(each.pattern, message, re.IGNORECASE)), None)
    label = ", ".join(filter(None, (type(original).__name__, state or _error_number(original))))
    if cause is None:
        words = "its message is withheld, since it can quote a cell or a secret"
    elif cause.has_name and (name := _name_in_sql(message, sql)):
        words = f"{cause.words}, at `{name}`"
    else:
        words = cause.words
    if has_connected:
        return QueryFailedError(
            f"The warehouse query failed: {words} ({label}). A SQL client shows the whole message.",
            words if cause else f"the query failed ({label})",
            is_lasting=cause is not None and not cause.may_pass,
        )
    return QueryFailedError(
        f"The connection to the warehouse failed: {words} ({label}). Check the URL and connect_args.",
        "the connection to the warehouse failed" + (f", as {words}" if cause else f" ({label})"),
    )


def _message(error: BaseException) -> str:
    match error.args:
        case (int(), str(text)) | ({"M": str(text)},):  # From MySQL's drivers, and Amazon's for Redshift.
            pass
        case _:
            text = str(error)
    # PostgreSQL and DuckDB go on to echo the statement, whose words would mislead the patterns.
    return text[:_LONGEST_MESSAGE].partition("\nLINE ")[0]


def _sqlstate(error: BaseException) -> str:
    # Amazon's Redshift driver passes on the fields of the server's reply.
    fields = error.args[0] if error.args and isinstance(error.args[0], dict) else {}
    return str(getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or fields.get("C") or "")


def _by_sqlstate(causes: tuple[_Cause, ...], state: str) -> tuple[_Cause | None, str]:
    """Find the cause by SQLSTATE. Only a listed code is shown, since a function can raise any text."""
    for code, label in ((state, "SQLSTATE"), (state[:2], "SQLSTATE class")):
        if cause := next((each for each in causes if code in each.codes.split()), None):
            return cause, f"{label} {code}"
    return None, ""


def _error_number(error: BaseException) -> str:
    """Return the number under which MySQL, Snowflake or ClickHouse documents the error."""
    numbers = (getattr(error, "errno", None), getattr(error, "code", None), *error.args[:1])
    return next((f"error {number}" for number in numbers if type(number) is int and number > 0), "")


def _name_in_sql(message: str, sql: str) -> str | None:
    """Return the first name in the message, as the SQL spells it. None if the SQL does not have it."""
    # DuckDB names the table first: Table "s" does not have a column named "profit".
    named = _NAMED.search(message.split(" named ")[-1])
    spellings = {word.casefold(): word for word in re.findall(r"[\w$]+", sql)}
    return spellings.get(named[1].casefold()) if named else None

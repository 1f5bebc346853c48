"""Tells the kind of value in a result's column from what each driver says of it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from analysis.measuring.warehouse import ResultColumn, ValueKind

# By the first word of a type's name.
_KINDS = {
    name: kind
    for kind, names in {
        ValueKind.EXACT: "tinyint smallint int integer bigint hugeint utinyint usmallint uinteger ubigint "
        "uhugeint int64 byte short long decimal numeric bignumeric fixed",
        ValueKind.FLOAT: "float float64 real double",
        ValueKind.TEXT: "varchar char text string name enum",
        ValueKind.BOOLEAN: "boolean bool",
        ValueKind.TIME: "date datetime time timetz time_ns timestamp timestamptz timestamp_s timestamp_ms "
        "timestamp_ns timestamptz_ns timestamp_ltz timestamp_ntz timestamp_tz",
    }.items()
    for name in names.split()
}
# The drivers of PostgreSQL and Redshift give a type's OID, and Snowflake's its place in a list.
POSTGRES_TYPES = {
    **{16: "boolean", 19: "name", 20: "bigint", 21: "smallint", 23: "integer", 25: "text", 700: "real"},
    **{701: "double", 1042: "char", 1043: "varchar", 1082: "date", 1083: "time", 1114: "timestamp"},
    **{1184: "timestamptz", 1266: "timetz", 1700: "numeric"},
}
_SNOWFLAKE_TYPES = {
    **{0: "fixed", 1: "real", 2: "text", 3: "date", 4: "timestamp", 6: "timestamp_ltz", 7: "timestamp_tz"},
    **{8: "timestamp_ntz", 12: "time", 13: "boolean"},
}


def result_column(described: Sequence[Any], dialect: str, postgres_types: Mapping[int, str]) -> ResultColumn:
    """Reads one entry of a cursor's description."""
    name, code, _, _, precision, scale, may_be_null = tuple(described)[:7]
    if dialect in ("postgres", "redshift", "snowflake"):
        names = _SNOWFLAKE_TYPES if dialect == "snowflake" else postgres_types
        spelt = names.get(code, f"type {code}")
    elif dialect == "bigquery" and not may_be_null:
        spelt = f"{code}[]"  # The driver gives an array its elements' type, and it alone is never null.
    else:
        spelt = str(code)
    first_word = re.split(r"[ (<]", spelt.lower(), maxsplit=1)[0]
    kind = ValueKind.OTHER if spelt.endswith("]") else _KINDS.get(first_word, ValueKind.OTHER)
    if spelt in ("numeric", "decimal", "fixed") and scale is not None:
        spelt = f"{spelt}({precision},{scale})"
    return ResultColumn(name.decode() if isinstance(name, bytes) else name, spelt, kind)

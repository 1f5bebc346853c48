"""DataHub's side of `bench.sql_reading`. It runs in an environment that has DataHub's own pin of sqlglot.

For each text on standard input, a line of JSON, it prints the CPU seconds, or null without column lineage.
"""

import json
import logging
import os
import sys
import time


def seconds(sql: str, dialect: str, schemas: dict[str, list[str]]) -> float | None:
    from datahub.sql_parsing import sqlglot_lineage, sqlglot_utils
    from datahub.sql_parsing.schema_resolver import SchemaResolver

    resolver = SchemaResolver(platform=dialect, graph=None)
    for name, columns in schemas.items():
        urn = f"urn:li:dataset:(urn:li:dataPlatform:{dialect},{name.lower()},PROD)"
        resolver.add_raw_schema_info(urn, dict.fromkeys(columns, "varchar"))
    *_, database, schema, _ = None, None, *next(iter(schemas)).split(".")
    sqlglot_lineage._sqlglot_lineage_cached.cache_clear()
    sqlglot_utils._parse_statement.cache_clear()
    start = time.process_time()
    found = sqlglot_lineage.sqlglot_lineage(sql, resolver, database, schema)
    spent = time.process_time() - start
    has_lineage = any(column.upstreams for column in found.column_lineage or ())
    return spent if has_lineage and not found.debug_info.error else None


if __name__ == "__main__":
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    logging.disable(logging.WARNING)
    for line in sys.stdin:
        print(json.dumps(seconds(*json.loads(line))), flush=True)

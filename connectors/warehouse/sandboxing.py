"""Opens a DuckDB file so that a query can reach nothing else. Read-only alone still reads any file."""

import shutil
import tempfile
import uuid
import weakref
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event

_ADJUSTABLE = {"memory_limit": "2GB", "max_temp_directory_size": "10GB"}  # By the URL or connect_args.config.
_FIXED = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}
_LOCK = """
    SET allowed_configs = ['TimeZone', 'max_execution_time'];
    SET enable_external_access = false;
    SET lock_configuration = true
"""


def sandboxed(engine: Engine) -> Engine:
    """Has each connection of a DuckDB engine open in a sandbox. Any other engine is left as it is."""
    if engine.dialect.name != "duckdb":
        return engine
    spills = Path(tempfile.mkdtemp(prefix="headwater-duckdb-"))
    weakref.finalize(engine, shutil.rmtree, spills, ignore_errors=True)

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, _arguments: object, options: dict[str, Any]) -> Any:
        given = {**engine.url.query, **options.get("config", {})}
        limits = _ADJUSTABLE | {name: given[name] for name in (*_ADJUSTABLE, "threads") if name in given}
        return _open(engine.url.database or "", limits | {"temp_directory": str(spills / uuid.uuid4().hex)})

    return engine


def _open(file: str, limits: dict[str, Any]) -> Any:
    """Attaches the file to an instance of its own.

    All connections that a process opens by a file's name share one instance, and with it the settings.
    """
    import duckdb
    from duckdb_engine import ConnectionWrapper

    connection = duckdb.connect(":memory:", config=limits | _FIXED)
    try:
        path = file.replace("'", "''")
        connection.execute(f"ATTACH '{path}' (TYPE duckdb, READ_ONLY)")
        attached = "SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL"
        name = connection.execute(attached).fetchall()[0][0].replace('"', '""')
        connection.execute(f'USE "{name}".main; {_LOCK}')
    except BaseException:
        connection.close()
        raise
    return ConnectionWrapper(connection)

"""SQLAlchemy's psycopg dialect, without what Amazon Redshift refuses. Redshift has postgresql:// URLs too."""

from typing import Any

from sqlalchemy import URL, Connection
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg


class PostgresOrRedshift(PGDialect_psycopg):
    supports_statement_cache = True
    is_redshift = False  # Known from the first connection on.

    def __init__(self, **options: Any) -> None:
        # The search for the hstore type needs a savepoint, and Redshift has none.
        super().__init__(use_native_hstore=False, **options)  # type: ignore[no-untyped-call]

    def create_connect_args(self, url: URL) -> Any:
        arguments, options = super().create_connect_args(url)  # type: ignore[no-untyped-call]
        # Redshift calls its encoding UNICODE, which not every psycopg knows. It also lacks DEALLOCATE ALL,
        # with which psycopg drops the statements that it has prepared.
        return arguments, {"client_encoding": "utf8", "prepare_threshold": None, **options}

    def _set_backslash_escapes(self, connection: Connection) -> None:
        """Detects Redshift, which has no standard_conforming_strings for this hook to ask for."""
        version = connection.exec_driver_sql("select pg_catalog.version()").scalar_one()
        self.is_redshift = "Redshift" in version
        if not self.is_redshift:
            super()._set_backslash_escapes(connection)  # type: ignore[no-untyped-call]

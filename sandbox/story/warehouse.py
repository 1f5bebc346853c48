"""The demo's DuckDB warehouse, in which the story builds its models as `dbt build` would."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import URL

from connectors.warehouse.files import is_locked
from sandbox.story.models import DbtModel

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

PLATFORM = "duckdb"
_PATIENCE_SECONDS, _RETRY_SECONDS = 60, 0.01


class DemoWarehouse:
    """The file is open only during a build, since nobody can read it while it is open for writing."""

    def __init__(self, folder: Path) -> None:
        # DuckDB names a database after its file, and the catalog's tables are in `shop`.
        self._path = folder / "shop.duckdb"
        self.url = URL.create(PLATFORM, database=str(self._path))

    def build(self, models: Mapping[str, DbtModel], loads: Iterable[str] = ()) -> None:
        """Run the statements that load source tables and then build the models, in one transaction."""
        import duckdb

        statements = [*loads, *(_building(name, model) for name, model in models.items())]
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            self._attach(connection)
            connection.execute(";\n".join(["begin", *statements, "commit"]))

    def _attach(self, connection: "DuckDBPyConnection") -> None:
        """Open the file for writing, as soon as no query is reading it.

        It is attached because readers wait for a file that is. If this process had connected to it by name,
        they would fail for asking for another configuration.
        """
        path, deadline = str(self._path).replace("'", "''"), time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                connection.execute(f"attach '{path}' as shop; use shop")
                return
            except Exception as error:
                if not is_locked(self.url, error) or time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)


def _building(name: str, model: DbtModel) -> str:
    """Write the SQL that builds a model. An incremental one gains only the days that it does not have."""
    if model.materialization != "incremental":
        return f"create or replace {model.materialization or 'view'} {name} as {model.sql}"
    return f"""create table if not exists {name} as from ({model.sql}) limit 0;
        insert into {name} from ({model.sql}) where order_date not in (select order_date from {name})"""

"""Builds database engines: Headwater's own, and the warehouses that metrics read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from analysis.errors import HeadwaterError
from headwater.configuration import Configuration
from headwater.settings.watching import MetricSettings, ProxySettings
from ledger import migrations
from ledger.database import Database


def build_engine(text: str, folder: Path, setting: str) -> Engine:
    """`setting` names where the URL came from, since an error must not show the URL itself."""
    url = _url(text, folder, setting)
    try:
        return create_engine(url, pool_pre_ping=url.get_backend_name() != "sqlite", hide_parameters=True)
    except (NoSuchModuleError, ImportError):
        raise HeadwaterError(
            f"{setting} needs a SQLAlchemy driver for {url.drivername}, and none is installed. "
            "Add it to Headwater's environment, as with `pipx inject headwater DRIVER`."
        ) from None


def warehouse_url(declared: MetricSettings | ProxySettings) -> str:
    if url := declared.url or os.environ.get(declared.url_env or ""):
        return url
    raise HeadwaterError("The variable that its url_env names is not set.")


@contextmanager
def own_database(configuration: Configuration, create: bool = False) -> Iterator[Database]:
    """Unless `create` is set, it must exist and be current."""
    text = configuration.environment.database_url.get_secret_value() or "sqlite:///headwater.db"
    engine = build_engine(text, configuration.folder, "DATABASE_URL")
    url = engine.url
    if url.get_backend_name() not in ("sqlite", "postgresql") or url.database in (None, "", ":memory:"):
        raise HeadwaterError("DATABASE_URL must name a SQLite file or a PostgreSQL database.")
    if url.get_backend_name() == "sqlite" and not create and not Path(url.database or "").exists():
        raise HeadwaterError(
            f"There is no database at {url.database}. `headwater run` makes it at its first start."
        )
    if url.get_backend_name() == "sqlite":
        event.listen(engine, "do_connect", lambda *_: _create_private(Path(url.database or "")))
    database = Database(engine)
    try:
        if not create:
            migrations.require_current(database)
        yield database
    except DBAPIError as error:
        cause = " ".join(str(error.orig).split("\n")[0].split())
        place = url.set(query={}).render_as_string(hide_password=True)
        raise HeadwaterError(f"Cannot use the database {place}: {cause}. Check DATABASE_URL.") from None
    finally:
        engine.dispose()


def _create_private(file: Path) -> None:
    """It will hold members' addresses. If it cannot be made, SQLite says why."""
    with suppress(OSError):
        file.touch(0o600, exist_ok=False)


def _url(text: str, folder: Path, setting: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise HeadwaterError(
            f"{setting} is not a database URL, such as postgresql://user@host/name."
        ) from None
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    is_file = url.get_backend_name() in ("sqlite", "duckdb") and not url.query.get("uri")
    if is_file and url.database and ":" not in url.database.removeprefix(Path(url.database).drive):
        return url.set(database=str(folder / url.database))
    return url

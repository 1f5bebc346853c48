"""Builds database engines: Headwater's own, and the warehouses that metrics read."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.dialects import registry
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from analysis.errors import HeadwaterError
from connectors.files.bounded import MIB, FileError, read_bounded
from headwater.configuration import Configuration
from headwater.settings.watching import WarehouseLogin, is_reference
from ledger import migrations
from ledger.database import Database

if TYPE_CHECKING:
    from ledger.kinds import StoredKind


def warehouse_engine(
    text: str, folder: Path, setting: str, connect_args: Mapping[str, Any] | None = None
) -> Engine:
    """Build an engine for reading. A file is open only during a query, so writers are not locked out."""
    from connectors.warehouse.files import is_in_memory

    url = parse_url(text, folder, setting)
    arguments = dict(connect_args or {})
    options: dict[str, Any] = {"connect_args": arguments}
    if url.drivername == "postgresql+psycopg":
        registry.register("postgresql.warehouse", "connectors.warehouse.postgres", "PostgresOrRedshift")
        url = url.set(drivername="postgresql+warehouse")
    if url.get_backend_name() in ("sqlite", "duckdb"):
        options["poolclass"] = NullPool
    if url.get_backend_name() == "duckdb" and not is_in_memory(url):
        url = url.difference_update_query(["access_mode"])
        arguments["read_only"] = True
    try:
        return _create(url, setting, **options)
    except HeadwaterError:
        raise
    except Exception as error:
        # BigQuery's dialect looks for credentials here already. Its message may quote them.
        raise HeadwaterError(
            f"The driver for {url.get_backend_name()} could not be set up ({type(error).__name__}). "
            "Check the options in the URL, and the driver's credentials."
        ) from None


class SharedEngines:
    """Keeps one engine for each sign-in, and builds it again when one of its secrets changes."""

    def __init__(self, build: Callable[[str, dict[str, Any]], Engine], folder: Path) -> None:
        self._build, self._folder = build, folder
        self._engines: dict[str, tuple[dict[str, Any], Engine]] = {}
        self._building = threading.Lock()

    def get(self, login: WarehouseLogin) -> Engine:
        url = warehouse_url(login)
        key, arguments = f"{url} {login.connect_args}", warehouse_arguments(login, self._folder)
        with self._building:
            built_with, engine = self._engines.get(key, (None, None))
            if engine is None or built_with != arguments:
                if engine:
                    engine.dispose()
                engine = self._build(url, arguments)
                self._engines[key] = arguments, engine
        return engine


def warehouse_url(declared: WarehouseLogin) -> str:
    if url := declared.url or os.environ.get(declared.url_env or ""):
        return url
    if not declared.url_env:
        raise HeadwaterError("It has no warehouse. Set url or url_env, for it or under [warehouse].")
    raise HeadwaterError("The variable that its url_env names is not set.")


def warehouse_arguments(declared: WarehouseLogin, folder: Path) -> dict[str, Any]:
    """Return the source's `connect_args`, with their secrets read from the environment or files."""
    return {
        name: _resolved(value, f"connect_args.{name}", folder)
        for name, value in declared.connect_args.items()
    }


def _resolved(value: Any, setting: str, folder: Path) -> Any:
    """Resolve references to secrets. No error names the variable or file, which may be a pasted secret."""
    if not isinstance(value, dict):
        return value
    if not is_reference(value):
        return {name: _resolved(inner, f"{setting}.{name}", folder) for name, inner in value.items()}
    if "env" in value:
        if secret := os.environ.get(value["env"]):
            return secret
        raise HeadwaterError(f"The variable that {setting} names is not set.")
    try:
        content = read_bounded(folder / value["file"], MIB, to_shrink="")
    except FileError as error:
        raise HeadwaterError(f"The file that {setting} names {error.problem}.") from None
    try:
        return content.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        return content  # Such as a key in DER form.


def _create(url: URL, setting: str, **options: Any) -> Engine:
    is_server = url.get_backend_name() not in ("sqlite", "duckdb")
    try:
        return create_engine(url, pool_pre_ping=is_server, hide_parameters=True, **options)
    except (NoSuchModuleError, ImportError):
        raise HeadwaterError(
            f"{setting} needs a SQLAlchemy driver for {url.drivername}, and none is installed. "
            "Add it to Headwater's environment, as with `pipx inject headwater DRIVER`."
        ) from None


@contextmanager
def open_database(configuration: Configuration, create: bool = False) -> Iterator[Database]:
    """Open Headwater's database, which must exist and be current unless `create` is set."""
    text = configuration.environment.database_url.get_secret_value() or "sqlite:///headwater.db"
    url = parse_url(text, configuration.folder, "DATABASE_URL")
    # A prepared statement belongs to a session, which a pooler may hand from client to client.
    unprepared = {"prepare_threshold": None} if url.drivername == "postgresql+psycopg" else {}
    engine = _create(url, "DATABASE_URL", connect_args=unprepared)
    if url.get_backend_name() not in ("sqlite", "postgresql") or url.database in (None, "", ":memory:"):
        raise HeadwaterError("DATABASE_URL must name a SQLite file or a PostgreSQL database.")
    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "")
        if not (create or file.exists()):
            raise HeadwaterError(
                f"There is no database at {url.database}. `headwater run` makes it at its first start."
            )
        event.listen(engine, "do_connect", lambda *_: _create_private(file))
    database = Database(engine, cache(_stored_kinds))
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


def _stored_kinds() -> "Mapping[str, StoredKind]":
    from headwater.features import stored_kinds

    return stored_kinds()


def _create_private(file: Path) -> None:
    """Create the file for its owner only, as it holds e-mail addresses. SQLite reports any failure."""
    with suppress(OSError):
        file.touch(0o600, exist_ok=False)


def parse_url(text: str, folder: Path, setting: str) -> URL:
    """Parse a database URL. Errors name `setting`, since they must not show the URL."""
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

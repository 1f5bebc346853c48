"""Brings a database to the current schema, and refuses to work on one that is not there."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from analysis.errors import HeadwaterError
from ledger.database import Database


def configuration() -> Config:
    installed = Path(__file__).with_name("revisions")
    folder = installed if installed.is_dir() else Path(__file__).parents[1] / "alembic"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def is_current(database: Database) -> bool:
    scripts = ScriptDirectory.from_config(configuration())
    with database.read() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise HeadwaterError(
            f"The database was written by a newer Headwater (schema {revision}). Upgrade this one."
        )
    return revision == scripts.get_current_head()


def migrate(database: Database) -> bool:
    """Upgrades the schema, and returns whether there was anything to do."""
    if is_current(database):
        return False
    with database.write() as connection:
        upgrade(connection)
    return True


def upgrade(connection: Connection) -> None:
    config = configuration()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def require_current(database: Database) -> None:
    if not is_current(database):
        raise HeadwaterError("The database is empty or has an older schema. Run `headwater migrate`.")

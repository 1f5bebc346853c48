"""The commands on the database and its ledger."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from headwater.cli.flags import AsJson, Config

storage = typer.Typer()
ledger = typer.Typer(help="The hash chain of findings, decisions and writes.")
storage.add_typer(ledger, name="ledger")


@storage.command()
def migrate(config: Config = None, as_json: AsJson = False) -> None:
    """Create the database, or bring it to the current schema."""
    from headwater.cli.commands import database

    database.migrate(config, as_json)


@storage.command()
def copy_database(
    file: Annotated[Path, Argument(help="The SQLite file, with the bot stopped.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite database into the empty PostgreSQL one at DATABASE_URL, and verify its ledger."""
    from headwater.cli.commands import database

    database.copy_database(file, config, as_json)


@ledger.command()
def verify(
    file: Annotated[Path | None, Argument(help="An export to check, in place of the database.")] = None,
    head: Annotated[str | None, Option(help="A head that was published in Slack.")] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Check every entry, and name the first that was altered. Exits 3 if one was."""
    from headwater.cli.commands import database

    raise typer.Exit(database.verify(file, head, config, as_json))


@ledger.command()
def export(
    file: Annotated[Path | None, Argument(help="A new file.", show_default="standard output")] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write the chain, and for each write who approved it and what they saw, as JSON."""
    from headwater.cli.commands import database

    database.export_ledger(file, config, as_json)

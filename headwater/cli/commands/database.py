"""`headwater migrate`, `copy-database`, `ledger verify` and `ledger export`."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from sqlalchemy import URL, create_engine
from sqlalchemy.exc import DBAPIError

from analysis.errors import HeadwaterError
from analysis.gate import GateVerdict
from headwater.cli.commands.output import emit, say, show, working
from headwater.configuration import load
from headwater.engines import open_database
from ledger import chain, export, migrations, transfer, verification
from ledger.database import Database


def migrate(config: Path | None, as_json: bool) -> None:
    with open_database(load(config), create=True) as database:
        migrated = migrations.migrate(database)
    said = "The database is now at the current schema." if migrated else "The database is already current."
    show(as_json, {"migrated": migrated}, said)


def verify(file: Path | None, head: str | None, config: Path | None, as_json: bool) -> int:
    head = head and head.strip().lower()
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head):
        raise HeadwaterError("--head takes the whole hash, 64 hexadecimal digits, as it was posted in Slack.")
    if file:
        with _progress("Verifying megabyte") as progress:
            verdict = export.verify_file(file, head, progress)
    else:
        with (
            open_database(load(config)) as database,
            database.read() as connection,
            _progress("Verifying entry") as progress,
        ):
            verdict = verification.verify(connection, head, progress)
    if as_json:
        emit({"ok": verdict.problem is None, **asdict(verdict)})
    elif verdict.problem:
        place = f", first at entry {verdict.first_altered}" if verdict.first_altered else ""
        say(f"The ledger was altered{place}: {verdict.problem}.")
    else:
        say(f"The ledger verifies. Entries: {verdict.entries:,}. Head: {verdict.head}")
    return (GateVerdict.BLOCKED if verdict.problem else GateVerdict.CLEAR).value


def export_ledger(file: Path | None, config: Path | None, as_json: bool) -> None:
    with open_database(load(config)) as database, database.read() as connection:
        if file is None:
            export.write(chain.read(connection), sys.stdout)
            return
        try:
            with file.open("x", encoding="utf-8") as out, _progress("Exporting entry") as progress:
                summary = export.write(chain.read(connection, progress), out)
        except OSError as error:
            raise HeadwaterError(f"Cannot write {file}: {error.strerror}. Name a new file.") from None
    said = f"Wrote {file}. Entries: {summary.entries:,}. Writes: {summary.writes:,}."
    show(as_json, {"file": str(file), **asdict(summary)}, said)


def copy_database(file: Path, config: Path | None, as_json: bool) -> None:
    """Copies the file to DATABASE_URL. As a variable, its password stays out of the list of processes."""
    configuration = load(config)
    if not configuration.environment.database_url.get_secret_value().startswith("postgres"):
        raise HeadwaterError("Set DATABASE_URL to the empty PostgreSQL database that is to take the copy.")
    if not file.is_file():
        raise HeadwaterError(f"There is no file {file}. Name the SQLite database, usually headwater.db.")
    source = Database(create_engine(URL.create("sqlite", database=str(file)), hide_parameters=True))
    try:
        if not migrations.is_current(source):
            raise HeadwaterError(f"{file} has an older schema. Run `headwater migrate` on it first.")
        with open_database(configuration, create=True) as target, working("Copying") as status:
            copied = transfer.copy(source, target, lambda part, *done: status.count(f"{part}: row", *done))
    except DBAPIError as error:
        raise HeadwaterError(f"Cannot read {file}: {error.orig}.") from None
    finally:
        source.engine.dispose()
    verified = f"The ledger verifies there. Entries: {copied.entries:,}. Head: {copied.head}"
    show(as_json, asdict(copied), f"Copied {sum(copied.rows.values()):,} rows. {verified}")


@contextmanager
def _progress(verb: str) -> Iterator[chain.Progress]:
    with working(verb) as status:
        yield partial(status.count, verb)

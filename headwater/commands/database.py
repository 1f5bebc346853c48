"""`headwater migrate` and `headwater ledger verify`."""

from dataclasses import asdict
from pathlib import Path

from headwater.commands.output import emit, say
from headwater.configuration import load
from headwater.engines import own_database
from ledger import migrations, verification

_BLOCKED = 3


def migrate(config: Path | None, as_json: bool) -> None:
    with own_database(load(config), create=True) as database:
        migrated = migrations.migrate(database)
    if as_json:
        emit({"migrated": migrated})
    else:
        say("The database is now at the current schema." if migrated else "The database is already current.")


def verify(config: Path | None, as_json: bool) -> int:
    with own_database(load(config)) as database, database.read() as connection:
        verdict = verification.verify(connection)
    if as_json:
        emit({"ok": verdict.problem is None, **asdict(verdict)})
    elif verdict.problem:
        say(f"The ledger was altered, first at entry {verdict.first_altered}: {verdict.problem}.")
    else:
        say(f"The ledger verifies. Entries: {verdict.entries:,}. Head: {verdict.head}")
    return _BLOCKED if verdict.problem else 0

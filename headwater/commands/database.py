"""`headwater migrate`, `ledger verify` and `ledger export`."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from analysis.errors import HeadwaterError
from headwater.commands.output import emit, say
from headwater.configuration import load
from headwater.engines import own_database
from ledger import chain, export, migrations, verification

_BLOCKED = 3


def migrate(config: Path | None, as_json: bool) -> None:
    with own_database(load(config), create=True) as database:
        migrated = migrations.migrate(database)
    if as_json:
        emit({"migrated": migrated})
    else:
        say("The database is now at the current schema." if migrated else "The database is already current.")


def verify(file: Path | None, head: str | None, config: Path | None, as_json: bool) -> int:
    head = head and head.strip().lower()
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head):
        raise HeadwaterError("--head takes the whole hash, 64 hexadecimal digits, as it was posted in Slack.")
    if file:
        verdict = export.verify_file(file, head)
    else:
        with own_database(load(config)) as database, database.read() as connection:
            verdict = verification.verify(connection, head)
    if as_json:
        emit({"ok": verdict.problem is None, **asdict(verdict)})
    elif verdict.problem:
        place = f", first at entry {verdict.first_altered}" if verdict.first_altered else ""
        say(f"The ledger was altered{place}: {verdict.problem}.")
    else:
        say(f"The ledger verifies. Entries: {verdict.entries:,}. Head: {verdict.head}")
    return _BLOCKED if verdict.problem else 0


def export_ledger(file: Path | None, config: Path | None, as_json: bool) -> None:
    with own_database(load(config)) as database, database.read() as connection:
        document = export.exported(chain.read(connection))
    if file is None:
        emit(document)
        return
    try:
        with file.open("x", encoding="utf-8") as out:
            json.dump(document, out, indent=2)
    except OSError as error:
        raise HeadwaterError(f"Cannot write {file}: {error.strerror}. Name a new file.") from None
    summary = {"file": str(file), "entries": len(document["entries"]), "writes": len(document["writes"])}
    if as_json:
        emit({**summary, "head": document["head"]})
    else:
        say("Wrote {file}. Entries: {entries:,}. Writes: {writes:,}.".format(**summary))

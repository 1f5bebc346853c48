"""Tells an outage of Headwater's own database from a bug, and tests whether it can be written."""

import secrets
import sqlite3

from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError

from ledger import checkpoints
from ledger.database import Database

FULL = "The database’s disk is full. Free some space, or enlarge it."
READ_ONLY = "The database takes no writes. Check its permissions, and that it is not a standby."
UNREACHABLE = "The database does not answer. Check that it runs and can be reached."
_DISK_FAILS = "The database’s file cannot be read or written. Check its disk, which may be full."
_LOCKED = "The database is locked. End the program that holds it."

_SQLITE = {
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_IOERR: _DISK_FAILS,
    sqlite3.SQLITE_CANTOPEN: _DISK_FAILS,
    sqlite3.SQLITE_BUSY: _LOCKED,
}
# By the start of the SQLSTATE.
_POSTGRESQL = {
    "53100": FULL,
    "25006": READ_ONLY,
    "58": _DISK_FAILS,
    "08": UNREACHABLE,
    "53": UNREACHABLE,
    "57P": UNREACHABLE,
}
_LABEL, _PROBE = "headwater_outage", "write test"
# Even the smaller needs new pages, as a finding would. A few bytes fit on a full disk.
_PROBE_BYTES, _ROOM_BYTES = 6_000, 256_000


def label_outage(context: ExceptionContext) -> str:
    """Returns what is wrong with the database, or nothing. It handles the engine's `handle_error` event.

    The words stay on the exception, where `outage_behind` finds them wherever it is caught.
    """
    error = context.original_exception
    if code := getattr(error, "sqlite_errorcode", 0):
        outage = _SQLITE.get(code & 0xFF, "")
    elif state := getattr(error, "sqlstate", None):
        outage = next((words for start, words in _POSTGRESQL.items() if state.startswith(start)), "")
    else:
        outage = UNREACHABLE if isinstance(context.sqlalchemy_exception, OperationalError) else ""
    setattr(error, _LABEL, outage)
    return outage


def outage_behind(error: BaseException | None) -> str:
    """The outage that led to this exception, or nothing."""
    while error is not None:
        if outage := getattr(error, _LABEL, ""):
            return str(outage)
        error = error.__cause__ or error.__context__
    return ""


def try_writing(database: Database, with_room: bool) -> None:
    """Stores a row and deletes it. `with_room` makes it large enough to show that work can go on."""
    with database.write() as connection:
        checkpoints.put(connection, _PROBE, secrets.token_urlsafe(_ROOM_BYTES if with_room else _PROBE_BYTES))
    with database.write() as connection:
        checkpoints.forget(connection, _PROBE)

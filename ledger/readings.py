"""What each SQL text was found to mean, fetched one at a time, since all of them may not fit in memory."""

from sqlalchemy import delete, func, select

from analysis.catalog.catalog import Catalog
from analysis.sql.results import Lineage
from ledger import checkpoints, mirror_rows
from ledger.database import Database, replace_rows
from ledger.mirror_rows import batches, with_checksum
from ledger.tables import sql_readings

_AT_ONCE, _SPARE, _CHECKED_AT_ONCE = 100, 1000, 500
_CHECKED_UP_TO = "SQL readings checked up to"


class StoredReadings(dict[str, Lineage | str]):
    """A catalog's `sql_readings`, which looks in the database for a key that it lacks."""

    def __init__(self, database: Database) -> None:
        self._database, self._unsaved = database, list[str]()

    def __contains__(self, key: object) -> bool:
        if not super().__contains__(key):
            with self._database.read(at_once=True) as connection:
                self.update(mirror_rows.stored_readings(connection, str(key)))
        return super().__contains__(key)

    def __setitem__(self, key: str, reading: Lineage | str) -> None:
        super().__setitem__(key, reading)
        self._unsaved.append(key)

    def save(self) -> None:
        """Stores what has been parsed, a few at a time so that clicks get their turn."""
        unsaved, self._unsaved = sorted(set(self._unsaved)), []
        for keys in batches(unsaved, _AT_ONCE):
            rows = [{"key": key, "body": with_checksum(self[key])} for key in keys]
            with self._database.write() as connection:
                replace_rows(connection, sql_readings, rows, sql_readings.c.key.in_(keys))


def save(catalog: Catalog) -> None:
    if isinstance(catalog.sql_readings, StoredReadings):
        catalog.sql_readings.save()


def has_piled_up(database: Database, needed: int) -> bool:
    """Whether most stored readings are of SQL that has since been edited. `needed` were once in use."""
    with database.read() as connection:
        return (
            connection.execute(select(func.count()).select_from(sql_readings)).scalar_one()
            > 2 * needed + _SPARE
        )


def keep_only(database: Database, needed: list[str]) -> None:
    with database.read() as connection:
        stored = set(connection.scalars(select(sql_readings.c.key)))
    _delete(database, stored.difference(needed))


def mend(database: Database) -> int:
    """Deletes the next few readings that no checksum vouches for, and says how many of them were damaged.

    There may be a gigabyte of them, so each call goes on from the last. A fetch checks its row in any case.
    """
    after = database.query(checkpoints.read, _CHECKED_UP_TO)
    with database.read() as connection:
        following = select(sql_readings.c.key).where(sql_readings.c.key > after).order_by(sql_readings.c.key)
        last = connection.scalar(following.offset(_CHECKED_AT_ONCE).limit(1))
        within = (sql_readings.c.key > after, *([sql_readings.c.key <= last] if last else []))
        unverified = mirror_rows.unverified_readings(connection, *within)
    _delete(database, set(unverified))
    if after or last:
        with database.write() as connection:
            checkpoints.put(connection, _CHECKED_UP_TO, last or "")
    return sum(unverified.values())


def _delete(database: Database, keys: set[str]) -> None:
    for batch in batches(sorted(keys), _AT_ONCE):
        with database.write() as connection:
            connection.execute(delete(sql_readings).where(sql_readings.c.key.in_(batch)))

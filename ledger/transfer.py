"""Copies one database into an empty PostgreSQL one: all of it, with the chain verified, or nothing."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, Table, delete, func, insert, inspect, select

from analysis.errors import HeadwaterError
from ledger import chain, migrations, tables, verification
from ledger.database import Database

_PAGE = 200  # Rows can be large.

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True, slots=True)
class Copied:
    rows: dict[str, int]
    entries: int
    head: str


def copy(source: Database, target: Database, progress: Progress) -> Copied:
    """Copies every table. The target must have none, so that nothing can be overwritten or mixed in."""
    with source.read() as origin, target.write() as copy:
        # The source may be slow to yield a page, and no worker is waiting for this lock.
        copy.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        if inspect(copy).get_table_names():
            raise HeadwaterError("The target database is not empty. Create a new one, and do not migrate it.")
        migrations.upgrade(copy)
        rows = copy_tables(origin, copy, progress)
        verdict = verification.verify(copy, None, lambda done, total: progress("the check", done, total))
        if verdict.problem:
            raise HeadwaterError(
                f"The ledger does not verify at entry {verdict.first_altered}: {verdict.problem}. "
                "Nothing was copied. Check the source with `headwater ledger verify`."
            )
        with source.read() as latest:
            if chain.head(latest) != (verdict.entries, verdict.head):
                raise HeadwaterError("The ledger grew meanwhile, so nothing was copied. Stop the bot first.")
    return Copied(rows, verdict.entries, verdict.head)


def copy_tables(origin: Connection, copy: Connection, progress: Progress = lambda *_: None) -> dict[str, int]:
    """Copies and counts the rows of every table but the leases, which no worker would renew in the copy."""
    # Parents come first, so the foreign keys and the chain's guard stay on throughout.
    wanted = [table for table in tables.metadata.sorted_tables if table is not tables.leases]
    return {table.name: _copy_table(origin, copy, table, progress) for table in wanted}


def _copy_table(origin: Connection, copy: Connection, table: Table, progress: Progress) -> int:
    count = select(func.count()).select_from(table)
    if copy.scalar(count):  # The one row that a migration starts it with.
        copy.execute(delete(table))
    done, total = 0, origin.scalar(count) or 0
    in_order = select(table).order_by(*table.primary_key).execution_options(yield_per=_PAGE)
    with origin.execute(in_order) as found:
        for page in found.mappings().partitions():
            progress(table.name, done, total)
            copy.execute(insert(table), [dict(row) for row in page])
            done += len(page)
    if copy.dialect.name == "postgresql" and done and (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        copy.execute(select(func.setval(sequence, func.max(serial))))
    return done

"""Checks that the database takes writes, and reads from it how the running bot's jobs are faring."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from analysis.errors import HeadwaterError
from headwater import problems
from headwater.configuration import Configuration
from headwater.doctor.checks import Caveat, Check, after, attempt
from headwater.engines import open_database
from headwater.trials import has_schema
from ledger import availability, clock_changes, leases, migrations, mirror


def examine(configuration: Configuration) -> Iterator[Check]:
    if _is_in_use(configuration):
        yield (writes := attempt("Database writes", lambda: _writes(configuration)))
        yield after(writes, "Jobs", lambda: _jobs(configuration))


def _is_in_use(configuration: Configuration) -> bool:
    """Whether the database is reachable and current. The check named Database reports on any other."""
    try:
        with open_database(configuration, create=True) as database:
            return has_schema(configuration) and migrations.is_current(database)
    except HeadwaterError:
        return False


def _writes(configuration: Configuration) -> str:
    with open_database(configuration) as database:
        event.listen(database.engine, "handle_error", _label)
        try:
            availability.try_writing(database, with_room=True)
        except DBAPIError as error:
            if outage := availability.outage_behind(error):
                raise HeadwaterError(outage) from None
            raise
    return "A test row was stored and deleted."


def _label(context: ExceptionContext) -> None:
    availability.label_outage(context)


def _jobs(configuration: Configuration) -> str:
    now = datetime.now(UTC)
    with open_database(configuration) as database, database.read() as connection:
        found, is_running = problems.stored(connection, now), leases.any_held(connection, now)
        has_run = clock_changes.latest_time(connection) or mirror.health(connection).swept_at
    report = " ".join(f"{problem.summary} {problem.detail}" for problem in found)
    if not (is_running or has_run):
        return "None has run yet."
    # What was wrong at the last run may have been put right, and must not stand in the way of the next.
    if not is_running:
        stopped = "No worker is running, so nothing is being watched. Start `headwater run`."
        raise Caveat(f"{stopped} When one last ran: {report}" if found else stopped)
    if found:
        raise (Caveat if all(problem.is_minor for problem in found) else HeadwaterError)(report)
    return "A worker is running, and no job is failing."

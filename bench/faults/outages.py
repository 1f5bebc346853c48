"""Drills in which Headwater cannot watch, and must say so once, show it, and take up its work again."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import text

from bench.faults.health import Symptoms
from bench.faults.installation import MARTS, Installation
from sandbox.slack import APPROVER

_UNSWEPT = Symptoms("jobs", "sweep_failing", "Jobs")
_UNREADABLE = ("DataHub cannot be read", "DataHub is being read again")
_SHRUNKEN = ("DataHub’s catalog (is empty|has shrunk)", "DataHub’s catalog is back")
_ABOUT_LEASES = re.compile("Another worker has taken over|check the workers failed")
_METRICS = [f"metric_{number}" for number in range(12)]  # Three turns, four side by side.


def empty_catalog(site: Installation) -> None:
    _outage(site, site.start(), _switched(site, "empty_catalog", True), _SHRUNKEN, _UNSWEPT)


def shrunken_catalog(site: Installation) -> None:
    """Most tables vanish, the one with an open finding among them, and are ingested again."""

    @contextmanager
    def deleted(tables: list[str]) -> Iterator[None]:
        site.warehouse.delete(tables)
        yield
        site.warehouse.create(MARTS)

    table = site.start()
    _outage(site, table, deleted([table, *site.unchanged[:8]]), _SHRUNKEN, _UNSWEPT)


def trickling_reply(site: Installation) -> None:
    _outage(site, site.start(), _switched(site, "trickle", "body"), _UNREADABLE, _UNSWEPT)


def cycling_cursor(site: Installation) -> None:
    _outage(site, site.start(), _switched(site, "scroll", "cycle"), _UNREADABLE, _UNSWEPT)


def read_only_database(site: Installation) -> None:
    """Refuses writes until every replica has had its turn to tell Slack. A click must fail visibly."""

    def set_read_only(state: str) -> None:
        with site.deployment.database.connect() as connection:
            connection.execute(text(f"ALTER SYSTEM SET default_transaction_read_only = {state}"))
            connection.execute(text("SELECT pg_reload_conf()"))

    @contextmanager
    def read_only() -> Iterator[None]:
        set_read_only("on")
        yield
        _require_click_to_fail(site, table)
        set_read_only("off")

    table = site.start()
    notices = ("database has stopped working.*takes no writes", "database is working again")
    _outage(site, table, read_only(), notices, Symptoms("database", "database_up", "Database writes"), 60)


def blocked_socket(site: Installation) -> None:
    """Slack's Web API still works. A web process that starts meanwhile must not say that it is running."""

    @contextmanager
    def blocked() -> Iterator[None]:
        site.slack._sockets.block()
        yield
        started = site.deployment.run("run", "--role", "web", seconds=30)
        site.require(started.exit_code and "Socket Mode" in started.stderr, "a web process started unheard")
        site.slack._sockets.block(False)

    notices = ("Socket Mode connection to Slack has stopped working", "Socket Mode .* is working again")
    _outage(site, site.start(), blocked(), notices, Symptoms("jobs", "job_failing check Socket Mode", "Jobs"))


def hung_metrics(site: Installation) -> None:
    """The metrics' table is locked, so each query hangs until its timeout. Each metric is told once."""
    days = "generate_series(current_date - 30, current_date - 1, '1 day')"
    database = site.deployment.database
    with database.connect() as connection:
        connection.execute(text("CREATE SCHEMA shop"))
        connection.execute(text(f"CREATE TABLE shop.sales AS SELECT day, 100 AS total FROM {days} AS day"))
    site.deployment.environment["WAREHOUSE_URL"] = site.deployment.postgres.url.render_as_string()
    source = 'url_env = "WAREHOUSE_URL"\nsql = "select day, total from shop.sales"\ntimeout_seconds = 6'
    source += "\ninterval_minutes = 0.08"
    table = site.start(
        "".join(f'[[metrics]]\nname = "{m}"\nasset = "raw_sales"\n{source}\n' for m in _METRICS)
    )
    with database.connect().execution_options(isolation_level="READ COMMITTED") as connection:
        connection.execute(text("LOCK TABLE shop.sales"))
        began = time.monotonic()
        site.until("a notice", lambda: site.channel.saying("cannot be read"))
        site.figures["seconds to the notice"] = round(time.monotonic() - began)
        site.card(site.change())
        for metric in _METRICS:
            site.hear(f"{metric} cannot be read")
        site.require(site.channel.saying("may be held up"), "no notice came before the end of its round")
        site.kill_working_worker()
        site.require_symptoms(Symptoms("jobs", "troubles unreadable", "Jobs"))
    for metric in _METRICS:
        site.hear(f"{metric} is being read again")
    site.figures["notices"] = len(site.channel.saying("cannot be read"))
    site.figures["notices of recovery"] = len(site.channel.saying("is being read again"))
    site.approve(table)


def database_down(site: Installation) -> None:
    """Fifteen seconds are too few for a notice. Each process logs the start and the end.

    The outage also ends the workers' sessions, so the leases may change hands, which is logged too.
    """
    table = site.start()
    site.linger(5)
    before = site.logs()
    site.deployment.postgres.crash()
    back_at = time.monotonic() + 15
    _require_click_to_fail(site, table)
    site.require_symptoms(Symptoms("database", "database_up", "Database"))
    time.sleep(max(back_at - time.monotonic(), 0))
    site.deployment.postgres.start()
    site.require_health()
    site.linger(10)
    logged = {name: lines[len(before[name]) :] for name, lines in site.logs().items()}
    site.figures["lines logged"] = sum(map(len, logged.values()))
    for name, lines in logged.items():
        others = [line for line in lines if not _ABOUT_LEASES.search(line)]
        site.require(len(others) == 2, f"{name} logged {len(others)} lines: {others[:4]}")
    site.approve(table)


def _outage(
    site: Installation,
    table: str,
    fault: AbstractContextManager[None],
    notices: tuple[str, str],
    symptoms: Symptoms,
    seconds: float = 20,
) -> None:
    """Injects the fault while `table` has an open card, which must outlast it.

    After the notice another table changes and the working worker is killed. The fault then lasts `seconds`
    more, in which its successor could repeat the notice or tell of a recovery too early.
    """
    told, recovered = notices
    with fault:
        began = time.monotonic()
        site.hear(told)
        site.figures["seconds to the notice"] = round(time.monotonic() - began)
        changed = site.change()
        site.require_symptoms(symptoms)
        site.kill_working_worker()
        site.linger(seconds)
        site.require_symptoms(symptoms)
        site.require(not site.channel.saying(recovered), "the recovery was told during the outage")
    began = time.monotonic()
    site.hear(recovered)
    site.figures["seconds to the recovery"] = round(time.monotonic() - began)
    site.card(changed)
    site.revive()
    site.approve_anywhere(table)


@contextmanager
def _switched(site: Installation, switch: str, value: object) -> Iterator[None]:
    sound = getattr(site.hub.switches, switch)
    setattr(site.hub.switches, switch, value)
    try:
        yield
    finally:
        setattr(site.hub.switches, switch, sound)


def _require_click_to_fail(site: Installation, table: str) -> None:
    site.route_anywhere()
    is_acknowledged = site.slack.click(APPROVER, site.card(table), "Approve").ok
    if is_acknowledged:
        site.until("word that the click was not recorded", lambda: site.slack.ephemerals(APPROVER))

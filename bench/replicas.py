"""`python -m bench.replicas [DECISIONS]`: real replicas on PostgreSQL, directly and behind PgBouncer.

It needs `pgbouncer`, which runs in transaction mode. A change is swept, posted, approved and written back, a
worker is killed, and then signed clicks go as fast as they are taken to one web replica, and to two.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from unittest.mock import patch
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier
from sqlalchemy import URL, create_engine, func, select

from analysis.findings import State
from bench.faults.installation import Installation
from bench.faults.trial import Plan
from blocks import actions
from headwater.features import stored_kinds
from headwater.routes import SLACK_PATH
from ledger import findings, tables
from ledger.database import Database
from sandbox.slack import APPROVER, MEMBER
from tests.postgres import free_port

_CLIENTS = 8
_IS_HELD = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7268 AND granted"
_POOLER = """
[databases]
postgres = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 10
server_round_robin = 1
server_lifetime = 5
"""


@contextmanager
def pgbouncer(server: URL, folder: Path) -> Iterator[URL]:
    """Runs a pooler that moves its clients between sessions, and ends sessions, as often as it can."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        raise SystemExit("Install pgbouncer first.")
    port, settings = free_port(), folder / "pgbouncer.ini"
    settings.write_text(_POOLER.format(server=server.port, port=port))
    command = [program, "-q", *(["-u", "nobody"] if os.geteuid() == 0 else []), str(settings)]
    with subprocess.Popen(command) as pooler:
        try:
            while pooler.poll() is None and not _listens(port):
                time.sleep(0.1)
            yield server.set(port=port)
        finally:
            pooler.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _clicks(site: Installation, database: Database, table: str, count: int) -> list[str]:
    """Stores copies of the table's finding, and returns the body of a click on each one's Approve."""
    with patch.object(site.slack.delivery, "send") as send, patch("sandbox.slack.interactions.replace"):
        site.slack.click(APPROVER, site.card(table), "Approve")
    payload, bodies = send.call_args.args[1], []
    with database.write() as connection:
        like = findings.by_id(connection, actions.finding_id(payload["actions"][0]["value"])).finding
        for _ in range(count):
            number = findings.add(connection, replace(like, key=os.urandom(8).hex()), State.OPEN)
            payload["actions"][0]["value"] = actions.encode(findings.by_id(connection, number))
            bodies.append(urlencode({"payload": json.dumps(payload)}))
    return bodies


def _decisions_a_second(
    site: Installation, database: Database, bodies: list[str], ports: Sequence[int]
) -> tuple[float, float]:
    """Returns the rate, and the share of the time for which some replica held the write lock."""
    signer = SignatureVerifier(site.slack.signing_secret)

    def send(client: int) -> None:
        web = HTTPConnection("127.0.0.1", ports[client % len(ports)], 30)
        for body in bodies[client::_CLIENTS]:
            now = str(int(time.time()))
            headers = {
                "Content-Type": "application/x-www-form-urlencoded",
                "X-Slack-Request-Timestamp": now,
                "X-Slack-Signature": signer.generate_signature(timestamp=now, body=body),
            }
            web.request("POST", SLACK_PATH, body, headers)
            web.getresponse().read()
        web.close()

    def decided() -> int:
        return database.query(lambda c: c.scalar(select(func.count()).select_from(tables.decisions)))

    before, began = decided(), time.perf_counter()
    with ThreadPoolExecutor(_CLIENTS) as clients, site.deployment.database.connect() as connection:
        sending, held = [clients.submit(send, client) for client in range(_CLIENTS)], []
        while wait(sending, timeout=0.02).not_done:
            held.append(connection.exec_driver_sql(_IS_HELD).scalar_one())
    took = time.perf_counter() - began
    site.require(decided() - before == len(bodies), "a click was not recorded")
    return len(bodies) / took, mean(held)


def _journey(site: Installation, database: Database) -> str:
    """Goes through the bot's whole loop, and returns a table whose card is open."""
    site.approve_anywhere(site.start())
    with database.write():
        began, is_taken = time.perf_counter(), site.slack.command(MEMBER, "help").ok
        took = time.perf_counter() - began
    print(
        f"  a command, while another process holds the write lock: {f'{took:.2f} s' if is_taken else 'late'}"
    )
    site.until("its answer", lambda: site.slack.ephemerals(MEMBER))
    killed, began = site.deployment.holder("watch lineage"), time.perf_counter()
    site.kill_working_worker()
    site.until("the standby", lambda: site.deployment.holder("watch lineage") not in (None, killed))
    print(f"  the standby takes over from a killed worker in {time.perf_counter() - began:.0f} s")
    site.card(table := site.change())
    return table


def measure(folder: Path, is_pooled: bool, count: int) -> None:
    print("Behind PgBouncer" if is_pooled else "Directly", flush=True)
    site = Installation(Plan(replicas=2, patience=60), folder, Random(1))
    with site.deployment as deployment:
        site.start_servers()
        database = Database(create_engine(deployment.postgres.url), stored_kinds)
        deployment.callback(database.engine.dispose)
        if is_pooled:
            pooled = deployment.enter_context(pgbouncer(deployment.postgres.url, folder))
            deployment.environment["DATABASE_URL"] = pooled.set(drivername="postgres").render_as_string()
            deployment.callback(deployment.stop)
        table = _journey(site, database)
        deployment.stop()
        for _ in range(2):
            deployment.start("web", over_http=True)
        site.revive()
        ports = [replica.port for replica in deployment.up("web")]
        _decisions_a_second(site, database, _clicks(site, database, table, 4 * _CLIENTS), ports)
        rates: dict[int, list[tuple[float, float]]] = {1: [], 2: []}
        for replicas in (1, 2, 2, 1):
            bodies = _clicks(site, database, table, count // 2)
            rates[replicas].append(_decisions_a_second(site, database, bodies, ports[:replicas]))
        for replicas, runs in rates.items():
            rate, held = map(mean, zip(*runs, strict=True))
            print(f"  web replicas: {replicas}. Decisions a second: {rate:.0f}. The lock is held {held:.0%}.")
        site.require(deployment.run("ledger", "verify").exit_code == 0, "the ledger does not verify")
    failures = [line for lines in site.logs().values() for line in lines if line.startswith("Traceback")]
    print(f"  problems: {[*site.violations, *site.channel.violations(), *deployment.crashes, *failures]}")


if __name__ == "__main__":
    for behind_pooler in (False, True):
        with TemporaryDirectory() as name:
            measure(Path(name), behind_pooler, int(sys.argv[1]) if sys.argv[1:] else 400)

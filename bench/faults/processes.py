"""`headwater run` several times over, started again whenever it dies, as a platform would."""

import multiprocessing
import os
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from ctypes import c_double
from dataclasses import dataclass
from datetime import datetime, tzinfo
from http.client import HTTPConnection, HTTPException
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import create_engine, text
from sqlalchemy.exc import DBAPIError
from starlette.types import ASGIApp

from sandbox.datahub import LocalDataHub
from sandbox.serving import serve
from sandbox.slack import LocalSlack
from tests.postgres import free_port, temporary_server

_ROOT = Path(__file__).parents[2]
# Nothing of the caller's own tokens, database or proxy reaches the bot.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")
_IMPORTED = (
    "headwater.cli.app",
    "headwater.cli.commands.run",
    "headwater.cli.commands.database",
    "sqlalchemy.dialects.postgresql.psycopg",
    "psycopg",
    "datahub.metadata.schema_classes",
)
_READY = b"Headwater is running"


class Result(NamedTuple):
    exit_code: int | None  # None if it had to be killed.
    stdout: str
    stderr: str


@dataclass
class Replica:
    role: str
    port: int
    over_http: bool  # Any other web process uses Socket Mode.
    process: BaseProcess
    log: Path
    is_killed: bool = False
    is_stalled: bool = False
    _has_started: bool = False

    @property
    def has_started(self) -> bool:
        self._has_started = self._has_started or (
            _READY in self.log.read_bytes() and self.get("/healthz")[0] == 200
        )
        return self._has_started

    @property
    def is_up(self) -> bool:
        return self.has_started and not (self.is_killed or self.is_stalled)

    @property
    def request_url(self) -> str | None:
        """Returns where Slack sends it clicks, or None for Socket Mode."""
        return f"http://127.0.0.1:{self.port}/slack/events" if self.over_http else None

    def get(self, path: str) -> tuple[int, str]:
        """Returns the status and body of a health route. The status is 0 if it does not answer."""
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", self.port, 10)) as web:
            web.request("GET", path)
            response = web.getresponse()
            return response.status, response.read().decode()
        return 0, ""

    def signal(self, number: int) -> None:
        if self.process.pid:
            os.kill(self.process.pid, number)

    def kill(self) -> None:
        self.is_killed = True
        self.process.kill()


class Deployment(ExitStack):
    """Headwater's processes, and the PostgreSQL, Slack and DataHub that they run against."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        fixed = {"PYTHONPATH": str(_ROOT), "DATAHUB_TELEMETRY_ENABLED": "false", "NO_PROXY": "127.0.0.1"}
        self._folder, self._starts = folder, 0
        self.environment = inherited | fixed
        self.seconds_ahead = multiprocessing.RawValue(c_double)  # The error of these processes' clock.
        self.replicas: list[Replica] = []
        self.crashes: list[str] = []

    def start_servers(self, slack: LocalSlack, hub: LocalDataHub, *apps: ASGIApp) -> None:
        """Starts all but Headwater itself. Two `apps`, if given, stand in front of Slack and DataHub."""
        # The fork server imports the modules once, which is most of a start's cost.
        multiprocessing.set_forkserver_preload([__name__, *_IMPORTED])
        forkserver.ensure_running()
        self.postgres = self.enter_context(temporary_server())
        self.database = create_engine(self.postgres.url, pool_pre_ping=True, isolation_level="AUTOCOMMIT")
        self.callback(self.database.dispose)
        slack_url, hub_url = (self.enter_context(serve(app)) for app in apps or (slack.app, hub.app))
        self.environment |= {
            "SLACK_API_URL": f"{slack_url}/api/",
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "SLACK_SIGNING_SECRET": slack.signing_secret,
            "DATAHUB_GMS_URL": hub_url,
            "DATAHUB_GMS_TOKEN": hub.token,
            "DATABASE_URL": self.postgres.url.set(drivername="postgres").render_as_string(),
        }
        self.callback(self.stop)

    def run(self, *arguments: str, without: str = "", seconds: float = 600) -> Result:
        """Runs a command to its end, `without` one of the environment's variables."""
        stdout, stderr = self._folder / "command.out", self._folder / "command.err"
        environment = {name: value for name, value in self.environment.items() if name != without}
        process = self._spawn(arguments, environment, stdout, stderr)
        process.join(seconds)
        exit_code = process.exitcode
        process.kill()
        process.join()
        return Result(exit_code, stdout.read_text(), stderr.read_text())

    def command(self, *arguments: str) -> str:
        """Returns the output of a command that must not fail."""
        result = self.run(*arguments)
        if result.exit_code not in (0, 3):
            raise RuntimeError(result.stdout + result.stderr)
        return result.stdout

    def start(self, role: str, over_http: bool = False) -> None:
        self._starts += 1
        port, log = free_port(), self._folder / f"{self._starts:03}-{role}.log"
        environment = self.environment | {"PORT": str(port)}
        if over_http:
            del environment["SLACK_APP_TOKEN"]
        process = self._spawn(("run", "--role", role), environment, log, log)
        self.replicas = [*self.replicas, Replica(role, port, over_http, process, log)]

    def start_replicas(self, each: int) -> None:
        """Makes it that many of each role. Every second web process takes Slack's requests over HTTP."""
        for _ in range(each - sum(replica.role == "worker" for replica in self.replicas)):
            self.start("worker")
        for number in range(each):
            self.start("web", over_http=number % 2 == 1)

    def up(self, role: str) -> list[Replica]:
        return [replica for replica in self.replicas if replica.role == role and replica.is_up]

    def holder(self, job: str) -> Replica | None:
        """Finds the worker that holds a job's lease."""
        with suppress(DBAPIError), self.database.connect() as connection:
            holder = connection.scalar(text("SELECT holder FROM leases WHERE name = :job"), {"job": job})
            return next((one for one in self.up("worker") if f" {one.process.pid} " in (holder or "")), None)
        return None

    def revive(self) -> None:
        """Starts again each process that has ended. That is a crash unless it was killed or never ran."""
        for replica in self.replicas:
            if (code := replica.process.exitcode) is not None:
                if replica.has_started and not replica.is_killed:
                    self.crashes.append(f"{replica.log.name} exited with {code}")
                self.replicas = [other for other in self.replicas if other is not replica]
                self.start(replica.role, replica.over_http)

    def stop(self) -> None:
        running = [replica for replica in self.replicas if replica.is_up]
        for replica in self.replicas:
            (replica.process.terminate if replica in running else replica.kill)()
        for replica in self.replicas:
            replica.process.join(60)
            replica.process.kill()
            replica.process.join()
            if replica.process.exitcode and replica in running:
                self.crashes.append(f"{replica.log.name} did not stop cleanly")
        self.replicas = []

    def _spawn(
        self, arguments: tuple[str, ...], environment: Mapping[str, str], stdout: Path, stderr: Path
    ) -> BaseProcess:
        for output in (stdout, stderr):
            output.write_bytes(b"")
        given = (arguments, environment, self._folder, (stdout, stderr), self.seconds_ahead)
        process = multiprocessing.get_context("forkserver").Process(target=_headwater, args=given)
        process.start()
        return process


def _headwater(
    arguments: tuple[str, ...],
    environment: Mapping[str, str],
    folder: Path,
    outputs: tuple[Path, Path],
    seconds_ahead: c_double,
) -> None:
    from headwater.cli.app import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream, output in enumerate(outputs, 1):
        with output.open("ab") as out:
            os.dup2(out.fileno(), stream)
    _shift_clock(seconds_ahead)
    sys.argv = ["headwater", *arguments]
    main()


def _shift_clock(seconds_ahead: c_double) -> None:
    """Shifts this process's time of day, but not its monotonic clock, by a number that the harness sets."""
    from headwater import wiring

    true_time = time.time

    class Shifted(datetime):
        @classmethod
        def now(cls, tz: tzinfo | None = None) -> datetime:
            return datetime.fromtimestamp(time.time(), tz)

    time.time = lambda: true_time() + seconds_ahead.value
    wiring.datetime = Shifted

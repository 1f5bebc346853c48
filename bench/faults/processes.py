"""`headwater run` several times over, started again whenever it dies, as a platform would."""

import multiprocessing
import os
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path

from tests.postgres import free_port

_ROOT = Path(__file__).parents[2]
# Nothing of the caller's own tokens, database or proxy reaches the bot.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")
_IMPORTED = (
    "headwater.cli",
    "headwater.commands.run",
    "headwater.commands.database",
    "sqlalchemy.dialects.postgresql.psycopg",
    "psycopg",
    "datahub.metadata.schema_classes",
)
_READY = b"Headwater is running"


@dataclass
class Replica:
    role: str
    port: int | None  # A web process without one uses Socket Mode.
    process: BaseProcess
    log: Path
    is_killed: bool = False
    is_stalled: bool = False
    _has_started: bool = False

    @property
    def has_started(self) -> bool:
        self._has_started = self._has_started or (_READY in self.log.read_bytes() and self._is_healthy())
        return self._has_started

    @property
    def is_up(self) -> bool:
        return self.has_started and not (self.is_killed or self.is_stalled)

    def _is_healthy(self) -> bool:
        if self.port is None:
            return True
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", self.port, 3)) as web:
            web.request("GET", "/healthz")
            return web.getresponse().status == 200
        return False

    def signal(self, number: int) -> None:
        if self.process.pid:
            os.kill(self.process.pid, number)

    def kill(self) -> None:
        self.is_killed = True
        self.process.kill()


class Deployment:
    def __init__(self, folder: Path, environment: dict[str, str], app_token: str) -> None:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        own = {"PYTHONPATH": str(_ROOT), "DATAHUB_TELEMETRY_ENABLED": "false", "NO_PROXY": "127.0.0.1"}
        self._folder, self._environment, self._app_token = folder, inherited | own | environment, app_token
        self._starts = 0
        self.replicas: list[Replica] = []
        self.crashes: list[str] = []

    def command(self, *arguments: str) -> str:
        process = self._spawn(arguments, {}, output := self._folder / "command.out")
        process.join()
        if process.exitcode not in (0, 3):
            raise RuntimeError(output.read_text())
        return output.read_text()

    def start(self, role: str, over_http: bool = False) -> None:
        self._starts += 1
        port, log = free_port() if over_http else None, self._folder / f"{self._starts:03}-{role}.log"
        way = {"PORT": str(port)} if port else {"SLACK_APP_TOKEN": self._app_token}
        replica = Replica(role, port, self._spawn(("run", "--role", role), way, log), log)
        self.replicas = [*self.replicas, replica]

    def up(self, role: str) -> list[Replica]:
        return [replica for replica in self.replicas if replica.role == role and replica.is_up]

    def revive(self) -> None:
        """One that cannot start in an outage is right to exit. One that was running is not."""
        for replica in self.replicas:
            if (code := replica.process.exitcode) is not None:
                if replica.has_started and not replica.is_killed:
                    self.crashes.append(f"{replica.log.name} exited with {code}")
                self.replicas = [other for other in self.replicas if other is not replica]
                self.start(replica.role, replica.port is not None)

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

    def _spawn(self, arguments: tuple[str, ...], more: dict[str, str], output: Path) -> BaseProcess:
        output.write_bytes(b"")
        given = (arguments, self._environment | more, self._folder, output)
        process = multiprocessing.get_context("forkserver").Process(target=_headwater, args=given)
        process.start()
        return process


def prepare() -> None:
    """Each process is forked from one that has only imported modules, which is most of a start's cost."""
    multiprocessing.set_forkserver_preload([__name__, *_IMPORTED])
    forkserver.ensure_running()


def _headwater(arguments: tuple[str, ...], environment: dict[str, str], folder: Path, output: Path) -> None:
    from headwater.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with output.open("ab") as out:
        for stream in (1, 2):
            os.dup2(out.fileno(), stream)
    sys.argv = ["headwater", *arguments]
    main()

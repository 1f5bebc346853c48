"""A throwaway PostgreSQL server on loopback."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import URL


@dataclass(frozen=True)
class Server:
    url: URL  # Of an empty database, as its superuser.
    start: Callable[[], None]
    crash: Callable[[], None]  # Stops with no checkpoint, so that the next start replays the log.


@contextmanager
def temporary_postgres() -> Iterator[URL]:
    with temporary_server() as server:
        yield server.url


@contextmanager
def temporary_server() -> Iterator[Server]:
    """Skips the test if PostgreSQL is absent."""
    binaries = _find_binaries()
    # PostgreSQL refuses to run as root.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
    identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if account else {}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}

    # Not pytest's temporary folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="headwater-postgres-") as folder:
        data, log = Path(folder, "data"), Path(folder, "server.log")
        if account:
            os.chown(folder, account.pw_uid, account.pw_gid)

        def run(program: str, *arguments: str) -> None:
            command = [binaries / program, "-D", data, *arguments]
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120, **identity
            )
            if done.returncode:
                raise RuntimeError(
                    f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}"
                )

        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        port = free_port()
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\n")
            settings.write("fsync = off\ntimezone = 'UTC'\n")
        server = Server(
            URL.create("postgresql+psycopg", "postgres", None, "127.0.0.1", port, "postgres"),
            partial(run, "pg_ctl", "start", "--wait", f"--log={log}"),
            partial(run, "pg_ctl", "stop", "--wait", "--mode=immediate"),
        )
        try:
            server.start()
            yield server
        finally:
            if (data / "postmaster.pid").exists():
                server.crash()


def _find_binaries() -> Path:
    folders = []
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    if pg_config := shutil.which("pg_config"):
        folders.append(
            Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip())
        )
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    for folder in folders:
        if all((folder / program).is_file() for program in ("initdb", "pg_ctl", "postgres")):
            return folder
    pytest.skip("the PostgreSQL server is not installed (no initdb on PATH or under /usr/lib/postgresql)")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

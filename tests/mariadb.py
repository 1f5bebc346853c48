"""A throwaway MariaDB server on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql
import pytest
from sqlalchemy import URL

from tests.postgres import free_port


@contextmanager
def temporary_mariadb():
    """Yields the URL of an empty database, as root. Skips the test if MariaDB is absent."""
    places = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
    install, server = (shutil.which(name, path=places) for name in ("mariadb-install-db", "mariadbd"))
    if not (install and server):
        pytest.skip("the MariaDB server is not installed (no mariadbd on PATH or in /usr/sbin)")
    with tempfile.TemporaryDirectory(prefix="headwater-mariadb-") as folder:
        options = [
            "--no-defaults",
            f"--datadir={folder}/data",
            f"--tmpdir={folder}",
            "--innodb-log-file-size=4M",
        ]
        options += ["--user=root"] * (os.geteuid() == 0)
        first_start = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([install, *options, *first_start], check=True, capture_output=True, timeout=120)
        port, log = free_port(), Path(folder, "server.log")
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with log.open("w") as output, subprocess.Popen([server, *options], stderr=output) as process:
            try:
                with _connect(port, process, log) as connection:
                    connection.query("CREATE DATABASE shop CHARACTER SET utf8mb4")
                yield URL.create("mysql+pymysql", "root", None, "127.0.0.1", port, "shop")
            finally:
                process.kill()


def _connect(port, process, log):
    for _ in range(1200):
        try:
            return pymysql.connect(host="127.0.0.1", port=port, user="root")
        except pymysql.OperationalError:
            if process.poll() is not None:
                break
            time.sleep(0.05)
    raise RuntimeError(f"MariaDB did not start: {log.read_text()}")

"""`python -m bench.picker [TABLES]`: keystrokes at a fresh `web` process, as shares of Slack's 3 seconds."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from bench.scale.probes import megabytes
from blocks.answers import picker
from headwater.cli.commands.init import SCOPES
from headwater.configuration import Configuration, Environment
from headwater.engines import open_database
from headwater.routes import SLACK_PATH
from headwater.settings import Settings
from headwater.wiring import Headwater
from ledger import migrations
from sandbox.serving import serve
from sandbox.slack import CHANNEL, MEMBER, LocalSlack
from sandbox.slack.delivery import ACK_SECONDS
from tests.postgres import free_port, temporary_postgres

# Each is typed a letter at a time. The last two have typos, and as many words as are read.
_TYPED = ("table_000123", "schema_07 order amount", "board 200", "regoin devcie", "a e i o t r s n c d")


def _keystroke(slack: LocalSlack, typed: str) -> tuple[float, bool]:
    """Returns the share of Slack's deadline that it took, and whether the index was ready."""
    began = time.perf_counter()
    ack = slack.suggest(MEMBER, "asset", typed)
    assert ack.ok, ack
    return (time.perf_counter() - began) / ACK_SECONDS, picker.not_ready() not in ack.body["options"]


def _type(slack: LocalSlack, pid: int) -> str:
    began, cold, is_ready = time.perf_counter(), [], False
    while not is_ready:
        share, is_ready = _keystroke(slack, "table")
        cold.append(share)
    ready = time.perf_counter() - began
    warm = [_keystroke(slack, text[:end])[0] for text in _TYPED for end in range(2, len(text) + 1)]
    return (
        f"cold, worst of {len(cold)}: {max(cold):.2f}; first matches after {ready / ACK_SECONDS:.2f}; "
        f"warm, median of {len(warm)}: {median(warm):.3f}, worst: {max(warm):.3f}; "
        f"memory {megabytes('VmRSS', pid):.0f} MB"
    )


def measure(shared: dict[str, str], folder: Path, over_http: bool) -> str:
    slack, port = LocalSlack(rate_limits=False, scopes=SCOPES), free_port()
    with serve(slack.app) as slack_url, (log := folder / "log").open("w") as out:
        environment = shared | {"SLACK_API_URL": f"{slack_url}/api/", "SLACK_BOT_TOKEN": slack.bot_token}
        if over_http:
            environment |= {"SLACK_SIGNING_SECRET": slack.signing_secret, "PORT": str(port)}
            slack.request_url = slack.options_url = f"http://127.0.0.1:{port}{SLACK_PATH}"
        else:
            environment["SLACK_APP_TOKEN"] = slack.app_token
        command = [sys.executable, "-m", "headwater", "run", "--role", "web"]
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=out) as process:
            try:
                while not slack.shortcut(MEMBER, picker.TITLE).ok:
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.2)
                return _type(slack, process.pid)
            finally:
                process.terminate()


def _sweep(url: str, database_url: str, folder: Path) -> None:
    environment = Environment.model_construct(
        slack_bot_token=SecretStr("xoxb-unused"),
        slack_api_url=f"{url}/no-slack/",
        datahub_gms_url=url,
        database_url=SecretStr(database_url),
    )
    settings = Settings.model_validate({"slack": {"channel": CHANNEL}, "datahub": {"settle_seconds": 0}})
    configuration = Configuration(settings, environment, folder)
    with open_database(configuration, create=True) as database:
        migrations.migrate(database)
        Headwater(configuration, database).lineage.run()


def main(tables: int) -> None:
    command = [sys.executable, "-m", "bench.scale.catalog", str(tables)]
    with (
        TemporaryDirectory() as folder,
        temporary_postgres() as postgres,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            assert server.stdout
            url, database_url = server.stdout.readline().strip(), postgres.render_as_string()
            _sweep(url, database_url, Path(folder))
            Path(folder, "headwater.toml").write_text(f'slack.channel = "{CHANNEL}"\n')
            shared = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
            shared |= {
                "DATAHUB_GMS_URL": url,
                "DATABASE_URL": database_url,
                "DATAHUB_TELEMETRY_ENABLED": "false",
            }
            for name, over_http in (("HTTP", True), ("Socket Mode", False)):
                print(f"{name}: {measure(shared, Path(folder), over_http)}", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)

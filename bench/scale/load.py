"""Clicks and commands at a steady rate, at the real `headwater run`, while it sweeps a changing catalog."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from bench.scale.catalog import CHANGED
from bench.scale.probes import Figures, megabytes
from headwater.cli.commands.init import SCOPES
from headwater.routes import SLACK_PATH
from sandbox.serving import serve
from sandbox.slack import APPROVER, CHANNEL, MEMBER, SECOND_APPROVER, LocalSlack
from tests.postgres import free_port

RATE, SECONDS = 50, 60
_SETTINGS = f"""
slack.channel = "{CHANNEL}"
slack.approvers = ["{APPROVER}", "{SECOND_APPROVER}"]
slack.questions_a_minute = 9999
quiet = {{ group_minutes = 0, max_cards = 0, digest_from = "never" }}
datahub = {{ settle_seconds = 0, events = false }}
schedule = {{ lineage_minutes = 0.01 }}
"""


def acknowledgements(url: str, folder: Path, tables: int) -> Figures:
    """Times acks from when each request was due to be sent. The database in `folder` has open findings."""
    slack = LocalSlack(rate_limits=False, scopes=SCOPES)
    (folder / "headwater.toml").write_text(_SETTINGS)
    port = free_port()
    with serve(slack.app) as slack_url, (log := folder / "log").open("w") as out:
        environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {
            "SLACK_API_URL": f"{slack_url}/api/",
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_SIGNING_SECRET": slack.signing_secret,
            "DATAHUB_GMS_URL": url,
            "DATAHUB_TELEMETRY_ENABLED": "false",
            "PORT": str(port),
        }
        command = [sys.executable, "-m", "headwater", "run"]
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=out) as process:
            try:
                while len(slack.messages()) <= min(CHANGED, tables // 100 - 1):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.5)
                slack.request_url = f"http://127.0.0.1:{port}{SLACK_PATH}"
                delays = _press(slack, url, tables)
                memory = megabytes("VmHWM", process.pid)
            finally:
                process.terminate()
    return {
        "p50": delays[len(delays) // 2],
        "p99": delays[len(delays) * 99 // 100],
        "worst": delays[-1],
        "late": sum(delay > 3 for delay in delays),
        "sweeps": log.read_text().count("Swept DataHub"),
        "peak": memory,
    }


def _press(slack: LocalSlack, url: str, tables: int) -> list[float]:
    """Sends the requests and returns their delays. Half are commands, the rest Approve and Details."""
    dice, cards = random.Random(1), [message for message in slack.messages() if "Evidence" in message["text"]]

    def send(number: int, due: float, card: int, asked: int) -> float:
        user = (APPROVER, SECOND_APPROVER, MEMBER)[number % 3]
        if number % 2:
            ack = slack.command(user, f"reach table_{asked:06}")
        else:
            ack = slack.click(user, cards[card], "Approve" if number % 4 else "Details")
        return time.perf_counter() - due if ack.ok else float("inf")

    with ThreadPoolExecutor(4 * RATE) as pool:
        began, sent = time.perf_counter(), []
        for number in range(RATE * SECONDS):
            time.sleep(max((due := began + number / RATE) - time.perf_counter(), 0))
            if number % (10 * RATE) == 0:
                pool.submit(requests.get, f"{url}/change", timeout=60)
            sent.append(pool.submit(send, number, due, dice.randrange(len(cards)), dice.randrange(tables)))
        return sorted(future.result() for future in sent)

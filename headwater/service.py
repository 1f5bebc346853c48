"""Starts and stops the running bot, after checking what a first start tends to get wrong."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPException

from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.errors import SlackApiError, SlackClientError

from analysis.errors import HeadwaterError
from connectors.datahub.client import UnavailableError
from connectors.git import Repository
from headwater.clients import secret
from headwater.configuration import Configuration
from headwater.wiring import Headwater
from jobs.schedule import Worker

log = logging.getLogger(__name__)


def require_settings(configuration: Configuration, web: bool) -> None:
    environment = configuration.environment
    if not environment.slack_bot_token.get_secret_value():
        raise HeadwaterError(
            "SLACK_BOT_TOKEN is not set. It is the Slack app's Bot User OAuth Token (xoxb-…)."
        )
    if web and not (
        environment.slack_app_token.get_secret_value() or environment.slack_signing_secret.get_secret_value()
    ):
        raise HeadwaterError(
            "Set SLACK_APP_TOKEN (xapp-…) for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
        )
    if not configuration.settings.slack.channel:
        raise HeadwaterError(
            "slack.channel is not set in the settings file. It is the id of the channel for cards."
        )


@contextmanager
def running(headwater: Headwater, web: bool = True, worker: bool = True) -> Iterator[None]:
    jobs = [*(headwater.web_jobs() if web else []), *(headwater.worker_jobs() if worker else [])]
    if worker:
        _check_datahub(headwater)
        if git := headwater.authorship.git:
            Repository(git).check()
    headwater.slack.check()
    if web and not headwater.settings.slack.approvers:
        log.warning("slack.approvers is empty, so nobody can approve, confirm or dismiss.")
    with ExitStack() as stack:
        if web and headwater.uses_socket_mode:
            stack.enter_context(_socket_mode(headwater))
        stack.enter_context(Worker(headwater.database, jobs, headwater.clock).running())
        stack.callback(headwater.stopping.set)
        yield


def wait_for_stop() -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    stop.wait()


def start_logging(level: int) -> None:
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
    # The scheduler warns each time a poll finds the previous one still at work.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    for name in ("alembic", "slack_bolt", "slack_sdk", "uvicorn"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Bolt finds SLACK_BOT_TOKEN by itself, then warns that it was also given a client that holds it.
    logging.getLogger("slack_bolt").addFilter(lambda record: "`token` will be unused" not in str(record.msg))


def _check_datahub(headwater: Headwater) -> None:
    try:
        headwater.datahub.check()
    except UnavailableError as error:
        if not headwater.mirror.snapshot().generation:
            raise
        log.warning("%s Until it is back, questions are answered from the mirror.", error)


@contextmanager
def _socket_mode(headwater: Headwater) -> Iterator[None]:
    token = secret(headwater.environment.slack_app_token, "SLACK_APP_TOKEN")
    handler = SocketModeHandler(headwater.slack_app, token, web_client=headwater.web_client)
    try:
        try:
            # Asked for here because the SDK's own request logs a second error message.
            handler.client.wss_uri = headwater.web_client.apps_connections_open(app_token=token)["url"]
            handler.connect()  # type: ignore[no-untyped-call]
        except (SlackClientError, OSError, HTTPException) as error:
            cause = error.response["error"] if isinstance(error, SlackApiError) else type(error).__name__
            raise HeadwaterError(
                f"Slack did not open a Socket Mode connection ({cause}). Check SLACK_APP_TOKEN: "
                "it is an app-level token (xapp-…) with the scope connections:write."
            ) from None
        yield
    finally:
        handler.close()  # type: ignore[no-untyped-call]

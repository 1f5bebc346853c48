"""Starts and stops the running bot, after checking what a first start tends to get wrong."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPException
from urllib.parse import urlsplit

from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.errors import SlackClientError

from analysis.errors import HeadwaterError
from connectors.datahub.client import UnavailableError
from connectors.git import Repository
from connectors.slack import socket_advice
from headwater.clients import require_inbound, require_token, secret
from headwater.configuration import Configuration
from headwater.signals import Stop
from headwater.timetable import web_jobs, worker_jobs
from headwater.vitals import Vitals
from headwater.wiring import Headwater
from jobs.schedule import Worker

log = logging.getLogger(__name__)


def require_settings(configuration: Configuration, web: bool) -> None:
    require_token(configuration)
    if web:
        require_inbound(configuration)
    if not configuration.settings.slack.channel:
        raise HeadwaterError(
            "slack.channel is not set in the settings file. It is the id of the channel for cards."
        )


@contextmanager
def running(
    headwater: Headwater, web: bool = True, worker: bool = True, stop: Stop | None = None
) -> Iterator[Vitals]:
    jobs = [*(web_jobs(headwater) if web else []), *(worker_jobs(headwater) if worker else [])]
    if worker:
        _check_datahub(headwater)
        if git := headwater.authorship.git:
            Repository(git).check()
    headwater.slack.check()
    if web and not headwater.settings.slack.approvers:
        log.warning("slack.approvers is empty, so nobody can approve, confirm or dismiss.")
    vitals = Vitals(headwater, web)
    with ExitStack() as stack:
        if web:
            vitals.time_acks(headwater.slack_app)
        if web and headwater.uses_socket_mode:
            vitals.is_connected = stack.enter_context(_socket_mode(headwater))
        if stop:
            stop.defer()
        supervised = [vitals.supervisor.wrap(job) for job in (*jobs, *vitals.jobs())]
        stack.enter_context(Worker(headwater.database, supervised, headwater.clock).running())
        stack.callback(headwater.stopping.set)
        yield vitals


def _check_datahub(headwater: Headwater) -> None:
    try:
        headwater.datahub.check()
    except UnavailableError as error:
        if not headwater.mirror.snapshot().generation:
            raise
        log.warning("%s Until it is back, questions are answered from the mirror.", error)


@contextmanager
def _socket_mode(headwater: Headwater) -> Iterator[Callable[[], bool]]:
    """Gives a way to ask whether the connection is up."""
    token = secret(headwater.environment.slack_app_token, "SLACK_APP_TOKEN")
    handler = SocketModeHandler(headwater.slack_app, token, web_client=headwater.web_client)
    try:
        # Asked for here because the SDK's own request logs a second error message.
        url = handler.client.wss_uri = headwater.slack.socket_url(token)
        if urlsplit(url).hostname == "127.0.0.1":
            handler.client.proxy = None  # The socket client does not heed NO_PROXY.
        try:
            handler.connect()  # type: ignore[no-untyped-call]
        except (SlackClientError, OSError, HTTPException) as error:
            raise HeadwaterError(socket_advice(type(error).__name__)) from None
        yield handler.client.is_connected
    finally:
        handler.close()  # type: ignore[no-untyped-call]

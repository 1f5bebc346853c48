"""`headwater run`."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

from analysis.errors import HeadwaterError
from connectors.listening import listen
from connectors.slack.dry_run import DryRunSlack
from headwater import logs, service
from headwater.cli.commands.output import say
from headwater.clients import secret
from headwater.configuration import Configuration, load
from headwater.engines import open_database
from headwater.routes import SLACK_PATH, build_routes
from headwater.signals import StopRequest
from headwater.subprocesses import tune_for_large_catalogs
from headwater.wiring import Headwater
from ledger import migrations

log = logging.getLogger(__name__)

Role = Literal["all", "web", "worker"]
Trial = Literal["dry run", "local Slack"]

_DEFAULT_PORT = 3000
_NO_CHANNEL = "CUNSET"


def run(
    config: Path | None, role: Role, host: str, trial: Trial | None, json_logs: bool, stop: StopRequest
) -> None:
    logs.start(logs.LogOptions(logging.INFO, json_logs))
    tune_for_large_catalogs()
    try:
        configuration = load(config, required=trial is None)
        with ExitStack() as stack:
            if trial == "local Slack":
                _start_with_local_slack(stack, configuration, stop)
            elif trial == "dry run":
                _start_dry_run(stack, configuration, stop)
            else:
                _start(stack, configuration, role, host, stop)
            log.info("Headwater is running.")
            stop.wait()
            log.info("Stopping.")
        log.info("Headwater has stopped.")
    except HeadwaterError as error:
        if not json_logs:
            raise
        log.error("%s", error)
        sys.exit(1)


def _start(stack: ExitStack, configuration: Configuration, role: Role, host: str, stop: StopRequest) -> None:
    web, worker, environment = role != "worker", role != "web", configuration.environment
    service.require_settings(configuration, web)
    if role != "all" and not environment.database_url:
        raise HeadwaterError(
            f"--role {role} needs DATABASE_URL, since the web and worker processes must share one database. "
            "Set it to a PostgreSQL URL, or run one process with no --role."
        )
    token = secret(environment.headwater_interlock_token, "HEADWATER_INTERLOCK_TOKEN") if web else ""
    metrics_token = secret(environment.headwater_metrics_token, "HEADWATER_METRICS_TOKEN")
    headwater = _build(stack, configuration)
    vitals = stack.enter_context(service.running(headwater, web, worker, stop))
    over_http = web and not headwater.uses_socket_mode
    if over_http or environment.port or token:
        slack_app = headwater.slack_app if over_http else None
        routes = build_routes(slack_app, headwater.interlock if web else None, token, vitals, metrics_token)
        try:
            url = stack.enter_context(listen(routes, host, environment.port or _DEFAULT_PORT))
        except HeadwaterError as error:
            if web:
                raise
            # Processes on one machine may share their environment, and a worker's work needs no port.
            log.warning("%s This worker goes on without its health routes and metrics.", error)
        else:
            log.info("Listening at %s", url + (SLACK_PATH if over_http else "/healthz"))


def _start_with_local_slack(stack: ExitStack, real: Configuration, stop: StopRequest) -> None:
    from headwater import trials

    configuration, _, url = stack.enter_context(trials.with_local_slack(real))
    stack.enter_context(service.running(_build(stack, configuration), stop=stop))
    say(
        f"Headwater is reading {real.datahub_url} and will write nothing there. Open {url}",
        "The first card follows the first sweep. Ctrl-C stops it, and forgets what it saw.",
    )


def _start_dry_run(stack: ExitStack, real: Configuration, stop: StopRequest) -> None:
    from headwater import trials

    if real.environment.slack_bot_token:
        service.require_settings(real, web=False)
    configuration = stack.enter_context(trials.for_dry_run(real))
    if not (settings := configuration.settings).slack.channel:
        slack = settings.slack.model_copy(update={"channel": _NO_CHANNEL})
        configuration = replace(configuration, settings=settings.model_copy(update={"slack": slack}))
    headwater = _build(stack, configuration)
    headwater.slack = DryRunSlack(headwater.web_client, say)
    # It does not listen to Slack, which would hand it some of the real bot's clicks.
    stack.enter_context(service.running(headwater, web=False, stop=stop))
    log.info("This is a dry run: nothing is posted, written or kept. Ctrl-C ends it.")


def _build(stack: ExitStack, configuration: Configuration) -> Headwater:
    database = stack.enter_context(open_database(configuration, create=True))
    headwater = Headwater(configuration, database)
    headwater.sweeps_in_subprocess = True
    # Replicas share a PostgreSQL database, so there the release step migrates it.
    if database.engine.dialect.name == "sqlite":
        migrations.migrate(database)
    migrations.require_current(database)
    return headwater

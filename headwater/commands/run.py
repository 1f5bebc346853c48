"""`headwater run`."""

import logging
from contextlib import ExitStack
from pathlib import Path

from connectors.listening import listen
from headwater import service
from headwater.clients import secret
from headwater.configuration import load
from headwater.engines import own_database
from headwater.routes import SLACK_PATH, build_routes
from headwater.wiring import Headwater
from ledger import migrations

log = logging.getLogger(__name__)

_DEFAULT_PORT = 3000


def run(config: Path | None, web: bool, worker: bool, host: str) -> None:
    configuration = load(config, required=True)
    service.require_settings(configuration, web)
    service.start_logging(logging.INFO)
    with ExitStack() as stack:
        database = stack.enter_context(own_database(configuration, create=True))
        headwater = Headwater(configuration, database)
        # Replicas share a PostgreSQL database, so there the release step migrates it.
        if database.engine.dialect.name == "sqlite":
            migrations.migrate(database)
        migrations.require_current(database)
        stack.enter_context(service.running(headwater, web, worker))
        port, over_http = configuration.environment.port, web and not headwater.uses_socket_mode
        token = secret(configuration.environment.headwater_interlock_token, "HEADWATER_INTERLOCK_TOKEN")
        if over_http or (web and (port or token)):
            routes = build_routes(headwater.slack_app if over_http else None, headwater.interlock, token)
            url = stack.enter_context(listen(routes, host, port or _DEFAULT_PORT))
            log.info("Listening at %s", url + (SLACK_PATH if over_http else "/healthz"))
        log.info("Headwater is running.")
        service.wait_for_stop()

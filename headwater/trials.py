"""The two ways to try the bot on a real DataHub. Neither writes there, to Slack or to the real database."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr
from sqlalchemy import inspect

from analysis.errors import HeadwaterError
from bot.approvals import MEMBERS
from headwater.cli.commands.init import SCOPES
from headwater.configuration import Configuration
from headwater.engines import open_database
from headwater.settings import Settings
from ledger import migrations, tables, transfer
from sandbox.serving import HOST, serve
from sandbox.slack import APPROVER, CHANNEL, MEMBER, SECOND_APPROVER, LocalSlack

_USUAL_PORT = 8765


@contextmanager
def serve_slack(slack: LocalSlack, port: int | None) -> Iterator[str]:
    """Serves the local Slack: with no port given, on the usual one or else on any."""
    # Slack's SDK would send even calls to loopback through a company's proxy.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        os.environ["no_proxy"] = f"{direct},{HOST}" if direct else HOST
    with ExitStack() as stack:
        try:
            url = stack.enter_context(serve(slack.app, _USUAL_PORT if port is None else port))
        except HeadwaterError:
            if port is not None:
                raise
            url = stack.enter_context(serve(slack.app))
        yield url


@contextmanager
def with_local_slack(real: Configuration) -> Iterator[tuple[Configuration, LocalSlack, str]]:
    """Yields a configuration for a local Slack and a temporary database, that Slack, and its page's URL."""
    slack = LocalSlack(scopes=SCOPES, command=real.settings.slack.command, login=True)
    with _set_apart(real, "--local-slack") as apart, serve_slack(slack, real.environment.port) as url:
        local = {
            "slack_bot_token": SecretStr(slack.bot_token),
            "slack_app_token": SecretStr(slack.app_token),
            "slack_signing_secret": SecretStr(""),
            "slack_api_url": f"{url}/api/",
        }
        environment = apart.environment.model_copy(update=local)
        settings = _with_local_ids(real.settings)
        yield replace(apart, settings=settings, environment=environment), slack, slack.page_url(url)


@contextmanager
def for_dry_run(real: Configuration) -> Iterator[Configuration]:
    """Yields a configuration on a copy of the real database, to show what a real run would do next."""
    with _set_apart(real, "--dry-run") as apart:
        if has_schema(real):
            with open_database(real) as source, open_database(apart, create=True) as target:
                migrations.migrate(target)
                with source.read() as origin, target.write() as copy:
                    transfer.copy_tables(origin, copy)
        yield apart


def has_schema(configuration: Configuration) -> bool:
    """Whether anything has ever been stored in the configured database. It creates no file."""
    with open_database(configuration, create=True) as database:
        url = database.engine.url
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").exists():
            return False
        return inspect(database.engine).has_table(tables.findings.name)


@contextmanager
def _set_apart(real: Configuration, flag: str) -> Iterator[Configuration]:
    with TemporaryDirectory(prefix="headwater-trial-", ignore_cleanup_errors=True) as folder:
        # The port and the interlock belong to the real bot, which may be running beside this one.
        overrides = {
            "database_url": SecretStr(f"sqlite:///{Path(folder, 'headwater.db')}"),
            "headwater_interlock_token": SecretStr(""),
            "port": None,
        }
        reason = f"Headwater was started with {flag}, so it is read-only and sends DataHub no write."
        yield replace(real, environment=real.environment.model_copy(update=overrides), read_only=reason)


def _with_local_ids(real: Settings) -> Settings:
    """Puts the local Slack's channel and people in place of the team's. Routes still show in Details."""
    slack = {
        "channel": CHANNEL,
        "approvers": (APPROVER, SECOND_APPROVER),
        "fallback": (APPROVER,) if real.slack.fallback else (),
        "askers": (MEMBERS,),
        "shared_channels": (),
    }
    routes = tuple(
        route.model_copy(update={"channel": CHANNEL, "fallback": (APPROVER,) if route.fallback else ()})
        for route in real.routes
    )
    owners = dict.fromkeys(real.owners, MEMBER)
    return real.model_copy(
        update={"slack": real.slack.model_copy(update=slack), "routes": routes, "owners": owners}
    )

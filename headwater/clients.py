"""Builds the clients apart from the bot, so that a command loads only the one that it uses."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

import requests
from pydantic import SecretStr

from analysis.errors import HeadwaterError
from connectors.datahub.client import DataHub, DataHubOptions
from connectors.datahub.cooldown import Cooldown, Cooldowns
from headwater.configuration import Configuration
from jobs import deadlines

if TYPE_CHECKING:
    from slack_sdk import WebClient

    from ledger.database import Database


def build_datahub(configuration: Configuration, cooldowns: Cooldowns | None = None) -> DataHub:
    login, tuning = configuration.datahub_login, configuration.settings.datahub
    options = DataHubOptions(
        login.url,
        secret(SecretStr(login.token), login.token_source),
        tuning.timeout_seconds,
        tuning.page_size,
        configuration.read_only,
        login.url_source,
        login.token_source,
    )
    return DataHub(options, requests.Session(), cooldowns, deadlines.renew)


def build_shared_datahub(
    configuration: Configuration, database: "Database", clock: Callable[[], datetime]
) -> DataHub:
    """Build the bot's client, which shares DataHub's Retry-After with the bot's other processes."""
    from ledger.checkpoints import StoredCooldown

    def stored(path: str) -> Cooldown:
        return Cooldown(StoredCooldown(database, configuration.datahub_url + path), clock)

    return build_datahub(configuration, Cooldowns(stored))


def build_web_client(configuration: Configuration) -> "WebClient":
    from slack_sdk import WebClient

    environment = configuration.environment
    token = secret(environment.slack_bot_token, "SLACK_BOT_TOKEN")
    return WebClient(token, base_url=environment.slack_api_url, timeout=15, retry_handlers=[])


def require_token(configuration: Configuration) -> None:
    if not configuration.environment.slack_bot_token:
        raise HeadwaterError(
            "SLACK_BOT_TOKEN is not set. It is the Slack app's Bot User OAuth Token (xoxb-…)."
        )


def require_inbound(configuration: Configuration) -> None:
    environment = configuration.environment
    if not (environment.slack_app_token or environment.slack_signing_secret):
        raise HeadwaterError(
            "Set SLACK_APP_TOKEN (xapp-…) for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
        )


def secret(value: SecretStr, name: str) -> str:
    """Return a token, refusing a malformed one, which an HTTP library would quote in its error."""
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise HeadwaterError(f"{name} holds a line break or a character that no token has. Copy it again.")
    return text

"""Builds the clients apart from the bot, so that a command loads only the one that it uses."""

from typing import TYPE_CHECKING

import requests
from pydantic import SecretStr

from analysis.errors import HeadwaterError
from connectors.datahub.client import DataHub, DataHubOptions
from headwater.configuration import Configuration

if TYPE_CHECKING:
    from slack_sdk import WebClient


def build_datahub(configuration: Configuration) -> DataHub:
    token = secret(configuration.environment.datahub_gms_token, "DATAHUB_GMS_TOKEN")
    tuning = configuration.settings.datahub
    options = DataHubOptions(
        configuration.datahub_url, token, tuning.timeout_seconds, tuning.page_size, configuration.read_only
    )
    return DataHub(options, requests.Session())


def build_web_client(configuration: Configuration) -> "WebClient":
    from slack_sdk import WebClient

    environment = configuration.environment
    token = secret(environment.slack_bot_token, "SLACK_BOT_TOKEN")
    return WebClient(token, base_url=environment.slack_api_url, timeout=15, retry_handlers=[])


def require_token(configuration: Configuration) -> None:
    if not configuration.environment.slack_bot_token.get_secret_value():
        raise HeadwaterError(
            "SLACK_BOT_TOKEN is not set. It is the Slack app's Bot User OAuth Token (xoxb-…)."
        )


def require_inbound(configuration: Configuration) -> None:
    environment = configuration.environment
    if not (
        environment.slack_app_token.get_secret_value() or environment.slack_signing_secret.get_secret_value()
    ):
        raise HeadwaterError(
            "Set SLACK_APP_TOKEN (xapp-…) for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
        )


def secret(value: SecretStr, name: str) -> str:
    """An HTTP library that rejects a header quotes it in its error, so a malformed token stops here."""
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise HeadwaterError(f"{name} holds a line break or a character that no token has. Copy it again.")
    return text

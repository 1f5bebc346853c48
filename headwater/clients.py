"""Builds DataHub's client, apart from the bot, so that a command can use it without loading Slack's."""

import requests
from pydantic import SecretStr

from analysis.errors import HeadwaterError
from connectors.datahub.client import DataHub, DataHubOptions
from headwater.configuration import Configuration


def build_datahub(configuration: Configuration) -> DataHub:
    token = secret(configuration.environment.datahub_gms_token, "DATAHUB_GMS_TOKEN")
    tuning = configuration.settings.datahub
    options = DataHubOptions(configuration.datahub_url, token, tuning.timeout_seconds, tuning.page_size)
    return DataHub(options, requests.Session())


def secret(value: SecretStr, name: str) -> str:
    """An HTTP library that rejects a header quotes it in its error, so a malformed token stops here."""
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise HeadwaterError(f"{name} holds a line break or a character that no token has. Copy it again.")
    return text

"""Builds the two uses of the optional language model."""

from collections.abc import Callable
from datetime import datetime
from urllib.parse import urlsplit

from analysis.errors import HeadwaterError
from bot.interpreting import Interpreter
from connectors.language_model import LanguageModel, LanguageModelOptions
from headwater.clients import secret
from headwater.configuration import Configuration
from jobs.summarise_cards import CardSummaries
from ledger.database import Database

_OPENAI = "https://api.openai.com/v1"


def interpreter(configuration: Configuration) -> Interpreter | None:
    settings = configuration.settings.language_model
    if not (settings.model and settings.questions):
        return None
    segmented = [metric.name for metric in configuration.settings.metrics if metric.segment_column]
    return Interpreter(build_model(configuration), segmented_metrics=segmented)


def card_summaries(
    configuration: Configuration, database: Database, clock: Callable[[], datetime]
) -> CardSummaries | None:
    settings = configuration.settings.language_model
    if not (settings.model and settings.cards):
        return None
    return CardSummaries(database, build_model(configuration), clock)


def build_model(configuration: Configuration) -> LanguageModel:
    settings, environment = configuration.settings.language_model, configuration.environment
    key, url = secret(environment.openai_api_key, "OPENAI_API_KEY"), environment.openai_base_url
    if not (key or url):
        raise HeadwaterError(
            "language_model.model is set, but not where it runs. Set OPENAI_BASE_URL for a server of your "
            "choice or OPENAI_API_KEY for OpenAI's, or remove the setting."
        )
    if url and not _is_address(url):
        raise HeadwaterError("OPENAI_BASE_URL must be an address such as http://127.0.0.1:8080/v1.")
    return LanguageModel(LanguageModelOptions(settings.model, url or _OPENAI, key, settings.timeout_seconds))


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname)
        return url.isprintable() and is_web and parts.port != 0
    except ValueError:
        return False

"""Reads what a person typed, as a command or in ordinary words."""

from bot.parser.ask import Ask, Intent
from bot.parser.delivery import as_typed
from bot.parser.reading import parse

__all__ = ["Ask", "Intent", "as_typed", "parse"]

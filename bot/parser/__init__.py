"""Reads what a person typed, as a command or in ordinary words."""

from bot.parser.delivery import as_typed
from bot.parser.reading import parse

__all__ = ["as_typed", "parse"]

"""Reads what a person typed, as a command or in ordinary words."""

from bot.typed.ask import Ask, Intent
from bot.typed.delivery import as_typed
from bot.typed.reading import parse

__all__ = ["Ask", "Intent", "as_typed", "parse"]

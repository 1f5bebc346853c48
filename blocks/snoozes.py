"""Snoozes and silences: their form, their line on a card, and their list."""

from analysis.routing import Snooze
from blocks import kit
from blocks.kit import Json


def line(snooze: Snooze) -> Json:
    return kit.line(kit.emoji("zzz"), kit.bold(" Snoozed"), " by ", kit.user(snooze.user_id))

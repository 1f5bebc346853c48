"""Answers where an asset comes from, and who owns it."""

from blocks.attachments import Attachment
from blocks.kit import Json
from bot.request import Request


def upstream(request: Request) -> Json | Attachment:
    raise NotImplementedError


def owners(request: Request) -> Json:
    raise NotImplementedError

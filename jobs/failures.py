"""What may be said of an exception, and whether two exceptions are the same failure."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from analysis.errors import HeadwaterError
from connectors.privacy import WithheldError
from connectors.slack.client import SlackError
from ledger import availability

log = logging.getLogger(__name__)


def cause(error: BaseException) -> str:
    """Words an error safely for Slack. An unknown exception's message may quote a secret or a cell."""
    if isinstance(error, HeadwaterError):
        return str(error)
    return (
        availability.outage_behind(error)
        or f"It met an unexpected {type(error).__name__}. Headwater’s log has the details."
    )


def signature(error: BaseException) -> str:
    """Returns a key that two exceptions with one cause share: the same type, raised at the same line."""
    if outage := availability.outage_behind(error):
        return outage
    if isinstance(error, SlackError):
        return f"{type(error).__name__} {getattr(error, 'code', '')}"
    lines = [f"{frame.f_code.co_qualname}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    return " ".join([type(error).__name__, *lines[-1:]])


@contextmanager
def without_values(work: str) -> Iterator[None]:
    """Replaces an unexpected exception, whose message may quote a cell, with one that is safe to log."""
    try:
        yield
    except Exception as error:
        if isinstance(error, HeadwaterError) or availability.outage_behind(error):
            raise
        log.error("%s failed. %s", work, trace(error))
        raise HeadwaterError(cause(error)) from None


def trace(error: Exception) -> str:
    """Says where it was raised, without its message."""
    name = error.type_name if isinstance(error, WithheldError) else type(error).__name__
    return f"{name} at:\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"

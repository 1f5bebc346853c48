"""What may be said of an exception, and whether two exceptions are the same failure."""

import traceback

from analysis.errors import HeadwaterError
from connectors.slack.client import SlackError
from ledger import availability


def cause(error: BaseException) -> str:
    """Words that are safe in Slack. An unknown exception's own may quote a secret or a cell."""
    if isinstance(error, HeadwaterError):
        return str(error)
    return (
        availability.outage_behind(error)
        or f"It met an unexpected {type(error).__name__}. Headwater’s log has the details."
    )


def signature(error: BaseException) -> str:
    """Equal for two exceptions with one cause: the same type, raised at the same line."""
    if outage := availability.outage_behind(error):
        return outage
    if isinstance(error, SlackError):
        return f"{type(error).__name__} {getattr(error, 'code', '')}"
    lines = [f"{frame.f_code.co_qualname}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    return " ".join([type(error).__name__, *lines[-1:]])

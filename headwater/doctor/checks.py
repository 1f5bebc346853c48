"""The result of one check, and how an error becomes one."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from analysis.errors import HeadwaterError
from connectors.datahub.client import UnavailableError
from connectors.slack.client import BusyError, OutcomeUnknownError


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"  # The bot works, with less.
    UNKNOWN = "unknown"
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str  # Unless all is well, it ends with the fix.


class Caveat(HeadwaterError):
    """The check ends in a warning."""


class CannotTell(HeadwaterError):
    """The check ends without an answer."""


def attempt(name: str, check: Callable[[], str]) -> Check:
    """Runs a check, which says what it found or raises."""
    try:
        return Check(name, Status.OK, check())
    except Caveat as error:
        return Check(name, Status.WARNING, str(error))
    except (CannotTell, UnavailableError, OutcomeUnknownError, BusyError) as error:
        return Check(name, Status.UNKNOWN, str(error))
    except HeadwaterError as error:
        return Check(name, Status.FAILED, str(error))
    except Exception as error:
        # A driver's own words may quote a password.
        return Check(name, Status.UNKNOWN, f"The check broke off with {type(error).__name__}.")


def after(needed: Check, name: str, check: Callable[[], str]) -> Check:
    if needed.status is Status.OK:
        return attempt(name, check)
    return Check(name, Status.UNKNOWN, f"Not checked. Put “{needed.name}” right first.")

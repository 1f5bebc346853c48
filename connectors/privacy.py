"""Keeps cells out of errors and the log while rows are being read.

Headwater's own errors never quote a cell. Those of Python, a driver or any other library may, and so may
their log messages.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from analysis.errors import HeadwaterError

_OUR_LOGGERS = frozenset({"headwater", "jobs", "connectors"})

_is_reading: ContextVar[bool] = ContextVar("is_reading", default=False)


class WithheldError(RuntimeError):
    """Stands in for an unexpected error. It has that error's type name and traceback, but not its message."""

    def __init__(self, type_name: str) -> None:
        super().__init__(type_name)
        self.type_name = type_name

    def __str__(self) -> str:
        return f"{self.type_name}, whose message is withheld because it can quote a cell."


@contextmanager
def withholding_cells() -> Iterator[None]:
    """Withhold libraries' error and log messages in this thread. It also works as a decorator."""
    for handler in filter(None, (*logging.getLogger().handlers, logging.lastResort)):
        handler.addFilter(_withhold_library_message)
    token = _is_reading.set(True)
    try:
        yield
    except (HeadwaterError, WithheldError) as error:
        # A traceback would also print the error that led to this one.
        raise error from None
    except Exception as error:
        raise WithheldError(type(error).__name__).with_traceback(error.__traceback__) from None
    finally:
        _is_reading.reset(token)


def _withhold_library_message(record: logging.LogRecord) -> bool:
    if not _is_reading.get() or record.name.partition(".")[0] in _OUR_LOGGERS:
        return True
    record.msg = "A message of %s (%s, line %d) is withheld because it can quote a cell."
    record.args = (record.name, record.filename, record.lineno)
    record.exc_info = record.exc_text = None
    return record.levelno >= logging.WARNING

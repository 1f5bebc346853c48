"""The log, as text or as one JSON object a line, with secrets taken out."""

import json
import logging
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import unquote

from ledger.availability import outage_behind

job: ContextVar[str] = ContextVar("job", default="")

_SHOWN_FOR_SECONDS = 3600
_HIDDEN = "[redacted]"
_SECRET_NAME = re.compile(r"(TOKEN|SECRET|PASSWORD|_KEY)$")
_SHORTEST_SECRET = 6  # Anything shorter, such as a placeholder "none", would garble ordinary words.
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:)([^\s/]{1,2000})(?=@)")
# The first group stays.
_SHAPES = (
    _URL_PASSWORD,
    re.compile(r"(\b(?:xox[a-z]|xapp)-)[\w.-]+"),
    re.compile(r"(\bBearer )[\w.~+/=-]{6,}"),
    re.compile(r"()\beyJ[\w-]{5,2000}\.[\w-]{5,8000}\.[\w-]*"),
    re.compile(r"(://hooks\.slack(?:-gov)?\.com/)[\w/-]+"),
    re.compile(r"((?:password|pwd|secret|token|ticket|api_?key)=)[^\s&;'\"]+", re.IGNORECASE),
)


class Redactor:
    """Knows the secrets of the environment and the command line by value, and others by their shape."""

    def __init__(self, environment: Mapping[str, str], arguments: Sequence[str] = ()) -> None:
        found = {value.strip() for name, value in environment.items() if _SECRET_NAME.search(name.upper())}
        for value in (*environment.values(), *arguments):
            if url := _URL_PASSWORD.search(value):
                found |= {url[2], unquote(url[2])}
        self._values = sorted((v for v in found if len(v) >= _SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, _HIDDEN)
        for shape in _SHAPES:
            text = shape.sub(rf"\1{_HIDDEN}", text)
        return text


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool, redact: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self.as_json = as_json
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        if not self.as_json:
            return self._redact(super().format(record))
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact(record.getMessage()),
            "pid": record.process,
            "job": job.get(),
            "traceback": self._redact(self.formatException(record.exc_info)) if record.exc_info else "",
        }
        return json.dumps({key: value for key, value in entry.items() if value or key == "message"})


class Repeats(logging.Filter):
    """Drops what an outage of the database causes, and shows any other traceback once an hour."""

    def __init__(self) -> None:
        super().__init__()
        self._shown_until: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        arguments = record.args if isinstance(record.args, tuple) else ()
        errors = [given for given in (error, *arguments) if isinstance(given, BaseException)]
        # The outage's start and end are logged by its watch. What ends a thread or the process always shows.
        if record.levelno < logging.CRITICAL and any(map(outage_behind, errors)):
            return False
        if error:
            frames = list(traceback.walk_tb(error.__traceback__))
            key, now = (type(error), *((f.f_code, line) for f, line in frames[-3:])), time.monotonic()
            if now < self._shown_until.get(key, now):
                record.msg = f"{record.msg} (The same {type(error).__name__} as before.)"
                record.exc_info = record.exc_text = None
            else:
                self._shown_until[key] = now + _SHOWN_FOR_SECONDS
        return True


class _Handler(logging.StreamHandler):  # type: ignore[type-arg]
    def handleError(self, record: logging.LogRecord) -> None:
        """Log that formatting failed, in place of the default report, which prints unredacted arguments."""
        if not isinstance(sys.exception(), OSError | None) and record.name != __name__:
            logging.getLogger(__name__).error("A log message of %s could not be formatted.", record.name)


@dataclass(frozen=True)
class LogOptions:
    level: int
    as_json: bool = False
    job: str = ""


def current() -> LogOptions:
    """Return the log options in force, with which a child process can log alike."""
    root = logging.getLogger()
    formatters = (handler.formatter for handler in root.handlers)
    as_json = any(isinstance(formatter, Formatter) and formatter.as_json for formatter in formatters)
    return LogOptions(root.level, as_json, job.get())


def start(options: LogOptions) -> None:
    handler = _Handler()
    handler.setFormatter(Formatter(options.as_json, Redactor(os.environ, sys.argv)))
    handler.addFilter(Repeats())
    logging.basicConfig(level=options.level, handlers=[handler])
    job.set(options.job)
    # Python would print these three itself, unredacted.
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _trace: _uncaught(error)
    threading.excepthook = lambda failure: _uncaught(failure.exc_value)
    # These two complain of each connection that an outage has broken.
    for name in ("psycopg", "sqlalchemy.pool"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    for name in ("alembic", "httpx", "slack_bolt", "slack_sdk", "uvicorn"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Bolt finds SLACK_BOT_TOKEN by itself, then warns that it was also given a client that holds it.
    logging.getLogger("slack_bolt").addFilter(lambda record: "`token` will be unused" not in str(record.msg))


def _uncaught(error: BaseException | None) -> None:
    logging.getLogger("headwater").critical("An unexpected error.", exc_info=error)

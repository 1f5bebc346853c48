"""Which commit made a change that the catalog shows, and whether anyone explained it."""

from dataclasses import dataclass
from datetime import datetime

from analysis.people import Match


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    author: str
    email: str
    at: datetime
    subject: str
    body: str


@dataclass(frozen=True, slots=True)
class Origin:
    file: str
    commit: Commit | None = None
    documented: bool | None = None
    why: str = ""  # Why it counts as documented or not, or why no commit was found.
    datahub_user: Match | None = None
    slack_member: Match | None = None


@dataclass(frozen=True, slots=True)
class Clue:
    """What the catalog knows of one change. The SQL is dbt's raw text; either side may be empty."""

    file: str
    before_sql: str
    after_sql: str
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    seen_at: datetime

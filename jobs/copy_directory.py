"""Keeps the copy of Slack's members and user groups fresh."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from analysis.wording import plain_words
from connectors.slack.client import Account, AccountType, BusyError, RefusedError, Slack
from ledger import checkpoints, directory, history, outbox
from ledger.checkpoints import PeriodicTask
from ledger.database import Database
from ledger.directory import Listed

_NO_GROUPS = {"paid_only", "paid_teams_only", "plan_upgrade_required"}


@dataclass
class DirectoryCopy:
    """Copies the directory, over several runs if it has more pages than Slack gives out in a minute."""

    database: Database
    slack: Slack
    clock: Callable[[], datetime]
    _listed: list[Account] = field(default_factory=list)
    _cursor: str | None = None
    _running: threading.Lock = field(default_factory=threading.Lock)

    def run(self) -> None:
        with self._running:
            now = self.clock()
            with self.database.read() as connection:
                groups_due = checkpoints.is_due(connection, PeriodicTask.GROUPS, timedelta(minutes=5), now)
                every = timedelta(days=1) if directory.has_people(connection) else timedelta(minutes=5)
                members_due = checkpoints.is_due(connection, PeriodicTask.MEMBERS, every, now)
            try:
                if groups_due:
                    self._copy_groups()
            finally:
                if members_due and self._list_members():
                    self._store_members()

    def _copy_groups(self) -> None:
        try:
            groups = self.slack.user_groups()
        except RefusedError as error:
            if error.code not in _NO_GROUPS:
                raise
            groups = []
        with self.database.write() as connection:
            directory.replace_all(connection, Listed.HANDLE, ((plain_words(g.handle), g.id) for g in groups))
            directory.replace_all(connection, Listed.MEMBER, ((m, g.id) for g in groups for m in g.members))
            checkpoints.done(connection, PeriodicTask.GROUPS, self.clock())

    def _list_members(self) -> bool:
        """Goes on from the last page that was read. False if the rate limit ends this run first."""
        began_at = self._cursor
        try:
            while True:
                page, following = self.slack.accounts(self._cursor)
                self._listed = [*self._listed, *page] if self._cursor else page
                self._cursor = following
                if following is None:
                    return True
        except BusyError:
            if self._cursor == began_at:
                raise
            return False
        except RefusedError:
            self._cursor = None  # A cursor expires.
            raise

    def _store_members(self) -> None:
        accounts, self._listed = self._listed, []
        active = [account.person for account in accounts if not account.is_deactivated]
        guests = {account.person.id for account in accounts if account.standing is AccountType.GUEST}
        left = (account.person for account in accounts if account.is_deactivated)
        gone = {key for person in left for key in (person.id, person.email.casefold()) if key}
        with self.database.write() as connection:
            directory.replace_people(connection, active, guests)
            if gone != history.who_has_left(connection):
                history.keep_who_has_left(connection, gone)
                outbox.refresh(connection, self.clock())
            checkpoints.done(connection, PeriodicTask.MEMBERS, self.clock())

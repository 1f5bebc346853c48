"""Keeps the copy of Slack's members and user groups fresh."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from analysis.wording import plain_words
from connectors.slack import RefusedError, Slack, SlackError
from ledger import chores, directory, history, outbox
from ledger.chores import Chore
from ledger.database import Database
from ledger.directory import Listed

log = logging.getLogger(__name__)

_NO_GROUPS = {"paid_only", "paid_teams_only", "plan_upgrade_required"}


@dataclass(frozen=True)
class DirectoryCopy:
    database: Database
    slack: Slack
    clock: Callable[[], datetime]

    def run(self) -> None:
        for chore, every, work in (
            (Chore.GROUPS, timedelta(minutes=5), self._copy_groups),
            (Chore.MEMBERS, timedelta(days=1), self._copy_members),
        ):
            with self.database.read() as connection:
                is_due = chores.is_due(connection, chore, every, self.clock())
            try:
                if is_due:
                    work()
            except SlackError as error:
                log.warning("Could not %s; it will be tried again. %s", chore, error)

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
            chores.done(connection, Chore.GROUPS, self.clock())

    def _copy_members(self) -> None:
        present, left = self.slack.colleagues()
        gone = {key for person in left for key in (person.id, person.email.casefold()) if key}
        with self.database.write() as connection:
            addresses = ((person.email.casefold() or person.id, person.id) for person in present)
            directory.replace_all(connection, Listed.EMAIL, addresses)
            if gone != history.who_has_left(connection):
                history.keep_who_has_left(connection, gone)
                outbox.refresh(connection, self.clock())
            chores.done(connection, Chore.MEMBERS, self.clock())

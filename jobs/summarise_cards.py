"""Adds a language model's sentence to cards that are already posted, so no card ever waits for one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from analysis.errors import HeadwaterError
from analysis.findings.plans import fingerprint
from analysis.summaries import briefing, grounding
from connectors.language_model import LanguageModel
from ledger import checkpoints, summaries
from ledger.database import Database
from ledger.summaries import Unworded

log = logging.getLogger(__name__)

MOST_ROUNDS = 5
_MOST_TOKENS = 120
_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=1)
_FAILURE = "language model failure"  # Stored, so that a restart is not taken for a recovery.


@dataclass
class CardSummaries:
    database: Database
    model: LanguageModel
    clock: Callable[[], datetime]
    _pause: timedelta = field(default=_FIRST_PAUSE, init=False)
    _paused_until: datetime | None = field(default=None, init=False)

    def run(self) -> None:
        """Asks about one finding at most, so that a slow model does not hold up a shutdown for long.

        After a failed call every run raises, paused or not, until a call succeeds.
        """
        waiting = self.database.query(summaries.unworded)
        owed = []
        for item in waiting:
            evidence = briefing.evidence(item.finding)
            is_same = item.answered == fingerprint(evidence)
            if evidence and not is_same and item.rounds < MOST_ROUNDS:
                owed.append((item, evidence))
                continue
            with self.database.write() as connection:
                summaries.settle(connection, item, is_same and bool(item.gloss), self.clock())
        if not self._is_paused():
            if owed:
                # The least tried goes first, so a finding that the endpoint refuses holds up no other.
                self._ask(*min(owed, key=lambda pair: pair[0].rounds))
            elif self._failure():
                # No card is left to show whether it is back.
                with self._noting_failure():
                    self.model.reply("Answer with one word.", ["Say yes."], _MOST_TOKENS)
        if failure := self._failure():
            raise HeadwaterError(failure)

    def _is_paused(self) -> bool:
        """Tells whether calls are paused. A pause beyond the longest means that the clock went back."""
        now = self.clock()
        return self._paused_until is not None and now < self._paused_until <= now + _LONGEST_PAUSE

    def _failure(self) -> str:
        return self.database.query(checkpoints.read, _FAILURE)

    def _ask(self, item: Unworded, evidence: str) -> None:
        with self.database.write() as connection:
            if not summaries.begin_round(connection, item):
                return
        with self._noting_failure():
            gloss = self._grounded(item.id, evidence)
            with self.database.write() as connection:
                summaries.end_round(connection, item, gloss, evidence, self.clock())

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except HeadwaterError as error:
            failure = f"{error} Cards go without its words for now."
            self._paused_until = self.clock() + self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        else:
            self._pause, failure = _FIRST_PAUSE, ""
        if failure != self._failure():
            with self.database.write() as connection:
                checkpoints.put(connection, _FAILURE, failure)

    def _grounded(self, finding_id: int, evidence: str) -> str:
        turns = [*grounding.EXAMPLE, evidence]
        for outcome in ("asked again", "dropped"):
            words = grounding.tidied(self.model.reply(grounding.INSTRUCTIONS, turns, _MOST_TOKENS))
            if not (objected := grounding.objection(words, evidence)):
                return words
            log.info("The words for finding %d were refused, and %s. %s", finding_id, outcome, objected)
            turns += [words or "…", grounding.correction(objected)]
        return ""

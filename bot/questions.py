"""Answers the questions in the inbox from the mirror."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import uuid4

from analysis import urns
from analysis.changes import Kind
from analysis.findings import ChangeFacts, EpisodeFacts
from analysis.impact import summarise
from analysis.names import Target
from analysis.reach import reach
from blocks import answers, refusals
from blocks.answers import MAX_CHOICES, Choice
from blocks.kit import Json
from blocks.links import Links
from bot.typed import Ask, Intent, parse
from ledger import findings, inbox, outbox
from ledger.database import Database
from ledger.inbox import Question
from ledger.mirror import Mirror, Snapshot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Questions:
    database: Database
    mirror: Mirror
    links: Links
    command: str
    clock: Callable[[], datetime]

    def answer_waiting(self) -> None:
        while True:
            with self.database.read() as connection:
                item = inbox.next_due(connection, self.clock())
            if item is None:
                return
            with self.database.write() as connection:
                if not inbox.claim(connection, item, self.clock()):
                    continue
            try:
                message = self._answer(item.question)
            except Exception:
                reference = uuid4().hex[:8]
                log.exception("Could not answer a question (%s)", reference)
                message = refusals.broken(reference)
            with self.database.write() as connection:
                if inbox.finish(connection, item):
                    outbox.reply(connection, item.question.reply_to, message, self.clock())

    def _answer(self, question: Question) -> Json:
        ask = parse(question.text)
        if ask.intent in (Intent.HELP, Intent.UNKNOWN):
            return answers.help_text(self.command, understood=ask.intent is Intent.HELP)
        snapshot = self.mirror.snapshot()
        if not snapshot.generation:
            return answers.no_mirror(snapshot.error)
        if ask.intent is Intent.REACH:
            return self._named(snapshot, ask.names)
        return self._of_thread(snapshot, question, ask)

    def _named(self, snapshot: Snapshot, names: Sequence[str]) -> Json:
        for name in names:
            found = snapshot.names.find(name)
            if found.matches:
                return self._one_of(snapshot, name, found.matches)
        return answers.not_found(names[-1], _choices(snapshot, found.suggestions))

    def _of_thread(self, snapshot: Snapshot, question: Question, ask: Ask) -> Json:
        with self.database.read() as connection:
            case = findings.by_message(
                connection, question.reply_to.channel or "", question.reply_to.thread_ts or ""
            )
        facts = case.finding.facts if case else None
        if not isinstance(facts, ChangeFacts | EpisodeFacts):
            return answers.which_column(self.command)
        columns = _columns(facts) if ask.intent is Intent.REACH_THIS_COLUMN else []
        if isinstance(facts, ChangeFacts) and columns and facts.changes[0].kind is Kind.COLUMN_REMOVED:
            alone = facts.changes[0].column if len(facts.changes) == 1 else None
            provenance = "The column is gone, so this is what the change reached when it was seen."
            return answers.reach(facts.asset, alone, facts.impact, self.links, provenance)
        if facts.asset.urn not in snapshot.graph:
            return answers.not_found(facts.asset.name, [])
        targets = [Target(facts.asset.urn, column) for column in columns] or [Target(facts.asset.urn)]
        return self._one_of(snapshot, "this column", targets)

    def _one_of(self, snapshot: Snapshot, typed: str, targets: Sequence[Target]) -> Json:
        if len(targets) > 1:
            return answers.choose(typed, _choices(snapshot, targets), len(targets))
        urn, column = targets[0].urn, targets[0].column
        reached = summarise(snapshot.catalog, reach(snapshot.graph, urn, [column] if column else []))
        age = answers.age(self.clock() - (snapshot.swept_at or self.clock()), snapshot.error)
        return answers.reach(snapshot.catalog.ref(urn), column, reached, self.links, age)


def _columns(facts: ChangeFacts | EpisodeFacts) -> list[str]:
    named = [facts.column] if isinstance(facts, EpisodeFacts) else [change.column for change in facts.changes]
    return [column for column in dict.fromkeys(named) if column]


def _choices(snapshot: Snapshot, targets: Sequence[Target]) -> list[Choice]:
    choices = []
    for target in targets[:MAX_CHOICES]:
        urn, ref = target.urn, snapshot.catalog.ref(target.urn)
        name = f"{ref.name}.{target.column}" if target.column else ref.name
        where = " · ".join(filter(None, [ref.platform, urns.qualified_name(urn), urns.environment(urn)]))
        choices.append(
            Choice(
                f"{name}\n{where}", f"reach {urns.field_urn(urn, target.column) if target.column else urn}"
            )
        )
    return choices

"""Sets, lists and ends snoozes and silences."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from analysis.errors import HeadwaterError
from analysis.findings.delivery import Snooze
from analysis.findings.durations import parse_span
from analysis.findings.facts import ChangeFacts, EpisodeFacts
from analysis.findings.finding import Case, State
from analysis.findings.traits import rule_of
from blocks import actions, answers, kit, refusals
from blocks import snoozes as notes
from blocks.actions import Field
from blocks.kit import Json
from bot.approvals import Approvals, Person, RefusedError
from bot.bulk_decisions import number_in
from bot.parser import Ask
from bot.submissions import entered
from bot.targets import look_up, unsettled
from ledger import outbox, snoozes
from ledger.database import Database
from ledger.mirror import Snapshot
from ledger.outbox import Address, Reply
from ledger.privacy import Privacy, Viewer

_LONGEST_PATTERN = 200
_EVERYTHING = "everything"


@dataclass(frozen=True)
class Snoozing:
    database: Database
    approvals: Approvals
    privacy: Privacy
    metrics: tuple[str, ...]
    channel: str
    command: str
    timezone: str

    def form(self, person: Person, value: str) -> Json:
        case = self._open(person.id, self.approvals.look_up(value))
        return notes.form(case, [own.label for own in _choices(case, person.id, self._now)])

    def submit(self, person: Person, view: Json) -> None:
        case = self._open(person.id, self.approvals.look_up(view["private_metadata"]))
        if actions.encode(case) != view["private_metadata"]:
            raise RefusedError(refusals.out_of_date(case))
        chosen = _choices(case, person.id, self._now)[int(entered(view, Field.COVERS))]
        length = timedelta(hours=min(int(entered(view, Field.LENGTH)), max(notes.HOURS)))
        snooze = replace(chosen, ends_at=chosen.starts_at + length, reason=entered(view, Field.NOTE))
        with self.database.write() as connection:
            snoozes.add(connection, snooze, case.id, self._now)

    def snooze(self, snapshot: Snapshot, ask: Ask, user_id: str, thread: Case | None, here: Address) -> Json:
        """One that is not set on a card is told in the main channel, since others will miss cards for it."""
        now = self._now
        try:
            start, end = parse_span(ask.day, ask.last_day, now, self.timezone)
        except HeadwaterError as error:
            return kit.notice(str(error))
        snooze = Snooze(start, end, user_id, _EVERYTHING, ask.note)
        if not ask.names:
            if thread is None:
                return answers.which_one(self.command, "snooze orders for 2h")
            label = _choices(self._open(user_id, thread), user_id, now)[0].label
            with self.database.write() as connection:
                snooze = snoozes.add(
                    connection, replace(snooze, label=label, finding_id=thread.id), thread.id, now
                )
            return notes.begun(snooze, now)
        self._require_listed(user_id)
        asked = [name.casefold() for name in ask.names]
        glob = next((name[:_LONGEST_PATTERN] for name in ask.names if {*name} & {*"*?"}), None)
        if metric := next((name for name in self.metrics if name.casefold() in asked), None):
            snooze = replace(snooze, label=f"the metric {metric}", pattern=metric, kind="metric")
        elif glob and (glob == ask.names[0] or not snapshot.names.find(ask.names[0]).matches):
            snooze = (
                snooze if glob == "*" else replace(snooze, label=f"everything named {glob}", pattern=glob)
            )
        else:
            typed, found = look_up(snapshot.names, ask.names)
            if len(found.matches) != 1:
                times = f"from {start:%Y-%m-%dT%H:%MZ} " * bool(ask.day) + f"until {end:%Y-%m-%dT%H:%MZ}"
                rest = times + f": {ask.note}" * bool(ask.note)
                return unsettled(snapshot.names, lambda urn: f"snooze {urn} {rest}", typed, found)
            urn = found.matches[0].urn
            snooze = replace(snooze, label=f"everything on {snapshot.catalog.name(urn)}", asset=urn)
        [announced] = self.privacy.for_channel(self.channel).snoozes([snooze])
        with self.database.write() as connection:
            snoozes.add(connection, snooze, None, now)
            if here != Address(self.channel):
                outbox.reply(
                    connection, Reply(Address(self.channel), notes.begun(announced, now), lasting=True), now
                )
        return notes.begun(snooze, now)

    def listing(self, viewer: Viewer) -> Json:
        with self.database.read() as connection:
            running = [own for own in snoozes.standing(connection) if own.ends_at > self._now]
        return notes.listing(viewer.snoozes(running), self.command, self._now)

    def end(self, ask: Ask, user_id: str, thread: Case | None, viewer: Viewer) -> Json:
        """By its number, by a name in its label, or in the thread of the card that shows it."""
        with self.database.read() as connection:
            standing = snoozes.standing(connection)
        numbers = {number_in(name.lstrip("#")) for name in ask.names}
        numbers |= {thread.snooze.id} if thread and thread.snooze and not ask.names else set()
        endings = tuple(f" {name.casefold()}" for name in ask.names)
        chosen = [own for own in standing if own.id in numbers or own.label.casefold().endswith(endings)]
        if ask.names in ((), ("*",)) and not chosen:
            chosen = [own for own in standing if own.label == _EVERYTHING] or standing
        if len(chosen) != 1:
            return self.listing(viewer)
        if chosen[0].user_id != user_id:
            self._require_listed(user_id)
        [shown] = viewer.snoozes(chosen)
        with self.database.write() as connection:
            snoozes.end(connection, chosen[0], user_id, self._now)
        return notes.ended(shown, user_id)

    @property
    def _now(self) -> datetime:
        return self.approvals.clock()

    def _open(self, user_id: str, case: Case) -> Case:
        self.approvals.require_approver(user_id, case)
        if case.state is not State.OPEN:
            raise RefusedError(kit.notice("Only a finding that is still open can be snoozed."))
        return case

    def _require_listed(self, user_id: str) -> None:
        if not (rights := self.approvals.rights(user_id)).is_listed:
            raise RefusedError(refusals.not_an_approver(user_id, bool(rights.approvers)))


def _choices(case: Case, user_id: str, now: datetime) -> list[Snooze]:
    """What a snooze from this card can cover, the narrowest first."""
    finding, made = case.finding, partial(Snooze, now, now, user_id)
    choices = [made(f"this finding ({kit.clip(finding.title.replace('`', ''), 200)})", finding_id=case.id)]
    if isinstance(facts := finding.facts, EpisodeFacts):
        choices.append(made(f"the metric {facts.metric.name}", pattern=facts.metric.name, kind="metric"))
    if urn := finding.subject:
        name, rule = (
            facts.asset.name if isinstance(facts, ChangeFacts | EpisodeFacts) else "this model",
            rule_of(finding),
        )
        if not isinstance(facts, EpisodeFacts):
            choices.append(made(f"“{rule.replace('_', ' ')}” findings on {name}", asset=urn, kind=rule))
        choices.append(made(f"everything on {name}", asset=urn))
    return choices

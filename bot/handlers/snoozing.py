"""Sets, lists and ends snoozes and silences."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from analysis.findings import State
from analysis.findings.delivery import Snooze
from analysis.findings.durations import parse_span
from analysis.findings.finding import Case
from analysis.findings.traits import rule_of
from blocks import actions, kit, refusals
from blocks import snoozes as notes
from blocks.actions import FormField
from blocks.answers import prompts
from blocks.kit import Json
from bot.approvals import Approvals, RequestRefusedError
from bot.bulk_decisions import number_in
from bot.request import Request
from bot.submissions import entered
from ledger import outbox, snoozes
from ledger.database import Database
from ledger.outbox import Address
from ledger.privacy import Privacy

_LONGEST_PATTERN = 200
_EVERYTHING = "everything"


@dataclass(frozen=True)
class Snoozing:
    database: Database
    approvals: Approvals
    privacy: Privacy
    channel: str

    def form(self, user_id: str, value: str) -> Json:
        case = self._open(user_id, self.approvals.look_up(value))
        return notes.form(case, [other.label for other in _choices(case, user_id, self._now)])

    def submit(self, user_id: str, view: Json) -> None:
        case = self._open(user_id, self.approvals.look_up(view["private_metadata"]))
        if actions.encode(case) != view["private_metadata"]:
            raise RequestRefusedError(refusals.out_of_date(case))
        chosen = _choices(case, user_id, self._now)[int(entered(view, FormField.COVERS))]
        length = timedelta(hours=min(int(entered(view, FormField.LENGTH)), max(notes.HOURS)))
        snooze = replace(chosen, ends_at=chosen.starts_at + length, reason=entered(view, FormField.NOTE))
        with self.database.write() as connection:
            snoozes.add(connection, snooze, case.id, self._now)

    def snooze(self, request: Request) -> Json:
        """Sets a snooze. One that is not on a card is told in the main channel, as others will miss cards."""
        ask, user_id, thread, now = request.ask, request.question.user, request.thread, self._now
        start, end = parse_span(ask.day, ask.last_day, now, request.records.timezone)
        snooze = Snooze(start, end, user_id, _EVERYTHING, ask.note)
        if not ask.names:
            if thread is None:
                return prompts.which_one(request.command, "snooze orders for 2h")
            label = _choices(self._open(user_id, thread), user_id, now)[0].label
            with self.database.write() as connection:
                snooze = snoozes.add(
                    connection, replace(snooze, label=label, finding_id=thread.id), thread.id, now
                )
            return notes.begun(snooze, now)
        self.approvals.require_listed(user_id)
        context = request.load_context()
        glob = next((name[:_LONGEST_PATTERN] for name in ask.names if {*name} & {*"*?"}), None)
        if metric := request.records.metric_among(ask.names):
            snooze = replace(snooze, label=f"the metric {metric}", pattern=metric, kind="metric")
        elif glob and (glob == ask.names[0] or not context.names.find(ask.names[0]).matches):
            if glob != "*":
                snooze = replace(snooze, label=f"everything named {glob}", pattern=glob)
        else:
            urn = request.target("snooze orders for 2h").urn
            snooze = replace(snooze, label=f"everything on {context.catalog.name(urn)}", asset=urn)
        [announced] = self.privacy.for_channel(self.channel).snoozes([snooze])
        with self.database.write() as connection:
            snooze = snoozes.add(connection, snooze, None, now)
            if request.question.reply_to != Address(self.channel):
                outbox.tell_channel(connection, self.channel, notes.begun(announced, now), now)
        return notes.begun(snooze, now)

    def listing(self, request: Request) -> Json:
        with self.database.read() as connection:
            running = [other for other in snoozes.standing(connection) if other.ends_at > self._now]
        return notes.listing(request.records.viewer.snoozes(running), request.command, self._now)

    def end(self, request: Request) -> Json:
        """Ends a snooze by its number, by a name in its label, or in the thread of the card that shows it."""
        ask, user_id, thread = request.ask, request.question.user, request.thread
        standing = self.database.query(snoozes.standing)
        numbers = {number_in(name.lstrip("#")) for name in ask.names}
        numbers |= {thread.snooze.id} if thread and thread.snooze and not ask.names else set()
        endings = tuple(f" {name.casefold()}" for name in ask.names)
        chosen = [
            other for other in standing if other.id in numbers or other.label.casefold().endswith(endings)
        ]
        if ask.names in ((), ("*",)) and not chosen:
            chosen = [other for other in standing if other.label == _EVERYTHING] or standing
        if len(chosen) != 1:
            return self.listing(request)
        if chosen[0].user_id != user_id:
            self.approvals.require_listed(user_id)
        [shown] = request.records.viewer.snoozes(chosen)
        with self.database.write() as connection:
            snoozes.end(connection, chosen[0], user_id, self._now)
        return notes.ended(shown, user_id)

    @property
    def _now(self) -> datetime:
        return self.approvals.clock()

    def _open(self, user_id: str, case: Case) -> Case:
        self.approvals.require_approver(user_id, case)
        if case.state is not State.OPEN:
            raise RequestRefusedError(kit.notice("Only a finding that is still open can be snoozed."))
        return case


def _choices(case: Case, user_id: str, now: datetime) -> list[Snooze]:
    """Lists what a snooze from this card can cover, the narrowest first."""
    finding, made = case.finding, partial(Snooze, now, now, user_id)
    choices = [made(f"this finding ({kit.clip(finding.title.replace('`', ''), 200)})", finding_id=case.id)]
    if series := case.facts.hints.series:
        choices.append(made(f"the metric {series}", pattern=series, kind="metric"))
    if urn := finding.subject:
        name, rule = case.facts.subject.name, rule_of(finding)
        if not series:
            choices.append(made(f"“{rule.replace('_', ' ')}” findings on {name}", asset=urn, kind=rule))
        choices.append(made(f"everything on {name}", asset=urn))
    return choices

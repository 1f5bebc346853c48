"""Answers a question from the mirror."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from analysis.errors import HeadwaterError
from analysis.findings import redaction
from analysis.findings.facts import Candidate, ChangeFacts, EpisodeFacts, ProxyFacts
from analysis.findings.finding import Case, State
from analysis.graph.impact import summarise
from analysis.graph.names import Lookup, Target
from analysis.graph.reach import reach
from analysis.incidents.why import Inquiry, with_proxies
from analysis.policy.scope import Policy
from blocks import actions, answers, kit, leakage, refusals, why
from blocks.answers import Choice
from blocks.help import greeting, help_text, missed, welcome
from blocks.kit import Json
from blocks.links import Links
from bot import downloads
from bot.audits import Audits
from bot.judging import judge
from bot.parser import Ask, Intent
from bot.recalls import Recalls
from bot.records import Records
from bot.targets import guessed, look_up, unsettled, urn_of
from connectors.authorship import Authorship
from ledger import findings
from ledger.database import Database
from ledger.inbox import Export, Question
from ledger.mirror import Mirror, Snapshot
from ledger.outbox import Address, File, Reply
from ledger.privacy import Viewer


@dataclass(frozen=True)
class Answerer:
    database: Database
    mirror: Mirror
    authorship: Authorship
    records: Records
    policy: Policy
    audits: Audits
    recalls: Recalls
    metrics: Sequence[str]
    links: Links
    command: str
    clock: Callable[[], datetime]

    def replies(self, question: Question, ask: Ask, viewer: Viewer) -> list[Reply]:
        if question.export and (seen := actions.decode(question.text)):
            with self.database.read() as connection:
                case = seen.confirm(findings.by_id(connection, seen.finding_id))
            return _sent(question, question.export, downloads.of_case(case) if case else None)
        if said := self._guidance(ask, question.text):
            return [Reply(question.reply_to, said)]
        snapshot = self.mirror.snapshot()
        if not snapshot.generation:
            return [Reply(question.reply_to, answers.no_mirror(snapshot.error))]
        if question.export and (found := snapshot.names.find(ask.names[0]).matches):
            if ask.intent is Intent.AUDIT:
                if not (audit := self.audits.audit(snapshot, found[0].urn, viewer)):
                    return [Reply(question.reply_to, refusals.private())]
                return _sent(question, question.export, downloads.of_audit(audit))
            return _sent(
                question,
                question.export,
                downloads.of_reach(snapshot.graph, found[0], question.export.format),
            )
        return [Reply(question.reply_to, self._answer(snapshot, question, ask, viewer))]

    def thread(self, to: Address) -> Case | None:
        """The finding in whose thread it was asked."""
        with self.database.read() as connection:
            return findings.by_message(connection, to.channel or "", to.thread_ts or "")

    def _guidance(self, ask: Ask, typed: str) -> Json | None:
        match ask.intent:
            case Intent.HELP:
                return help_text(self.command, ask.note)
            case Intent.GREETING:
                return greeting(self.command)
            case Intent.THANKS:
                return welcome()
            case Intent.UNKNOWN:
                return guessed(self.mirror.snapshot().names, ask.names) or missed(self.command, typed)
        return None

    def _answer(self, snapshot: Snapshot, question: Question, ask: Ask, viewer: Viewer) -> Json:
        match ask.intent:
            case Intent.RISK:
                return self.records.risk(snapshot, viewer, self._age(snapshot))
            case Intent.HISTORY:
                return self.records.history(snapshot, ask, viewer, self._age(snapshot))
            case Intent.INCIDENT:
                return self.records.report(snapshot, ask, question.user)
            case Intent.RECALL:
                return self.recalls.answer(
                    snapshot, ask, question.user, viewer, bool(question.reply_to.view_id)
                )
            case Intent.RELEASE:
                return self.recalls.release(snapshot, ask, question.user)
            case Intent.AUDIT:
                return self._audit(snapshot, ask, viewer)
        thread = self.thread(question.reply_to)
        if ask.intent is Intent.WHY:
            return self._why(snapshot, ask, thread, viewer)
        return self._reach(snapshot, ask, thread)

    def _audit(self, snapshot: Snapshot, ask: Ask, viewer: Viewer) -> Json:
        if not ask.names:
            return answers.which_one(self.command, "audit churn")
        typed, found = look_up(snapshot.names, ask.names)
        if len(found.matches) != 1:
            return unsettled(snapshot.names, lambda urn: f"audit {urn} {ask.note}".strip(), typed, found)
        try:
            audit = self.audits.audit(snapshot, found.matches[0].urn, viewer)
        except HeadwaterError as error:
            return kit.notice(str(error))
        return leakage.answer(audit, bool(ask.note), self._age(snapshot)) if audit else refusals.private()

    def _reach(self, snapshot: Snapshot, ask: Ask, thread: Case | None) -> Json:
        facts = thread.finding.facts if thread else None
        about = facts if isinstance(facts, ChangeFacts | Candidate) else None
        if ask.names:
            typed, found = look_up(snapshot.names, ask.names, about.asset.urn if about else "")
        elif about is None:
            return answers.which_one(self.command)
        elif (
            isinstance(about, ChangeFacts)
            and ask.intent is Intent.REACH_THIS_COLUMN
            and about.changes[0].kind.breaks
        ):
            lost = [name for change in about.changes for name in change.affected]
            provenance = "It is gone, so this is what the change reached when it was seen."
            return answers.reach(
                about.asset, lost[0] if len(lost) == 1 else None, about.impact, self.links, provenance
            )
        else:
            columns = _columns(about) if ask.intent is Intent.REACH_THIS_COLUMN else []
            targets = tuple(Target(about.asset.urn, column) for column in columns) or (
                Target(about.asset.urn),
            )
            typed, found = (
                ("this column", Lookup(targets))
                if about.asset.urn in snapshot.graph
                else (about.asset.name, Lookup())
            )
        if len(found.matches) != 1:
            under = "" if ask.pack is None else f" policy {ask.pack}"
            return unsettled(snapshot.names, lambda urn: f"reach {urn}{under}", typed, found)
        [target] = found.matches
        if ask.pack is not None:
            return judge(snapshot.graph, target, ask.pack, self.policy, self.links, self._age(snapshot))
        reached = summarise(snapshot.catalog, reach(snapshot.graph, target.urn, target.columns))
        asset, again = snapshot.catalog.ref(target.urn), f"reach {urn_of(target)}"
        return answers.reach(asset, target.column, reached, self.links, self._age(snapshot), again)

    def _why(self, snapshot: Snapshot, ask: Ask, thread: Case | None, viewer: Viewer) -> Json:
        with self.database.read() as connection:
            around = self.records.context_loader.load(connection, snapshot.names, self.clock())
            episodes = [findings.latest_episode(connection, name) for name in ask.names]
            proxies = findings.of_kind(connection, "proxy", *State)
        case = next(filter(None, episodes), None) if ask.names else thread
        if case and not viewer.may_see(case):
            return refusals.private()
        inquiry = Inquiry(
            snapshot.graph, viewer.precedent(around.precedent), self.authorship.finder(snapshot.catalog)
        )
        if case and isinstance(facts := case.finding.facts, EpisodeFacts):
            return why.answer(inquiry.of_episode(case.finding, facts), self.links, self._age(snapshot))
        if not ask.names and case and isinstance(case.finding.facts, ProxyFacts):
            ask = replace(ask, names=(case.finding.subject,))
        if not ask.names:
            return answers.which_one(self.command, "why churn")
        asked = [name.casefold() for name in ask.names]
        if metric := next((name for name in self.metrics if name.casefold() in asked), None):
            return why.quiet_metric(metric)
        typed, found = look_up(snapshot.names, ask.names)
        if len(found.matches) == 1:
            told = inquiry.of_asset(found.matches[0])
            about = [case for case in proxies if case.finding.subject == told.subject.urn][-1:]
            if viewer.hidden(about):
                told = replace(told, unknowns=(*told.unknowns, f"{redaction.FINDING} may explain it"))
            else:
                told = with_proxies(told, [viewer.card(case) for case in about])
            return why.answer(told, self.links, self._age(snapshot))
        near = [
            Choice(f"{name}\nmetric", f"why {name}") for name in self.metrics if asked[-1] in name.casefold()
        ]
        return unsettled(snapshot.names, "why {}".format, typed, found, near)

    def _age(self, snapshot: Snapshot) -> str:
        return answers.age(self.clock() - (snapshot.swept_at or self.clock()), snapshot.error)


def _columns(facts: ChangeFacts | Candidate) -> list[str]:
    if isinstance(facts, Candidate):
        return [facts.column] if facts.column else []
    named = (change.column for change in facts.changes if len(change.affected) == 1)
    return [column for column in dict.fromkeys(named) if column]


def _sent(question: Question, export: Export, file: File | None) -> list[Reply]:
    if file is None:
        return [Reply(question.reply_to, refusals.out_of_date(None))]
    told = [Reply(question.reply_to, answers.sent_privately())] if export.to.user else []
    return [Reply(export.to, file=file), *told]

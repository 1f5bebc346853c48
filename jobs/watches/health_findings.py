"""Keeps the findings of tables' faults, and the notices of stopped ingestions, in step with a judgement."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

from analysis.findings import State
from analysis.findings.finding import Case
from analysis.health import CheckKind, Fault, Feed, Signal, seconds
from analysis.health.assess import assess_fault, follow, reassess, record_of
from analysis.health.checks import silent
from analysis.health.facts import HealthFacts
from analysis.health.feeds import FeedHistory
from analysis.health.history import FAULTS_KEPT, Outlook
from analysis.health.judge import Judgement
from analysis.wording import count, listed, sentence
from blocks.cards import health as notes
from jobs.watch import Batches, Note, Outages, Raise, Revise, Round, StoreRows, Update, Withdraw
from ledger import outages, outbox
from ledger.features import health as stored
from ledger.outages import Outage, OutageKind

_AT_ONCE = 200


def fault_updates(
    current: Round,
    judgement: Judgement,
    feeds: Mapping[Feed, FeedHistory],
    tables: Collection[str],
    checks: Collection[CheckKind],
) -> Batches:
    """Yields a batch for each finding, and then stores the faults. What was not applied is tried again."""
    recent = current.now - timedelta(seconds=FAULTS_KEPT)
    before = {one.fault.key: one for one in current.database.query(stored.faults, recent)}
    after = judgement.known
    # A late table stays late while its ingestion is down, and an old fault only leaves the outlook.
    gone = [
        key
        for key, one in before.items()
        if key not in after and one.fault.urn not in judgement.unheard
        if one.fault.ended is None or (one.fault.ended > seconds(recent) + 3600 and one.fault.urn in tables)
    ]
    cases = current.database.query(stored.cases_of, {*after, *gone})
    for fault in (fault for fault in judgement.news_since(before) if fault.key not in cases):
        yield [_raised(current, fault, judgement, feeds)]
    for key, case in cases.items():
        if key in after and case.state is not State.WITHDRAWN:
            yield list(_followed(current, case, judgement))
        elif case.state is State.OPEN and not case.facts.fault.ended:
            yield [Withdraw(case, _why_gone(case.facts.fault, tables, checks))]
    changed = [one for key, one in after.items() if before.get(key) != one]
    for start in range(0, max(len(changed), len(gone)), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        yield [
            StoreRows(partial(stored.keep_faults, changed=changed[part], gone=gone[part], now=current.now))
        ]
    if changed or gone:
        # They are suspects on other cards.
        yield [StoreRows(partial(outbox.refresh, now=current.now))]


def _raised(current: Round, fault: Fault, judgement: Judgement, feeds: Mapping[Feed, FeedHistory]) -> Raise:
    record = record_of(fault, current.database.query(stored.cases_on, fault.urn))
    finding = assess_fault(fault, record, current.context)
    facts = follow(finding.facts, fault, judgement.followers(fault), current.context)
    is_quiet = fault.feed in feeds and feeds[fault.feed].heard < fault.began
    return Raise(reassess(replace(finding, facts=replace(facts, is_feed_quiet=is_quiet)), current.context))


def _followed(current: Round, case: Case[HealthFacts], judgement: Judgement) -> Iterator[Update]:
    was = case.facts
    fault = judgement.faults[was.fault.key]
    followers = judgement.followers(fault)
    if fault == was.fault and was.has_told_of(followers):
        return
    facts = follow(was, fault, followers, current.context)
    if case.state is State.OPEN:
        finding = reassess(replace(case.finding, facts=facts), current.context)
        yield Revise(case, finding, "what it would write has changed" if not fault.ended else "it has ended")
    else:
        # The title and the writes that a person decided on stay as they saw them.
        yield Revise(case, replace(case.finding, facts=facts))
    if fault.ended and not was.fault.ended and not case.ended_by_verdict:
        yield Note(case, notes.recovery(facts, bool(case.open_incidents) and State.RESOLVED in case.choices))


def _why_gone(fault: Fault, tables: Collection[str], checks: Collection[CheckKind]) -> str:
    if fault.urn not in tables or fault.kind not in checks:
        return "the table is no longer watched for this"
    if fault.kind is CheckKind.FRESHNESS:
        return "DataHub has since heard of the load, and nothing shows that it was late"
    return "scored again, it would not alert"


def stopped_feeds(current: Round, judgement: Judgement, outlooks: Mapping[str, Outlook]) -> list[Update]:
    """Tells once of each platform from which nothing comes, however many tables that blinds."""
    by_platform: dict[str, dict[Feed, int]] = {}
    for feed, since in judgement.silent.items():
        if feed.signal is not Signal.WAREHOUSE:
            by_platform.setdefault(feed.platform, {})[feed] = since
    standing = current.database.query(outages.standing)
    causes = {outage: "" for outage in standing if outage.kind is OutageKind.INGESTION_STOPPED}
    if not (by_platform or causes):
        return []
    for platform, feeds in by_platform.items():
        blind = sum(not feeds.keys().isdisjoint(outlook.feeds) for outlook in outlooks.values())
        missing = listed([silent(feed, since) for feed, since in feeds.items()])
        advice = "Either its ingestion or all of its loads have stopped. No table gets a card for this."
        causes[_outage(platform)] = (
            f"{sentence(missing)}. {sentence(count(blind, 'watched table'))} depend on that. {advice}"
        )
    relied_on = {_outage(feed.platform) for outlook in outlooks.values() for feed in outlook.feeds}
    unused = [outage for outage, cause in causes.items() if not cause and outage not in relied_on]
    forgotten = [StoreRows(partial(outages.forget, outage=outage)) for outage in unused]
    return [*forgotten, Outages({outage: cause for outage, cause in causes.items() if outage not in unused})]


def _outage(platform: str) -> Outage:
    return Outage(OutageKind.INGESTION_STOPPED, f"The ingestion from {platform}")

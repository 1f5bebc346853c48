"""Each finding's way to Slack: held back for a reason, or routed, and perhaps sharing a card."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Update, bindparam, case, func, or_, select, true, update

from analysis.findings import UNDECIDED, Severity, State
from analysis.findings.bundles import Member
from analysis.findings.delivery import Routing, Unsent
from analysis.findings.finding import Case, Finding
from ledger import chain, kinds, lost_cards, outbox
from ledger.chain import Event
from ledger.codec import encode, plain, storable
from ledger.findings import cases_where, compare_and_set
from ledger.tables import findings

UPHELD = (State.APPROVED, State.CONFIRMED, State.RESOLVED)
TURNED_DOWN = (State.DISMISSED, State.FALSE_ALARM, State.EXPECTED)
_LONGEST_DEPLOY = 4  # Windows. Otherwise a busy catalog would feed one card for ever.


class PostedCard(NamedTuple):
    finding_id: int
    channel: str
    ts: str


def due(connection: Connection, now: datetime) -> list[Case]:
    return cases_where(connection, findings.c.route_at <= now)


def look_again(connection: Connection, seen: Case, at: datetime | None) -> bool:
    """Sets when it is next due. If it has changed since it was read, it stays due, and this is False."""
    held = findings.c.held == (seen.held.name if seen.held else None)
    unmoved = _by_id(seen.id).where(findings.c.version == seen.version, held)
    return bool(connection.execute(unmoved.values(route_at=at)).rowcount)


def hold(
    connection: Connection, seen: Case, why: Unsent, channel: str, until: datetime | None, now: datetime
) -> None:
    if look_again(connection, seen, until):
        connection.execute(_by_id(seen.id).values(held=why.name, channel=channel))
        if why is not seen.held:
            chain.append(connection, Event.HELD, seen.id, {"reason": why.name.lower()}, now)


def drop(connection: Connection, seen: Case, why: Unsent, now: datetime) -> None:
    """Marks a finding as never to be posted."""
    if compare_and_set(connection, seen, state=State.UNPOSTED, note=why.value, held=None, route_at=None):
        chain.append(connection, Event.HELD, seen.id, {"reason": why.name.lower()}, now)


def send(
    connection: Connection, seen: Case, routing: Routing, group: str, bundle: int | None, now: datetime
) -> bool:
    """Gives the finding its channel. The caller has a shared card drawn, once that is whole."""
    if not look_again(connection, seen, None):
        return False
    routed = _by_id(seen.id).values(routing=encode(routing), channel=routing.channel, held=None, shown_at=now)
    connection.execute(routed.values(card_group=storable(group), bundle=bundle))
    chain.append(connection, Event.ROUTED, seen.id, {**plain(routing), "bundle": bundle}, now)
    if not bundle:
        outbox.redraw(connection, seen.id, now)
    return True


def route_at(connection: Connection, ids: Sequence[int], at: datetime) -> None:
    """Sets when those of these findings that are still on their way are to be routed."""
    queued = update(findings).where(
        findings.c.id == bindparam("number"), findings.c.held == Unsent.QUEUED.name
    )
    connection.execute(queued.values(route_at=at), [{"number": number} for number in ids])


def place(
    connection: Connection, ids: Iterable[int], channel: str, ts: str, url: str | None, now: datetime
) -> None:
    change = update(findings).where(findings.c.id.in_(list(ids)))
    connection.execute(change.values(channel=channel, ts=ts, url=url, shown_at=now, route_at=now))


def open_bundle(
    connection: Connection, channel: str, group: str, window: timedelta, now: datetime
) -> int | None:
    """Returns the group's latest shared card, if findings are still arriving and one on it is still open."""
    sharing = _in_group(channel, group) & findings.c.thread_ts.is_(None)
    if (bundle := connection.scalar(select(func.max(findings.c.bundle)).where(sharing))) is None:
        return None
    waiting = func.count(case((findings.c.state == State.OPEN, 1)))
    query = select(func.min(findings.c.shown_at), func.max(findings.c.shown_at), waiting)
    first, last, open_now = connection.execute(query.where(sharing, findings.c.bundle == bundle)).one()
    is_arriving = open_now and now - last <= window and now - first <= _LONGEST_DEPLOY * window
    return int(bundle) if is_arriving else None


def bundle_on_subject(connection: Connection, channel: str, finding: Finding, since: datetime) -> int | None:
    """Returns a recent shared card with an open finding of another kind about the same asset."""
    row, facts = findings.c, finding.facts
    related = (row.asset == storable(finding.subject)) & (row.kind != facts.kind) & (row.state == State.OPEN)
    recent = _in_group(channel, facts.hints.group) & (row.shown_at > since)
    return connection.scalar(select(func.max(row.bundle)).where(related, recent)) if finding.subject else None


def cards_since(connection: Connection, channel: str, since: datetime) -> int:
    """Counts the channel's new cards, other than those that never share one."""
    is_card = func.coalesce(findings.c.bundle, findings.c.id) == findings.c.id
    recent = (findings.c.channel == channel) & (findings.c.card_group != "") & (findings.c.shown_at > since)
    return connection.scalar(select(func.count()).where(is_card, recent)) or 0


def cards_after(connection: Connection, states: Sequence[State], after: int, most: int) -> list[PostedCard]:
    """Lists the posted cards of findings in these states, in the order of their first such finding."""
    return _cards(connection, findings.c.state.in_(states), func.min(findings.c.id), most, after)


def latest_cards(connection: Connection, assets: Sequence[str], metric: str, most: int) -> list[PostedCard]:
    return _cards(connection, _about(assets, metric), func.max(findings.c.id).desc(), most)


def members(connection: Connection, bundle: int) -> list[Member]:
    """Lists the findings on a shared card, worst first, without decoding them."""
    columns = findings.c["id", "version", "state", "severity", "key", "kind", "snooze"]
    query = select(*columns).where(findings.c.bundle == bundle)
    found = []
    for number, version, state, level, key, kind, snooze in connection.execute(query):
        facts = kinds.named(connection, kind).facts
        found.append(Member(number, version, State(state), Severity(level), key, facts, bool(snooze)))
    return sorted(found, key=lambda member: member.place)


def of_bundle(connection: Connection, bundle: int) -> list[Case]:
    return cases_where(connection, findings.c.bundle == bundle)


def ask_for_card(connection: Connection, seen: Case, now: datetime) -> None:
    """Posts a finding that is held back, or gives one that shares a card its own, in the thread."""
    if seen.held is Unsent.CARD_DELETED:
        lost_cards.restore(connection, seen, now)
    elif seen.held:
        change = _by_id(seen.id).where(findings.c.held.is_not(None))
        connection.execute(change.values(held=Unsent.ASKED_FOR.name, route_at=now))
    elif seen.bundle:
        folded = _by_id(seen.id).where(findings.c.thread_ts.is_(None), findings.c.ts.is_not(None))
        if connection.execute(folded.values(thread_ts=findings.c.ts, ts=None)).rowcount:
            outbox.redraw(connection, seen.id, now)


def unreminded_since(connection: Connection, finding_id: int) -> datetime | None:
    query = select(findings.c.shown_at).where(findings.c.id == finding_id, ~findings.c.reminded)
    return connection.execute(query).scalar()


def mark_reminded(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(update(findings).where(findings.c.id.in_(ids)).values(reminded=True))


def held_for(connection: Connection, why: Unsent) -> list[Case]:
    """Loads the findings that are held for this reason, except those yet to be weighed again."""
    settled = (findings.c.state == State.OPEN) & findings.c.route_at.is_(None)
    return cases_where(connection, (findings.c.held == why.name) & settled)


def waiting(connection: Connection) -> list[Case]:
    """Loads the findings with a card that nobody has decided."""
    # With a plain IS NULL, SQLite would walk the index of `held`, in which nearly all findings are NULL.
    has_card = func.coalesce(findings.c.held, "") == ""
    return cases_where(connection, findings.c.state.in_(UNDECIDED) & has_card)


def channels_held_for(connection: Connection, reasons: Iterable[Unsent]) -> set[str]:
    """Returns the channels of the findings that are held back for one of these reasons."""
    held = findings.c.held.in_([why.name for why in reasons]) & (findings.c.state != State.WITHDRAWN)
    return set(connection.scalars(select(findings.c.channel).where(held).distinct()))


def channels_in_use(connection: Connection) -> set[str]:
    """Returns the channels that an undecided finding was routed to."""
    used = select(findings.c.channel).where(findings.c.state.in_(UNDECIDED), findings.c.channel != "")
    return set(connection.scalars(used.distinct()))


def unposted(connection: Connection, assets: Sequence[str], metric: str, most: int) -> tuple[list[Case], int]:
    """Returns the latest findings with no card and their number, of these assets, a metric, or all."""
    condition = findings.c.ts.is_(None) & findings.c.thread_ts.is_(None) & _about(assets, metric)
    latest = select(findings.c.id).where(condition).order_by(findings.c.id.desc()).limit(most)
    total = connection.scalar(select(func.count()).select_from(findings).where(condition)) or 0
    return cases_where(connection, findings.c.id.in_(latest))[::-1], total


def verdicts_by_rule(connection: Connection) -> dict[str, tuple[int, int]]:
    """Counts, for each rule, the findings that people upheld and those that they turned down."""
    row, tallies = findings.c, dict[str, tuple[int, int]]()
    query = select(row.rule, row.state, func.count()).where(row.rule > "").group_by(row.rule, row.state)
    for rule, state, number in connection.execute(query):
        yes, no = tallies.get(rule, (0, 0))
        tallies[rule] = yes + number * (state in UPHELD), no + number * (state in TURNED_DOWN)
    return {rule: tally for rule, tally in tallies.items() if any(tally)}


def _about(assets: Sequence[str], metric: str) -> ColumnElement[bool]:
    if name := metric.casefold():
        segments = (findings.c.metric.startswith(name + mark, autoescape=True) for mark in (" (", ": "))
        return or_(findings.c.metric == name, *segments)
    return findings.c.asset.in_(assets) if assets else true()


def _cards(
    connection: Connection, where: ColumnElement[bool], order: ColumnElement[Any], most: int, after: int = 0
) -> list[PostedCard]:
    """Lists the posted cards of the findings that meet the condition, each under its first such finding."""
    first, place = func.min(findings.c.id), findings.c["channel", "ts"]
    cards = select(first, *place).where(findings.c.ts.is_not(None), where).group_by(*place)
    rows = connection.execute(cards.having(first > after).order_by(order).limit(most))
    return [PostedCard(*row) for row in rows]


def _in_group(channel: str, group: str) -> ColumnElement[bool]:
    return (findings.c.channel == channel) & (findings.c.card_group == storable(group))


def _by_id(finding_id: int) -> Update:
    return update(findings).where(findings.c.id == finding_id)

"""Fills a database with years of findings, for `bench.past`.

Twenty come each day, so a larger ledger is a longer past with the same last months. Rows are inserted in
bulk and without chain entries, which no question reads.
"""

import random
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from sqlalchemy import Table, func, select

from analysis.changes import Change, Kind
from analysis.changes.assess import assess_changes
from analysis.evidence.precedent import PastChange
from analysis.findings import State, WriteState
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Finding
from analysis.findings.plans import RaiseIncident
from analysis.graph.names import Target
from analysis.incidents.assess import assess_report
from bench.scale.catalog import table
from headwater.wiring import Headwater
from ledger import findings, history, tables
from ledger.codec import encode, plain
from ledger.database import insert_rows

# Of 100 settled findings. The approved have been closed in DataHub, and the confirmed are reports of an
# incident, resolved since, that name the change before them as its cause.
MIX = {
    State.UNPOSTED: 45,
    State.DISMISSED: 30,
    State.WITHDRAWN: 12,
    State.RESOLVED: 6,
    State.APPROVED: 5,
    State.CONFIRMED: 2,
}
_A_DAY, _A_DEPLOY, _AUTHORS = 20, 3, 30
_KINDS = (Kind.SQL_CHANGED, Kind.FILTER_CHANGED, Kind.COLUMN_REWIRED, Kind.COLUMN_ADDED, Kind.UPSTREAM_ADDED)
_CHANNEL = "C0PAST"


class Past:
    def __init__(self, bot: Headwater, table_count: int) -> None:
        self._bot, self._tables, self._now = bot, table_count, bot.clock()
        self._context = bot.database.query(bot.context_loader.load, bot.mirror.snapshot().names, self._now)
        self._rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        self._changes: list[PastChange] = []
        self._first = (
            bot.database.query(lambda c: c.scalar(select(func.max(tables.findings.c.id)))) or 0
        ) + 1
        self._template = cache(self._assess)

    def fill(self, settled: int, still_open: int) -> None:
        """The open findings are of the last ten days."""
        for back in reversed(range(settled)):
            dice = random.Random(back)
            [state] = dice.choices(list(MIX), list(MIX.values()))
            self._add(state, self._now - timedelta(days=10 + back // _A_DEPLOY * _A_DEPLOY / _A_DAY), dice)
        for back in reversed(range(still_open)):
            at = self._now - timedelta(days=10 * (back + 0.5) / still_open)
            self._add(State.OPEN, at, random.Random(f"open {back}"))
        with self._bot.database.write() as connection:
            insert_rows(connection, tables.findings, self._rows.pop(tables.findings, []))
            history.add_changes(connection, self._changes)
            for each in (tables.decisions, tables.writes, tables.incidents):
                insert_rows(connection, each, self._rows[each])

    def add_one(self, now: datetime) -> int:
        """Files one more finding, as the bot does."""
        past, finding, _ = self._template(self._tables // 2, Kind.SQL_CHANGED)
        with self._bot.database.write() as connection:
            number = findings.add(connection, replace(finding, key=str(now), found_at=now), State.OPEN)
            history.add_changes(
                connection, [replace(past, deploy=f"sweep {now}", seen_at=now, finding_id=number)]
            )
        assert number
        return number

    def _assess(self, number: int, kind: Kind | None) -> tuple[PastChange, Finding, dict[str, Any]]:
        """Makes a table's finding of one kind of change, or with None a report, and its row."""
        urn, context = table(number), self._context
        column = context.graph.catalog.columns(urn)[number % 20].name
        said = f"table_{number:06}: `{column}` has had a change of the kind {kind}"
        change = Change(urn, kind or Kind.SQL_CHANGED, column, "a", "b", said, (column,))
        past = PastChange(0, "sweep", self._now, change)
        finding: Finding = (
            assess_changes(context.graph, [past], context)
            if kind
            else assess_report(Target(urn), None, "wrong totals", "U1", context)
        )
        return past, finding, {"kind": finding.facts.kind, "version": 1, **findings.content(finding)}

    def _add(self, state: State, at: datetime, dice: random.Random) -> None:
        number = self._first + len(self._rows[tables.findings])
        is_report = state is State.CONFIRMED and bool(self._changes)
        past, finding, row = self._template(
            dice.randrange(self._tables), None if is_report else dice.choice(_KINDS)
        )
        has_card, filed = (
            state is not State.UNPOSTED,
            (s.urn for s in finding.plan if isinstance(s, RaiseIncident)),
        )
        body = row["body"].replace(f'"found_at":"{plain(self._now)}"', f'"found_at":"{plain(at)}"')
        self._rows[tables.findings].append(
            row
            | {"id": number, "key": str(number), "body": body, "found_at": at}
            | {"state": State.RESOLVED if state is State.CONFIRMED else state}
            | {"note": "" if has_card else Unsent.REACHES_NOTHING.value}
            | {"channel": _CHANNEL if has_card else None, "ts": f"{number}.0" if has_card else None}
            | {"url": f"https://example.com/{number}" if has_card else None}
            | {"closed_incidents": " ".join(filed) if state is State.APPROVED else ""}
        )
        if state not in (State.OPEN, State.UNPOSTED, State.WITHDRAWN):
            self._decide(number, finding, State.APPROVED if state is State.RESOLVED else state, at)
        if is_report:
            incident = {
                "asset": finding.subject,
                "title": finding.title,
                "started_at": at + timedelta(days=dice.random()),
            }
            cause = {"decision_id": len(self._rows[tables.decisions]), "cause_id": len(self._changes)}
            self._rows[tables.incidents].append(incident | cause)
        else:
            who, documented = (
                f"author{dice.randrange(_AUTHORS)}@example.com",
                dice.choice((None, False, True)),
            )
            past = replace(past, deploy=f"sweep {at}", seen_at=at, author=who, documented=documented)
            self._changes.append(replace(past, finding_id=number, is_sample=has_card))

    def _decide(self, number: int, finding: Finding, outcome: State, at: datetime) -> None:
        made = self._rows[tables.decisions]
        texts = {"plan_hash": "", "user_id": "U1", "user_name": "Ada", "note": "", "currency": ""}
        made.append(
            {"id": len(made) + 1, "finding_id": number, "version": 0, "outcome": outcome, "at": at, **texts}
        )
        for position, step in enumerate(() if outcome is State.DISMISSED else finding.plan):
            write = {"decision_id": len(made), "position": position, "step": encode(step), "error": ""}
            self._rows[tables.writes].append(write | {"state": WriteState.VERIFIED})

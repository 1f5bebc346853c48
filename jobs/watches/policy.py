"""After a sweep: tells of restricted attributes that newly reach a serving model, or no longer do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from analysis.evidence.precedent import Precedent
from analysis.findings.facts import ExposureFacts
from analysis.findings.finding import Finding, State
from analysis.findings.plans import fingerprint
from analysis.findings.severity import Severity
from analysis.graph.impact import KEPT
from analysis.policy import Exposure, Route
from analysis.policy.assess import assess_exposures, latest_origin
from analysis.policy.exposure import Survey, survey
from analysis.policy.scope import Policy
from jobs.exposure_cards import FollowUp
from ledger import findings, marks
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.features import policy as exposures
from ledger.features.policy import Told, topic_of
from ledger.mirror import Mirror

_MARK = "policy"


@dataclass(frozen=True)
class PolicyWatch:
    database: Database
    mirror: Mirror
    policy: Policy
    context_loader: ContextLoader
    clock: Callable[[], datetime]

    def run(self) -> None:
        snapshot, now, chosen = self.mirror.snapshot(), self.clock(), fingerprint(repr(self.policy))
        mark = f"{chosen} {snapshot.generation}"
        with self.database.read() as connection:
            seen = marks.read(connection, _MARK)
            if seen == mark or not (snapshot.generation and self.policy.uses):
                return
            precedent = self.context_loader.load(connection, snapshot.names, now).precedent
        found = survey(snapshot.graph, self.policy)
        follow_up = FollowUp(snapshot.graph, found, now)
        with self.database.write() as connection:
            if not marks.advance(connection, _MARK, seen, mark):
                return
            follow_up.forget_closed(connection)
            latest = {own.topic: own for own in exposures.told(connection)}
            news = {topic_of(own) for own in found.reaching if _is_news(own, latest.get(topic_of(own)))}
            fresh, stamp = (
                [own for own in found.reaching if topic_of(own) in news],
                f"policy:{now.isoformat()}:{mark}",
            )
            # Under new settings, what is found was there before, so it is one summary.
            if seen.startswith(chosen):
                _tell(connection, stamp, fresh, precedent)
            else:
                _summarise(connection, stamp, fresh, found, precedent)
            follow_up.review(connection)


def _is_news(exposure: Exposure, told: Told | None) -> bool:
    if told is None:
        return True
    return exposure.level.rank < told.level.rank or (
        exposure.route is Route.READ and told.route is not Route.READ
    )


def _tell(connection: Connection, stamp: str, fresh: Sequence[Exposure], precedent: Precedent) -> None:
    """One card for each feature table, however many models read it."""
    hosts: dict[str, str] = {}
    by_table: dict[str, list[Exposure]] = {}
    for exposure in fresh:
        by_table.setdefault(hosts.setdefault(exposure.topic, exposure.table.urn), []).append(exposure)
    for table, own in by_table.items():
        _add(
            connection, stamp + table, ExposureFacts(origin=latest_origin(own[0], precedent)), own, precedent
        )


def _summarise(
    connection: Connection, key: str, fresh: Sequence[Exposure], found: Survey, precedent: Precedent
) -> None:
    facts = ExposureFacts(
        is_summary=True,
        models_checked=len(found.models),
        blind_spots=found.blind_spots[:KEPT],
        blind_total=len(found.blind_spots),
    )
    if fresh or not found.reaching:
        _add(connection, key, facts, fresh, precedent)


def _add(
    connection: Connection, key: str, facts: ExposureFacts, own: Sequence[Exposure], precedent: Precedent
) -> None:
    finding = assess_exposures(
        Finding(key, "", Severity.LOW, precedent.now, facts), facts, own, precedent.catalog
    )
    if finding_id := findings.add(connection, finding, State.OPEN if own else State.NOTICE):
        exposures.remember(connection, finding_id, own)

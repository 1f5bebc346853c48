"""After a sweep: tells of restricted attributes that newly reach a serving model, or no longer do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from analysis.assess.policy import assess_exposures, latest_origin
from analysis.catalog import Catalog
from analysis.findings import Case, ExposureFacts, Finding, State
from analysis.impact import KEPT
from analysis.models import family
from analysis.plans import fingerprint
from analysis.policy import Exposure, Route
from analysis.policy.exposure import Survey, survey
from analysis.policy.scope import Policy
from analysis.precedent import Precedent
from analysis.severity import Severity
from blocks import policy as cards
from ledger import exposures, findings, marks, outbox
from ledger.database import Database
from ledger.exposures import Told, key_of
from ledger.mirror import Mirror
from ledger.outbox import Address, Reply
from ledger.surroundings import Weighing

_MARK = "policy"


@dataclass(frozen=True)
class PolicyWatch:
    database: Database
    mirror: Mirror
    policy: Policy
    weighing: Weighing
    clock: Callable[[], datetime]

    def run(self) -> None:
        snapshot, now, chosen = self.mirror.snapshot(), self.clock(), fingerprint(repr(self.policy))
        mark = f"{chosen} {snapshot.generation}"
        with self.database.read() as connection:
            seen = marks.read(connection, _MARK)
            if seen == mark or not (snapshot.generation and self.policy.uses):
                return
            precedent = self.weighing.load(connection, snapshot.names, now).precedent
        found, catalog = survey(snapshot.graph, self.policy), snapshot.catalog
        current: dict[str, Exposure] = {}
        for exposure in found.reaching:
            current.setdefault(key_of(exposure), exposure)
        # A model that has lost its lineage has not lost the attribute.
        unseen = {family(catalog, model) for model in snapshot.graph.cut_off}
        with self.database.write() as connection:
            if not marks.advance(connection, _MARK, seen, mark):
                return
            told = exposures.told(connection)
            exposures.forget(
                connection, {t.key for t in told if t.key not in current and t.family not in unseen}
            )
            latest = {own.key: own for own in told}
            fresh = [own for key, own in current.items() if _is_news(own, latest.get(key))]
            stamp = f"policy:{now.isoformat()}:{mark}"
            # Under new settings, what is found was there before, so it is one summary.
            if seen.startswith(chosen):
                _tell(connection, stamp, fresh, precedent)
            else:
                _summarise(connection, stamp, fresh, found, precedent, bool(latest.keys() & current.keys()))
            _follow_up(connection, current, catalog, now)


def _is_news(exposure: Exposure, told: Told | None) -> bool:
    if told is None:
        return True
    return exposure.level.rank < told.level.rank or (
        exposure.route is Route.READ and told.route is not Route.READ
    )


def _tell(connection: Connection, stamp: str, fresh: Sequence[Exposure], precedent: Precedent) -> None:
    by_family: dict[str, list[Exposure]] = {}
    for exposure in fresh:
        by_family.setdefault(exposure.family, []).append(exposure)
    for name, own in by_family.items():
        _add(connection, stamp + name, ExposureFacts(origin=latest_origin(own[0], precedent)), own, precedent)


def _summarise(
    connection: Connection,
    key: str,
    fresh: Sequence[Exposure],
    found: Survey,
    precedent: Precedent,
    any_told: bool,
) -> None:
    facts = ExposureFacts(
        is_summary=True,
        models_checked=len(found.models),
        blind_spots=found.blind_spots[:KEPT],
        blind_total=len(found.blind_spots),
    )
    if fresh or not any_told:
        _add(connection, key, facts, fresh, precedent)


def _add(
    connection: Connection, key: str, facts: ExposureFacts, own: Sequence[Exposure], precedent: Precedent
) -> None:
    finding = assess_exposures(
        Finding(key, "", Severity.LOW, precedent.now, facts), facts, own, precedent.catalog
    )
    if finding_id := findings.add(connection, finding, State.OPEN if own else State.NOTICE):
        exposures.remember(connection, finding_id, own)


def _follow_up(
    connection: Connection, current: Mapping[str, Exposure], catalog: Catalog, now: datetime
) -> None:
    told = exposures.told(connection)
    latest = {own.key: own.finding_id for own in told}
    for case in findings.of_kind(connection, "exposure", State.OPEN, State.APPROVED):
        facts, keys = case.finding.facts, {own.key for own in told if own.finding_id == case.id}
        if not isinstance(facts, ExposureFacts) or keys - current.keys():
            continue
        if case.state is State.APPROVED:
            _note_whether_gone(connection, case, facts, not keys, now)
        elif own := [exposure for key, exposure in current.items() if latest[key] == case.id]:
            if (finding := assess_exposures(case.finding, facts, own, catalog)) != case.finding:
                findings.bring_up_to_date(
                    connection, case, finding, "what reaches the model has changed", now
                )
        else:
            note = "a later finding has replaced it" if keys else "the catalog no longer shows this path"
            findings.withdraw(connection, case, note, now)


def _note_whether_gone(
    connection: Connection, case: Case, facts: ExposureFacts, gone: bool, now: datetime
) -> None:
    if gone and not facts.gone:
        findings.bring_up_to_date(
            connection, case, replace(case.finding, facts=replace(facts, gone=True)), "", now
        )
        if case.ts:
            outbox.reply(
                connection, Reply(Address(case.channel, case.ts), cards.gone(case), lasting=True), now
            )

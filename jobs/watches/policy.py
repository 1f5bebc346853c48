"""Tells of restricted attributes that newly reach a serving model, and follows those that go or come back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from analysis.catalog.models import family
from analysis.catalog.serving import models_that_may_serve
from analysis.findings import Severity, State
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import RaiseIncident, fingerprint
from analysis.graph.impact import MAX_LISTED
from analysis.policy import Exposure, ExposureRoute
from analysis.policy.assess import assess_closing, assess_exposures, latest_origin
from analysis.policy.facts import ClosingFacts, ExposureFacts
from analysis.policy.scope import Policy
from blocks.cards import policy as notes
from jobs.watch import Batches, BulkRows, Note, Raise, Revise, Round, Update, Watch, Withdraw, revised
from jobs.watches.policy_exposures import current_exposures
from ledger.features import policy as exposures
from ledger.features.policy import Told, topic_of
from ledger.job_outages import JobPurpose


class PolicyWatch(Watch):
    name = "policy"
    duty = JobPurpose("Watching restricted attributes", "one could reach a serving model unreported")

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.settings = fingerprint(repr(policy)) if policy.uses else ""

    def observe(self, current: Round) -> Batches:
        if self.policy.uses:
            paths = _Paths(current, self.policy)
            yield paths.forget_closed()
            yield from paths.news()
            yield from paths.follow_up(current.cases(ExposureFacts, *State))
            yield paths.to_remember

    def review(self, current: Round) -> Batches:
        """Brings each reopened card up to date, without waiting for the catalog to change."""
        reopened = [case for case in current.cases(ExposureFacts, State.OPEN) if case.decisions]
        if reopened and self.policy.uses:
            yield from _Paths(current, self.policy).follow_up(reopened)


class _Paths:
    """Compares the paths that reach serving models now with those that cards have told of."""

    def __init__(self, current: Round, policy: Policy) -> None:
        graph = current.snapshot.graph
        found, self.to_remember = current_exposures(current, policy)
        self._current, self._found, self._catalog = current, found, graph.catalog
        self._reaching = [(topic_of(exposure), exposure) for exposure in found.reaching]
        self._topics = {topic for topic, _ in self._reaching}

    @cached_property
    def _serving(self) -> set[str]:
        return {family(self._catalog, model) for model in models_that_may_serve(self._catalog)}

    @cached_property
    def _unjudged(self) -> set[str]:
        """A model that has lost its lineage, or left a pack's scope, has not lost the attribute."""
        unscoped = set(models_that_may_serve(self._catalog)).difference(self._found.models)
        return {family(self._catalog, model) for model in (*self._current.snapshot.graph.cut_off, *unscoped)}

    def forget_closed(self) -> list[Update]:
        """Makes a path that has gone news again, unless its incident is still open to tell it on."""
        cases = {case.id: case for case in self._current.cases(ExposureFacts, *State)}
        closings, rows = self._closings(State.APPROVED), []
        for row in self._told():
            case = cases[row.finding_id]
            is_closed = (case.is_resolved and case.facts.gone) or (case.id, row.host) in closings
            # Between two versions none may serve, and that must not undo a dismissal.
            has_ended = not case.is_ongoing and self._is_gone(row) and row.family in self._serving
            if is_closed or has_ended or case.state is State.WITHDRAWN:
                rows.append(exposures.forgotten(row))
        return [BulkRows(rows)] if rows else []

    def news(self) -> Batches:
        """Raises one finding for each feature table, or under new settings one summary of what was there."""
        found, latest = self._found, {row.topic: row for row in self._told()}
        topics = {topic for topic, path in self._reaching if _is_news(path, latest.get(topic))}
        fresh = [path for topic, path in self._reaching if topic in topics]
        if self._current.has_new_settings:
            facts = ExposureFacts(
                is_summary=True,
                models_checked=len(found.models),
                blind_spots=found.blind_spots[:MAX_LISTED],
                blind_total=len(found.blind_spots),
            )
            yield [self._raised("", facts, fresh)] if fresh or not found.reaching else []
            return
        hosts: dict[str, str] = {}
        by_table: dict[str, list[Exposure]] = {}
        for path in fresh:
            by_table.setdefault(hosts.setdefault(path.topic, path.table.urn), []).append(path)
        for table, paths in by_table.items():
            origin = latest_origin(paths[0], self._current.context.precedent)
            yield [self._raised(table, ExposureFacts(origin=origin), paths)]

    def follow_up(self, cases: Sequence[Case[ExposureFacts]]) -> Batches:
        told = self._told()
        latest = {row.topic: row.finding_id for row in told}
        rows_by_finding: dict[int, list[Told]] = {}
        for row in told:
            rows_by_finding.setdefault(row.finding_id, []).append(row)
        paths_by_finding: dict[int | None, list[Exposure]] = {}
        for topic, path in self._reaching:
            paths_by_finding.setdefault(latest.get(topic), []).append(path)
        for case in cases:
            if case.state not in (State.OPEN, State.APPROVED) and not case.facts.gone:
                continue
            # Paths that were forgotten when they went are still known from the finding itself.
            rows = rows_by_finding.get(case.id) or exposures.rows_of(case.id, case.facts.exposures)
            incidents = [step for step in case.standing_steps if isinstance(step, RaiseIncident)]
            if case.state is State.OPEN:
                yield self._of_open(case, paths_by_finding.get(case.id, ()), rows, latest)
            elif case.state is State.APPROVED and len(incidents) > 1:
                yield list(self._offer_each(case, incidents, rows))
            elif (gone := all(map(self._is_gone, rows))) != case.facts.gone:
                # As a new version, so that an earlier offer's button stops working.
                finding = replace(case.finding, facts=replace(case.facts, gone=gone))
                note = notes.gone(replace(case, version=case.version + 1)) if gone else notes.back(case)
                yield [Revise(case, finding, outdates=True), *([Note(case, note)] if case.is_ongoing else [])]

    def _raised(self, table: str, facts: ExposureFacts, paths: Sequence[Exposure]) -> Raise:
        now = self._current.now
        about = fingerprint([self._current.snapshot.generation, table, *map(topic_of, paths)])
        key = f"policy:{now.isoformat()}:{about}"
        finding = assess_exposures(Finding(key, "", Severity.LOW, now, facts), paths, self._catalog)
        state = State.OPEN if paths else State.NOTICE
        return Raise(finding, state, rows=exposures.remembered(paths))

    def _of_open(
        self,
        case: Case[ExposureFacts],
        paths: Sequence[Exposure],
        rows: Sequence[Told],
        latest: Mapping[str, int],
    ) -> list[Update]:
        if paths:
            live = replace(case.finding, facts=replace(case.facts, gone=False))
            finding = assess_exposures(live, paths, self._catalog)
            return revised(case, finding, "what reaches the model has changed")
        if all(map(self._is_gone, rows)):
            return [Withdraw(case, "the path is no longer there")]
        is_replaced = all(self._is_gone(row) or latest.get(row.topic, case.id) != case.id for row in rows)
        return [Withdraw(case, "a later finding has replaced it")] if is_replaced else []

    def _offer_each(
        self, case: Case, incidents: Sequence[RaiseIncident], rows: Sequence[Told]
    ) -> Iterator[Update]:
        """Offers to close each repaired table's incident alone, since Resolve would close them all."""
        offered = self._closings(State.OPEN, State.APPROVED, State.DISMISSED)
        for incident in incidents:
            host, is_open = self._catalog.node(incident.asset.urn), incident in case.open_incidents
            paths, offer = [row for row in rows if row.host == host], offered.get((case.id, host))
            if is_open and all(map(self._is_gone, paths)):
                if paths and not offer:
                    yield Raise(assess_closing(case.id, incident, host, self._current.now))
            elif offer and offer.state is State.OPEN:
                why = "the path is back" if is_open else "its incident was resolved in DataHub"
                yield Withdraw(offer, why)

    def _is_gone(self, row: Told) -> bool:
        return row.topic not in self._topics and row.family not in self._unjudged

    def _told(self) -> list[Told]:
        return self._current.database.query(exposures.told)

    def _closings(self, *states: State) -> dict[tuple[int, str], Case]:
        return {(c.facts.of_finding, c.facts.host): c for c in self._current.cases(ClosingFacts, *states)}


def _is_news(exposure: Exposure, told: Told | None) -> bool:
    if told is None or exposure.level.rank < told.level.rank:
        return True
    if told.route is ExposureRoute.MAY_DECIDE and exposure.route.rank < told.route.rank:
        return True
    # A card that told of a join key has told of the join that is now known to decide a value.
    is_same_join = (told.route, exposure.route) == (ExposureRoute.JOINED, ExposureRoute.DECIDES)
    return exposure.route.is_proven and not (told.route.is_proven or is_same_join)

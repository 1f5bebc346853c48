"""What `status` and the lists are answered from: the records, the tables' health and the models' checks."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.findings import Severity
from analysis.findings.concerns import stands
from analysis.findings.finding import Case, Finding, of_kind
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Names, Target
from analysis.health import CheckKind, moment, words
from analysis.health.checks import Checker
from analysis.health.judge import judge
from analysis.health.watched import Watched
from analysis.leakage.assess import assess_audit
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from analysis.metrics.buckets import BucketTiming
from analysis.policy.assess import assess_exposures
from analysis.policy.exposure import find_exposures
from analysis.policy.facts import ExposureFacts
from analysis.policy.scope import Policy
from analysis.recall.facts import RecallFacts
from analysis.status import Reason, Trust, gap, models, veiled
from analysis.status.tables import TableHealth
from analysis.wording import count, span
from connectors.dbt.variants import variants
from ledger import findings, job_outages, outages, standing, tables
from ledger.features import changes, health, leakage, policy, proxies, recall
from ledger.outages import OutageKind
from queries.query import QueryContext

_UNMARKED = "Restricted attributes that no tag, term or setting marks"
_BLINDING = (OutageKind.EMPTY_CATALOG, OutageKind.CLONE_UNREAD)


class MetricSetup(NamedTuple):
    declared: DeclaredMetric
    unit: str
    timing: BucketTiming


@dataclass(frozen=True)
class WatchSettings:
    """What the team has asked Headwater to watch, and how."""

    leakage: LeakageOptions
    policy: Policy
    proxied: Sequence[str]  # The models that are measured for proxies, as the settings name them.
    checks: Collection[CheckKind]
    watched: Callable[[Names], Watched]
    metric: Callable[[str, Names], MetricSetup]  # By its declared name.
    stale_after: timedelta  # A sweep or a round of health checks that is older proves nothing.
    # Judges tables by the time series in metadata files. With it, there is no database.
    check_in_files: Callable[[Watched, Collection[str]], Checker] | None = None


class Checked(NamedTuple):
    """One check of some assets."""

    entries: Sequence[Reason] = ()
    gaps: Sequence[Reason] = ()
    unchecked: Sequence[str] = ()
    switched_off: str = ""  # Why it is not made at all, if it is not.
    outside: Sequence[Reason] = ()  # The assets to which it does not apply.


@dataclass
class Standing:
    """Reads each source when it is first needed, as the asker may see it."""

    context: QueryContext
    settings: WatchSettings
    is_about: Callable[[str], bool]  # The assets whose proxies and unposted findings matter too.
    quiet_since: datetime | None = (
        None  # From when a change without a card counts. None if no such finding does.
    )

    @property
    def has_records(self) -> bool:
        return self.settings.check_in_files is None

    @cached_property
    def cases(self) -> list[Case]:
        if not self.has_records:
            return []
        records = self.context.records()
        return records.viewer.listed(
            records.database.query(standing.for_status, self.is_about, self.quiet_since)
        )

    def mirror_gaps(self) -> list[Reason]:
        context = self.context
        if context.sweep_error:
            return [gap("The latest sweep of DataHub failed, so the catalog may be out of date")]
        if context.swept_at and (age := context.now - context.swept_at) > self.settings.stale_after:
            return [gap(f"DataHub was last swept {span(age)} ago, so the catalog may be out of date")]
        return []

    def finding_gaps(self) -> Iterator[Reason]:
        """Yields what could keep a finding from having been raised."""
        if not self.has_records:
            yield gap("Metadata files hold no findings, incidents or recalls")
            return
        with self.context.records().database.read() as connection:
            jobs, down = job_outages.load(connection).values(), outages.standing(connection)
            is_filing = changes.has_unfiled(connection)
        if is_filing:
            yield gap("The changes that the latest sweep saw are still being filed")
        for duty in (job.failure.duty for job in jobs if job.is_failing):
            if not (duty.is_optional or duty.posts):
                yield gap(f"{duty.name} is failing, so {duty.loss}")
        for outage in (outage for outage in down if outage.kind in _BLINDING):
            yield gap(f"{outage.name} cannot be read in full, so a change may be missing")

    def health(self, asked: Collection[str]) -> tuple[TableHealth, list[Reason]]:
        """Judges tables as the bot's last round did, and says so if that round is too old."""
        context, settings = self.context, self.settings
        if settings.check_in_files:
            watched = settings.watched(context.names)
            return TableHealth(settings.check_in_files(watched, {*watched.tables, *watched.above(asked)})), []
        records, catalog = context.records(), context.catalog
        with records.database.read() as connection:
            progress, outlooks = health.progress(connection), health.outlooks(connection)
        judgement = judge(outlooks, progress.by_feed, Watched(catalog), progress.read_at)
        lasting = [one for one in judgement.faults.values() if one.ended is None and one.urn in asked]
        keys = {each.key for one in lasting for each in (one, judgement.causes.get(one.key, one))}
        found = records.database.query(health.cases_of, keys)
        cases = dict(zip(found, records.viewer.listed(list(found.values())), strict=True))
        hidden = (one.key for one in lasting if not records.viewer.may_see_fault(one.key, one.urn, one.kind))
        checker = Checker(catalog, outlooks, judgement, settings.checks, progress.read_at)
        is_stale = outlooks and context.now - moment(progress.read_at) > settings.stale_after
        stale = [gap(f"Tables were last checked at {words.when(progress.read_at)}")] if is_stale else []
        return TableHealth(checker, cases, frozenset(hidden)), stale

    def leaks(self, asked: Sequence[str]) -> Checked:
        """Audits the models as `audit` does, with each one's stored rebuild."""
        catalog, entries = self.context.catalog, []
        auditor = Auditor(self.context.names.graph, self.settings.leakage, variants)
        stored = self.context.records().database.query(leakage.latest) if self.has_records else {}
        if not (auditor.is_in_use or any(stored[model].rebuild for model in asked if model in stored)):
            return Checked(switched_off="Leakage is not checked, since no table is declared as post-outcome")
        cases = self._by_id({stored[model].finding_id for model in asked if model in stored})
        exposures = [catalog.ref(urn) for urn in asked if urns.entity_type(urn) != AssetType.MODEL]
        outside = [gap(f"{one.name} is a dbt exposure, and is not audited", one) for one in exposures]
        for model in (catalog.ref(urn) for urn in asked if urns.entity_type(urn) == AssetType.MODEL):
            row = stored.get(model.urn)
            known = self.context.records().database.query(leakage.known, row) if row else (None, None)
            audit = auditor.audit(model.urn, *known)
            case = cases.get(row.finding_id) if row and row.signature == audit.signature else None
            reason = models.of_audit(audit, case)
            if audit.standing.is_suspect and not case:
                reason = self._screened(reason, assess_audit([audit], catalog, self.context.now))
            entries.append(reason)
        return Checked(entries, outside=outside)

    def restricted(self, asked: Sequence[str]) -> Checked:
        """Applies the policy packs as the sweep does, and adds what was measured of proxies."""
        graph, catalog, chosen = self.context.names.graph, self.context.catalog, self.settings.policy
        entries, unchecked = list(models.proxies(self.cases, set(asked))), self._unmeasured(asked)
        if not chosen.uses:
            off = "Restricted attributes are not checked, since the settings name no policy pack"
            return Checked(entries, unchecked=unchecked, switched_off=off)
        uses = tuple(use for use in chosen.uses if any(use.covers(catalog, model) for model in asked))
        through = Target(asked[0]) if len(asked) == 1 else None
        report, wanted = find_exposures(graph, replace(chosen, uses=uses), through), set(asked)
        rows = self.context.records().database.query(policy.told) if self.has_records else []
        told = {row.topic: row.finding_id for row in rows}
        reaching = [one for one in report.reaching if one.model.urn in wanted]
        cases = self._by_id({told.get(policy.topic_of(one), 0) for one in reaching})
        for one in reaching:
            reason = models.of_exposure(one, cases.get(told.get(policy.topic_of(one), 0)))
            if not reason.finding_id:
                blank = Finding("", "", Severity.LOW, self.context.now, ExposureFacts())
                reason = self._screened(reason, assess_exposures(blank, [one], catalog))
            entries.append(reason)
        named, covered = {one.asset.urn for one in entries if one.asset}, set(report.models)
        rest = [model for model in asked if model not in named]
        entries += (models.without_exposure(graph, model) for model in rest if model in covered)
        outside = [models.outside_packs(catalog, model) for model in rest if model not in covered]
        gaps = list(map(gap, report.blind_spots if covered & wanted else ()))
        unchecked += [_UNMARKED] if covered & wanted else []
        return Checked(entries, gaps, unchecked, outside=outside)

    def recalls(self, asked: Collection[str]) -> Checked:
        if not self.has_records:
            return Checked(switched_off="Recalls are not known, since metadata files do not hold them")
        return Checked(list(models.recalls(self.context.catalog, asked, self.cases, self.recalled)))

    def holds(self, unit: str) -> list[Reason]:
        """Says which recalls hold a deployment. They do until a release, whatever it has come to run."""
        if not self.has_records or urns.entity_type(unit) != AssetType.DEPLOYMENT:
            return []
        ref, database = self.context.catalog.ref(unit), self.context.records().database
        return [
            Reason.of(
                Trust.NO, f"{ref.name} is stopped by the recall over {case.facts.subject.name}", ref, case
            )
            for case in of_kind(filter(stands, self.cases), RecallFacts)
            if database.query(recall.is_holding, case.id, unit)
        ]

    @cached_property
    def recalled(self) -> dict[str, set[int]]:
        """Each recalled model, with its recalls."""
        return self.context.records().database.query(recall.recalled).models if self.has_records else {}

    def _unmeasured(self, asked: Sequence[str]) -> list[str]:
        measured: set[str] = set()
        for name in self.settings.proxied if self.has_records else ():
            measured.update(self.context.records().database.query(proxies.of_watch, name))
        left = [model for model in asked if model not in measured]
        which = self.context.catalog.name(left[0]) if len(left) == 1 else count(len(left), "model")
        return [f"Proxies, which have not been measured for {which}"] if left else []

    def _by_id(self, numbers: Collection[int]) -> dict[int, Case]:
        if not (self.has_records and numbers):
            return {}
        records = self.context.records()
        cases = records.database.query(findings.cases_where, tables.findings.c.id.in_(numbers))
        return {case.id: case for case in records.viewer.listed(cases)}

    def _screened(self, reason: Reason, finding: Finding) -> Reason:
        """Veils what has no card, if its card would go where the reader cannot see."""
        if not self.has_records or self.context.records().viewer.may_see_unrouted(finding):
            return reason
        return veiled(reason.asset)

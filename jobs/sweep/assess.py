"""Turns the differences between the mirror and a sweep into findings, one for each changed asset."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import deployment_urn, serving
from analysis.changes import Change, Kind, untold
from analysis.changes.acceptance import Earlier
from analysis.changes.assess import assess_changes, reassess_changes, why_unposted
from analysis.changes.clues import clue
from analysis.changes.diff import diff
from analysis.changes.facts import ChangeFacts
from analysis.changes.flaps import KEY_PREFIX, Flips, is_flapping, is_new_break
from analysis.changes.mass import as_last_seen, is_mass
from analysis.changes.net import continues, net_change, restated_rows
from analysis.changes.pair import Pair
from analysis.changes.repairs import follows_renames
from analysis.clone.edits import is_told_from_git
from analysis.evidence.precedent import PastChange, newly_seen
from analysis.findings import Severity
from analysis.findings.assessment import AssessmentContext
from analysis.findings.bundles import on_one_card
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.measuring.edits import SqlEdit, sql_edits
from analysis.recall.redeployment import unheld
from connectors.authorship import Authorship
from ledger.context import ContextLoader
from ledger.database import Database
from ledger.features import changes as stored
from ledger.features import recall as holds
from ledger.features.changes import Unfiled
from ledger.mirror import Snapshot


@dataclass(frozen=True)
class SweepAssessment:
    database: Database
    authorship: Authorship
    context_loader: ContextLoader
    before: Snapshot
    names: Names
    now: datetime
    _loaded: dict[str, list[Case[ChangeFacts]]] = field(default_factory=dict, init=False)
    _changes: list[Change] = field(default_factory=list, init=False)

    @property
    def after(self) -> Graph:
        return self.names.graph

    @property
    def deploy(self) -> str:
        return f"sweep {self.before.generation + 1}"

    def edits(self, touched: Sequence[str]) -> list[SqlEdit]:
        """Lists the edits to SQL behind the `findings`, and those that gave none."""
        return sql_edits(self.before.catalog, self.after.catalog, self._changes, self.deploy, touched)

    def findings(
        self, touched: Sequence[str], returned: Collection[str], is_mass_deletion: bool
    ) -> list[Unfiled]:
        """Lists them worst first. What `returned` from a mass deletion is compared with how it was."""
        earlier, after = self.before.graph, self.after.catalog
        changes, by_return = diff(earlier.catalog, after, touched, self._is_relied_on), list[Change]()
        if returned:
            earlier = Graph(as_last_seen(earlier.catalog, returned))
            real = diff(earlier.catalog, after, touched, self._is_relied_on)
            by_return = sorted(set(changes) - set(real), key=lambda change: change.summary)
            changes = real
        self._changes.extend(changes)
        if not (changes or by_return):
            return []
        # Of the changes that only a return makes, those count that take back what the deletion raised.
        changes += [c for c in by_return if c.kind is Kind.ASSET_ADDED or self.earlier(c.urn).is_undone_by(c)]
        # An import may be stale or partial, so only what a sweep saw says where a column stands.
        swept = (past.change for past in self._context.precedent.changes if past.deploy.startswith("sweep"))
        news = sorted(untold(changes, swept), key=attrgetter("urn"))
        find_origin = self.authorship.finder(after, fetch=True)
        assessed: list[Unfiled] = []
        restored = {urn for urn in touched if earlier.catalog.is_removed(urn) and not after.is_removed(urn)}
        last_seen = as_last_seen(earlier.catalog, restored) if restored else earlier.catalog
        for _, steps in groupby(news, key=attrgetter("urn")):
            clues = {step: clue(earlier.catalog, after, step, self.now) for step in steps}
            seen = [
                newly_seen(step, self.deploy, self.now, find_origin(hint) if hint else None)
                for step, hint in clues.items()
            ]
            assessed += self._assess_apart_from_flips(earlier, last_seen, seen)
        if is_mass_deletion or is_mass(returned):
            assessed = [replace(item, finding=on_one_card(item.finding)) for item in assessed]
        return sorted(assessed, key=lambda item: item.finding.severity.rank)

    def _assess_apart_from_flips(
        self, before: Graph, last_seen: Catalog, seen: Sequence[PastChange]
    ) -> Iterator[Unfiled]:
        """Only records the steps that a card has said to flap, and makes a finding of the asset's others."""
        urn = seen[0].change.urn
        flips = Flips(self.swept.get(self.after.catalog.node(urn), ()), self.now)
        cases, earlier = self._cases(urn), self.earlier(urn)
        told = [
            past
            for past in seen
            if flips.card_for(past.change, cases)
            and not any(continues(past.change, change) for change, _ in earlier.unaccepted)
        ]
        finding = assess_changes(before, told, self._context) if told else None
        if finding and is_new_break(finding.facts.evidence.proof, cases):
            told = []
        elif finding:
            yield Unfiled(finding, _no_samples(told), Unsent.FLAPPING, ())
        if others := [past for past in seen if past not in told]:
            item = self.assess(before, last_seen, others)
            if flapping := flips.flapping([past.change for past in others]):
                item = replace(item, seen=_no_samples(others))
                if not item.unposted and flips.flapping(item.finding.facts.changes):
                    facts = replace(item.finding.facts, flapping=flapping)
                    finding = replace(item.finding, key=KEY_PREFIX + item.finding.key, facts=facts)
                    item = replace(item, finding=finding)
            yield item

    def assess(self, before: Graph, last_seen: Catalog, seen: Sequence[PastChange]) -> Unfiled:
        """Makes the finding of one asset's steps, with the net change from the last accepted state."""
        steps, after = [past.change for past in seen], self.after.catalog
        urn, earlier = steps[0].urn, self.earlier(steps[0].urn)
        pair = Pair(last_seen, after, next(filter(last_seen.members, after.twins(urn)), urn), urn)
        compared = earlier.compared_with(steps)
        with self.database.read() as connection:
            baselines = stored.baselines(connection, compared) if compared else {}
        net = net_change(pair, steps, compared, baselines)
        news = earlier.news(net, steps)
        # A revert can itself break a model, if that has come to read what was added.
        told, replaced = set(news), set(net.replaced)
        breaking = [past for past in seen if past.change.kind.breaks and past.change not in told]
        if breaking and assess_changes(before, breaking, self._context).severity is Severity.CRITICAL:
            news += [past.change for past in breaking]
        shown = news or net.changes or steps
        oldest = next((sql for change in shown if (sql := baselines.get(change.baseline))), ())
        finding = assess_changes(before, restated_rows(shown, seen), self._context, oldest)
        # What a column fed before an earlier deploy took it away is known only to that deploy's finding.
        lost = {case.id: case for c, case in earlier.unaccepted if c.kind.breaks and c in replaced}
        for case in lost.values():
            carried = replace(finding, facts=replace(finding.facts, impact=case.facts.impact))
            if again := reassess_changes(carried, finding.facts.changes, seen, self._context):
                finding = min(again, finding, key=lambda one: one.severity.rank)
        facts = replace(finding.facts, replaces=tuple(net.replaced), reverts=tuple(net.reverted))
        unposted = why_unposted(finding, after) if news else Unsent.REPAIR
        if all(step.kind is Kind.SERVING_CHANGED for step in steps):
            unposted = self._told_by_recall(urn) or unposted
        if not (unposted or net.replaced) and follows_renames(pair, steps, self._swept_changes):
            unposted = Unsent.FOLLOWS_RENAME
        if not (unposted or net.replaced) and is_told_from_git(finding, self._cases(urn)):
            unposted = Unsent.TOLD_FROM_GIT
        old_sql = tuple(last_seen.sql(pair.earlier)) if any(step.baseline for step in steps) else ()
        return Unfiled(
            replace(finding, facts=facts), tuple(seen), unposted, earlier.repairs(net, seen), old_sql
        )

    def _swept_changes(self, node: str) -> list[Change]:
        return [past.change for past in self.swept.get(node, ())]

    def _is_relied_on(self, table: str) -> bool:
        return table in self._context.reliance

    def earlier(self, urn: str) -> Earlier:
        cases = [case for case in self._cases(urn) if not is_flapping(case)]
        since = self.now - timedelta(days=self.context_loader.evidence.waiting_days)
        return Earlier.among(cases, self._blamed, since)

    def _cases(self, urn: str) -> list[Case[ChangeFacts]]:
        if urn not in self._loaded:
            self._loaded[urn] = self.database.query(stored.on_asset, [urn, *self.after.catalog.twins(urn)])
        return self._loaded[urn]

    @cached_property
    def swept(self) -> dict[str, list[PastChange]]:
        """Maps each node to the changes to it that a sweep or the clone has shown, oldest first."""
        by_node = defaultdict(list)
        for past in self._context.precedent.changes:
            if past.deploy.startswith("sweep"):
                by_node[self.after.catalog.node(past.change.urn)].append(past)
        return by_node

    @cached_property
    def _context(self) -> AssessmentContext:
        return self.database.query(self.context_loader.load, self.names, self.now)

    @cached_property
    def _blamed(self) -> set[int | None]:
        return {past.finding_id for past in self._context.precedent.changes if past.incident_at}

    def _told_by_recall(self, model: str) -> str:
        """Says how a recall accounts for a model that starts or stops serving, if one does."""
        if model in self._redeployed:
            return Unsent.RECALLED_MODEL
        was, now = (
            {
                deployment_urn(side, unit)
                for unit in side.downstreams(model, AssetType.DEPLOYMENT)
                if serving(side, unit).serving
            }
            for side in (self.before.catalog, self.after.catalog)
        )
        return Unsent.BY_RECALL if was != now and was ^ now <= self._touched_by_recall else ""

    @cached_property
    def _redeployed(self) -> set[str]:
        return {each.model for each in unheld(self.after.catalog, self.database.query(holds.load))}

    @cached_property
    def _touched_by_recall(self) -> set[str]:
        return self.database.query(holds.touched_since, self.before.swept_at or self.now)


def _no_samples(seen: Sequence[PastChange]) -> tuple[PastChange, ...]:
    """Keeps flips out of the precedent, in which a harmless one twice a day would outweigh all else."""
    return tuple(replace(past, is_sample=False) for past in seen)

"""Explains a metric's move: by reverting its suspects, or else by the slice that holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from analysis.catalog.catalog import Catalog
from analysis.changes import Kind
from analysis.incidents.suspects import Suspect
from analysis.measuring import (
    Cell,
    MetricMove,
    NotMeasuredError,
    Proof,
    Revert,
    Slicing,
    Standing,
    WarehouseError,
)
from analysis.measuring.edits import SqlEdit
from analysis.measuring.metric_effects import closed_periods, within_reach
from analysis.measuring.project import Project
from analysis.measuring.rating import is_in_sql
from analysis.measuring.replay import TODAY
from analysis.measuring.reverts import Prover
from analysis.measuring.runs import Runs, Values, agree
from analysis.measuring.sensitive import Sensitive
from analysis.measuring.slices import find_slices
from analysis.measuring.undoing import Undoing
from analysis.measuring.verdicts import is_explained
from analysis.measuring.warehouse import MetricQuery, Warehouse
from analysis.wording import count


@dataclass
class Explainer:
    catalog: Catalog
    warehouse: Warehouse
    sensitive: Sensitive
    metric: MetricQuery
    suspects: Sequence[Suspect]  # Likeliest first.
    deploys: Mapping[int, str]  # Of each suspect's change, by its id.
    history: Sequence[SqlEdit]  # Oldest first.
    max_suspects: int  # Models.

    def explain(self, move: MetricMove, looks_for_slices: bool = True) -> tuple[Proof, Values]:
        """Returns the proof, and the metric as it is with the cause reverted."""
        if not self.metric.sql:
            return Proof(reason="the metric is not defined by SQL"), {}
        try:
            _ = self.warehouse.defaults
        except NotMeasuredError as error:  # Otherwise each suspect would wait for it in turn.
            return Proof(reason=str(error), can_retry=True), {}
        edits, unknown = self._sorted_out
        others = [
            self.catalog.name(suspect.change.urn) for suspect in self.suspects if suspect.change_id in unknown
        ]
        outcome = Prover(self._runs, self.metric, move, self.history).prove(self._distinct, others)
        reverts = {number: outcome.reverts[edit] for number, edit in edits.items()} | unknown
        proof = Proof(tuple(reverts.items()), outcome.jointly, can_retry=outcome.can_retry)
        if looks_for_slices and not is_explained(proof):
            try:
                slicing = find_slices(
                    self.warehouse, self._runs.project.tables, self.sensitive, self.metric, move
                )
                proof = replace(proof, slicing=slicing)
            except NotMeasuredError as error:
                can_retry = proof.can_retry or isinstance(error, WarehouseError)
                proof = replace(proof, slicing=Slicing(reason=str(error)), can_retry=can_retry)
        return proof, outcome.values

    def restated(self, now: datetime) -> MetricMove:
        """Returns how the metric differs from what the earlier SQL gives, where no earlier reading was kept.

        If it does not differ, that is all its closed periods, each as expected. Raises NotMeasuredError.
        """
        undoing = Undoing(self._runs, self.metric, self.history)
        undone, stored = undoing.all_of(self._distinct), self._runs.stored(self.metric)
        earlier = self._runs.metric(self.metric, undoing.replay(undone), undoing.state(undone))
        replay = undoing.replay(undone)
        if replay.incremental(self._runs.replayed(self.metric, replay, TODAY)):
            stored = within_reach(stored, earlier)
        closed, _ = closed_periods(self.metric, [stored, earlier], now)
        if moved := [period for period in closed if not agree(stored, earlier, period)]:
            return MetricMove(tuple(Cell(*p, stored.get(p, 0), earlier.get(p, 0)) for p in moved))
        return MetricMove(tuple(Cell(*p, stored.get(p, 0), stored.get(p, 0)) for p in closed))

    @cached_property
    def _runs(self) -> Runs:
        return Runs(Project(self.catalog, self.warehouse, self.history))

    @property
    def _distinct(self) -> list[SqlEdit]:
        return list(dict.fromkeys(self._sorted_out[0].values()))

    @cached_property
    def _sorted_out(self) -> tuple[dict[int, SqlEdit], dict[int, Revert]]:
        """Finds each suspect's edit, or why it is not reverted."""
        by_place = {(self.catalog.node(e.urn), e.deploy): e for e in self.history if e.before}
        edits, unknown, models = {}, {}, set[str]()
        for suspect in self.suspects:
            number, node = suspect.change_id or 0, self.catalog.node(suspect.change.urn)
            deploy = self.deploys.get(number, "")
            edit = by_place.get((node, deploy)) if is_in_sql(suspect.change) else None
            if edit is None and suspect.change.kind is Kind.COLUMN_REWIRED:  # As by a reorder under its `*`.
                above = [
                    by_place[up, deploy] for up in self.catalog.upstreams(node) if (up, deploy) in by_place
                ]
                edit = above[0] if len(above) == 1 else None
            if edit is None:
                reason = "its earlier SQL was not kept" if suspect.change.baseline else "it is no edit to SQL"
                unknown[number] = Revert(Standing.UNKNOWN, reason=reason)
            elif node not in models and len(models) >= self.max_suspects:
                reason = f"only the likeliest {count(self.max_suspects, 'model')} are reverted"
                unknown[number] = Revert(Standing.UNKNOWN, reason=reason)
            else:
                models.add(node)
                edits[number] = edit
        return edits, unknown

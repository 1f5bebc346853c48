"""Decides which metrics share a card: those that moved at one time, and have a table upstream in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.metrics.facts import EpisodeFacts

_SLACK = timedelta(hours=1)

Bucket = tuple[datetime, datetime]


@dataclass
class RelatedMetrics:
    """The findings of one card. All of them are downstream of each of `tables`."""

    tables: frozenset[str]
    posted: list[Case[EpisodeFacts]] = field(default_factory=list)
    new: list[Case[EpisodeFacts]] = field(default_factory=list)
    _buckets: set[Bucket] = field(default_factory=set)
    _series: set[str] = field(default_factory=set)

    def include(self, facts: EpisodeFacts, tables: frozenset[str]) -> None:
        self.tables &= tables
        self._buckets.add(_bucket(facts))
        self._series.update(move.metric.name for move in facts.moves)

    def takes(self, facts: EpisodeFacts, tables: frozenset[str]) -> bool:
        """Whether it belongs on this card. A series' next episode never does, since that must notify."""
        return (
            not self.tables.isdisjoint(tables)
            and (facts.ended_at is not None or not self._is_over())
            and all(_coincide(_bucket(facts), bucket) for bucket in self._buckets)
            and self._series.isdisjoint(move.metric.name for move in facts.moves)
        )

    def _is_over(self) -> bool:
        """Whether it is posted and all on it has ended, so that nobody would look at it again."""
        return bool(self.posted) and all(case.facts.ended_at for case in self.posted)


def related_metrics(
    posted: Sequence[Case[EpisodeFacts]], new: Sequence[Case[EpisodeFacts]], catalog: Catalog
) -> list[RelatedMetrics]:
    """Puts each new finding on a posted card that still awaits an answer, or with other new ones."""

    @cache
    def upstream(urn: str) -> frozenset[str]:
        node = catalog.node(urn)
        above = catalog.ancestors(node, lambda _: True)
        return frozenset({node, *(other for other in above if urns.entity_type(other) == AssetType.DATASET)})

    def tables(facts: EpisodeFacts) -> frozenset[str]:
        return upstream(facts.asset.urn) if facts.asset.urn else frozenset({facts.asset.name})

    by_bundle: dict[int | None, RelatedMetrics] = {}
    for case in (case for case in posted if case.state is not State.WITHDRAWN):
        card = by_bundle.setdefault(case.bundle, RelatedMetrics(tables(case.facts)))
        card.posted.append(case)
        card.include(case.facts, tables(case.facts))
    cards = [card for card in by_bundle.values() if any(map(_awaits_answer, card.posted))]
    for case in new:
        sources = tables(case.facts)
        found = next((card for card in cards if card.takes(case.facts, sources)), None)
        if found is None:
            cards.append(found := RelatedMetrics(sources))
        found.new.append(case)
        found.include(case.facts, sources)
    return [card for card in cards if card.new]


def _awaits_answer(case: Case[EpisodeFacts]) -> bool:
    return case.state is State.OPEN and not case.snooze


def _bucket(facts: EpisodeFacts) -> Bucket:
    """Returns the period of the first reading that was unusual."""
    return facts.window.moved_at - facts.metric.step, facts.window.moved_at


def _coincide(one: Bucket, other: Bucket) -> bool:
    """Whether the middle of the shorter period lies in the longer one, give or take an hour."""
    (start, end), (earliest, latest) = sorted((one, other), key=lambda bucket: bucket[1] - bucket[0])
    return earliest - _SLACK <= start + (end - start) / 2 <= latest + _SLACK

"""Decides which metrics share a card: those that moved at one time, and have a table upstream in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.findings import State
from analysis.findings.finding import Case
from analysis.metrics.facts import EpisodeFacts
from analysis.restatements.facts import RestatementFacts

_SLACK = timedelta(hours=1)

Bucket = tuple[datetime, datetime]
MetricFacts = EpisodeFacts | RestatementFacts


@dataclass
class RelatedMetrics:
    """The findings of one card. All of them are downstream of each of `tables`."""

    tables: frozenset[str]
    posted: list[Case[Any]] = field(default_factory=list)
    new: list[Case[Any]] = field(default_factory=list)
    _buckets: set[Bucket] = field(default_factory=set)
    _series: set[str] = field(default_factory=set)

    def include(self, facts: MetricFacts, tables: frozenset[str]) -> None:
        self.tables &= tables
        self._buckets.add(_bucket(facts))
        self._series.update(_series(facts))

    def takes(self, facts: MetricFacts, tables: frozenset[str]) -> bool:
        """Whether it belongs on this card. A series' next episode never does, since that must notify."""
        return (
            not self.tables.isdisjoint(tables)
            and (_has_ended(facts) or not self._is_over())
            and all(_coincide(_bucket(facts), bucket) for bucket in self._buckets)
            and self._series.isdisjoint(_series(facts))
        )

    def _is_over(self) -> bool:
        """Whether it is posted and all on it has ended, so that nobody would look at it again."""
        return bool(self.posted) and all(_has_ended(case.facts) for case in self.posted)


def related_metrics(
    posted: Sequence[Case[Any]], new: Sequence[Case[Any]], catalog: Catalog
) -> list[RelatedMetrics]:
    """Puts each new finding on a posted card that still awaits an answer, or with other new ones."""

    @cache
    def upstream(urn: str) -> frozenset[str]:
        node = catalog.node(urn)
        above = catalog.ancestors(node, lambda _: True)
        return frozenset({node, *(other for other in above if urns.entity_type(other) == AssetType.DATASET)})

    def tables(facts: MetricFacts) -> frozenset[str]:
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


def _awaits_answer(case: Case[Any]) -> bool:
    return case.state is State.OPEN and not case.snooze


def _series(facts: MetricFacts) -> list[str]:
    return [move.metric.name for move in facts.moves] if isinstance(facts, EpisodeFacts) else [facts.metric]


def _has_ended(facts: MetricFacts) -> bool:
    return bool(facts.ended_at if isinstance(facts, EpisodeFacts) else facts.repaired_at)


def _bucket(facts: MetricFacts) -> Bucket:
    """Returns the period of the first reading that was unusual, or the hours in which a restatement came."""
    if isinstance(facts, RestatementFacts):
        return facts.seen_at - 2 * _SLACK, facts.seen_at
    return facts.window.moved_at - facts.metric.step, facts.window.moved_at


def _coincide(one: Bucket, other: Bucket) -> bool:
    """Whether the middle of the shorter period lies in the longer one, give or take an hour."""
    (start, end), (earliest, latest) = sorted((one, other), key=lambda bucket: bucket[1] - bucket[0])
    return earliest - _SLACK <= start + (end - start) / 2 <= latest + _SLACK

"""Answers a question that names several assets: whether one reaches another, or what each reaches."""

from collections.abc import Sequence

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.errors import HeadwaterError
from analysis.graph.connection import Connection
from analysis.graph.metric_connection import MetricConnection
from analysis.graph.names import Target
from analysis.questions import Ask, Intent
from blocks import impact
from blocks.answers import connections as answers
from blocks.answers import reach as reach_answers
from blocks.answers.prompts import Choice
from blocks.kit import Json
from bot.handlers import cards
from bot.request import Request, urn_of
from queries.connections import ConnectionsQuery, MetricPathQuery
from queries.query import PrivateError
from queries.reach import Downstream, ReachQuery
from queries.subjects import with_measured

_MOST_TARGETS = 20
_MOST_LETTERS = 900  # A button that asks again must hold them all.


def connect(request: Request) -> Json:
    """With one name, the other side is the subject of the card in whose thread it is asked."""
    thread, records = request.thread, request.records
    named = [list(side) for side in request.ask.sides]
    is_alone = len(named) == 1
    if thread and is_alone and (gone := cards.removal(thread)):
        # What is gone has no paths now, so its finding says what it reached.
        return reach_answers.removal_answer(gone.screened(records.viewer), request.links)
    metrics = [[metric for name in side if (metric := _metric(request, name))] for side in named]
    sides = [_targets(request, [name for name in side if not _metric(request, name)]) for side in named]
    if thread and is_alone:
        sides.insert(0, _of_card(request))
        metrics.insert(0, [*filter(None, [records.metric_among([cards.subject_of(thread)])])])
    if not (every := _within_limit([target for side in sides for target in side])):
        raise HeadwaterError("Name a table or a column too, as in: does orders.amount reach this?")
    found: list[Connection | MetricConnection] = [*ConnectionsQuery(sides).answer(request.context)]
    for beside, of_side in zip(sides, metrics, strict=True):
        others = [target for target in every if target not in beside]
        found += _to_metrics(request, others or beside, of_side) if of_side else ()
    if not found:
        return each(request, every)
    found.sort(key=lambda one: (not one.path, bool(one.doubt), not one.blind_spots))
    ends = [one.end for one in found if not one.path and isinstance(one.end, Target)]
    sources = dict.fromkeys([*(one.source for one in found), *ends])
    totals = [_totals(request, one) for one in sources if one.is_data]
    return answers.between(request.context.catalog, found, totals, request.links, request.provenance)


def each(request: Request, targets: Sequence[Target] = ()) -> Json:
    """Gives the totals of what each of several names reaches."""
    every = targets or _within_limit(_targets(request, [name for side in request.ask.sides for name in side]))
    spelled = [target.label(request.context.catalog) for target in every]
    totals = [_totals(request, target) for target in every]
    return answers.each(spelled, totals, request.provenance)


def downstream(request: Request, source: Target) -> Downstream:
    records = request.records
    query = ReachQuery(source, records.context_loader.metrics, records.viewer.may_see_metric)
    return query.answer(request.context)


def _metric(request: Request, name: str) -> str:
    return request.records.metric_among([name])


def _targets(request: Request, typed: Sequence[str]) -> list[Target]:
    """Returns all that the names fit, or raises a reply if one fits nothing."""
    names, found = request.context.names, list[Target]()
    if sum(len(name) + 4 for side in request.ask.sides for name in side) > _MOST_LETTERS:
        raise HeadwaterError("That is too many names for one question. Name fewer.")
    for name in typed:
        lookup = names.with_namesakes(name, names.find(name))
        found += lookup.matches or [request.one_of(name, lookup)]
    return list(dict.fromkeys(found))


def _within_limit(targets: Sequence[Target]) -> list[Target]:
    if len(every := list(dict.fromkeys(targets))) > _MOST_TARGETS:
        raise HeadwaterError(
            f"Those names fit {len(every):,} assets and columns, and I compare at most {_MOST_TARGETS}. "
            "Name fewer, as table.column."
        )
    return every


def _of_card(request: Request) -> list[Target]:
    """An edit may change rows too, so "this" is its whole table. A model's card is also about its columns."""
    thread, meant = request.thread, request.ask.note
    if not thread:
        return []
    is_table = urns.entity_type(thread.facts.subject.urn) == AssetType.DATASET
    wanted = [True] if meant == "column" else [False] if is_table or meant == "asset" else [False, True]
    return [one for columns in wanted for one in cards.targets(request.context.names, thread, columns)]


def _to_metrics(
    request: Request, sources: Sequence[Target], metrics: Sequence[str]
) -> list[MetricConnection]:
    if not all(map(request.records.viewer.may_see_metric, metrics)):
        raise PrivateError
    records = request.records
    declared = with_measured(records.context_loader.metrics, records.viewer.privacy.metric_assets)
    return MetricPathQuery(sources, [one for one in declared if one.name in metrics]).answer(request.context)


def _totals(request: Request, source: Target) -> Choice:
    found = downstream(request, source)
    totals = impact.in_all(found.impact(kept=1), found.metrics.total)
    label = f"In all, {source.label(request.context.catalog)} reaches {totals}."
    return Choice(label, Ask(Intent.REACH, (urn_of(source),)))

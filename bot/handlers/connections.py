"""Answers a question about reach that names several assets, or one beside the subject of its card."""

from collections.abc import Callable, Sequence

from analysis.errors import HeadwaterError
from analysis.graph.names import Target
from analysis.questions import Ask, Intent
from analysis.wording import count
from blocks import impact
from blocks.answers import connections as answers
from blocks.answers.prompts import Choice
from blocks.kit import Json
from bot.parser import mentions
from bot.parser.mentions import Mention
from bot.request import Request, urn_of
from queries.connections import ConnectionsQuery
from queries.reach import ReachQuery

_MOST_TARGETS = 20


def several(request: Request, of_card: Callable[[], Sequence[Target]]) -> Json | None:
    """Returns None for a question about one asset. `of_card` gives what "this" means in its thread."""
    names, text = request.context.names, request.question.text
    named = mentions.sides(text, names, lambda name: bool(request.records.metric_among([name])))
    sides = [_targets(side) for side in named]
    if len(named) == 1 and request.thread and mentions.points_at_card(text):
        subject = of_card()
        if {one.urn for one in subject}.isdisjoint(one.urn for one in sides[0]):
            sides = [list(subject), *sides] if subject else sides
    mentioned = [one for side in named for one in side]
    if len(sides) < 2 and len(mentioned) < 2:
        return None
    for one in (one for one in mentioned if not one.targets):
        request.one_of(one.typed, names.find(one.typed))  # It raises a reply that says what is near.
    every = list(dict.fromkeys(target for side in sides for target in side))
    if len(every) > _MOST_TARGETS:
        raise HeadwaterError(
            f"Those names fit {len(every):,} assets and columns, and I compare at most {_MOST_TARGETS}. "
            "Name fewer, as table.column."
        )
    catalog = request.context.catalog
    if found := ConnectionsQuery(sides).answer(request.context):
        sources = [_totals(request, source) for source in dict.fromkeys(one.source for one in found)]
        return answers.between(catalog, found, sources, request.links, request.provenance)
    if len(every) < 2:
        return None
    spelled = [answers.spelled(catalog, target) for target in every]
    return answers.each(spelled, [_totals(request, target) for target in every], request.provenance)


def _targets(side: Sequence[Mention]) -> list[Target]:
    return list(dict.fromkeys(target for one in side for target in one.targets))


def _totals(request: Request, source: Target) -> Choice:
    context, records = request.context, request.records
    found = ReachQuery(source, records.context_loader.metrics, records.viewer.may_see_metric).answer(context)
    reached = found.impact(kept=1)
    totals = impact.totals(reached.groups, found.metrics.total) or "nothing that the catalog records"
    blind = f", with {count(reached.blind_total, 'blind spot')}" * bool(reached.blind_total)
    label = f"In all, {answers.spelled(context.catalog, source)} reaches {totals}{blind}."
    return Choice(label, Ask(Intent.REACH, (urn_of(source),)))

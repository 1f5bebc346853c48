"""Answers a question about reach that names several assets, or one beside the subject of its card."""

from collections.abc import Sequence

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


def named_in(request: Request) -> list[list[Mention]]:
    """Returns the sides of the question, or raises a reply if a name that matters is not in the catalog."""
    names = request.context.names
    sides = mentions.sides(request.question.text, names)
    known = [one for side in sides for one in side if one.targets]
    for side in sides if known else ():
        unknown = (one for one in side if not (one.targets or request.records.metric_among([one.typed])))
        for one in unknown:
            is_in_list = not one.is_plain and any(other.targets for other in side)
            # Were it passed over, a model would be taken for the source, and be said to reach nothing.
            is_needed = not any(other.is_data for other in known) and not request.thread
            if is_in_list or is_needed:
                request.one_of(one.typed, names.find(one.typed))
    return [kept for side in sides if (kept := [one for one in side if one.targets])]


def several(
    request: Request, named: Sequence[Sequence[Mention]], of_card: Sequence[Target]
) -> Json | Target | None:
    """Returns the answer, or the one target that was meant, or None if there is nothing to compare."""
    sides = [side for side in (list(of_card), *map(_targets, named)) if side]
    mentioned = [one for side in named for one in side]
    if len(mentioned) + bool(of_card) < 2:
        return None
    sure = list(dict.fromkeys([*of_card, *_targets([one for one in mentioned if not one.is_plain])]))
    every = list(dict.fromkeys(target for side in sides for target in side))
    if len(every) > _MOST_TARGETS:
        if len(sure) == 1 and sure[0].is_data:
            return sure[0]
        raise HeadwaterError(
            f"Those names fit {len(every):,} assets and columns, and I compare at most {_MOST_TARGETS}. "
            "Name fewer, as table.column."
        )
    found = ConnectionsQuery(sides).answer(request.context)
    has_path = any(one.path for one in found)
    # That an everyday word's namesake is not reached is no answer to "what reports break if I drop this?"
    if not (has_path or of_card) and found and len(sure) == 1 and sure[0].is_data:
        return sure[0]
    found = [one for one in found if one.path or not has_path or {one.source, one.end} <= {*sure}]
    catalog = request.context.catalog
    if found:
        ends = [one.end for one in found if not one.path and one.end.is_data]
        sources = dict.fromkeys([*(one.source for one in found), *ends])
        totals = [_totals(request, one) for one in sources if one.is_data]
        return answers.between(catalog, found, totals, request.links, request.provenance)
    if len(every) < 2 or of_card:
        return None
    spelled = [target.label(catalog) for target in every]
    return answers.each(spelled, [_totals(request, target) for target in every], request.provenance)


def _targets(side: Sequence[Mention]) -> list[Target]:
    return list(dict.fromkeys(target for one in side for target in one.targets))


def _totals(request: Request, source: Target) -> Choice:
    context, records = request.context, request.records
    found = ReachQuery(source, records.context_loader.metrics, records.viewer.may_see_metric).answer(context)
    reached = found.impact(kept=1)
    totals = impact.totals(reached.groups, found.metrics.total) or "nothing that the catalog records"
    blind = f", with {count(reached.blind_total, 'blind spot')}" * bool(reached.blind_total)
    label = f"In all, {source.label(context.catalog)} reaches {totals}{blind}."
    return Choice(label, Ask(Intent.REACH, (urn_of(source),)))

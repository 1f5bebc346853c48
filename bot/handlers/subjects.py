"""Finds the asset, column or metric that a question is about."""

from dataclasses import replace

from analysis.errors import HeadwaterError
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Lookup, Target
from analysis.incidents.assess import metric_of
from blocks.answers.prompts import Choice
from bot.handlers import cards
from bot.request import Request, look_up
from queries.subjects import Subject, metric_called, with_measured


def subject_of(request: Request, example: str) -> Subject:
    """Returns what is named, or else the card's subject. Raises a reply if that is not one thing."""
    names, typed, thread = request.context.names, request.ask.names, request.thread
    viewer = request.records.viewer
    metrics = with_measured(request.records.context_loader.metrics, viewer.privacy.metric_assets)
    if not typed:
        return _of_card(request, metrics) or request.target(example)
    spelling, found = look_up(names, typed, thread.finding.subject if thread else "")
    if metric := metric_called(names, typed, metrics) or (not found.matches and metric_of(typed[0], metrics)):
        if viewer.may_see_metric(metric.name):
            return metric
        if not found.matches:
            raise HeadwaterError("That metric’s alerts are private, so only their channel’s members can ask.")
    return request.one_of(spelling, names.with_namesakes(spelling, found), near_metrics(request))


def near_metrics(request: Request) -> list[Choice]:
    """Offers the same question of each metric that has the typed name in its own."""
    ask, records = request.ask, request.records
    fitting = (name for name in records.metrics if ask.names and ask.names[-1].casefold() in name.casefold())
    shown = filter(records.viewer.may_see_metric, fitting)
    return [Choice(f"{name}\nmetric", replace(ask, names=(name,), sides=())) for name in shown]


def _of_card(request: Request, metrics: list[DeclaredMetric]) -> Subject | None:
    if not (thread := request.thread):
        return None
    if metric := metric_of(thread.facts.hints.series, metrics):
        return metric
    if request.ask.note == "column" and (columns := cards.targets(request.context.names, thread, True)):
        return request.one_of("this column", Lookup(columns))
    asset = thread.facts.subject
    if asset.urn in request.context.names.graph:
        return Target(asset.urn)
    return request.one_of(asset.name, Lookup()) if asset.urn else None

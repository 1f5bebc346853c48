"""Answers where an asset comes from, and who owns it."""

from dataclasses import replace

from analysis.errors import HeadwaterError
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Lookup, Target
from blocks.answers import owners as owner_answers
from blocks.answers import upstream as upstream_answers
from blocks.answers.prompts import Choice
from blocks.answers.source_picture import sources_png
from blocks.attachments import Attachment
from blocks.kit import Json
from bot.request import Request, look_up
from queries.owners import OwnersQuery
from queries.subjects import Subject, metric_called, with_measured
from queries.upstream import UpstreamQuery


def upstream(request: Request) -> Json | Attachment:
    context, subject = request.context, subject_of(request, "upstream orders.amount")
    catalog, found = context.catalog, UpstreamQuery(subject).answer(context)
    if isinstance(subject, Target):
        name, again = subject.label(catalog), request.about(subject)
    else:
        name, again = subject.name, replace(request.ask, names=(subject.name,))
    if request.question.export:
        picture = sources_png(catalog, subject, found)
        return Attachment.named(f"upstream-{name}", "png", f"Where {name[:150]} comes from", picture)
    return upstream_answers.answer(catalog, subject, found, request.links, request.provenance, again)


def owners(request: Request) -> Json:
    context, records, subject = request.context, request.records, subject_of(request, "owners orders")
    found = OwnersQuery(subject, records.context_loader.metrics, records.viewer.may_see_metric).answer(
        context
    )
    return owner_answers.answer(context.catalog, subject, found, request.links, request.provenance)


def subject_of(request: Request, example: str) -> Subject:
    """Returns the asset, column or metric that is named, or else the card's. Raises a reply if unsure."""
    names, typed, thread = request.context.names, request.ask.names, request.thread
    viewer = request.records.viewer
    metrics = with_measured(request.records.context_loader.metrics, viewer.privacy.metric_assets)
    if not typed:
        return _of_card(request, metrics) or request.target(example)
    spelling, found = look_up(names, typed, thread.finding.subject if thread else "")
    if metric := metric_called(names, typed, metrics):
        if viewer.may_see_metric(metric.name):
            return metric
        if not found.matches:
            raise HeadwaterError("That metric’s alerts are private, so only their channel’s members can ask.")
    near = [
        Choice(f"{metric.name}\nmetric", replace(request.ask, names=(metric.name,)))
        for metric in metrics
        if typed[-1].casefold() in metric.name.casefold() and viewer.may_see_metric(metric.name)
    ]
    return request.one_of(spelling, names.with_namesakes(spelling, found), near)


def _of_card(request: Request, metrics: list[DeclaredMetric]) -> Subject | None:
    if not (thread := request.thread):
        return None
    # The name of one of a metric's several series begins with the metric's.
    if fitting := [each for each in metrics if thread.facts.hints.series.startswith(each.name)]:
        return max(fitting, key=lambda each: len(each.name))
    asset = thread.facts.subject
    if asset.urn in request.context.names.graph:
        return Target(asset.urn)
    return request.one_of(asset.name, Lookup()) if asset.urn else None

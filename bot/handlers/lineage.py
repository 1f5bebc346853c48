"""Answers where an asset comes from, and who owns it."""

from dataclasses import replace

from analysis.graph.names import Target
from blocks.answers import owners as owner_answers
from blocks.answers import upstream as upstream_answers
from blocks.answers.source_picture import sources_png
from blocks.attachments import Attachment
from blocks.kit import Json
from bot.handlers.subjects import subject_of
from bot.request import Request
from queries.owners import OwnersQuery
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

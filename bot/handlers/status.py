"""Answers whether an asset can be trusted, how a metric is doing, and the four lists."""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.graph.names import Target
from analysis.questions import Ask, Intent
from analysis.status.listing import Topic
from blocks.answers import status as answers
from blocks.answers.prompts import Choice
from blocks.attachments import Attachment
from blocks.kit import Json
from bot.request import Request
from queries.lists import ListQuery
from queries.standing import WatchSettings
from queries.status import MetricStatusQuery, StatusQuery, metric_of

LISTS = {
    Intent.LEAKING: Topic.LEAKING,
    Intent.RESTRICTED: Topic.RESTRICTED,
    Intent.RECALLED: Topic.RECALLED,
    Intent.LATE: Topic.LATE,
}


@dataclass(frozen=True)
class Statuses:
    settings: Callable[[], WatchSettings]  # dbt's metrics come and go while the bot runs.

    def status(self, request: Request) -> Json | Attachment:
        names, context, thread = request.ask.names, request.context, request.thread
        metric = metric_of(context, thread) if thread and not names else request.records.metric_among(names)
        if metric:
            found = MetricStatusQuery(metric, self.settings()).answer(context)
            if request.question.export and found.series:
                return answers.chart(found)
            return answers.metric(found, request.links, request.provenance)
        near = [
            Choice(f"{name}\nmetric", Ask(Intent.STATUS, (name,)))
            for name in request.records.metrics
            if names and names[-1].casefold() in name.casefold()
        ]
        target = _of_card(request) or request.target("status orders", _subject(request), near)
        status = StatusQuery(target, self.settings()).answer(context)
        return answers.asset(status, request.links, request.provenance)

    def listing(self, request: Request) -> Json:
        topic = LISTS[request.ask.intent]
        target = (
            request.target(f"{topic} churn", _subject(request)) if request.ask.names else _of_card(request)
        )
        found = ListQuery(topic, target, self.settings()).answer(request.context)
        return answers.listing(found, request.links, request.provenance)


def _subject(request: Request) -> str:
    return request.thread.finding.subject if request.thread else ""


def _of_card(request: Request) -> Target | None:
    """Returns what "this" means in a card's thread, if the question names nothing."""
    urn = _subject(request)
    return Target(urn) if not request.ask.names and urn in request.context.names.graph else None

"""Answers whether an asset can be trusted, how a metric is doing, the four lists, and an overview."""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from analysis.questions import Intent
from analysis.status.listing import Topic
from blocks.answers import help as examples
from blocks.answers import profile
from blocks.answers import status as answers
from blocks.attachments import Attachment
from blocks.kit import Json
from bot.handlers.subjects import subject_of
from bot.request import Request, urn_of
from queries.lists import ListQuery
from queries.profile import ProfileQuery
from queries.standing import WatchSettings
from queries.status import MetricStatusQuery, StatusQuery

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
        context, subject = request.context, subject_of(request, "status orders")
        if isinstance(subject, Target):
            status = StatusQuery(subject, self.settings()).answer(context)
            return answers.asset(status, request.links, request.provenance)
        found = MetricStatusQuery(subject.name, self.settings()).answer(context)
        if request.question.export and found.series:
            return answers.chart(found)
        return answers.metric(found, request.links, request.provenance)

    def listing(self, request: Request) -> Json | Attachment:
        topic = LISTS[request.ask.intent]
        subject = subject_of(request, f"{topic} churn") if request.ask.names else None
        if isinstance(subject, DeclaredMetric):
            return self.status(request)  # It covers a metric's own readings and all that feeds it.
        found = ListQuery(topic, subject, self.settings()).answer(request.context)
        return answers.listing(found, request.links, request.provenance)

    def profile(self, request: Request) -> Json:
        subject = subject_of(request, "overview orders")
        found = ProfileQuery(subject, self.settings()).answer(request.context)
        again = urn_of(subject) if isinstance(subject, Target) else subject.name
        is_guess = request.ask.intent is Intent.UNKNOWN
        return profile.answer(found, again, is_guess, request.links, request.provenance)

    def missed(self, request: Request) -> Json:
        """Answers a question that was not understood with an overview of what it names, or with examples."""
        if request.ask.names:
            return self.profile(request)
        return examples.missed(request.command, request.question.text)

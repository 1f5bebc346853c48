"""Answers why, risk, history and audit, takes a report of an incident, and gives help."""

from dataclasses import replace

from analysis.catalog.assets import Ref
from analysis.errors import HeadwaterError
from analysis.findings.concerns import Concern, stands
from analysis.findings.finding import of_kind
from analysis.graph.names import Target
from analysis.leakage.declared import LeakageOptions
from analysis.metrics.facts import EpisodeFacts
from analysis.questions import Intent
from analysis.restatements.facts import RestatementFacts
from blocks.answers import help as examples
from blocks.answers import records
from blocks.attachments import Attachment
from blocks.cards import leakage
from blocks.kit import Json
from bot.handlers.subjects import near_metrics, subject_of
from bot.request import Request
from queries.leakage import AuditQuery
from queries.proposals import ReportIncident
from queries.records import ConcernsQuery, HistoryQuery, MetricHistoryQuery, RiskQuery
from queries.restatements import WhyRestatedQuery, why_of_metric
from queries.subjects import Subject
from queries.why import WhyQuery


def why(request: Request) -> Json:
    names, context, thread = request.ask.names, request.context, request.thread
    query = why_of_metric(context, names)
    if not names and thread and (episodes := of_kind([thread], EpisodeFacts)):
        query = WhyQuery(episodes[0])
    elif not names and thread and (restated := of_kind([thread], RestatementFacts)):
        query = WhyRestatedQuery(restated[0])
    elif not names and thread and thread.finding.subject in context.names.graph:
        query = WhyQuery(Target(thread.finding.subject))
    query = query or WhyQuery(request.target("why churn", also=near_metrics(request)))
    found = query.answer(context)
    if (
        thread
        and not names
        and not (found.suspects or found.concerns or thread.facts.hints.series)
        and stands(thread)
    ):
        # With nothing upstream to blame, the card itself is the answer, and not "no suspect".
        own = Concern(thread.id, thread.severity, thread.state, thread.finding.title, thread.url)
        found = replace(found, concerns=(own,))
    return records.suspects(found, request.links, request.provenance)


def risk(request: Request) -> Json:
    return records.risk(RiskQuery().answer(request.context), request.links, request.provenance)


def history(request: Request) -> Json:
    context, thread = request.context, request.thread
    if thread and thread.finding.subject and not (request.ask.names or thread.facts.hints.series):
        subject: Subject = Target(thread.finding.subject)  # It has a history even if it is gone.
    else:
        subject = subject_of(request, "history orders")
    if not isinstance(subject, Target):
        moments = MetricHistoryQuery(subject.name).answer(context)
        return records.history(Ref("", subject.name), moments, [], request.links, request.provenance)
    moments, doubts = HistoryQuery(subject.urn).answer(context), ConcernsQuery(subject.urn).answer(context)
    return records.history(
        context.catalog.ref(subject.urn), moments, doubts, request.links, request.provenance
    )


def audit(options: LeakageOptions, request: Request) -> Json | Attachment:
    found = AuditQuery(request.target("audit churn").urn, options, posts_card=True).answer(request.context)
    if request.question.export:
        return leakage.document(found)
    return leakage.answer(found, bool(request.ask.note), request.provenance)


def report(request: Request) -> Json:
    ask, context = request.ask, request.context
    if not ask.names:
        return records.how_to_report(request.command)
    query = ReportIncident(request.target(""), ask.day, ask.note, request.question.user)
    try:
        return records.reported(query.answer(context).is_new)
    except HeadwaterError as error:
        return records.how_to_report(request.command, f"{error} ")


def guidance(request: Request) -> Json:
    """Answers a call for help, and small talk."""
    if request.ask.intent is Intent.HELP:
        return examples.help_text(request.command, request.ask.note)
    return examples.greeting(request.command) if request.ask.intent is Intent.GREETING else examples.welcome()

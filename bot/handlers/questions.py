"""Answers why, risk, history and audit, takes a report of an incident, and gives help."""

from analysis.errors import HeadwaterError
from analysis.findings.finding import of_kind
from analysis.graph.names import Target
from analysis.leakage.declared import LeakageOptions
from analysis.metrics.facts import EpisodeFacts
from analysis.questions import Ask, Intent
from analysis.restatements.facts import RestatementFacts
from blocks.answers import help as examples
from blocks.answers import prompts, records
from blocks.answers.prompts import Choice
from blocks.attachments import Attachment
from blocks.cards import leakage
from blocks.kit import Json
from bot.request import Request, look_up, urn_of
from queries.leakage import AuditQuery
from queries.proposals import ReportIncident
from queries.records import ConcernsQuery, HistoryQuery, RiskQuery
from queries.restatements import WhyRestatedQuery, why_of_metric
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
    metrics = [name for name in request.records.metrics if names and names[-1].casefold() in name.casefold()]
    near = [Choice(f"{name}\nmetric", Ask(Intent.WHY, (name,))) for name in metrics]
    query = query or WhyQuery(request.target("why churn", also=near))
    return records.suspects(query.answer(context), request.links, request.provenance)


def risk(request: Request) -> Json:
    return records.risk(RiskQuery().answer(request.context), request.links, request.provenance)


def history(request: Request) -> Json:
    context, subject = request.context, request.thread.finding.subject if request.thread else ""
    urn = subject if subject and not request.ask.names else request.target("history orders", subject).urn
    moments = HistoryQuery(urn).answer(context)
    return records.history(
        context.catalog.ref(urn),
        moments,
        ConcernsQuery(urn).answer(context),
        request.links,
        request.provenance,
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
    """Answers a call for help, small talk, and a question that was not understood."""
    match request.ask.intent:
        case Intent.HELP:
            return examples.help_text(request.command, request.ask.note)
        case Intent.GREETING:
            return examples.greeting(request.command)
        case Intent.THANKS:
            return examples.welcome()
    if request.ask.names:
        names = request.load_context().names
        if len(found := look_up(names, request.ask.names)[1].matches) == 1:
            return prompts.which_question(names.spell(found[0]), urn_of(found[0]))
    return examples.missed(request.command, request.question.text)

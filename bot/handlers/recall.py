"""Drafts a recall's dates from the source's signals, and proposes the recall or its release."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from analysis.errors import HeadwaterError
from analysis.findings import redaction
from analysis.findings.finding import Case, of_kind
from analysis.graph.names import Target
from analysis.questions import Ask
from analysis.recall import Period, RecallOptions, Window, signals
from analysis.recall.facts import RecallFacts
from analysis.recall.periods import as_dates, parse_period, zone_named
from analysis.wording import shortened
from blocks import kit, refusals
from blocks.answers import recall_form
from blocks.answers.recall_form import Draft
from blocks.kit import Json
from bot.request import Request
from connectors.datahub.client import DataHub
from connectors.datahub.measures import assertion_runs
from ledger import findings
from queries.proposals import ProposeRecall, ProposeRelease

_BY_HAND = "set by the person who proposed it"


@dataclass(frozen=True)
class Recalls:
    datahub: Callable[[], DataHub]
    options: RecallOptions

    def recall(self, request: Request) -> Json:
        """Posts the recall's card, or with no dates shows the form or a button for it."""
        ask, context, in_modal = request.ask, request.context, request.question.reply_to.view_id
        show = recall_form.form if in_modal else recall_form.invitation
        typed, timezone = ask.names[0] if ask.names else "", self.options.timezone
        first, last = as_dates(ask.day, ask.last_day, context.now.astimezone(zone_named(timezone)).date())
        ask = replace(ask, day=first, last_day=last)
        if not typed:
            return show(Draft("", ask.day, ask.last_day))
        try:
            incident = request.clicked(typed)
            source = context.names.one(incident.finding.subject if incident else typed).urn
            proposed, remark = self._proposed(request, source, incident)
            if not ask.day:
                name = context.names.spell(Target(source))
                return show(recall_form.drafted(name, proposed, timezone, remark))
            window = self._window(parse_period(ask.day, ask.last_day or None, timezone), proposed, ask)
            proposal = ProposeRecall(source, window, request.question.user, self.options).answer(context)
        except HeadwaterError as error:
            if not in_modal:
                raise
            return recall_form.form(Draft(typed, ask.day, ask.last_day, remark=str(error)))
        if not proposal.is_new:
            return kit.notice("That recall has a card already.")
        return kit.notice(
            f"{proposal.case.finding.title}. I have posted it as a card. Nothing stops until it is approved."
        )

    def release(self, request: Request) -> Json:
        clicked = request.clicked(request.ask.names[0])
        if not (recalls := of_kind([clicked] if clicked else [], RecallFacts)):
            return refusals.out_of_date(None)
        if ProposeRelease(recalls[0], request.question.user, self.options).answer(request.context).is_new:
            return kit.notice(
                "I have posted the release as a card. The units stay held until it is approved."
            )
        return kit.notice("Its release is waiting for approval already.")

    def _proposed(self, request: Request, source: str, incident: Case | None) -> tuple[Window | None, str]:
        """Returns the window that the source's metrics and assertions suggest, and what could not be read."""
        catalog = request.context.catalog
        cases = request.records.database.query(findings.of_asset, catalog.twins(source))
        windows, remark = signals.of_cases(cases), ""
        try:
            windows += signals.of_assertions(assertion_runs(self.datahub(), catalog.assertions(source)))
        except HeadwaterError as error:
            remark = f"Its assertions could not be read. {error}"
        proposed = signals.propose(
            windows, next(iter(signals.of_cases([incident] if incident else [])), None)
        )
        return proposed and redaction.window(proposed, request.records.viewer.hidden(cases)), remark

    def _window(self, period: Period, proposed: Window | None, ask: Ask) -> Window:
        """Gives each end of the period its evidence, if the person left that end as proposed."""
        draft = recall_form.drafted("", proposed, self.options.timezone, "")
        start = proposed.start_evidence if proposed and draft.first == ask.day else _BY_HAND
        end = proposed.end_evidence if proposed and draft.last == ask.last_day else _BY_HAND
        return Window(
            period, f"{start} (reason given: {shortened(ask.note, 300)})" if ask.note else start, end
        )

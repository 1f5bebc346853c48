"""Questions, and the clicks on one finding's card. Each is committed before Slack is acknowledged."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from slack_bolt import Ack, App
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from analysis.findings import State
from analysis.findings.finding import Case, Decision
from analysis.findings.redaction import quotes_others
from analysis.questions import Ask, Intent
from blocks import forms, kit
from blocks.actions import OUTCOMES, Action, decode_ask
from blocks.answers import recall_form
from blocks.frame import Cards
from blocks.kit import Json
from bot.approvals import Approvals
from bot.intake import AFTER_ACK, Click, Intake, name_of, notice_of, submission
from bot.parser import as_typed, order
from bot.submissions import FieldError, recall_ask
from ledger import outbox
from ledger.inbox import Export, Question
from ledger.outbox import Address, Reply
from ledger.privacy import Privacy

_AT_ONE_CLICK = (State.APPROVED, State.RESOLVED)
_PATIENCE_SECONDS = 1.0


@dataclass(frozen=True)
class Listeners:
    intake: Intake
    approvals: Approvals
    privacy: Privacy
    cards: Cards
    command: str
    _pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(8))

    def register(self, app: App) -> None:
        buttons = {
            Action.DETAILS: self.open_details,
            Action.RETRY: self.retry,
            Action.MEASURE: self.measure,
            Action.ASK: self.choice,
            Action.ASK_MORE: self.ask_more,
            Action.RECALL: self.start_recall,
            Action.RELEASE: self.propose_release,
            **dict.fromkeys((Action.CSV, Action.PICTURE, Action.DOWNLOAD), self.export),
        }
        for action, outcome in OUTCOMES.items():
            if outcome in _AT_ONE_CLICK:
                buttons[action] = self.decide
            else:
                buttons[action] = self.open_form
                app.view(outcome)(self.submit)
        for action, handle in buttons.items():
            app.action(action)(self.intake.listener(handle))
        app.view(recall_form.CALLBACK)(self.submit_recall)
        app.command(self.command)(self.slash_command)
        app.event("app_mention")(self.message)
        app.event("message")(self.message)

    def decide(self, click: Click) -> None:
        action, name, now = Action(click.action_id), name_of(click.body["user"]), self.approvals.clock()
        with_unknown = action is Action.APPROVE_WITH_UNKNOWN
        decision = Decision(OUTCOMES[action], click.user_id, name, now, with_unknown=with_unknown)
        self.approvals.record(click.value, decision)

    def retry(self, click: Click) -> None:
        self.approvals.retry(click.user_id, click.value)

    def measure(self, click: Click) -> None:
        self.approvals.ask_to_measure(
            click.user_id, click.value, Address(response_url=click.body["response_url"])
        )

    def open_form(self, click: Click) -> None:
        outcome = OUTCOMES[Action(click.action_id)]
        case = self.approvals.open_case(click.user_id, click.value, outcome)
        self._open(click, case, lambda shown: forms.form(self.cards.of(shown), shown, outcome))

    def open_details(self, click: Click) -> None:
        self._open(click, self.approvals.look_up(click.value), self.cards.details)

    def submit(self, ack: Ack, body: Json, view: Json) -> None:
        with submission(ack):
            outcome, user = State(view["callback_id"]), body["user"]
            decision = Decision(outcome, user["id"], name_of(user), self.approvals.clock())
            self.approvals.record(view["private_metadata"], decision, view)
            ack()

    def slash_command(self, ack: Ack, command: Json, client: WebClient) -> None:
        text, to = as_typed(command.get("text", "")), Address(response_url=command["response_url"])
        if (ask := order(text)) and ask.intent is Intent.RECALL and not ask.day:
            # If the form cannot be opened now, the answer has a button for it.
            with suppress(SlackApiError):
                opened = client.views_open(trigger_id=command["trigger_id"], view=recall_form.waiting())
                to = Address(view_id=opened["view"]["id"])
        self.intake.ask(command["trigger_id"], Question(text, to, command["user_id"]))
        ack()

    def start_recall(self, click: Click) -> None:
        """Opens an empty form, to be filled in from the inbox, since a trigger lasts only three seconds."""
        modal = click.open(recall_form.waiting())
        self.intake.ask_by_click(click, Ask(Intent.RECALL, (click.value.strip(),)), modal)

    def submit_recall(self, ack: Ack, body: Json, view: Json) -> None:
        try:
            question = Question("", Address(view_id=view["id"]), body["user"]["id"], ask=recall_ask(view))
        except FieldError as error:
            ack(response_action="errors", errors=error.errors)
        else:
            self.intake.ask(body["trigger_id"], question, AFTER_ACK)
            ack(response_action="update", view=recall_form.waiting())

    def propose_release(self, click: Click) -> None:
        self.intake.ask_by_click(click, Ask(Intent.RELEASE, (click.value,)))

    def choice(self, click: Click) -> None:
        # The answer replaces the clicked message, so the whole channel reads it unless that was private.
        to = replace(_thread_of(click), response_url=click.body["response_url"], replace=True)
        self._ask_value(click, to)

    def ask_more(self, click: Click) -> None:
        to = _thread_of(click)
        self._ask_value(click, to if to.channel else Address(response_url=click.body["response_url"]))

    def export(self, click: Click) -> None:
        body = click.body
        # A file cannot be private within a channel, and the bot may not even be a member of this one.
        if body["container"].get("is_ephemeral"):
            to = Address(user=click.user_id)
        else:
            to = Address(body["channel"]["id"], body["message"].get("thread_ts") or body["message"]["ts"])
        self._ask_value(click, Address(response_url=body["response_url"]), Export(click.action_id, to))

    def message(self, event: Json) -> None:
        """Queues a mention, whose answer opens a thread, or a direct message, whose answer does not."""
        thread_ts = event.get("thread_ts") or (event["ts"] if event["type"] == "app_mention" else None)
        text, to = as_typed(event.get("text", "")), Address(event["channel"], thread_ts)
        # A message's channel and ts cover both a redelivery and an edit, which comes with a new event id.
        self.intake.ask(f"{event['channel']}:{event['ts']}", Question(text, to, event["user"]))

    def _ask_value(self, click: Click, to: Address, export: Export | None = None) -> None:
        """Queues the question that is written in the button's value."""
        question = Question(click.value, to, click.user_id, export, ask=decode_ask(click.value))
        self.intake.ask(click.body["trigger_id"], question)

    def _open(self, click: Click, case: Case, draw: Callable[[Case], Json]) -> None:
        """Opens a finding's modal. If it is slow to learn what that may show, it is filled in afterwards."""
        if not quotes_others(case.finding.facts):
            click.open(draw(case))
            return
        shown = self._pool.submit(self.privacy.for_reader_of(case, click.user_id).card, case)
        if wait([shown], _PATIENCE_SECONDS).done:
            click.open(draw(shown.result()))
        else:
            modal = click.open(kit.modal("Headwater", lambda _: [kit.footnote("One moment…")]))
            shown.add_done_callback(partial(self._fill, modal, draw))

    def _fill(self, modal: Address, draw: Callable[[Case], Json], shown: Future[Case]) -> None:
        try:
            view = draw(shown.result())
        except Exception as error:
            view = forms.refusal(notice_of(error))
        with self.intake.database.write() as connection:
            outbox.reply(connection, Reply(modal, view), self.intake.clock())


def _thread_of(click: Click) -> Address:
    """Returns where the clicked message stands, or nowhere if only the person sees it."""
    if click.body["container"].get("is_ephemeral"):
        return Address()
    return Address(click.body["channel"]["id"], click.body["message"].get("thread_ts"))

"""Hands each item of the inbox to the handler of its intent, as whoever will read the answer may see it."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from analysis.catalog import urns
from analysis.errors import HeadwaterError
from analysis.questions import Ask, Intent
from blocks import actions, kit, refusals
from blocks.answers import prompts, recall_form, understood
from blocks.attachments import Attachment
from blocks.frame import Cards
from blocks.kit import Json
from blocks.links import Links
from bot.approvals import RequestRefusedError
from bot.bulk_decisions import BulkDecisions
from bot.handlers.cards import subject_of
from bot.intake import notice_of
from bot.interpreting import Interpreter
from bot.parser import parse
from bot.parser.directory import Directory
from bot.parser.follow_ups import Conversation
from bot.request import Handler, Request
from connectors.slack.channels import Channels
from connectors.slack.client import SHARED, SlackError
from ledger import conversations, inbox, outbox
from ledger.database import Database
from ledger.inbox import Question
from ledger.mirror import Mirror
from ledger.outbox import Address, File, Reply
from ledger.privacy import Privacy, Viewer
from queries.query import PrivateError, QueryContext, RecordAccess


@dataclass(frozen=True)
class QuestionRouter:
    database: Database
    handlers: Mapping[Intent, Handler]
    mirror: Mirror
    channels: Channels
    privacy: Privacy
    records: Callable[[Viewer], RecordAccess]
    cards: Cards
    bulk: BulkDecisions
    interpreter: Interpreter | None
    links: Links
    command: str
    clock: Callable[[], datetime]

    def answer_waiting(self) -> None:
        """Works through the inbox: each question gets its replies, once."""
        while item := self.database.query(inbox.next_due, self.clock()):
            with self.database.write(only=f"question {item.id}") as connection:
                if not inbox.claim(connection, item, self.clock()):
                    continue
            try:
                replies = self.replies(item.question)
            except Exception as error:
                replies = [Reply(item.question.reply_to, notice_of(error))]
            fitted = list(map(_fitting, replies))
            with self.database.write(only=f"question {item.id}") as connection:
                for reply in fitted if inbox.finish(connection, item) else ():
                    outbox.reply(connection, reply, self.clock())

    def replies(self, question: Question) -> list[Reply]:
        to, export = question.reply_to, question.export
        if question.batch:
            return [Reply(to, self.bulk.decide(question.user, question.batch))]
        channel = (export.to if export else to).channel
        if channel and to.response_url and self._is_shared(channel):
            return [Reply(Address(response_url=to.response_url), refusals.shared_channel())]
        is_public = channel and not channel.startswith("D")
        viewer = self.privacy.for_channel(channel) if is_public else self.privacy.for_person(question.user)
        request = self._request(
            question, Ask(Intent.HOME) if to.home else question.ask or Ask(Intent.UNKNOWN), viewer
        )
        answer = self._answer(request) if to.home or question.ask else self._answer_typed(request)
        if not isinstance(answer, Attachment):
            return [Reply(to, answer)]
        file = File(answer.name, answer.title, b64encode(answer.content).decode())
        file_to = export.to if export else to
        return [Reply(file_to, file=file), *([Reply(to, prompts.sent_privately())] if file_to.user else [])]

    def _request(self, question: Question, ask: Ask, viewer: Viewer) -> Request:
        records = self.records(viewer)

        def load_context() -> QueryContext:
            snapshot = self.mirror.snapshot()
            return QueryContext(
                snapshot.names, self.clock(), lambda: records, snapshot.swept_at, snapshot.error
            )

        return Request(question, ask, records, load_context, self.links, self.command)

    def _answer_typed(self, request: Request) -> Json | Attachment:
        question = request.question
        ask = parse(question.text, partial(_directory, request), self._conversation(request))
        is_missed = ask.intent is Intent.UNKNOWN and not question.export
        if rephrased := self.interpreter.rephrase(question.text) if is_missed and self.interpreter else None:
            verb, _, name = rephrased.partition(" ")
            ask = Ask(Intent(verb), (name,) if name else ())
        answer = self._answer(replace(request, ask=ask))
        if isinstance(answer, Attachment):
            return answer
        if rephrased:
            return prompts.read_by_model(rephrased, answer)
        # The answer to an exact command cannot be to another question.
        is_exact = question.text.casefold().rstrip("?") == " ".join([ask.intent, *ask.names[:1]]).casefold()
        if is_exact or ask.intent not in understood.QUESTIONS:
            return answer
        return understood.opened(answer, ask, partial(_spelled, request))

    def _conversation(self, request: Request) -> Conversation:
        to = request.question.reply_to
        if not to.channel:
            return Conversation()
        previous = self.database.query(conversations.last_question, to, self.clock())
        return Conversation(previous, subject_of(request.thread) if request.thread else "")

    def _remember(self, request: Request) -> None:
        to, ask = request.question.reply_to, request.ask
        if ask.intent is Intent.UNKNOWN and ask.names:
            ask = replace(ask, intent=Intent.OVERVIEW)
        if to.channel and ask.intent in understood.QUESTIONS:
            with self.database.write(only="conversations") as connection:
                conversations.remember(connection, to, ask, self.clock())

    def _answer(self, request: Request) -> Json | Attachment:
        if request.question.export and actions.finding_id(request.question.text) is not None:
            # From what the card was drawn from, whatever has changed since.
            case = request.clicked(request.question.text)
            return (self.cards.of(case).download(case) if case else None) or refusals.out_of_date(None)
        self._remember(request)
        try:
            return self.handlers[request.ask.intent](request)
        except RequestRefusedError as error:
            return error.notice
        except PrivateError:
            return refusals.private()
        except SlackError:
            raise
        except HeadwaterError as error:
            return kit.notice(str(error))

    def _is_shared(self, channel: str) -> bool:
        """Asks Slack if a channel is shared: a click does not say, and its message may predate that."""
        self.channels.forget(channel)
        with suppress(SlackError):
            return self.channels.obstacle(channel) == SHARED
        return False


def _directory(request: Request) -> Directory:
    return Directory(
        request.load_context().names, request.records.metrics, request.records.viewer.may_see_metric
    )


def _spelled(request: Request, name: str) -> str:
    """Returns the name as it was typed, or what a URN is called."""
    if not urns.is_urn(name):
        return name
    names = request.load_context().names
    return next(
        (target.label(names.graph.catalog) for target in names.find(name, suggests=False).matches), name
    )


def _fitting(reply: Reply) -> Reply:
    """Wraps a message that is owed to an open modal or to Home, so that it shows inside that."""
    to, message = reply.to, reply.message
    if "type" in message or not (to.view_id or to.home):
        return reply
    return replace(
        reply, message=kit.home(lambda _: message["blocks"], 0) if to.home else recall_form.outcome(message)
    )

"""Hands each item of the inbox to whatever answers it."""

from contextlib import suppress
from dataclasses import dataclass, replace

from blocks import gloss, refusals
from blocks.kit import Json
from bot.answering import Answerer
from bot.bulk_decisions import BulkDecisions
from bot.interpreting import Interpreter
from bot.overviews import Overviews
from bot.parser import Ask, Intent, parse
from bot.snoozing import Snoozing
from connectors.slack.channels import Channels
from connectors.slack.client import SHARED, SlackError
from ledger.inbox import Question
from ledger.mirror import Mirror
from ledger.outbox import Address, Reply
from ledger.privacy import Privacy, Viewer


@dataclass(frozen=True)
class QuestionRouter:
    mirror: Mirror
    channels: Channels
    privacy: Privacy
    answerer: Answerer
    overviews: Overviews
    snoozing: Snoozing
    together: BulkDecisions
    interpreter: Interpreter | None

    def replies(self, question: Question) -> list[Reply]:
        to = question.reply_to
        if question.batch:
            return [Reply(to, self.together.decide(question.user, question.batch))]
        channel = (question.export.to if question.export else to).channel
        if channel and to.response_url and self._is_shared(channel):
            return [Reply(Address(response_url=to.response_url), refusals.shared_channel())]
        is_public = channel and not channel.startswith("D")
        viewer = self.privacy.for_channel(channel) if is_public else self.privacy.for_person(question.user)
        if to.home:
            return [Reply(to, self.overviews.home(self.mirror.snapshot(), question.user, viewer))]
        ask = parse(question.text)
        is_missed = ask.intent is Intent.UNKNOWN and not question.export
        if is_missed and self.interpreter and (text := self.interpreter.rephrase(question.text)):
            answers = self._answer(replace(question, text=text), parse(text), viewer)
            return [replace(own, message=gloss.read_as(text, own.message)) for own in answers]
        return self._answer(question, ask, viewer)

    def _is_shared(self, channel: str) -> bool:
        """A click does not say, and its message may be older than the sharing. Delivery checks again."""
        self.channels.forget(channel)
        with suppress(SlackError):
            return self.channels.obstacle(channel) == SHARED
        return False

    def _answer(self, question: Question, ask: Ask, viewer: Viewer) -> list[Reply]:
        message = self._of_the_team(question, ask, viewer)
        return (
            [Reply(question.reply_to, message)] if message else self.answerer.replies(question, ask, viewer)
        )

    def _of_the_team(self, question: Question, ask: Ask, viewer: Viewer) -> Json | None:
        """None for a question about the catalog."""
        user, to = question.user, question.reply_to
        match ask.intent:
            case Intent.SNOOZE:
                return self.snoozing.snooze(self.mirror.snapshot(), ask, user, self.answerer.thread(to), to)
            case Intent.SNOOZES:
                return self.snoozing.listing(viewer)
            case Intent.UNSNOOZE:
                return self.snoozing.end(ask, user, self.answerer.thread(to), viewer)
            case Intent.UNPOSTED:
                return self.overviews.unposted(self.mirror.snapshot(), ask, viewer)
            case Intent.OPEN:
                return self.overviews.waiting(self.mirror.snapshot(), user, viewer)
        return None

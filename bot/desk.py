"""Hands each item of the inbox to whatever answers it."""

from dataclasses import dataclass, replace

from blocks import gloss
from blocks.kit import Json
from bot.answering import Answerer
from bot.interpreting import Interpreter
from bot.overviews import Overviews
from bot.snoozing import Snoozing
from bot.together import Together
from bot.typed import Ask, Intent, parse
from ledger.inbox import Question
from ledger.mirror import Mirror
from ledger.outbox import Reply


@dataclass(frozen=True)
class Desk:
    mirror: Mirror
    answerer: Answerer
    overviews: Overviews
    snoozing: Snoozing
    together: Together
    interpreter: Interpreter | None

    def replies(self, question: Question) -> list[Reply]:
        to = question.reply_to
        if question.batch:
            return [Reply(to, self.together.decide(question.user, question.batch))]
        if to.home:
            return [Reply(to, self.overviews.home(self.mirror.snapshot(), question.user))]
        ask = parse(question.text)
        is_missed = ask.intent is Intent.UNKNOWN and not question.export
        if is_missed and self.interpreter and (text := self.interpreter.rephrase(question.text)):
            answers = self._answer(replace(question, text=text), parse(text))
            return [replace(own, message=gloss.read_as(text, own.message)) for own in answers]
        return self._answer(question, ask)

    def _answer(self, question: Question, ask: Ask) -> list[Reply]:
        message = self._of_the_team(question, ask)
        return [Reply(question.reply_to, message)] if message else self.answerer.replies(question, ask)

    def _of_the_team(self, question: Question, ask: Ask) -> Json | None:
        """None for a question about the catalog."""
        user, to = question.user, question.reply_to
        match ask.intent:
            case Intent.SNOOZE:
                return self.snoozing.snooze(self.mirror.snapshot(), ask, user, self.answerer.thread(to), to)
            case Intent.SNOOZES:
                return self.snoozing.listing()
            case Intent.UNSNOOZE:
                return self.snoozing.end(ask, user, self.answerer.thread(to))
            case Intent.UNPOSTED:
                return self.overviews.unposted(self.mirror.snapshot(), ask)
            case Intent.OPEN:
                return self.overviews.waiting(self.mirror.snapshot(), user)
        return None

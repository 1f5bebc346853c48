"""One question from Slack, with the catalog, the asset that it names, and its thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from analysis.catalog import urns
from analysis.findings.finding import Case
from analysis.graph.names import Lookup, Names, Target
from analysis.questions import Ask, Intent
from blocks.answers import prompts
from blocks.answers.prompts import MAX_CHOICES, Choice
from blocks.attachments import Attachment
from blocks.kit import Json
from blocks.links import Links
from bot.approvals import RequestRefusedError, clicked_case
from ledger import findings
from ledger.inbox import Question
from queries.query import QueryContext, RecordAccess


@dataclass(frozen=True)
class Request:
    question: Question
    ask: Ask
    records: RecordAccess
    load_context: Callable[[], QueryContext]
    links: Links
    command: str

    @cached_property
    def context(self) -> QueryContext:
        """Loads the catalog to answer from, or raises a reply if there is no mirror yet."""
        context = self.load_context()
        if not context.catalog.assets:
            raise RequestRefusedError(prompts.no_mirror(context.sweep_error))
        return context

    @property
    def provenance(self) -> str:
        context = self.context
        return prompts.age(context.now - (context.swept_at or context.now), context.sweep_error)

    @cached_property
    def thread(self) -> Case | None:
        """The finding in whose thread it was asked."""
        to = self.question.reply_to
        return self.records.database.query(findings.by_message, to.channel or "", to.thread_ts or "")

    def clicked(self, value: str) -> Case | None:
        return self.records.database.query(clicked_case, value)

    def target(self, example: str, nearby: str = "", also: Sequence[Choice] = ()) -> Target:
        """Returns the one asset that the question names, or raises a reply that asks which."""
        names = self.context.names
        if not self.ask.names:
            raise RequestRefusedError(prompts.which_one(self.command, example))
        return self.one_of(*look_up(names, self.ask.names, nearby), also)

    def one_of(self, typed: str, found: Lookup, also: Sequence[Choice] = ()) -> Target:
        if len(found.matches) == 1:
            return found.matches[0]
        choices = []
        for target in (found.matches or found.suggestions)[:MAX_CHOICES]:
            urn, ref = target.urn, self.context.catalog.ref(target.urn)
            where = " · ".join(filter(None, [ref.platform, urns.qualified_name(urn), urns.environment(urn)]))
            choices.append(
                Choice(f"{target.label(self.context.catalog)}\n{where}", self.about(target, typed))
            )
        if found.matches:
            raise RequestRefusedError(prompts.choose(typed, choices, len(found.matches)))
        raise RequestRefusedError(prompts.not_found(typed, [*also, *choices]))

    def about(self, target: Target, typed: str = "") -> Ask:
        """Returns the same question for a button, with exactly this asset in place of what was typed."""
        ask, urn = self.ask, urn_of(target)
        if ask.intent not in (Intent.CONNECT, Intent.REACH) or not any(typed in side for side in ask.sides):
            return replace(ask, names=(urn,), sides=())
        sides = tuple(tuple(urn if name == typed else name for name in side) for side in ask.sides)
        return replace(ask, names=(urn,) if typed in ask.names else ask.names, sides=sides)


# A file is the answer only to a button that asks for one.
Handler = Callable[[Request], Json | Attachment]


def look_up(names: Names, spellings: Sequence[str], nearby: str = "") -> tuple[str, Lookup]:
    """Tries each spelling in turn. In a card's thread, a name that fits its asset, `nearby`, means that."""
    nearest = spellings[-1], Lookup()
    for name in spellings:
        found = names.find(name)
        if found.matches:
            return name, Lookup(
                tuple(target for target in found.matches if target.urn == nearby) or found.matches
            )
        if found.suggestions:
            nearest = name, found
    return nearest


def urn_of(target: Target) -> str:
    return urns.field_urn(target.urn, target.column) if target.column else target.urn

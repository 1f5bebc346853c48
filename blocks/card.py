"""The interface between one kind of finding and the frame in which every card is drawn."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Generic

from analysis.findings import State
from analysis.findings.finding import Case, Decision, SomeFacts
from analysis.findings.plans import RaiseIncident
from analysis.wording import listed
from blocks import impact, kit, rows
from blocks.actions import Action
from blocks.attachments import Attachment
from blocks.kit import Json, Part
from blocks.links import Links
from blocks.plans import will_write


@dataclass(frozen=True)
class Card(ABC, Generic[SomeFacts]):
    """Draws one kind of finding. Every list in it takes `max_items`, which shrinks until the message fits."""

    links: Links
    command: str  # The slash command.

    @abstractmethod
    def body(self, case: Case[SomeFacts], max_items: int) -> list[Json]:
        """Draws what stands between the headline and the buttons: the evidence, the reach and the owner."""

    @abstractmethod
    def details(self, case: Case[SomeFacts], max_items: int) -> list[Json]:
        """Draws what the Details button shows under the title."""

    # Most kinds leave the rest as it is.

    max_items = 3
    plural = "findings arrived together"  # What many of them on one card are, after their number.

    def summary(self, case: Case[SomeFacts]) -> str:
        """Words the notification, before its state is added."""
        if not case.facts.tier:
            return f"{case.finding.title}."
        reaches = impact.totals(case.facts.reached.groups[:3])
        said = f"{case.severity.capitalize()}: {case.finding.title}. Evidence: {case.facts.tier}."
        return f"{said} Reaches {reaches}." if reaches else said

    def headline(self, case: Case[SomeFacts]) -> Json:
        return with_severity(case, *kit.worded(case.finding.title, bold=True))

    def terms(self, case: Case[SomeFacts]) -> list[Json]:
        """Says, in lines of rich text, what the main button of an undecided card will write."""
        outcome = case.facts.outcomes[0]
        return [will_write("Confirm" if outcome is State.CONFIRMED else "Approve", case.plan_for(outcome))]

    def approvals(self, case: Case[SomeFacts]) -> dict[Action, str]:
        """Labels the buttons that approve it."""
        return {Action.APPROVE: "Approve"}

    def buttons(self, case: Case[SomeFacts]) -> Collection[Action]:
        """Lists the buttons that it has besides those that decide, retry and snooze."""
        return [Action.DETAILS]

    def causes(self, case: Case[SomeFacts]) -> list[tuple[Json, Json]]:
        """Lists the causes that a confirmation may name: an option, and a line on what naming it writes."""
        return []

    def effect(self, outcome: State) -> str:
        """Says what Expected or False alarm does, if that is no verdict for the detector to learn from."""
        return ""

    def remarks(self, case: Case[SomeFacts], decision: Decision) -> list[Json]:
        """Adds lines under a decision."""
        return []

    def download(self, case: Case[SomeFacts]) -> Attachment | None:
        return None


def with_severity(case: Case, *parts: Part) -> Json:
    return kit.line(
        kit.emoji(rows.DOTS[case.severity]), kit.bold(f" {case.severity.capitalize()}"), " · ", *parts
    )


def with_icon(icon: str, title: str) -> Json:
    return kit.line(kit.emoji(icon), " ", *kit.worded(title, bold=True))


def owners_line(case: Case, owners: Sequence[str]) -> Json:
    called = rows.mentions(rows.called([case]))
    names = listed(owners) or "none recorded in DataHub"
    return kit.paragraph(kit.bold("Owner: "), names, " · " * any(called), *called)


def planned_incidents(case: Case) -> list[Json]:
    """Shows the text of each incident that an approval files."""
    return [
        kit.rich(
            kit.line(kit.bold(f"The incident’s text, on {step.asset.name}")),
            kit.listing(f"{step.title}\n\n{step.description}"),
        )
        for step in case.plan_for(State.APPROVED)
        if isinstance(step, RaiseIncident)
    ]

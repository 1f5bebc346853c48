"""Replies to questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from analysis.catalog.assets import Ref
from analysis.graph.impact import KEPT, Audience, Impact
from analysis.wording import count, listed, span
from blocks import impact, kit
from blocks.actions import Action
from blocks.kit import Json, Part
from blocks.links import Links

MAX_CHOICES = 10


@dataclass(frozen=True, slots=True)
class Choice:
    label: str
    question: str  # Asked again on a click, as if it had been typed.


def age(since_sweep: timedelta, error: str | None) -> str:
    warning = f" The latest sweep was incomplete, so this may be out of date: {error}" if error else ""
    return f"From Headwater’s mirror of DataHub, swept {span(since_sweep)} ago.{warning}"


def reach(
    asset: Ref, column: str | None, reached: Impact, links: Links, provenance: str, question: str = ""
) -> Json:
    """`question` asks for the same thing again, for the buttons that export it."""
    totals = listed([count(group.total, group.audience) for group in reached.groups], len(Audience))
    verdict = f" reaches {totals}." if totals else " reaches nothing that the catalog records."
    hits = [hit for group in reached.groups for hit in group.hits]
    legend = "“Possibly”: a hop on the way has no column lineage. " * any(
        "possibly" in hit.remark for hit in hits
    )
    exports = [
        kit.button("Full list (CSV)", Action.CSV, question),
        kit.button("Picture of the paths", Action.PICTURE, question),
    ]
    controls = [kit.buttons(*exports)] if question and totals else []

    def draw(max_items: int) -> list[Json]:
        headline = kit.rich(kit.line(*links.to_column(asset, column), kit.bold(verdict)))
        return [
            headline,
            *impact.full(reached, links, max_items),
            kit.footnote(legend + provenance),
            *controls,
        ]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{verdict}", draw, KEPT)


def choose(typed: str, choices: Sequence[Choice], total: int) -> Json:
    return _options([kit.code(typed), f" could be any of {total:,}. Which one?"], choices, total)


def not_found(typed: str, choices: Sequence[Choice]) -> Json:
    hint = "Did you mean one of these?" if choices else "Give a table, table.column or a URN."
    return _options(
        ["Nothing in the catalog is called ", kit.code(typed), f". {hint}"], choices, len(choices)
    )


def which_question(name: str, again: str) -> Json:
    """For a question that was missed but names an asset. `again` names it for the buttons."""
    choices = [
        Choice("What it reaches", f"reach {again}"),
        Choice("What changed upstream of it", f"why {again}"),
        Choice("Its history", f"history {again}"),
    ]
    return _options(["I did not understand that, but I know ", kit.code(name), ". Do you want:"], choices, 3)


def no_mirror(error: str | None) -> Json:
    return kit.notice(
        "I have no catalog to answer from. " if error else "I have not read the catalog yet. ",
        error or "Ask again once the first sweep is done.",
    )


def sent_privately() -> Json:
    return kit.notice("I am sending it to your direct messages.")


def which_one(command: str, example: str = "reach orders.amount") -> Json:
    return kit.notice("Which one? Ask in a finding’s thread, or name it: ", kit.code(f"{command} {example}"))


def _options(opening: list[Part], choices: Sequence[Choice], total: int) -> Json:
    def draw(max_items: int) -> list[Json]:
        rows = [
            kit.row(choice.label, kit.button("This one", Action.ASK, choice.question))
            for choice in choices[:max_items]
        ]
        rest = f"{total - len(rows):,} more not shown. Narrow it down, as in snowflake:schema.table.column"
        return [kit.rich(kit.line(*opening)), *rows, *([kit.footnote(rest)] if total > len(rows) else [])]

    return {**kit.message("", draw, MAX_CHOICES), "text": kit.notice(*opening)["text"]}

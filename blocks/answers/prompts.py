"""Replies that ask which asset was meant, and the notes that any answer may carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from analysis.questions import Ask
from analysis.wording import span
from blocks import kit
from blocks.actions import Action, encode_ask
from blocks.kit import Json, Part

MAX_CHOICES = 10


@dataclass(frozen=True, slots=True)
class Choice:
    label: str
    ask: Ask


def age(since_sweep: timedelta, error: str | None) -> str:
    warning = f" The latest sweep was incomplete, so this may be out of date: {error}" if error else ""
    return f"From Headwater’s mirror of DataHub, swept {span(since_sweep)} ago.{warning}"


def choose(typed: str, choices: Sequence[Choice], total: int) -> Json:
    return _options([kit.code(typed), f" could be any of {total:,}. Which one?"], choices, total)


def not_found(typed: str, choices: Sequence[Choice]) -> Json:
    hint = "Did you mean one of these?" if choices else "Give a table, table.column or a URN."
    return _options(
        ["Nothing in the catalog is called ", kit.code(typed), f". {hint}"], choices, len(choices)
    )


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
            kit.row(choice.label, kit.button("This one", Action.ASK, encode_ask(choice.ask)))
            for choice in choices[:max_items]
        ]
        rest = "more not shown. Narrow it down, as in snowflake:schema.table.column"
        return [kit.paragraph(*opening), *rows, *kit.footnotes(kit.left_out(total - len(rows), rest))]

    return {**kit.message("", draw, MAX_CHOICES), "text": kit.notice(*opening)["text"]}


def read_by_model(command: str, answer: Json) -> Json:
    return {**answer, "blocks": [kit.footnote(f"Read by a language model as: {command}"), *answer["blocks"]]}

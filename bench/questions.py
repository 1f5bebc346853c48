"""Scores the parser on files of labelled questions: `python -m bench.questions FILE...`.

A file opens with a catalog, as in `table orders: id amount` or `metric Daily revenue`. Then each line is
`context ¦ message ¦ topic ¦ names`, and the context is `-`, `card NAME` or `after QUESTION`.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column
from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.questions import Ask, Intent
from bot.parser import as_typed, parse
from bot.parser.directory import Directory, Kind
from bot.parser.follow_ups import Conversation
from bot.parser.reading import TOPICS

_ALSO = {Intent.REACH_THIS_COLUMN: "reach", Intent.REACH_THIS_ASSET: "reach", Intent.AUDIT: "leak"}
_TOPIC_OF = {intent: topic for topic, intent in TOPICS.items()} | _ALSO
_TOPIC_OF |= {Intent.GREETING: "other", Intent.THANKS: "other"}
_ABOUT_NO_ASSET = {"help", "other", "snoozes"}
_TAKE_THE_CARD = {"reach", "upstream", "why", "status", "owners", "history", "overview"}


@dataclass(frozen=True)
class Result:
    line: str
    topic: str
    names: frozenset[str]
    is_right: bool


def directory_of(lines: list[str]) -> Directory:
    assets, metrics = [], []
    for kind, _, rest in (line.strip().partition(" ") for line in lines):
        name, _, columns = rest.partition(":") if kind == "table" else (rest, "", "")
        if kind == "table":
            own = tuple(Column(column, column) for column in columns.split())
            assets.append(Asset(urns.dataset_urn("snowflake", f"db.main.{name}"), columns=own))
        elif kind == "model":
            assets.append(Asset(f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{name},PROD)"))
        elif kind == "dashboard":
            assets.append(Asset(f"urn:li:dashboard:(looker,dashboards.{len(assets)})", name))
        elif kind == "metric":
            metrics.append(name)
    return Directory(Names(Graph(Catalog(assets))), metrics)


def score(path: Path) -> Iterator[Result]:
    lines = path.read_text(encoding="utf-8").splitlines()
    directory = directory_of([line for line in lines if "¦" not in line])
    for line in (line for line in lines if "¦" in line):
        context, text, topics, names = [*(cell.strip() for cell in line.split("¦")), ""][:4]
        how, _, about = context.partition(" ")
        card = about * (how == "card")
        previous = parse(about, lambda: directory, Conversation()) if how == "after" else None
        ask = parse(as_typed(text), lambda: directory, Conversation(previous, card))
        topic, meant = _topic(ask), {_canonical(name.strip(), directory) for name in names.split(";") if name}
        found = frozenset(_canonical(name, directory) for name in _subjects(ask, topic, card))
        if ask.intent is Intent.UNKNOWN and topics == "other":
            topic = "other"  # What is not understood gets an overview of what it names.
        is_right = topic in topics.split("|") and (found == meant or topic in _ABOUT_NO_ASSET)
        yield Result(line, topic, found, is_right)


def _topic(ask: Ask) -> str:
    if ask.pack is not None:
        return "restricted"
    return "overview" if ask.intent is Intent.UNKNOWN and ask.names else _TOPIC_OF.get(ask.intent, ask.intent)


def _subjects(ask: Ask, topic: str, card: str) -> list[str]:
    """Lists what the answer is about, as its handler would find it."""
    every = [name for side in ask.sides for name in side]
    if topic == "connects":
        return every + [card] * (len(ask.sides) == 1)
    if topic == "reach" and every:
        return every
    return [*ask.names[:1]] or [card] * bool(card and (topic in _TAKE_THE_CARD or ask.pack is not None))


def _canonical(name: str, directory: Directory) -> str:
    entry = directory.find(name)
    if entry.metric and (entry.metric.casefold() == name.casefold() or not entry.targets):
        return entry.metric
    if len(entry.targets) == 1:
        return entry.targets[0].label(directory.names.graph.catalog)
    return "?" if entry.kind is Kind.UNKNOWN else name.casefold()


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        results = list(score(path))
        for one in results:
            if not one.is_right:
                print(f"{one.line}  → {one.topic} {'; '.join(sorted(one.names))}")
        right = sum(one.is_right for one in results)
        print(f"{path.name}: {right} of {len(results)} right ({right / len(results):.1%})")


if __name__ == "__main__":
    main()

"""The words that people put in a file of past changes: its headers, kinds of change, and yes and no."""

import re
from enum import StrEnum
from functools import lru_cache

from analysis.changes import Kind
from analysis.errors import HeadwaterError
from analysis.wording import plain_words
from connectors.tables.columns import TableColumn, is_gap, list_names


class Heading(StrEnum):
    """The fields that a file's columns can hold."""

    DATE = "date"
    ASSET = "asset"
    KIND = "kind"
    COLUMN = "column"
    DESCRIPTION = "description"
    AUTHOR = "author"
    DOCUMENTED = "documented"
    AUTHOR_LEFT = "author_left"
    DEPLOY = "deploy"
    INCIDENT_DATE = "incident_date"
    INCIDENT_ASSET = "incident_asset"
    INCIDENT_TITLE = "incident_title"


_WHEN = "(date|day|time|timestamp|datetime|date time|at|on|when)"
_WHAT = "(asset|table|dataset|model|entity)( name| urn)?"
_HEADERS = {
    Heading.DATE: f"((changed?|deploy(ed|ment)?|released?) )?{_WHEN}( utc)?|date (of )?changed?",
    Heading.ASSET: f"(changed? )?{_WHAT}|urn",
    Heading.KIND: "(change |node )?(kind|type|category)|(kind|type) of change",
    Heading.COLUMN: "(changed? )?(column|field)( name)?",
    Heading.DESCRIPTION: "(change )?(description|summary|details?|notes?|comments?)|what changed",
    Heading.AUTHOR: "(change )?(author|actor)( name)?|(changed |made )?by|who|user|engineer|committer",
    Heading.DOCUMENTED: "(is |was )?documented|has docs",
    Heading.AUTHOR_LEFT: "((author|actor) )?(has )?(left|departed)( (the )?(company|team))?",
    Heading.DEPLOY: "(deploy|deployment|release|commit|pr|pull request)( id| number| sha)?",
    Heading.INCIDENT_DATE: (
        f"(incident( started| detected)?|detected) {_WHEN}( utc)?|date of incident|detected"
    ),
    Heading.INCIDENT_ASSET: f"(incident|affected|impacted) {_WHAT}",
    Heading.INCIDENT_TITLE: "incident( title| name| summary| description)?",
}

_VERBS = {
    "added": "add adds added new created",
    "removed": "remove removes removed removal drop drops dropped delete deleted",
    "renamed": "rename renames renamed",
    "retyped": "retype retyped",
    "rewired": "rewire rewired",
    "": "change changes changed edit edited update updated modified a an the of was",
}
_NOUNS = {
    "column": "column columns col field",
    "asset": "asset table dataset",
    "upstream": "upstream upstreams source dependency",
    "threshold": "threshold thresholds cutoff",
    "filter": "filter filters where",
    "join": "join joins",
    "grouping": "grouping group aggregation",
    "expression": "expression formula calculation",
    "sql": "sql query logic",
    "inputs": "input inputs",
    "serving": "serving deployment",
    "owner": "owner owners ownership",
    "tag": "tag tags",
}
_PLAIN = {word: plain for plain, words in (_VERBS | _NOUNS).items() for word in words.split()}
_PHRASES = {
    "renamed": Kind.COLUMN_RENAMED,
    "retyped": Kind.COLUMN_RETYPED,
    "rewired": Kind.COLUMN_REWIRED,
    "type": Kind.COLUMN_RETYPED,
    "data type": Kind.COLUMN_RETYPED,
    "column type": Kind.COLUMN_RETYPED,
    "group by": Kind.GROUPING_CHANGED,
    "pipeline step": Kind.SQL_CHANGED,
    **{
        f"{noun} {verb}": Kind(f"{noun}_changed")
        for noun in ("threshold", "filter", "join", "owner", "tag")
        for verb in ("added", "removed")
    },
    **{kind.value: kind for kind in Kind},
}
_YES = frozenset({"yes", "y", "true", "t", "1", "1.0", "x", "✓", "✔", "ja", "oui", "wahr", "vrai"})
_NO = frozenset({"no", "n", "false", "f", "0", "0.0", "nein", "non", "falsch", "faux"})


def columns_by_field(columns: list[TableColumn]) -> dict[Heading, TableColumn]:
    """Matches the columns to fields. One under the field's exact name wins over one under a synonym."""
    found = {}
    named = [(plain_words(re.sub(r"\(.*\)", "", column.name)), column) for column in columns]
    for field, pattern in _HEADERS.items():
        alike = [column for name, column in named if name == field.replace("_", " ")]
        alike = alike or [column for name, column in named if re.fullmatch(pattern, name)]
        if len(alike) > 1:
            raise HeadwaterError(
                f"{columns[0].source}: the columns {list_names(alike)} could each be the {field}. "
                f"Name the right one {field}."
            )
        if alike:
            found[field] = alike[0]
    return found


@lru_cache(maxsize=256)
def kind_of(text: str) -> Kind | None:
    meaning = _meaning(text)
    return next((kind for phrase, kind in _PHRASES.items() if _meaning(phrase) == meaning), None)


def says_no(text: str) -> bool:
    return text.casefold() in _NO


def yes_or_no(column: TableColumn, row: int) -> bool | None:
    text = str(column.cells[row]).casefold()
    if is_gap(text) or text in ("?", "unknown"):
        return None
    if text not in _YES | _NO:
        raise column.error(row, "is neither yes nor no. Write one of them, or leave it empty if unknown.")
    return text in _YES


def _meaning(text: str) -> frozenset[str]:
    return frozenset(filter(None, (_PLAIN.get(word, word) for word in plain_words(text).split())))

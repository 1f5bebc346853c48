"""Splits SQL into its shape and its literals, and pairs the literals of two versions.

It needs no parser, so it works on every dialect and on SQL that cannot be parsed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

_TOKEN = re.compile(
    r"""'(?:[^'\\]|''|\\[^']|\\'(?![\s,)]|$)|\\)*+(?:'|\Z)|"[^"]*"|`[^`]*`"""
    r"|--[^\n]*|\{#.*?(?:#\}|\Z)|/\*.*?(?:\*/|\Z)|\d+\.\d+(?:[eE][-+]?\d+)?|\w+|[<>!]=|<>|::|\S",
    re.DOTALL,
)
_NUMBER = re.compile(r"\d+(\.\d+)?([eE][-+]?\d+)?|0x[0-9a-fA-F]+")
UUID = re.compile(r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}", re.IGNORECASE)
_SHARD = re.compile(r"(?<!\d)20\d\d(?:\d{2,10}|(?:[-_]\d\d){1,2})(?:[t_]\d{2,6})?(?!\d)")
_GENERATED = re.compile(rf"{UUID.pattern}|(?<![0-9a-z])(?=[a-f]*\d)[0-9a-f]{{8,}}(?![0-9a-z])")
_TEMPORARY = re.compile(r"(?<![a-z])(tmp|temp|scratch)(?![a-z])")
_SERIAL = re.compile(r"(?<![0-9a-z])(?=[a-z]*\d)[0-9a-z]+(?![0-9a-z])|(?<=[a-z])\d{4,}")
_QUOTED_DATE = re.compile(r'"\d{4}-\d\d-\d\d[^"]*"')
_DIGIT = re.compile(r"\d")

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "<>": "<>", "!=": "!="}
_BEFORE_TABLE = frozenset(("from", "join", "into", "table", "using", "update", "exists", "view"))
_WRAPPER = re.compile(
    r"\(|-|n|(try_|safe_)?cast|(try_)?to_\w+|parse_\w+|from_\w+|date|datetime2?|timestamp\w*|time|with|zone"
)
_TYPE = re.compile(r"date|datetime2?|timestamp\w*|(big|small)?int(eger|\d+)?|varchar|string|text|number|uuid")
_CALCULATION = frozenset(("+", "*", "/", "%", "count", "sum", "avg", "len", "length", "mod", "if", "iff"))
_OPENS_CONDITION = frozenset(("where", "and", "or", "on", "having", "select", "from"))
_LONGEST = 1_000_000  # In longer SQL no literal is looked for, so any difference is a change.
_LOOK = 12  # How many tokens around a literal may say what it is for.

ALIAS, TABLE, IN, VALUES = "as", "table", "in", "values"


class Literal(NamedTuple):
    """A number, a string, a whole list of them, or a table's name with a date or a random id in it."""

    start: int
    end: int
    text: str
    subject: str  # The column that it is compared with or is written to, if any.
    operator: str  # A comparison, ALIAS, TABLE, IN, VALUES, or else the token before it.
    number: int  # Among the literals with the same subject and operator.
    context: tuple[str, ...]  # The shape just before it.
    is_computed: bool  # It is in a CASE, or is compared with a calculation and not with a column.

    @property
    def place(self) -> str:
        """Names where it stands, in a way that outlasts edits elsewhere in the statement."""
        return f"{self.subject} {self.operator} {self.number}"

    @property
    def items(self) -> list[str]:
        return [word for _, _, word in _words(self.text) if _is_value(word)]


class Split(NamedTuple):
    shape: tuple[str, ...]  # Its tokens, with `?` for each literal.
    literals: tuple[Literal, ...]


def tokens(text: str) -> tuple[str, ...]:
    """Splits SQL without comments, layout or case."""
    return tuple(word for _, _, word in _words(text)) if len(text) <= _LONGEST else (text,)


@lru_cache(maxsize=64)
def split(text: str) -> Split:
    if len(text) > _LONGEST:
        return Split((text,), ())
    found = list(_with_whole_lists(_words(text)))
    words = [word for _, _, word in found]
    tables = _generated_tables(words)
    shape = ["?" if _is_value(word) or word[0] == "(" != word else tables.get(word, word) for word in words]
    filled, numbers, literals = _inserted_columns(shape), Counter[tuple[str, str]](), []
    cases = 0
    for index, (start, end, word) in enumerate(found):
        cases = max(cases + (word == "case") - (word == "end"), 0)
        if shape[index] != word:
            role = (shape[index], TABLE) if word in tables else _role(shape, index, filled.get(index, ""))
            context = tuple(shape[max(index - _LOOK // 2, 0) : index])
            is_computed = cases > 0 or not _CALCULATION.isdisjoint(_since_keyword(context))
            literals.append(Literal(start, end, text[start:end], *role, numbers[role], context, is_computed))
            numbers[role] += 1
    return Split(tuple(shape), tuple(literals))


def table_stem(name: str) -> str:
    """Masks the date of a shard, or the random part of a temporary table's name."""
    if not _DIGIT.search(name):
        return name
    stem = _SHARD.sub("#", _GENERATED.sub("#", name.casefold()))
    return _SERIAL.sub("#", stem) if _TEMPORARY.search(stem.rpartition(".")[2]) else stem


def counterparts(old: str, new: str) -> Iterator[tuple[Literal, Literal]]:
    """Pairs the literals that stand in the same place in two versions of a statement."""
    were = by_role(split(old).literals)
    for role, are in by_role(split(new).literals).items():
        earlier = were.get(role, [])
        if len(earlier) == len(are):
            yield from zip(earlier, are, strict=True)
            continue
        # One has come or gone, so only what precedes them can tell which is which.
        values = {literal.text for literal in earlier} & {literal.text for literal in are}
        by_context = {was.context: was for was in reversed(earlier) if was.text not in values}
        by_value = {was.text: was for was in reversed(earlier)}
        for now in are:
            if was := by_value.get(now.text) or by_context.pop(now.context, None):
                yield was, now


def by_role(literals: Sequence[Literal]) -> dict[tuple[str, str], list[Literal]]:
    groups = defaultdict(list)
    for literal in literals:
        groups[literal.subject, literal.operator].append(literal)
    return dict(groups)


def _words(text: str) -> Iterator[tuple[int, int, str]]:
    for match in _TOKEN.finditer(text):
        if not (word := match[0]).startswith(("--", "/*", "{#")):
            yield match.start(), match.end(), word if word[0] in "'\"`" else word.casefold()


def _is_value(word: str) -> bool:
    return (word[0] == "'" != word) or bool(_NUMBER.fullmatch(word) or _QUOTED_DATE.fullmatch(word))


def _with_whole_lists(words: Iterator[tuple[int, int, str]]) -> Iterator[tuple[int, int, str]]:
    """Makes one token of an IN or VALUES list that holds only literals, since its length varies."""
    found, index = list(words), 0
    while index < len(found):
        yield found[index]
        index += 1
        if found[index - 1][2] in (IN, VALUES) and (end := _end_of_list(found, index)):
            yield found[index][0], found[end][1], "(?)"
            index = end + 1


def _end_of_list(found: Sequence[tuple[int, int, str]], start: int) -> int:
    depth = end = 0
    for index in range(start, len(found)):
        word = found[index][2]
        if depth == 0 and word != "(" and not (word == "," and end and found[start - 1][2] == VALUES):
            break
        is_plain = word in (",", ")", "as", "::", "null", "true", "false") or _is_value(word)
        if not (is_plain or _WRAPPER.fullmatch(word) or _TYPE.fullmatch(word)):
            return 0
        depth += (word == "(") - (word == ")")
        end = index if depth == 0 and word == ")" else end
    return end


def _generated_tables(words: Sequence[str]) -> dict[str, str]:
    """Maps each table name that holds a date or a random id to its stem."""
    tables, is_name = {}, False
    for before, word in zip(("", *words), words, strict=False):
        is_name = before in _BEFORE_TABLE or (is_name and bool({before, word} & {".", "#", "-"}))
        if is_name and not _is_value(word) and (stem := table_stem(word)) not in (word, word.casefold()):
            tables[word] = stem
    return tables


def _inserted_columns(shape: Sequence[str]) -> dict[int, str]:
    """Maps each literal that an INSERT writes by position to the column that its list names there."""
    filled: dict[int, str] = {}
    names: list[str] = []
    positions, listing = [-1], False  # For each open bracket, the item of its list. Negative if it has none.
    for index, word in enumerate(shape):
        if word == "insert":
            names, listing = [], True
        elif word in ("select", VALUES, "with"):
            listing = False
            positions[-1] = 0 if word == "select" else -1
        elif word == "(":
            positions.append(0 if shape[index - 1] == VALUES else -1)
        elif word == ")":
            positions = positions[:-1] or [-1]
        elif listing and shape[index - 1] in ("(", ","):
            names.append(_unquoted(word))
        elif word == "from":
            positions[-1] = -1
        elif word == "," and positions[-1] >= 0:
            positions[-1] += 1
        elif word == "?" and 0 <= positions[-1] < len(names):
            filled[index] = names[positions[-1]]
    return filled


def _role(shape: Sequence[str], index: int, inserted: str) -> tuple[str, str]:
    """Finds a literal's subject and operator: `date(ts) >= cast(? as date)` gives `ts` and `>=`."""
    before = list(shape[max(index - 2 * _LOOK, 0) : index])
    while before[1:] and _WRAPPER.fullmatch(before[-1]) and (before[-1] != "-" or before[-2] in _MIRRORED):
        before.pop()
    after = _without_casts(shape[index + 1 : index + _LOOK])
    operator, following = before.pop() if before else "", after[0] if after else ""
    if operator == "and" and "between" in before and "and" not in before[_last(before, "between") :]:
        return _subject(before[: _last(before, "between")]), "<="
    if operator in _MIRRORED or operator in ("between", IN):
        return _subject(before), ">=" if operator == "between" else operator
    if operator == VALUES:
        return ("" if "from" in before or "(" in before[-1:] else "insert"), VALUES
    if operator not in ("+", "-", "*", "/", "%", "|") and following in _MIRRORED:
        return _subject(after[1:4] if after[2:3] == ["."] else after[1:2]), _MIRRORED[following]
    if operator in (",", "select", "distinct"):
        if following == ALIAS and after[1:] and shape[index - 1 : index + 2 : 2] != [",", ")"]:
            return _unquoted(after[1]), ALIAS
        if following.isidentifier() and following != "from" and after[1:2] in ([","], ["from"]):
            return following, ALIAS
        if inserted and following in (",", "from", ""):
            return inserted, ALIAS
    return _subject(before), f"after {operator}"


def _since_keyword(words: Sequence[str]) -> Iterator[str]:
    return takewhile(lambda word: word not in _OPENS_CONDITION, reversed(words))


def _last(words: Sequence[str], word: str) -> int:
    return max(index for index, other in enumerate(words) if other == word)


def _without_casts(words: Sequence[str]) -> list[str]:
    """Drops closing brackets, and each `as date` or `::date` that is a cast."""
    kept: list[str] = []
    for word, following in zip(words, (*words[1:], ""), strict=False):
        if kept and _TYPE.fullmatch(word) and (kept[-1] == "::" or (kept[-1], following) == ("as", ")")):
            kept.pop()
        elif word != ")":
            kept.append(word)
    return kept


def _subject(words: Sequence[str]) -> str:
    names = map(_unquoted, reversed(_without_casts(words)))
    return next((name for name in names if name.isidentifier() and name != "not"), "")


def _unquoted(word: str) -> str:
    return word.strip('"`').casefold()

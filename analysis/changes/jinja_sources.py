"""Finds what a dbt template has in the place of a literal in its compiled SQL."""

import re
from dataclasses import dataclass
from functools import lru_cache

from analysis.changes.literals import Literal, by_role, split

_JINJA = re.compile(r"\{#.*?(?:#\}|\Z)|\{\{(.*?)(?:\}\}|\Z)|\{%(.*?)(?:%\}|\Z)", re.DOTALL)
_ASSIGNMENT = re.compile(r"[-+\s]*(?:set\s([\w.,\s]+)=|for\s([\w,\s]+?)\sin\s|do\s+(\w+)\.)(.*)", re.DOTALL)
_SET_BLOCK = re.compile(r"\{%[-+\s]*set\s+(\w+)[-\s]*%\}(.{0,5000}?)\{%[-+\s]*endset", re.DOTALL)
_RELATION = re.compile(r"[-\s]*(ref|source|this|config)\b")
_VARIABLE = re.compile(r"(?<![\w.])(?:env_)?var\(([\w.]+)")
_CLOCK = re.compile(r"run_started_at|invocation_id|thread_id|modules\.datetime.*\.(now|utcnow|today)\(")
# Stands in for an expression. It reads as a number, as part of a string, or as a shard's date.
_MARK = re.compile(r"2099(\d{6})")
_MOST_EXPRESSIONS = 200


@dataclass(frozen=True)
class JinjaSource:
    """The Jinja that may have made a literal. With none, the literal came from elsewhere, or was typed."""

    expressions: frozenset[str] = frozenset()
    is_typed: bool = False

    @property
    def variables(self) -> list[str]:
        return [name for expression in self.expressions for name in _VARIABLE.findall(expression)]

    @property
    def reads_clock(self) -> bool:
        return any(map(_CLOCK.search, self.expressions))


@lru_cache(maxsize=16)
def jinja_sources(template: str, compiled: str) -> dict[Literal, JinjaSource]:
    """Maps each literal of the compiled SQL to its source in the template."""
    marked, expressions = _marked(template)
    written, sources = by_role(split(marked).literals), {}
    rendered = by_role(split(compiled).literals)
    placed = {mark for role in rendered for one in written.get(role, ()) for mark in _MARK.findall(one.text)}
    # A macro can write a whole condition, which then has no place in the template.
    unplaced = _source(set(expressions) - placed, expressions)
    for role, literals in rendered.items():
        candidates = written.get(role, [])
        typed = {candidate.text for candidate in candidates}
        marks = [set(_MARK.findall(candidate.text)) for candidate in candidates]
        either = _source(set().union(*marks), expressions) if any(marks) else unplaced
        for number, literal in enumerate(literals):
            if literal.text in typed or not (expressions or "__dbt__cte__" in compiled):
                sources[literal] = JinjaSource(is_typed=True)
            elif len(marks) == len(literals) and marks[number]:
                sources[literal] = _source(marks[number], expressions)
            else:
                sources[literal] = either
    return sources


def _source(marks: set[str], expressions: dict[str, set[str]]) -> JinjaSource:
    known = sorted(marks & expressions.keys())[:_MOST_EXPRESSIONS]
    return JinjaSource(frozenset(text for mark in known for text in expressions[mark]))


def _marked(template: str) -> tuple[str, dict[str, set[str]]]:
    """Replaces each expression by a mark, and lists for each mark its text and that of the names it uses."""
    assigned: dict[str, set[str]] = {}
    expressions: dict[str, set[str]] = {}

    def expanded(expression: str) -> set[str]:
        used = (assigned.get(name, ()) for name in re.findall(r"\w+", expression))
        return {re.sub(r"""[\s'"]""", "", expression).strip("-")}.union(*used)

    def assign(names: str, expression: str) -> None:
        for name in re.findall(r"\w+", names):
            assigned[name] = assigned.get(name, set()) | expanded(expression)

    def mark(match: re.Match[str]) -> str:
        if statement := _ASSIGNMENT.match(match[2] or ""):
            assign(statement[1] or statement[2] or statement[3], statement[4])
        if match[1] is None:
            return " "
        if _RELATION.match(match[1]):
            return "relation"
        expressions[number := f"{len(expressions):06}"] = expanded(match[1])
        return f"2099{number}"

    for name, block in _SET_BLOCK.findall(template):
        assign(name, block)
    return _JINJA.sub(mark, template), expressions

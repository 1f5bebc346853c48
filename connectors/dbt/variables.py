"""The vars that a model reads on each side: from the project's file, or else from its compiled SQL."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from analysis.sql.results import UnreadableSqlError
from connectors.dbt.compiled import fitted
from connectors.dbt.compiled_runs import shows_every_block
from connectors.dbt.context import RunInputs
from connectors.dbt.model_code import edited_variables, possibly_edited_variables
from connectors.dbt.project import ProjectState
from connectors.dbt.unknowns import HOLE, NO_DEFAULT, Branches

COMPUTED = "var(…)"  # Stands for those whose names a template computes.

_VARIABLE = re.compile(r"(?<!\w)var\('([^']+)'\)")


@dataclass(frozen=True)
class Variables:
    values: tuple[dict[str, Any], dict[str, Any]]  # Before and after.
    edited: list[str]
    unseen: list[str]  # Those whose value on some side is only assumed.
    possibly_edited: list[str] = field(default_factory=list)  # Edited, and perhaps read by a computed name.


@dataclass
class _Evidence:
    """What one side shows of the vars."""

    seen: set[str] = field(default_factory=set)
    values: dict[str, Any] = field(default_factory=dict)  # Of those that are not as was assumed.
    required: set[str] = field(default_factory=set)  # Those that had no value to be assumed.


def variables_of(before: ProjectState, after: ProjectState, urn: str, compiled: tuple[str, str]) -> Variables:
    """Works out the vars. A side without its project's file is first taken to have those of the other."""
    sides = before, after
    codes = [project.code(urn) for project in sides]
    stated = [project.variables(urn) for project in sides]
    if stated[0] is not None and stated[1] is not None:
        both = stated[0], stated[1]
        return Variables(both, edited_variables(codes, *both), [], possibly_edited_variables(codes, *both))
    assumed = stated[0] or stated[1] or {}
    old, new = shown = [
        _evidence(project, urn, sql, assumed) if sql and values is None and code.variables else _Evidence()
        for project, sql, values, code in zip(sides, compiled, stated, codes, strict=True)
    ]
    unseen: set[str] = set()
    for evidence, other, values, code in zip(shown, (new, old), stated, codes, strict=True):
        if values is None:
            unseen |= (code.variables - evidence.seen) | (
                {COMPUTED} if code.computes_variable_names else set()
            )
        else:
            # A var with neither a value nor a default comes from `--vars`, on both sides.
            evidence.seen = other.seen - other.required
    was, now = (
        assumed | {name: value for name, value in other.values.items() if name not in side.seen} | side.values
        for side, other in ((old, new), (new, old))
    )
    return Variables((was, now), edited_variables(codes, was, now), sorted(unseen))


def _evidence(project: ProjectState, urn: str, sql: str, assumed: dict[str, Any]) -> _Evidence:
    """Reads the vars off compiled SQL, by rendering a hole for each and for the clock, and fitting that."""
    branches, offered = Branches(), dict[str, Any]()

    def vary(name: str, value: Any) -> Any:
        if not (variable := _VARIABLE.fullmatch(name)):
            return branches.unknown(name)
        offered[variable[1]] = value
        return value if isinstance(value, list | dict) else branches.unknown(name, value)

    fits = []
    with suppress(UnreadableSqlError):
        for _ in branches:
            with suppress(UnreadableSqlError):
                text = project.rendered(urn, RunInputs(assumed, vary=vary), branches)
                if (holes := fitted(HOLE.split(text), sql)) is not None:
                    fits.append((len("".join(HOLE.sub("", text).split())), holes, branches.answers))
    # Text from a longer branch can pass for part of a hole in a shorter one.
    longest = max((length for length, _, _ in fits), default=0)
    readings = [_read(branches, offered, *fit[1:]) for fit in fits if fit[0] == longest]
    if not readings:
        return _Evidence()
    agreed = {
        name: v for name, v in readings[0].items() if all(r.get(name, NO_DEFAULT) == v for r in readings)
    }
    seen = set(agreed)
    if shows_every_block(project.code(urn), sql) and not project.code(urn).reads_clock:
        seen |= {name for name, value in offered.items() if isinstance(value, list | dict)}
    values = {name: value for name, value in agreed.items() if value is not offered[name]}
    return _Evidence(seen, values, {name for name in seen if offered[name] is NO_DEFAULT})


def _read(
    branches: Branches,
    offered: dict[str, Any],
    holes: dict[int, str],
    answers: dict[tuple[str, str | None], bool],
) -> dict[str, Any]:
    """Returns the vars that one fit shows. One that is as it was offered keeps that very value."""
    values: dict[str, Any] = {}
    for (subject, equals), answer in answers.items():
        if variable := _VARIABLE.fullmatch(subject):
            name, usual = variable[1], offered[variable[1]]
            if equals is None:
                values.setdefault(
                    name, usual if usual is not NO_DEFAULT and bool(usual) == answer else answer
                )
            elif answer:
                values[name] = usual if repr(usual) == equals else ast.literal_eval(equals)
    for number, text in holes.items():
        hole, text = branches.holes[number], text.strip()
        if str(hole.default_).strip() == text:
            values |= {name: offered[name] for name in _VARIABLE.findall(repr(hole)) if name in offered}
        elif variable := _VARIABLE.fullmatch(repr(hole)):
            values[variable[1]] = int(text) if re.fullmatch(r"-?[1-9]\d{0,17}|0", text, re.ASCII) else text
    return values

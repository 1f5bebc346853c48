"""Finds edits in the branches of a template that the usual run does not take, by rendering each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.sql.results import UnreadableSqlError
from connectors.dbt.context import REFUSED, RunInputs
from connectors.dbt.layout import tokens
from connectors.dbt.project import ProjectState
from connectors.dbt.unknowns import NO_DEFAULT, Branches, Unknown

_AS_USUAL = ("run_started_at", "invocation_id", "modules", "star(")


_Answers = dict[tuple[str, str | None], bool]


@dataclass
class BranchEdit:
    old: str
    new: str
    answers: _Answers  # Those that all paths to this edit share.

    @property
    def condition(self) -> str:
        """Returns when the branch is taken, as in "`target.name == 'dev'` and not `is_incremental()`"."""
        named = {subject for (subject, equals), holds in self.answers.items() if equals and holds}
        tests = []
        for (subject, equals), holds in self.answers.items():
            if holds or subject not in named:
                test = re.sub(r"\Anone\((.*)\)\Z", r"\1 is none", subject) + (
                    f" == {equals}" if equals else ""
                )
                tests.append(f"`{test}`" if holds else f"not `{test}`")
        return " and ".join(tests)

    @property
    def needs_other_variables(self) -> bool:
        """Whether only the value of a var decides that it is not taken."""
        return bool(self.answers) and all(re.search(r"(?<!\w)var\(", subject) for subject, _ in self.answers)


@dataclass
class OtherBranches:
    edits: list[BranchEdit] = field(default_factory=list)
    problem: str = ""  # Why some branch could not be rendered.


def other_branches(
    sides: tuple[ProjectState, ProjectState],
    urn: str,
    runs: tuple[RunInputs, RunInputs],
    usual: tuple[str, str],
) -> OtherBranches:
    """Renders both sides down each path together, and keeps the differences that `usual` does not show."""
    fixed: set[str] = set()
    while True:
        paths = _Paths(frozenset(fixed))
        pairs, problem = _rendered(sides, urn, runs, paths)
        if not paths.differing:
            break
        fixed |= paths.differing
    shown = _difference(*usual)
    found: dict[frozenset[object], BranchEdit] = {}
    for old, new, answers in pairs:
        difference = _difference(old, new)
        if difference is not None and not (shown is not None and difference <= shown):
            edit = found.setdefault(frozenset(difference.items()), BranchEdit(old, new, answers))
            edit.answers = dict(item for item in edit.answers.items() if item in answers.items())
    return OtherBranches([found[difference] for difference in sorted(found, key=len)], problem)


def _rendered(
    sides: tuple[ProjectState, ProjectState], urn: str, runs: tuple[RunInputs, RunInputs], paths: "_Paths"
) -> tuple[list[tuple[str, str, _Answers]], str]:
    pairs, problem = [], ""
    try:
        for _ in paths:
            try:
                old, new = (
                    project.rendered(urn, replace(run, vary=paths.vary, makes_up_tables=True), paths)
                    for project, run in zip(sides, runs, strict=True)
                )
                pairs.append((old, new, paths.answers))
            except UnreadableSqlError as error:
                # Where the template stops dbt, nothing is built.
                problem = problem or ("" if str(error).startswith(REFUSED) else str(error))
    except UnreadableSqlError as error:
        problem = str(error)
    return pairs, problem


def _difference(old: str, new: str) -> Counter[str] | None:
    """Counts the runs of three words that were taken out and put in. None means that none differs."""
    was, now = (["", "", *tokens(sql)] for sql in (old, new))
    then, later = (Counter(map(" ".join, zip(w, w[1:], w[2:], strict=False))) for w in (was, now))
    signed = (
        sign + run for sign, runs in (("-", then - later), ("+", later - then)) for run in runs.elements()
    )
    return None if was == now else Counter(signed)


class _Paths(Branches):
    """Answers each test of a run's value both ways, but prints and computes with its usual value."""

    def __init__(self, fixed: frozenset[str]) -> None:
        super().__init__()
        self._fixed = fixed
        self._usual: dict[str, Any] = {}
        self.differing: set[str] = set()  # A value that was edited has one answer on each side.

    def vary(self, name: str, value: Any) -> Any:
        if name in self._fixed or name.startswith(_AS_USUAL) or (isinstance(value, dict) and value):
            return value
        if value is not NO_DEFAULT and self._usual.setdefault(name, value) != value:
            self.differing.add(name)
        return self.unknown(name, value)

    def unknown(self, text: str, default: Any = NO_DEFAULT) -> Unknown:
        return _Switch(self, text, default)

    def hole(self, value: Unknown) -> str:
        if value.default_ is NO_DEFAULT or value.default_ is None:
            return re.sub(r"\W+", "_", repr(value)).strip("_")
        return str(value.default_)


class _Switch(Unknown):
    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        """Goes round at least once, so that a loop's body is rendered."""
        items = self.default_ if isinstance(self.default_, list) else []
        return iter(items or [self._branches.unknown(f"{self!r}[0]")])

    def __index__(self) -> int:
        return int(self.default_)

"""Every SQL text that one dbt template can become, on any target and on a first or a later run."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

from analysis.sql.names import bare_name
from analysis.sql.parsing import parse
from analysis.sql.references import real_tables
from analysis.sql.results import UnreadableSqlError
from analysis.wording import shortened
from connectors.dbt.manifest import Macro
from connectors.dbt.stand_ins import stand_ins
from connectors.dbt.templates import DbtRelation, Renderer, TemplateScope
from connectors.dbt.tracing import TracingSandbox, unmarked
from connectors.dbt.unknowns import HOLE, NO_DEFAULT, Branches, Unknown

JINJA = re.compile(r"\{[{%#]")

_SNAPSHOT_TAG = re.compile(r"\{%-?\s*(?:snapshot\s+\w+|endsnapshot)\s*-?%\}")
# A value of any text is harmless in a comment, within a string, and as a table's database or schema.
_HARMLESS = re.compile(
    rf"""--[^\n]*|/\*.*?\*/|(?P<naming>\b(?:identifier|table|query_table)\s*\(\s*'[^']*')"""
    rf"""|'[^']*'|{HOLE.pattern}[\w-]*["`]?\.""",
    re.DOTALL | re.IGNORECASE,
)
_MARKED = "hwtable"
_REFUSED = "is refused by its own template"


@dataclass
class Rendered:
    """The texts of one template. A text has a hole where it prints a value that only a run of dbt has."""

    texts: list[str] = field(default_factory=list)  # With the marks of lines.
    holes: list[Unknown] = field(default_factory=list)
    problem: str = ""  # Why some path through the template gave no text.
    alias: str = ""
    config: dict[str, Any] = field(default_factory=dict)  # What its calls of `config` set.

    def finished(self, known: Mapping[int, str] | None = None) -> tuple[dict[str, tuple[int, ...]], str]:
        """Returns each whole SQL text with its lines in the template, and why any other is missing."""
        values = {at: str(h.default_) for at, h in enumerate(self.holes) if h.default_ is not NO_DEFAULT}
        values |= known or {}
        whole: dict[str, tuple[int, ...]] = {}
        problem = self.problem
        for text in self.texts:
            sql, lines = unmarked(HOLE.sub(lambda hole: values.get(int(hole[1]), hole[0]), text))
            if hole := HOLE.search(_HARMLESS.sub(lambda part: part["naming"] or " ", sql)):
                needed = shortened(repr(self.holes[int(hole[1])]), 80)
                problem = problem or f"needs `{needed}`, which only a run of dbt can tell"
            else:
                whole.setdefault(sql, lines)
        return whole, problem


class Templates:
    """Renders every variant of a template, with the macros of one project or of none."""

    def __init__(
        self, dialect: str | None, macros: Iterable[Macro] = (), project: str = "", adapter: str = ""
    ) -> None:
        self._dialect, self._adapter = dialect, adapter
        self._sandbox = TracingSandbox()
        self._renderer = Renderer(macros, project, adapter or dialect or "", self._sandbox)

    def relation(self, *parts: object) -> DbtRelation:
        if any(isinstance(part, Unknown) or HOLE.search(str(part)) for part in parts):
            raise UnreadableSqlError("names a table by a value that only a run of dbt can tell")
        return DbtRelation(tuple(map(str, parts)), self._dialect, quoted=None)

    def render(
        self, template: str, scope: TemplateScope, variables: Mapping[str, Any] | None = None
    ) -> Rendered:
        """Renders each path through a template. `variables` is None where the project's are not known."""
        branches = self._sandbox.branches = Branches()
        rendered = Rendered(holes=branches.holes)
        names: dict[str, Any] = {}
        scope = replace(scope, names=names, missing=branches.unknown)
        names |= self._run_names(branches, rendered) | {"var": partial(self._variable, scope, variables)}
        template = _SNAPSHOT_TAG.sub(lambda tag: "\n" * tag[0].count("\n"), template)
        try:
            for _ in branches:
                try:
                    rendered.texts.append(self._renderer.render(template, scope))
                except UnreadableSqlError as error:
                    # Where the template stops dbt, nothing is built.
                    rendered.problem = rendered.problem or ("" if str(error) == _REFUSED else str(error))
        except UnreadableSqlError as error:
            rendered.problem = str(error)
        rendered.problem = rendered.problem or ("" if rendered.texts else _REFUSED)
        return rendered

    def _run_names(self, branches: Branches, rendered: Rendered) -> dict[str, Any]:
        def environment(name: str, default: Any = NO_DEFAULT) -> Unknown:
            return branches.unknown(f"env_var({name!r})", default)

        def configure(*values: Any, alias: object = "", **named: Any) -> str:
            for given in (*(each for each in values if isinstance(each, dict)), named):
                for key, value in given.items():
                    # A setting that differs between branches, or that only a run can tell, is not known.
                    plain = _plain(value)
                    rendered.config[key] = plain if rendered.config.get(key, plain) == plain else "?"
            rendered.alias = alias if alias and isinstance(alias, str) else rendered.alias
            return ""

        setting = branches.unknown("config.get")
        configure.__dict__.update(get=setting, require=setting)
        target = {key: branches.unknown(f"target.{key}") for key in ("name", "database", "schema")}
        warehouse = self._adapter or self._dialect or branches.unknown("target.type")
        return {
            "is_incremental": lambda: branches.holds("is_incremental()"),
            "target": SimpleNamespace(**target, type=warehouse),
            "env_var": environment,
            "config": configure,
            "exceptions": SimpleNamespace(raise_compiler_error=_refuse, warn=lambda _message: ""),
            "sql_dialect": self._dialect,
            **{name: branches.unknown(name) for name in ("run_query", "should_full_refresh")},
            "run_started_at": branches.unknown("run_started_at"),
        }

    def _variable(
        self, scope: TemplateScope, variables: Mapping[str, Any] | None, name: str, default: Any = NO_DEFAULT
    ) -> Any:
        if variables and name in variables:
            value = variables[name]
            is_template = isinstance(value, str) and JINJA.search(value)
            return self._renderer.inner(value, scope) if is_template else value
        # A switch may be set either way by a project that is not at hand.
        if default is NO_DEFAULT or (variables is None and isinstance(default, bool)):
            return self._sandbox.branches.unknown(f"var({name!r})", default)
        return default


def variants(template: str, dialect: str | None = None) -> tuple[str, ...]:
    """Returns every SQL text of a lone template, with bare table names. Raises UnreadableSqlError."""
    if not JINJA.search(template):
        return (template,)
    templates = Templates(dialect, stand_ins())
    scope = TemplateScope(
        this=templates.relation("this"),
        ref=lambda _package, name, _version: templates.relation(_MARKED, name),
        source=lambda _source, table: templates.relation(_MARKED, table),
    )
    whole, problem = templates.render(template, scope).finished()
    if problem:
        raise UnreadableSqlError(problem)
    return tuple(_with_bare_names(sql, dialect) for sql in whole)


def _with_bare_names(sql: str, dialect: str | None) -> str:
    """Takes the mark off each table's name, unless a CTE would then hide a table that dbt qualifies."""
    bare = sql.replace(f"{_MARKED}.", "")
    try:
        marked, left = (
            Counter(bare_name(name) for statement in parse(text, dialect) for name in real_tables(statement))
            for text in (sql, bare)
        )
    except UnreadableSqlError:
        return bare  # Whatever reads the SQL says so.
    if hidden := marked - left:
        raise UnreadableSqlError(f"reads both a table and a CTE named {min(hidden)}, and is not compiled")
    return bare


def _refuse(*_details: Any) -> NoReturn:
    raise UnreadableSqlError(_REFUSED)


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return [_plain(each) for each in value]
    if type(value) is dict:
        return {key: _plain(each) for key, each in value.items()}
    return value if value is None or type(value) in (str, bool, int) else "?"

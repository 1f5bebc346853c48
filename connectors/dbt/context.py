"""What dbt gives a template during a run, made from the manifest and from the columns that are known.

With it the project's own copies of `dbt_utils.star`, `union_relations` and their kin run as they are.
"""

import datetime as clock
import json
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from hashlib import md5
from types import SimpleNamespace
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import yaml
from jinja2 import StrictUndefined, UndefinedError

from analysis.sql.results import UnreadableSqlError
from analysis.wording import shortened
from connectors.dbt.manifest import DbtManifest, DbtNode
from connectors.dbt.templates import DbtRelation, Renderer, TemplateScope
from connectors.dbt.unknowns import NO_DEFAULT
from connectors.dbt.variants import JINJA
from connectors.dbt.warehouse import DbtColumn, KnownTables

TARGET_NAME = "prod"
REFUSED = "is refused by its own template"

_UNSET = re.compile(r"<((?:env_)?var) ([^<>\n]+)>")
_STRING_OR_COMMENT = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "fromjson": lambda text: json.loads(text),
    "tojson": lambda value, sort_keys=False: json.dumps(value, sort_keys=sort_keys, default=str),
    "local_md5": lambda text: md5(str(text).encode(), usedforsecurity=False).hexdigest(),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
    "set": lambda items: list(dict.fromkeys(items)),
}


@dataclass(frozen=True)
class RunInputs:
    """What one rendering of a model depends on besides its code."""

    variables: Mapping[str, Any] = field(default_factory=dict)
    incremental: bool = True  # A later run of an incremental model, not its first.
    makes_up_tables: bool = False  # For those not known. That serves only to compare two renderings.
    writes_stars: bool = False  # For `dbt_utils.star`, even where the columns are known.
    now: clock.datetime = clock.datetime(2000, 1, 2, 3, 4, 5, tzinfo=clock.UTC)
    # Is asked about each value that a run can change, with its name in a template, and may give another.
    vary: Callable[[str, Any], Any] = lambda _name, value: value


class RunContext:
    """Renders one model for one run."""

    def __init__(
        self, renderer: Renderer, manifest: DbtManifest, node: DbtNode, tables: KnownTables, run: RunInputs
    ) -> None:
        self._renderer, self._manifest, self._node = renderer, manifest, node
        self._tables, self._run = tables, run

    def render(
        self,
        this: DbtRelation,
        ref: Callable[[str, str, str], DbtRelation],
        source: Callable[[str, str], DbtRelation],
    ) -> str:
        """Returns the model's SQL. Raises UnreadableSqlError."""
        adapter: dict[str, Callable[..., Any]] = {
            "get_columns_in_relation": self._columns,
            "get_relation": self._relation,
            "type": lambda: self._renderer.adapter,
        }
        replaced: dict[str, Callable[..., Any]] = {
            "star": self._star,
            "slugify": self._renderer.sandbox.charged(_slugify),
            # It only sizes a date spine, whose bounds are in the SQL as well.
            "get_intervals_between": lambda *_values, **_named: 2,
        }
        node, names = self._node, self._names(this)
        self._scope = TemplateScope(
            this, ref, source, node.package_name, node.config, names=names, adapter=adapter, replaced=replaced
        )
        sql = self._renderer.render(node.raw_code, self._scope)
        # Within a string, a value that is not known changes nothing else about the query.
        if unset := _UNSET.search(_STRING_OR_COMMENT.sub(" ", sql)):
            raise UnreadableSqlError(_needs(unset[1], unset[2]))
        return sql

    def _names(self, this: DbtRelation) -> dict[str, Any]:
        node, run, adapter, vary = self._node, self._run, self._renderer.adapter, self._run.vary
        place = {"database": this.database, "schema": this.schema}
        aliases = {"project": this.database, "catalog": this.database, "dataset": this.schema}
        target = {key: vary(f"target.{key}", value) for key, value in (place | aliases).items()}
        target |= {"name": vary("target.name", TARGET_NAME), "type": adapter}
        variable = partial(self._variable)
        variable.__dict__["has_var"] = run.variables.__contains__
        is_incremental = node.config.get("materialized") == "incremental"
        column = partial(DbtColumn, dialect=this.dialect)
        column.__dict__.update(
            create=column,
            translate_type=self._renderer.translate_type,
            numeric_type=lambda dtype, precision, scale: (
                f"{dtype}({precision},{scale})" if precision else dtype
            ),
            string_type=lambda size: f"character varying({size})",
        )
        return {
            "var": variable,
            "env_var": lambda name, default=NO_DEFAULT: self._setting("env_var", name, default),
            "target": SimpleNamespace(**target, get=target.get),
            "is_incremental": lambda: is_incremental and vary("is_incremental()", run.incremental),
            "should_full_refresh": lambda: vary("should_full_refresh()", False),
            "flags": SimpleNamespace(
                WHICH="run", EMPTY=False, FULL_REFRESH=vary("flags.FULL_REFRESH", False)
            ),
            "run_started_at": vary("run_started_at", run.now),
            "invocation_id": vary("invocation_id", "00000000-0000-0000-0000-000000000000"),
            "modules": vary("modules", _modules(run.now)),
            "model": SimpleNamespace(
                **{key: getattr(node, key) for key in ("name", "package_name", "unique_id", "resource_type")},
                **place,
                alias=this.identifier,
                config=node.config,
                meta=node.meta,
                tags=[*node.tags],
            ),
            "project_name": self._manifest.metadata.project_name,
            "dbt_version": self._manifest.metadata.dbt_version,
            "api": SimpleNamespace(
                Column=column,
                Relation=SimpleNamespace(
                    create=lambda database=None, schema=None, identifier=None, **_named: DbtRelation(
                        tuple(str(part) for part in (database, schema, identifier) if part), this.dialect
                    )
                ),
            ),
            "exceptions": SimpleNamespace(raise_compiler_error=_refuse, warn=lambda _message: ""),
            **{name: self._renderer.sandbox.charged(function) for name, function in _FUNCTIONS.items()},
            "fromyaml": self._renderer.sandbox.charged(yaml.safe_load, cost=20),
            **dict.fromkeys(("run_query", "statement", "load_result"), _query),
        }

    def _variable(self, name: str, default: Any = NO_DEFAULT) -> Any:
        value = self._run.variables.get(name, default)
        if name in self._run.variables and isinstance(value, str) and JINJA.search(value):
            return self._renderer.inner(value, self._scope)
        # A template can alter a list, which the next rendering must not see.
        is_shared = name in self._run.variables
        return self._setting(
            "var", name, self._renderer.sandbox.charged(deepcopy)(value) if is_shared else value
        )

    def _setting(self, function: str, name: str, value: Any) -> Any:
        value = self._run.vary(f"{function}({name!r})", value)
        return _Unset(function, name) if value is NO_DEFAULT else value

    def _columns(self, relation: object) -> list[DbtColumn]:
        if (columns := self._tables.columns(relation)) is None:
            if self._run.makes_up_tables:
                return [DbtColumn("any_column")]
            name = getattr(relation, "identifier", relation)
            raise UnreadableSqlError(f"needs the warehouse to list the columns of {name}")
        return columns

    def _relation(self, database: str, schema: str, identifier: str) -> DbtRelation | None:
        parts = tuple(str(part) for part in (database, schema, identifier) if part)
        found = self._tables.named(parts)
        if not (found or self._run.makes_up_tables):
            raise UnreadableSqlError(f"needs the warehouse to tell whether {identifier} exists")
        found = found or DbtRelation(parts, self._scope.this.dialect)
        return found if self._run.vary(f"adapter.get_relation({found.identifier!r})", True) else None

    def _star(self, macro: Callable[..., Any], *values: Any, **named: Any) -> Any:
        """Runs `star`, or writes a `*` in its place if the table's columns are not known."""
        order = ("from", "relation_alias", "except", "prefix", "suffix", "quote_identifiers")
        given = dict(zip(order, values, strict=False)) | named
        if (other := self._run.vary(f"star({given})", None)) is not None:
            return other
        table = given.get("from")
        renames = any(given.get(name) for name in ("prefix", "suffix", "rename"))
        is_listed = self._tables.columns(table) is not None and not self._run.writes_stars
        if renames or is_listed or not isinstance(table, DbtRelation):
            return macro(*values, **named)
        alias = f"{given['relation_alias']}." if given.get("relation_alias") else ""
        left_out = [
            name for name in map(str, given.get("except") or ()) if self._tables.may_have(table, name)
        ]
        return f"{alias}*" + (f" except ({', '.join(left_out)})" if left_out else "")


class _Unset(StrictUndefined):
    """A variable with no value at hand. It can be printed, but neither tested nor computed with."""

    __slots__ = ("_text",)

    def __init__(self, function: str, name: str) -> None:
        super().__init__(hint=_needs(function, name), exc=UnreadableSqlError)  # type: ignore[arg-type]
        self._text = f"<{function} {name}>"

    def __str__(self) -> str:  # type: ignore[override]
        return self._text


def _needs(function: str, name: str) -> str:
    noun = "variable" if function == "var" else "environment variable"
    return f"needs the {noun} {name}, which has no value here"


def _modules(now: clock.datetime) -> SimpleNamespace:
    """Returns dbt's `modules`, with a clock that stands still, so that both sides read the same time."""

    def with_methods(kind: Any, *kept: str, **stopped: Any) -> Any:
        constructor = partial(kind)
        constructor.__dict__.update(
            {name: getattr(kind, name) for name in (*kept, "fromisoformat")}, **stopped
        )
        return constructor

    def current(tz: clock.tzinfo | None = None) -> clock.datetime:
        return now.astimezone(tz) if tz else now.replace(tzinfo=None)

    moment = with_methods(clock.datetime, "strptime", "combine", now=current, utcnow=current, today=current)
    dates = SimpleNamespace(
        datetime=moment,
        date=with_methods(clock.date, today=now.date),
        time=clock.time,
        timedelta=clock.timedelta,
    )
    return SimpleNamespace(
        datetime=dates, pytz=SimpleNamespace(timezone=partial(ZoneInfo), utc=clock.UTC, UTC=clock.UTC)
    )


def _slugify(macro: Callable[..., Any], *values: Any, **named: Any) -> Any:
    """Does what dbt_utils does with `modules.re`, which is withheld because no budget can stop a pattern."""
    try:
        return macro(*values, **named)
    except UndefinedError:
        words = re.sub(r"[ -]+", "_", str([*values, *named.values()][0]).lower())
        return re.sub(r"^(?=\d)", "_", re.sub(r"[^a-z0-9_]+", "", words))


def _query(*_values: Any, **_named: Any) -> NoReturn:
    raise UnreadableSqlError("needs the warehouse to answer a query")


def _refuse(message: object = "", *_details: Any) -> NoReturn:
    raise UnreadableSqlError(f"{REFUSED} ({shortened(' '.join(str(message).split()), 150)})")

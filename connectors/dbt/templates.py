"""Renders a dbt model to SQL without dbt or a warehouse. What needs either is unreadable."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

from sqlglot import exp

from analysis.sql.results import UnreadableSqlError
from connectors.dbt.jinja import PackageMacros, Sandbox
from connectors.dbt.manifest import Macro

_PARENT_ADAPTERS = {"redshift": "postgres", "databricks": "spark"}
_TYPE_LABELS = {
    "bigquery": {"TEXT": "STRING", "FLOAT": "FLOAT64", "INTEGER": "INT64"},
    "databricks": {},
    "spark": {},
}
_REQUIRED: Any = object()


@dataclass(frozen=True)
class DbtRelation:
    """A table as a template sees it."""

    parts: tuple[str, ...]
    dialect: str | None = None
    quoted: bool | None = True  # None quotes only the names that need it.
    is_cte: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return ".".join(exp.to_identifier(part, quoted=self.quoted).sql(self.dialect) for part in self.parts)

    @property
    def identifier(self) -> str:
        return self.parts[-1]

    name = table = identifier

    @property
    def schema(self) -> str:
        return "".join(self.parts[-2:-1])

    @property
    def database(self) -> str:
        return "".join(self.parts[-3:-2])

    def include(self, **_parts: bool) -> "DbtRelation":
        return self

    quote = incorporate = include

    def render(self) -> str:
        return str(self)


@dataclass(frozen=True)
class TemplateScope:
    """What one model's template can refer to."""

    this: DbtRelation
    ref: Callable[[str, str, str], DbtRelation]
    source: Callable[[str, str], DbtRelation]
    package: str = ""
    config: Mapping[str, Any] = field(default_factory=dict)
    incremental: bool = False
    names: Mapping[str, Any] = field(default_factory=dict)  # These go before dbt's own, and before macros.
    missing: Callable[[str], Any] | None = None  # What a name that nothing defines stands for.
    adapter: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # Its further methods.
    # What runs in place of a macro of that name, in any package. It is given the macro, then the arguments.
    replaced: Mapping[str, Callable[..., Any]] = field(default_factory=dict)


class Renderer:
    """Renders the models of one project, with its macros."""

    def __init__(
        self,
        macros: Iterable[Macro],
        project: str,
        adapter: str,
        sandbox: Sandbox | None = None,
        search_orders: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.search_orders = search_orders or {}
        self.sandbox = sandbox or Sandbox()
        self.project = project
        self.adapter = adapter
        self.packages: dict[str, dict[str, str]] = defaultdict(dict)
        for macro in macros:
            self.packages[macro.package_name][macro.name] = macro.macro_sql

    def render(self, template: str, scope: TemplateScope) -> str:
        """Renders a template to SQL. Raises UnreadableSqlError."""
        return self.sandbox.render(template, _Names(self, scope, scope.package))

    def translate_type(self, name: str) -> str:
        """Spells a type as the adapter's `Column.translate_type` does."""
        return _TYPE_LABELS.get(self.adapter, {"STRING": "TEXT"}).get(name.upper(), name)

    def inner(self, template: str, scope: TemplateScope) -> str:
        """Renders a variable whose value is itself a template."""
        return self.sandbox.inner(template, _Names(self, scope, scope.package))


class _Returned(Exception):
    """How dbt's `return` leaves a macro."""


class _Config:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.get = lambda name, default=None: default if values.get(name) is None else values[name]
        self.require = lambda name: values[name]
        self.set = self  # As `set_sql_header` calls it.
        self.meta_get = lambda name, default=None: (values.get("meta") or {}).get(name, default)

    def __call__(self, *_values: Any, **_named: Any) -> str:
        return ""


class _Names(Mapping[str, Any]):
    """What the templates of one package can name. A macro is compiled when it is first called."""

    def __init__(
        self, renderer: Renderer, scope: TemplateScope, package: str, macros: dict[str, Any] | None = None
    ) -> None:
        self._macros = {} if macros is None else macros  # Those that this rendering has called.
        self._renderer = renderer
        self._scope = scope
        adapters = filter(None, (renderer.adapter, _PARENT_ADAPTERS.get(renderer.adapter)))
        self._prefixes = [*adapters, "default"]
        self._internal = [*(f"dbt_{adapter}" for adapter in self._prefixes[:-1]), "dbt"]
        # dbt's own macros give way to the project's and the adapter's, even when they call each other.
        calling = [] if package in self._internal else [package]
        self._search = [*calling, renderer.project, *self._internal]
        self._builtins = self._dbt_names()

    def __getitem__(self, name: str) -> Any:
        if name in self._scope.names:
            return self._scope.names[name]
        # dbt's own macro of this name asks the warehouse.
        if name != "is_incremental" and (macro := self._find([name], self._search)):
            return macro
        if name in self._builtins:
            return self._builtins[name]
        if name in self._renderer.packages:
            packages = self._internal if name == "dbt" else [name]
            return PackageMacros(lambda member: self._find([member], packages))
        if self._scope.missing:
            return self._scope.missing(name)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._builtins)

    def __len__(self) -> int:
        return len(self._builtins)

    def _dbt_names(self) -> dict[str, Any]:
        scope, this = self._scope, self._scope.this
        tables = {"ref": self._ref, "source": lambda source, table: scope.source(source, table)}
        return {
            **self._renderer.sandbox.globals,
            **tables,
            **dict.fromkeys(("log", "print"), lambda *_values, **_named: ""),
            "builtins": SimpleNamespace(**tables),
            "this": this,
            "config": _Config(scope.config),
            "execute": True,
            "invocation_id": "00000000-0000-0000-0000-000000000000",
            "api": SimpleNamespace(Column=SimpleNamespace(translate_type=self._renderer.translate_type)),
            "is_incremental": lambda: scope.incremental,
            "var": _variable,
            "env_var": _variable,
            "return": _return,
            "adapter": _DbtAdapter({**scope.adapter, "dispatch": self._dispatch}, this.dialect),
        }

    def _ref(self, first: str, second: str = "", v: object = None, version: object = None) -> DbtRelation:
        wanted = version if v is None else v
        return self._scope.ref(
            first if second else "", second or first, "" if wanted is None else str(wanted)
        )

    def _dispatch(self, macro_name: str, macro_namespace: str = "") -> Callable[..., Any]:
        packages = self._search
        if macro_namespace not in ("", "dbt", None):
            usual = [self._renderer.project, macro_namespace]
            packages = self._renderer.search_orders.get(macro_namespace, usual)
        if macro := self._find([f"{prefix}__{macro_name}" for prefix in self._prefixes], packages):
            return macro
        raise UnreadableSqlError(f"calls the macro {macro_name}, which has no version for this warehouse")

    def _find(self, names: list[str], packages: list[str]) -> Callable[..., Any] | None:
        for package in packages:
            for name in names:
                if name in self._renderer.packages.get(package, ()):
                    return self._callable(package, name)
        return None

    def _callable(self, package: str, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if name == "_is_relation":  # It asks for dbt's own class.
                return ""
            if (key := f"{package}.{name}") not in self._macros:
                source = self._renderer.packages[package][name]
                names = _Names(self._renderer, self._scope, package, self._macros)
                self._macros[key] = self._renderer.sandbox.macro(source, name, names)
            try:
                return self._macros[key](*args, **kwargs)
            except _Returned as returned:
                return returned.args[0]

        return partial(self._scope.replaced[name], call) if name in self._scope.replaced else call


class _DbtAdapter:
    def __init__(self, methods: Mapping[str, Callable[..., Any]], dialect: str | None) -> None:
        self.__dict__.update(methods)
        self.quote = lambda name: str(DbtRelation((str(name),), dialect))

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnreadableSqlError(f"needs the warehouse to be rendered (adapter.{name})")


def _variable(name: str, default: Any = _REQUIRED) -> Any:
    if default is _REQUIRED:
        raise UnreadableSqlError(f"needs the variable {name}, whose value a manifest does not hold")
    return default


def _return(value: Any) -> NoReturn:
    raise _Returned(value)

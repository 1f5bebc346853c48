"""Reads the `manifest.json` that dbt writes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from analysis.errors import HeadwaterError
from analysis.sql.algorithms import reachable
from connectors.files.bounded import MIB, json_problem, read_bounded

MAX_BYTES = 512 * MIB
OLDEST_SCHEMA = 7  # dbt 1.3, the first to write `raw_code` and `compiled_code`.

_TABLES = ("model", "seed", "snapshot")
_FIX = "Give the target/manifest.json that `dbt compile` or `dbt parse` writes, or a DataHub metadata file."
_CALL = re.compile(r"\b(\w+)\s*\(")
_DISPATCH = re.compile(r"""\bdispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)""")
_TAG = re.compile(r"\{[{%](.*?)(?:[%}]\}|\Z)", re.DOTALL)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given


class Dependencies(_Record):
    nodes: tuple[str, ...] = ()
    macros: tuple[str, ...] = ()


class Macro(_Record):
    name: str
    package_name: str
    macro_sql: str
    original_file_path: str = ""
    depends_on: Dependencies = Dependencies()


class InjectedCte(_Record):
    id: str
    sql: str = ""


class DocumentedColumn(_Record):
    tags: tuple[str, ...] = ()


class DbtNode(_Record):
    """A model, seed, snapshot, source or exposure."""

    unique_id: str
    resource_type: str
    name: str
    package_name: str = ""
    original_file_path: str = ""
    database: str = ""
    schema_name: str = Field(default="", alias="schema")
    alias: str = ""
    identifier: str = ""
    source_name: str = ""
    source_meta: dict[str, Any] = {}
    external: dict[str, Any] = {}
    relation_name: str = ""
    defer_relation: dict[str, Any] = {}
    version: str = ""
    latest_version: str = ""
    language: str = "sql"
    raw_code: str = ""
    compiled_code: str = ""
    columns: dict[str, DocumentedColumn] = {}
    extra_ctes: tuple[InjectedCte, ...] = ()
    checksum: dict[str, str] = {}
    config: dict[str, Any] = {}
    unrendered_config: dict[str, Any] = {}
    unrendered_database: str = ""
    unrendered_schema: str = ""
    depends_on: Dependencies = Dependencies()
    # Of an exposure.
    exposure_type: str = Field(default="", alias="type")
    maturity: str = ""
    owner: dict[str, Any] = {}
    meta: dict[str, Any] = {}
    tags: tuple[str, ...] = ()

    @property
    def parts(self) -> tuple[str, ...]:
        """Returns the database, schema and table, in the target that the manifest was built for."""
        table = self.identifier or self.alias or self.name
        return tuple(filter(None, (self.database, self.schema_name, table)))

    @property
    def title(self) -> str:
        return f"{self.name}_v{self.version}" if self.version else self.name

    @property
    def is_built_by_sql(self) -> bool:
        return self.resource_type in ("model", "snapshot")

    @property
    def is_sql(self) -> bool:
        return self.is_built_by_sql and self.language == "sql"

    @property
    def is_ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"


class SemanticField(_Record):
    """A semantic model's measure, dimension or entity."""

    name: str
    expr: str = ""
    agg: str = ""
    agg_time_dimension: str = ""


class SemanticModel(_Record):
    name: str
    measures: tuple[SemanticField, ...] = ()
    dimensions: tuple[SemanticField, ...] = ()
    entities: tuple[SemanticField, ...] = ()
    defaults: dict[str, Any] = {}
    depends_on: Dependencies = Dependencies()


class DbtMetric(_Record):
    name: str
    type_params: dict[str, Any] = {}
    filter: Any = None
    depends_on: Dependencies = Dependencies()
    # Before dbt 1.6, a metric stood on a model and named its columns.
    expression: str = ""
    timestamp: str = ""
    filters: tuple[dict[str, Any], ...] = ()


class Metadata(_Record):
    adapter_type: str = ""
    project_name: str = ""
    dbt_version: str = ""
    generated_at: datetime | None = None


class DbtManifest(_Record):
    """A project's tables and macros, from manifest.json or from its files."""

    metadata: Metadata
    nodes: dict[str, DbtNode]  # Only the enabled ones, with sources and exposures, and without tests.
    macros: dict[str, Macro] = {}
    metrics: dict[str, DbtMetric] = {}
    semantic_models: dict[str, SemanticModel] = {}
    tests: dict[str, list[dict[str, Any]]] = {}  # The generic tests on each node, as a YAML file gives them.

    def find_ref(self, package: str, name: str, version: str) -> list[DbtNode]:
        """Returns the nodes that a call of `ref` can mean. With no version, it means the latest."""
        return [
            node
            for node in self._nodes_by_name.get(name, ())
            if node.resource_type in _TABLES
            and node.version == (version or node.latest_version)
            and package in ("", node.package_name)
        ]

    def find_source(self, source: str, table: str) -> list[DbtNode]:
        """Returns the nodes that a call of `source` can mean."""
        return [node for node in self._nodes_by_name.get(table, ()) if node.source_name == source]

    def inputs(self, node: DbtNode) -> list[DbtNode]:
        return [self.nodes[key] for key in node.depends_on.nodes if key in self.nodes]

    def tables_behind(self, keys: Iterable[str]) -> set[str]:
        """Returns the ids of the nodes among these, and of those on which the metrics among them stand."""

        def inputs(key: str) -> tuple[str, ...]:
            declared = self.metrics.get(key) or self.semantic_models.get(key)
            return declared.depends_on.nodes if declared else ()

        return {key for key in reachable(keys, inputs) if key in self.nodes}

    def macros_used(self, node: DbtNode) -> set[str]:
        """Returns the ids of the macros that a node calls, at any depth.

        Names in the text count too, since `dbt parse` skips what is under `if execute`.
        """
        return self.macros_called(node.raw_code, node.depends_on.macros)

    def macros_called(self, template: str, declared: tuple[str, ...] = ()) -> set[str]:
        """Returns the ids of the macros that a template calls or is declared to call, at any depth."""
        used: set[str] = set()
        waiting = [(template, declared)]
        while waiting:
            text, declared = waiting.pop()
            names, dispatched = _names_called(text)
            if not declared:  # Only dbt records which adapter's version a dispatch chose.
                names |= dispatched
            called = {*declared, *(key for name in names for key in self._macro_ids.get(name, ()))}
            for key in called - used:
                if macro := self.macros.get(key):
                    used.add(key)
                    waiting.append((macro.macro_sql, macro.depends_on.macros))
        return used

    def is_built_in(self, macro: Macro) -> bool:
        """Says whether a macro comes with dbt or its adapter, and so with no edit to the project."""
        adapters = (self.metadata.adapter_type, "postgres", "spark")
        return macro.package_name in ("dbt", *(f"dbt_{adapter}" for adapter in adapters))

    @cached_property
    def _nodes_by_name(self) -> dict[str, list[DbtNode]]:
        nodes = defaultdict(list)
        for node in self.nodes.values():
            nodes[node.name].append(node)
        return nodes

    @cached_property
    def _macro_ids(self) -> dict[str, list[str]]:
        """Indexes macros by name. An adapter's version, such as `duckdb__now`, is also under `__now`."""
        ids = defaultdict(list)
        for key, macro in self.macros.items():
            ids[macro.name].append(key)
            if "__" in macro.name:
                ids[f"__{macro.name.partition('__')[2]}"].append(key)
        return ids


@lru_cache(maxsize=4096)
def _names_called(template: str) -> tuple[frozenset[str], frozenset[str]]:
    """Returns the names that a template calls, and those that it dispatches, as `__name`."""
    called = frozenset(name for tag in _TAG.findall(template) for name in _CALL.findall(tag))
    return called, frozenset(f"__{name}" for name in _DISPATCH.findall(template))


def read_manifest(path: Path) -> DbtManifest | None:
    """Reads a manifest.json. It returns None for DataHub metadata, which has another reader."""
    document = _document(path)
    match document:
        case list() | {"entityUrn": _} | {"proposedSnapshot": _}:
            return None
    if not isinstance(document, dict):
        raise HeadwaterError(f"{path} is not a dbt manifest. {_FIX}")
    _require_manifest(path, document)
    try:
        nodes = {
            key: node
            for section in ("nodes", "sources", "exposures")
            for key, node in (document.get(section) or {}).items()
            if (section != "nodes" or node["resource_type"] in _TABLES)
            and (node.get("config") or {}).get("enabled") is not False
        }
        return DbtManifest.model_validate({**document, "nodes": nodes, "tests": _tests(document["nodes"])})
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{' > '.join(map(str, first['loc']))}: {first['msg']}"
    except (AttributeError, KeyError, TypeError):
        fault = "its nodes are not dbt's"
    raise HeadwaterError(f"{path} does not have a manifest's shape ({fault}). {_FIX}")


def _tests(nodes: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    tests = defaultdict(list)
    for node in nodes.values():
        test, tested = node.get("test_metadata"), (node.get("depends_on") or {}).get("nodes") or []
        if test and len(tested) == 1:
            # dbt fills in the threshold at which a single row fails a test.
            config = {k: v for k, v in (node.get("config") or {}).items() if (k, v) != ("error_if", "!= 0")}
            tests[tested[0]].append({test.get("name"): {**(test.get("kwargs") or {}), "config": config}})
    return tests


def _require_manifest(path: Path, document: dict[str, Any]) -> None:
    metadata = document.get("metadata")
    schema = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    found = re.search(r"/([\w-]{1,40})/v(\d{1,4})\.json$", str(schema))
    if not found:
        raise HeadwaterError(f"{path} is not a dbt manifest: it names no dbt_schema_version. {_FIX}")
    if found[1] != "manifest":
        raise HeadwaterError(f"{path} is dbt's {found[1]} file, not its manifest. {_FIX}")
    if int(found[2]) < OLDEST_SCHEMA:
        raise HeadwaterError(
            f"{path} has manifest schema v{found[2]}, and the oldest that can be read is v{OLDEST_SCHEMA}. "
            "Write it again with dbt 1.3 or later."
        )
    if not isinstance(document.get("nodes"), dict):
        raise HeadwaterError(f"{path} has no nodes. {_FIX}")


def _document(path: Path) -> Any:
    to_shrink = "Check the project's packages one at a time."
    try:
        return json.loads(read_bounded(path, MAX_BYTES, to_shrink=to_shrink, unpack=True))
    except json.JSONDecodeError as error:
        raise HeadwaterError(f"{json_problem(path, error)}. {_FIX}") from None
    except UnicodeDecodeError:
        raise HeadwaterError(f"{path} is not UTF-8 or UTF-16 text. {_FIX}") from None
    except (ValueError, RecursionError):
        raise HeadwaterError(f"{path} is nested too deeply, or holds too long a number. {_FIX}") from None

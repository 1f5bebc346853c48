"""Checks the warehouse that changes are measured in: the connection, the grants, and that it is read-only."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.serving import model_nodes, serving
from analysis.errors import HeadwaterError
from analysis.graph.names import Names
from analysis.measuring import NotMeasuredError
from analysis.measuring.project import Project
from analysis.wording import count, listed, sentence
from connectors.warehouse.privileges import write_privileges
from connectors.warehouse.replaying import ReplayWarehouse
from headwater.configuration import Configuration
from headwater.doctor.checks import CannotTell, Caveat, Check, after, attempt
from headwater.measuring import open_warehouse

MOST_TABLES = 200
MOST_SECONDS = 60


def examine(configuration: Configuration, names: Callable[[], Names | None]) -> Iterator[Check]:
    probes = _Probes(configuration, names)
    yield (connection := attempt("Warehouse", probes.connection))
    yield after(connection, "Warehouse grants", probes.grants)
    yield after(connection, "Warehouse role", probes.role)


@dataclass
class _Probes:
    configuration: Configuration
    names: Callable[[], Names | None]

    @cached_property
    def warehouse(self) -> ReplayWarehouse:
        if (warehouse := open_warehouse(self.configuration)) is None:
            raise HeadwaterError("There is none. Add [warehouse] to the settings.")
        return warehouse

    def connection(self) -> str:
        try:
            self.warehouse.rows("SELECT 1", 1)
            dialect, database = self.warehouse.dialect, self.warehouse.defaults.database
        except NotMeasuredError as error:
            raise HeadwaterError(f"{sentence(str(error))}. Check the URL and connect_args.") from None
        return f"It answers, as {dialect}" + (f", in the database {database}." if database else ".")

    def grants(self) -> str:
        if (names := self.names()) is None:
            raise CannotTell("No table was tried: neither a mirror nor DataHub could be read.")
        project, deadline = Project(names.graph.catalog, self.warehouse), time.monotonic() + MOST_SECONDS
        if not (tables := self._needed_tables(names, project)):
            raise CannotTell("The catalog has no table of this warehouse above a metric or a serving model.")
        tried, refused = 0, []
        for node in tables[:MOST_TABLES]:
            tried += 1
            if reason := self._why_unreadable(project, node):
                refused.append(f"{project.catalog.name(node)} ({reason})")
            if time.monotonic() > deadline:
                break
        total = f"{count(tried, 'table')} above the metrics and serving models"
        untried = f" Not tried: {len(tables) - tried:,} more." if tried < len(tables) else ""
        if refused:
            raise Caveat(
                f"Of {total}, it cannot read {listed(refused, 5)}.{untried} "
                "A change that needs one is not measured. Grant SELECT, or check `warehouse.schemas`."
            )
        return f"It can read {total}.{untried}"

    def role(self) -> str:
        if self.warehouse.dialect == "duckdb":
            return "The file is opened read-only, with no access to other files."
        try:
            found = write_privileges(self.warehouse)
        except NotMeasuredError as error:
            raise CannotTell(f"Its privileges could not be read: {error}.") from None
        if found is None:
            raise CannotTell(
                f"Whether it can write is not checked on {self.warehouse.dialect}, which is not asked for a "
                "read-only transaction either. Make sure that the role can only read."
            )
        powers = [
            *([f"change {listed(found.tables)}"] if found.tables else ()),
            *([f"create in {listed(found.creates_in)}"] if found.creates_in else ()),
        ]
        if found.roles:
            powers = [f"act as {'a superuser' if 'superuser' in found.roles else listed(found.roles)}"]
        if powers:
            raise Caveat(f"It can {', and '.join(powers)}. Give Headwater a role that can only read.")
        return "It is no superuser, can change no table, and can create in no schema."

    def _needed_tables(self, names: Names, project: Project) -> list[str]:
        """Lists the stored tables of the declared metrics, and all above those and the serving models."""
        catalog = project.catalog
        ends = {model for model in model_nodes(catalog) if serving(catalog, model).serving}
        for metric in (metric for metric in self.configuration.settings.metrics if not metric.datahub):
            ends |= project.named_in(metric.sql) if metric.sql else set()
            with suppress(HeadwaterError):  # The metric's own check reports an unknown asset.
                ends.add(catalog.node(names.one(metric.asset).urn))
        tables = (node for node in project.ancestors(ends) if urns.entity_type(node) == AssetType.DATASET)
        stored = (node for node in tables if not (project.is_ephemeral(node) or catalog.is_removed(node)))
        return sorted(filter(project.tables.is_here, stored))

    def _why_unreadable(self, project: Project, node: str) -> str:
        """Binds a query on the table that reads no row. A platform instance may lead the table's name."""
        parts = urns.qualified_name(project.catalog.twins(node)[-1]).split(".")[-3:]
        names = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
        table = exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))
        try:
            project.tables.qualify(table, node)
            self.warehouse.columns(project.text(exp.select("*").from_(table).limit(0)))
        except NotMeasuredError as error:
            return str(error).partition(", at `")[0]
        return ""

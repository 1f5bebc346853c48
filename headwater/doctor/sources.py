"""Checks DataHub, the database, and what else the settings say to read."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from analysis.catalog.assets import DESCRIPTIVE, Asset, AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import ON_DBT, is_mlflow_input
from analysis.changes.gaps import gaps
from analysis.errors import HeadwaterError
from analysis.findings.scope import Scope
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.metrics.buckets import begun
from analysis.metrics.metric import Metric
from analysis.wording import count
from connectors.datahub.aspects import ASPECTS, to_asset
from connectors.datahub.client import DataHub
from connectors.git import GitOptions, Repository
from headwater.clients import build_datahub
from headwater.configuration import Configuration
from headwater.dbt_metrics import AllMetrics
from headwater.doctor import datahub as datahub_checks
from headwater.doctor import warehouse as warehouse_checks
from headwater.doctor.checks import CannotTell, Caveat, Check, after, attempt
from headwater.engines import open_database
from headwater.extras import require_audit
from headwater.language import build_model
from headwater.metrics import Sources
from headwater.trials import has_schema
from ledger import migrations
from ledger.mirror import Mirror, Snapshot, stored_damage


def examine(configuration: Configuration) -> Iterator[Check]:
    settings, probes = configuration.settings, _Probes(configuration)
    access, *others = datahub_checks.examine(configuration, lambda: probes.datahub)
    yield from (access, *others)
    yield attempt("Database", probes.database)
    yield attempt("Mirror", probes.mirror)
    yield after(access, "Coverage", probes.coverage)
    sources = Sources(configuration, lambda: probes.datahub, probes.names)
    if (of_dbt := configuration.dbt_metrics) is not None:
        yield attempt("dbt metrics", partial(_dbt_metrics, of_dbt))
    for declared in settings.metrics:
        yield attempt(f"Metric {declared.name}", partial(probes.metric, sources.metric(declared)))
    if settings.warehouse:
        yield from warehouse_checks.examine(configuration, lambda: probes.known_names)
    if git := configuration.authorship().git:
        yield attempt("dbt clone", partial(_clone, git))
    if settings.policy.packs:
        yield attempt("Policy packs", lambda: f"{count(len(configuration.policy().uses), 'pack')} loaded.")
    if settings.proxies or settings.leakage.scenarios:
        yield attempt("The audit extra", _audit_extra)
    if settings.language_model.model:
        yield attempt("Language model", probes.language)


@dataclass
class _Probes:
    configuration: Configuration

    @cached_property
    def datahub(self) -> DataHub:
        return build_datahub(self.configuration)

    def database(self) -> str:
        with open_database(self.configuration, create=True) as database:
            url = database.engine.url
        if url.get_backend_name() == "sqlite":
            return self._sqlite(Path(url.database or ""))
        with open_database(self.configuration):
            return "PostgreSQL, at the current schema."

    def mirror(self) -> str:
        if not has_schema(self.configuration):
            return "There is none yet."
        with open_database(self.configuration) as database, database.read() as connection:
            if damage := stored_damage(connection):
                raise HeadwaterError(
                    f"It is damaged: {damage}. The next sweep of `headwater run` repairs it."
                )
        return "Its stored rows are intact."

    def coverage(self) -> str:
        catalog = self._mirrored.catalog if self._mirrored else self._models_in_datahub()
        if found := (*gaps(catalog, self.configuration.scope), *self._unseen_edits()):
            raise Caveat(" ".join(found))
        return "No model lacks lineage or a serving signal, and no feature lacks a model."

    def _unseen_edits(self) -> tuple[str, ...]:
        authorship = self.configuration.authorship()
        if self._mirrored:
            return authorship.unseen_edits(self._mirrored.catalog, self.configuration.scope)
        # Tables come in the order of their URNs, so those after dbt's need not be read.
        tables = self.datahub.scroll(AssetType.DATASET, ("datasetProperties", "viewProperties", "status"))
        up_to_dbt = takewhile(lambda entity: entity[0][: len(ON_DBT)] <= ON_DBT, tables)
        nodes = (to_asset(*entity) for entity in up_to_dbt if entity[0].startswith(ON_DBT))
        return authorship.unseen_edits(Catalog(filter(None, nodes)), Scope())

    def _models_in_datahub(self) -> Catalog:
        """Reads the ML entities and what leads to them. Tables are left out, as there may be very many."""
        assets = self._scroll(AssetType.MODEL, AssetType.FEATURE)
        if assets:
            assets += self._scroll(AssetType.MODEL_GROUP, AssetType.DEPLOYMENT, AssetType.RUN, AssetType.JOB)
            assets += self._scroll(AssetType.TAG, AssetType.DOMAIN)
            sources = {source for asset in assets for source, _ in asset.edges}
            logged = sorted(filter(is_mlflow_input, sources))
            entities = self.datahub.get_many(AssetType.DATASET, logged, ASPECTS[AssetType.DATASET])
            assets += [asset for entity in entities if (asset := to_asset(*entity))]
        return Catalog(assets, self.configuration.serving)

    def _scroll(self, *kinds: str) -> list[Asset]:
        may_read = partial(datahub_checks.may_read, self.datahub)
        allowed = [kind for kind in kinds if kind not in DESCRIPTIVE or may_read(kind)]
        entities = (entity for kind in allowed for entity in self.datahub.scroll(kind, ASPECTS[kind]))
        return [asset for entity in entities if (asset := to_asset(*entity))]

    def _sqlite(self, file: Path) -> str:
        if not (os.access(file.parent, os.W_OK) and (not file.exists() or os.access(file, os.W_OK))):
            raise HeadwaterError(
                f"Cannot write {file}. Make it and its folder writable, or set DATABASE_URL."
            )
        if not file.exists():
            return f"There is none yet. `headwater run` makes {file}."
        with open_database(self.configuration, create=True) as database:
            if not migrations.is_current(database):
                raise Caveat(
                    "Its schema is older. Back it up; `headwater migrate` or the next run upgrades it."
                )
        return "SQLite, at the current schema."

    def metric(self, metric: Metric) -> str:
        found = [series for series in metric.read() if series.readings]
        if not found:
            raise Caveat("It has no readings. Check its query, its file, or that DataHub profiles its asset.")
        self.names().one(metric.asset)
        now = datetime.now(UTC)
        past = (reading.at for series in found for reading in begun(series.readings, now)[-1:])
        last = max(past, default=found[0].readings[0].at)
        readings = count(sum(len(series.readings) for series in found), "reading")
        summary = f"{readings} in {len(found):,} series, the last of {last:%Y-%m-%d %H:%M} UTC."
        if all(metric.local_to(series).timing.is_overdue(series.readings, now) for series in found):
            raise Caveat(f"{summary} The next is overdue. Check its source, or raise delay_minutes.")
        return summary

    def names(self) -> Names:
        if self.known_names is None:
            raise CannotTell("Its asset was not looked up: neither a mirror nor DataHub could be read.")
        return self.known_names

    @cached_property
    def known_names(self) -> Names | None:
        """The names of the assets: the mirror's or, before the first sweep, DataHub's."""
        if self._mirrored:
            return self._mirrored.names
        with suppress(HeadwaterError):
            return Names(Graph(Catalog(self._scroll(*ASPECTS), self.configuration.serving)))
        return None

    @cached_property
    def _mirrored(self) -> Snapshot | None:
        with suppress(HeadwaterError):
            if has_schema(self.configuration):
                with open_database(self.configuration) as database:
                    if (snapshot := Mirror(database, self.configuration.serving).snapshot()).generation:
                        return snapshot
        return None

    def language(self) -> str:
        build_model(self.configuration).reply("Answer with one word.", ["Say yes."], 5)
        return f"{self.configuration.settings.language_model.model} answers."


def _dbt_metrics(metrics: AllMetrics) -> str:
    if metrics.problem:
        raise (Caveat if metrics.of_dbt else HeadwaterError)(metrics.problem)
    if metrics.settings.warehouse is None:
        raise HeadwaterError("They have nowhere to run. Add [warehouse] to the settings.")
    rendered = sum(not metric.problem for metric in metrics.of_dbt)
    summary = (
        f"MetricFlow wrote the queries of {rendered} of the {count(len(metrics.of_dbt), 'chosen metric')}."
    )
    if metrics.caveats:
        raise Caveat(" ".join([summary, *metrics.caveats]))
    return summary


def _clone(git: GitOptions) -> str:
    Repository(git).check()
    unfetched = "Without `dbt.fetch`, an edit to a Python model or seed shows only once something pulls it."
    return f"{git.path} has {git.ref}. {'Fetching was not tried.' if git.fetch else unfetched}"


def _audit_extra() -> str:
    require_audit()
    return "It is installed."

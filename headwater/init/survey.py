"""Works out the settings to propose for a catalog, and what the watches would have posted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.graph.names import Names
from headwater.cli.commands.output import working
from headwater.configuration import Configuration
from headwater.init import Backtest, Proposal, from_catalog, from_machine, settings_file
from headwater.init.backtests import BacktestContext, backtest
from headwater.init.reading import CatalogReading

_FROM_THE_GRAPH = (
    from_catalog.scope,
    from_catalog.routes,
    from_catalog.owners,
    from_catalog.policy,
    from_catalog.leakage,
)


@dataclass(frozen=True)
class Survey:
    reading: CatalogReading
    names: Names
    proposals: Sequence[Proposal]

    def backtests(self, configuration: Configuration, now: datetime) -> list[Backtest]:
        packs = [name for each in self.proposals if each.section == "policy" for name in each.values["packs"]]
        read = self.reading
        return backtest(
            BacktestContext(configuration, self.names, now, read.datahub, read.earlier, packs, read.files)
        )


def survey(configuration: Configuration, reading: CatalogReading, is_new: bool) -> Survey:
    """Works out the proposals. `is_new` is false if the settings are a team's own, which stay as they are."""
    settings, catalog = configuration.settings, reading.catalog
    proposals = settings_file.checked(from_catalog.serving_marks(catalog, settings))
    if is_new:  # Which models are serving bears on all that follows.
        proposed = settings_file.settings_of(settings_file.with_proposals("", proposals))
        rules = replace(configuration, settings=proposed).serving
        catalog = Catalog(catalog.assets.values(), rules, catalog.sql_readings)
    else:
        proposals = [
            p for p in proposals if not p.values.items() <= settings.serving.model_dump(mode="json").items()
        ]
    with working("Following the lineage"):
        graph = Graph(catalog)
        proposals += (proposal for propose in _FROM_THE_GRAPH for proposal in propose(graph, settings))
    addresses = from_machine.addresses(reading.source, reading.ui_url, settings) if reading.datahub else ()
    proposals = [*addresses, *proposals, *from_machine.dbt(configuration.folder, settings)]
    return Survey(reading, Names(graph), settings_file.checked(proposals))

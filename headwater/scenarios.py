"""Rebuilds a model's features from its scenario, outside the bot's process."""

import logging
import threading
from functools import partial
from pathlib import Path

from analysis.catalog.models import family
from analysis.errors import HeadwaterError
from analysis.graph.names import Names
from analysis.leakage import Rebuild
from connectors.privacy import withholding_cells
from headwater.configuration import Configuration
from headwater.subprocesses import run_in_subprocess

log = logging.getLogger(__name__)


def scenario_of(configuration: Configuration, names: Names, model: str) -> Path | None:
    """Return the scenario file configured for this model version, or else for its group."""
    declared = configuration.settings.leakage.scenarios
    named = {target.urn: file for name, file in declared.items() for target in names.find(name).matches}
    file = named.get(model) or named.get(family(names.graph.catalog, model))
    return configuration.folder / file if file else None


def rebuild_in_subprocess(
    configuration: Configuration, stopping: threading.Event, names: Names, model: str
) -> Rebuild | None:
    if (path := scenario_of(configuration, names, model)) is None:
        return None
    try:
        rebuild = run_in_subprocess(
            partial(_rebuild, path), configuration.settings.leakage.timeout_minutes, stopping
        )
    except HeadwaterError as error:
        log.warning("Could not rebuild the features of %s. %s", names.graph.catalog.name(model), error)
        rebuild = None
    return rebuild or Rebuild(
        (), remarks=(f"The rebuild did not run. `headwater audit-features {path.name}` says why.",)
    )


@withholding_cells()
def _rebuild(path: Path) -> Rebuild:
    from headwater.cli.commands.audit_features import rebuild_scenario

    return rebuild_scenario(path)

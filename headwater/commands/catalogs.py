"""Where a command gets its catalog: metadata files, or else the mirror."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.catalog import Catalog
from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.names import Names
from analysis.wording import span
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities
from headwater.configuration import Configuration

if TYPE_CHECKING:
    from ledger.mirror import Snapshot


def from_files(paths: Sequence[Path], configuration: Configuration) -> Catalog:
    return Catalog(to_assets(load_entities(paths)), configuration.serving)


def chosen(paths: Sequence[Path], configuration: Configuration) -> tuple[Names, datetime | None]:
    """With the time of the mirror's last sweep, if it is the mirror."""
    if paths:
        return Names(Graph(from_files(paths, configuration))), None
    try:
        return mirrored(configuration)
    except HeadwaterError as error:
        raise HeadwaterError(f"{error} Or read a metadata file with --catalog.") from None


def provenance(swept_at: datetime | None) -> list[str]:
    """The last line of an answer from the mirror."""
    return [f"\nFrom the mirror, swept {span(datetime.now(UTC) - swept_at)} ago."] if swept_at else []


def mirrored(configuration: Configuration) -> tuple[Names, datetime | None]:
    held = snapshot(configuration)
    return held.names, held.swept_at


def snapshot(configuration: Configuration) -> "Snapshot":
    from headwater.engines import own_database
    from ledger.mirror import Mirror

    with own_database(configuration) as database:
        held = Mirror(database, configuration.serving).snapshot()
    if not held.generation:
        raise HeadwaterError("The mirror is empty until `headwater run` has swept DataHub.")
    return held

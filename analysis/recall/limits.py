"""When a recall is too large for one person to approve."""

from collections import Counter
from collections.abc import Collection, Sequence

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.recall import OUT_OF_SERVICE, RecallOptions, Unit
from analysis.wording import count


def escalation(
    stopping: Sequence[Unit], catalog: Catalog, held: Collection[str], options: RecallOptions
) -> tuple[str, ...]:
    """List the limits that a recall exceeds. Units already down count, so small recalls add up."""
    fleet = {
        urn: catalog.property(urn, options.site_property)
        for urn, asset in catalog.assets.items()
        if urns.entity_type(urn) == AssetType.DEPLOYMENT and not asset.removed
    }
    down = {*held, *(urn for urn in fleet if catalog.assets[urn].status == OUT_OF_SERVICE)}
    after = down | {unit.asset.urn for unit in stopping}
    reasons = []
    if stopping and len(after) > options.max_deployments:
        already = f" ({len(down):,} already)" if down else ""
        reasons.append(
            f"{count(len(after), 'deployment')} would be down{already}, "
            f"over the limit of {options.max_deployments:,}"
        )
    sizes, stopped = Counter(fleet.values()), Counter(fleet.get(urn, "") for urn in after)
    for site in sorted({unit.site for unit in stopping if unit.site}):
        if stopped[site] > options.max_site_share * sizes[site]:
            reasons.append(
                f"{stopped[site]:,} of {sizes[site]:,} at {site} would be down, "
                f"over {options.max_site_share:.0%}"
            )
    return tuple(reasons)

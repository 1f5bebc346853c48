"""The ways in which real DataHub servers differ from one another, and in which one goes wrong."""

from dataclasses import dataclass
from typing import Any, Literal

from connectors.datahub.release import DOCUMENTS_SINCE, Release

UnknownAspects = Literal["drop", "refuse"]
IncidentTargets = Literal["1.6", "1.7"]
Events = Literal["on", "forbidden", "absent", "disabled"]
Trickle = Literal["off", "body", "headers"]
Scroll = Literal["sound", "cycle", "endless_empty", "endless_repeat"]


@dataclass
class Switches:
    """The local DataHub's behaviours, any of which can be changed while it runs."""

    # Seconds before scroll, siblings and incident summaries show a committed write.
    index_delay: float = 0.0
    # Seconds that an asynchronous write waits in the queue.
    async_delay: float = 0.0
    # DataHub's own tests expect a refusal, though some servers have been seen to drop one with success.
    unknown_aspects: UnknownAspects = "refuse"
    # Container deployments drop unknown fields, and answer with success.
    unknown_fields: UnknownAspects = "drop"
    # What /config says; by default the release of `incident_targets`. An older one lacks what came later.
    version: str = ""
    server_env: str = "core"
    # The release whose list of incident targets applies. 1.7 adds models and features.
    incident_targets: IncidentTargets = "1.6"
    # Older servers patch only the aspects they have a template for.
    generic_patch: bool = True
    events: Events = "on"
    # Whether /config answers without a token.
    open_config: bool = False
    # Scroll and batchGet answer 200 with no entities. Nothing is lost.
    empty_catalog: bool = False
    # "cycle" goes round `cycle_length` cursors. The endless ones give fresh cursors and nothing new.
    scroll: Scroll = "sound"
    cycle_length: int = 2
    # From where on a reply comes a byte every `trickle_seconds`. "headers" needs `trickle.relay` in front.
    trickle: Trickle = "off"
    trickle_seconds: float = 1.0

    @property
    def identity(self) -> dict[str, Any]:
        """Return the part of /config that names the release."""
        name = self.version or f"v{self.incident_targets}.0"
        return {
            "versions": {"acryldata/datahub": {"version": name}},
            "datahub": {"serverEnv": self.server_env},
        }

    @property
    def release(self) -> Release:
        return Release.from_config(self.identity)

    def has_type(self, entity_type: str) -> bool:
        return entity_type != "document" or not self.release.is_before(DOCUMENTS_SINCE)

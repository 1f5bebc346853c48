"""The ways in which real DataHub servers differ from one another."""

from dataclasses import dataclass
from typing import Literal, TypedDict

UnknownAspects = Literal["drop", "refuse"]
IncidentTargets = Literal["1.6", "1.7"]
Events = Literal["on", "forbidden", "absent", "disabled"]


@dataclass
class Switches:
    """Any of these can be changed while the server runs."""

    # Seconds before scroll, siblings and incident summaries show a committed write.
    index_delay: float = 0.0
    # Seconds that an asynchronous write waits in the queue.
    async_delay: float = 0.0
    # Container deployments drop unknown aspects and fields, and answer with success.
    unknown_aspects: UnknownAspects = "drop"
    # The release whose list of incident targets applies. 1.7 adds models and features.
    incident_targets: IncidentTargets = "1.6"
    # Older servers patch only the aspects they have a template for.
    generic_patch: bool = True
    sibling_hook: bool = True
    events: Events = "on"
    # Whether /config answers without a token.
    open_config: bool = False


class SwitchArguments(TypedDict, total=False):
    index_delay: float
    async_delay: float
    unknown_aspects: UnknownAspects
    incident_targets: IncidentTargets
    generic_patch: bool
    sibling_hook: bool
    events: Events
    open_config: bool

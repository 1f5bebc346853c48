"""The privileges that Headwater's token needs. The doctor, the refusals and the docs all follow this table.

OpenAPI v3 authorizes a write by entity type alone, before it looks at the URN or the aspect. So neither a
narrow privilege such as Edit Incidents nor a policy limited to a domain or to owners counts.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Privilege:
    id: str
    label: str  # As DataHub's policy editor shows it.
    is_platform: bool = False  # Granted by a platform policy, which names no entity types.

    def __str__(self) -> str:
        return f"{self.label} ({self.id})"


VIEW = Privilege("VIEW_ENTITY_PAGE", "View Entity Page")
TIMESERIES = Privilege("GET_TIMESERIES_ASPECT_PRIVILEGE", "Get Timeseries Aspect API")
EDIT = Privilege("EDIT_ENTITY", "Edit Entity")
DEFINE_PROPERTIES = Privilege("MANAGE_STRUCTURED_PROPERTIES", "Manage Structured Properties", True)
EVENTS = Privilege("GET_METADATA_CHANGE_LOG_EVENTS", "Get Metadata Change Log Events", True)


@dataclass(frozen=True, slots=True)
class WrittenType:
    graphql_name: str | None  # Its name in GraphQL's EntityType, which has none for deployments.
    privilege: Privilege = EDIT


WRITTEN_TYPES = {
    "incident": WrittenType("INCIDENT"),
    "tag": WrittenType("TAG"),
    "document": WrittenType("DOCUMENT"),
    "structuredProperty": WrittenType("STRUCTURED_PROPERTY", DEFINE_PROPERTIES),
    "dataset": WrittenType("DATASET"),
    "dataJob": WrittenType("DATA_JOB"),
    "chart": WrittenType("CHART"),
    "dashboard": WrittenType("DASHBOARD"),
    "mlModel": WrittenType("MLMODEL"),
    "mlModelDeployment": WrittenType(None),
    "mlModelGroup": WrittenType("MLMODEL_GROUP"),
    "mlFeature": WrittenType("MLFEATURE"),
    "mlFeatureTable": WrittenType("MLFEATURE_TABLE"),
    "mlPrimaryKey": WrittenType("MLPRIMARY_KEY"),
}


@dataclass(frozen=True, slots=True)
class RequiredPolicy:
    privileges: tuple[Privilege, ...]
    entity_types: tuple[str, ...] = ()  # Empty for all.


_EDITED_TYPES = tuple(name for name, written in WRITTEN_TYPES.items() if written.privilege is EDIT)
POLICIES = (
    RequiredPolicy((VIEW, TIMESERIES)),
    RequiredPolicy((EDIT,), _EDITED_TYPES),
    RequiredPolicy((DEFINE_PROPERTIES, EVENTS)),
)


def to_read(entity_type: str) -> str:
    """Name the privilege that a read needs, for a refusal's message."""
    return f"{VIEW} on the type {entity_type}"


def to_write(entity_type: str) -> str:
    """Name the privilege that a write needs, for a refusal's message."""
    privilege = WRITTEN_TYPES[entity_type].privilege if entity_type in WRITTEN_TYPES else EDIT
    return f"{privilege} {'for' if privilege.is_platform else 'on all of'} the type {entity_type}"

"""The DataHub writes that an approval permits, and the hash by which the approval names them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from analysis.catalog.assets import Ref

TAG = "urn:li:tag:headwater_flagged"


@dataclass(frozen=True, slots=True)
class RaiseIncident:
    urn: str
    asset: Ref
    type: str
    title: str
    description: str
    priority: int
    custom_type: str = ""  # For the type CUSTOM.
    kind: Literal["raise_incident"] = "raise_incident"


@dataclass(frozen=True, slots=True)
class ResolveIncident:
    urn: str
    asset: Ref
    stage: str = "FIXED"
    kind: Literal["resolve_incident"] = "resolve_incident"


@dataclass(frozen=True, slots=True)
class DefineTag:
    urn: str
    description: str
    kind: Literal["define_tag"] = "define_tag"


@dataclass(frozen=True, slots=True)
class AddTag:
    asset: Ref
    tag: str
    field_path: str | None  # None tags the asset itself.
    kind: Literal["add_tag"] = "add_tag"


@dataclass(frozen=True, slots=True)
class LinkCard:
    """An institutional-memory link to the finding's card, whose address exists only once it is posted."""

    asset: Ref
    label: str
    kind: Literal["link_card"] = "link_card"


@dataclass(frozen=True, slots=True)
class DefineProperty:
    urn: str
    value_type: str
    description: str
    entity_types: tuple[str, ...]
    kind: Literal["define_property"] = "define_property"


@dataclass(frozen=True, slots=True)
class SetProperties:
    asset: Ref
    values: tuple[tuple[str, str | float | None], ...]  # None removes the property.
    stamped: str  # The property that takes the time of the approval.
    what: str = "the risk pattern"
    kind: Literal["set_properties"] = "set_properties"


@dataclass(frozen=True, slots=True)
class PublishDocument:
    urn: str
    title: str
    text: str  # Markdown.
    related: tuple[str, ...]
    what: str
    kind: Literal["publish_document"] = "publish_document"


@dataclass(frozen=True, slots=True)
class RemoveTag:
    asset: Ref
    tag: str
    kind: Literal["remove_tag"] = "remove_tag"


@dataclass(frozen=True, slots=True)
class SetBanner:
    """A paragraph above a model's edited description."""

    asset: Ref
    text: str
    kind: Literal["set_banner"] = "set_banner"


@dataclass(frozen=True, slots=True)
class RemoveBanner:
    asset: Ref
    text: str
    kind: Literal["remove_banner"] = "remove_banner"


@dataclass(frozen=True, slots=True)
class SetStatus:
    asset: Ref
    status: str
    kind: Literal["set_status"] = "set_status"


@dataclass(frozen=True, slots=True)
class RestoreStatus:
    """Only if the deployment is still out of service."""

    asset: Ref
    status: str  # Empty if it had none.
    kind: Literal["restore_status"] = "restore_status"


Reversible = AddTag | LinkCard | SetProperties | PublishDocument | ResolveIncident


@dataclass(frozen=True, slots=True)
class TakeBack:
    """Restores what one decision's step replaced, where it is still ours and no other approval needs it."""

    decision_id: int
    step: Reversible
    kind: Literal["take_back"] = "take_back"


DirectStep = (
    RaiseIncident
    | ResolveIncident
    | DefineTag
    | AddTag
    | LinkCard
    | DefineProperty
    | SetProperties
    | PublishDocument
    | RemoveTag
    | SetBanner
    | RemoveBanner
    | SetStatus
    | RestoreStatus
)
Step = DirectStep | TakeBack


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def plan_hash(plan: Sequence[Step]) -> str:
    return fingerprint([asdict(step) for step in plan])

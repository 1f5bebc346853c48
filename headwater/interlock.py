"""Whether a unit may arm. It refuses unless the ledger and DataHub have both answered, and both agree."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.endpoints import lists_too_many
from analysis.catalog.serving import deployment_urn
from analysis.errors import HeadwaterError
from analysis.recall import OUT_OF_SERVICE
from analysis.recall.redeployment import Running, running
from connectors.datahub.client import DataHub
from ledger.database import Database
from ledger.features import recall as holds
from ledger.mirror import Mirror

log = logging.getLogger(__name__)

_UNITS = (AssetType.DEPLOYMENT, AssetType.MODEL)
_PROPERTIES, _MODEL_PROPERTIES = "mlModelDeploymentProperties", "mlModelProperties"


@dataclass(frozen=True, slots=True)
class Answer:
    allowed: bool
    rule: str  # clear, recalled, out_of_service or cannot_tell.
    reason: str
    urn: str | None = None

    def __str__(self) -> str:
        refusal = "Refused, as it cannot be told" if self.rule == "cannot_tell" else "Refused"
        return f"{'May arm' if self.allowed else refusal}. {self.reason}"


@dataclass(frozen=True)
class Interlock:
    database: Database
    mirror: Mirror
    datahub: Callable[[], DataHub]
    # By the approvals' mark, since each unit of a fleet asks again and again.
    _latest: dict[int, holds.Recalled] = field(default_factory=dict, init=False)

    def ask(self, name: str) -> Answer:
        try:
            return self._answer(self._unit(name.strip()))
        except Exception as error:
            return cannot_tell(error)

    def _answer(self, urn: str) -> Answer:
        kind = urns.entity_type(urn)
        with self.database.read() as connection:
            recalled = self._recalled(connection)
            if urn in recalled.models or holds.is_holding(connection, None, urn):
                return Answer(False, "recalled", "An approved recall holds it.", urn)
        found = self.datahub().get(
            urn, f"{kind}Key", "status", *([_PROPERTIES] if kind == AssetType.DEPLOYMENT else [])
        )
        if found[f"{kind}Key"].value is None or (found["status"].value or {}).get("removed"):
            raise HeadwaterError("DataHub does not hold it.")
        properties = (found[_PROPERTIES].value or {}) if _PROPERTIES in found else {}
        has_models = bool(recalled.models) and kind == AssetType.DEPLOYMENT
        if has_models and (refusal := self._by_model(urn, properties, recalled)):
            return refusal
        status = properties.get("status")
        if status == OUT_OF_SERVICE:
            return Answer(False, "out_of_service", "DataHub marks it out of service.", urn)
        if status == "UNKNOWN":
            raise HeadwaterError("DataHub gives its status as UNKNOWN.")
        return Answer(True, "clear", "No recall holds it, and DataHub does not mark it out of service.", urn)

    def _recalled(self, connection: Connection) -> holds.Recalled:
        mark = holds.approvals_mark(connection)
        if (recalled := self._latest.get(mark)) is None:
            recalled = holds.recalled(connection)
            self._latest.clear()
            self._latest[mark] = recalled
        return recalled

    def _by_model(self, unit: str, properties: Mapping[str, Any], recalled: holds.Recalled) -> Answer | None:
        """Refuses a unit that runs a recalled model. DataHub is asked, since the mirror may lag."""
        catalog, custom = self.mirror.snapshot().catalog, properties.get("customProperties") or {}
        known = {each.model: each for each in running(catalog, recalled.models.keys()) if each.unit == unit}
        # SageMaker's models list an endpoint by its ARN, and only its variants say which of them it runs.
        arn = custom.get("EndpointArn")
        is_updated = custom.get("ProductionVariants", "") != catalog.property(unit, "ProductionVariants")

        def is_among(listed: Iterable[str]) -> bool:
            return any(
                deployment_urn(catalog, each) == unit or urns.qualified_name(each) == arn for each in listed
            )

        found = self.datahub().get_many(
            AssetType.MODEL, sorted(recalled.models), [_MODEL_PROPERTIES, "status"]
        )
        for model, aspects in found:
            if not (aspects.get("status") or {}).get("removed"):
                was = is_among(catalog.downstreams(model, AssetType.DEPLOYMENT))
                now = is_among((aspects.get(_MODEL_PROPERTIES) or {}).get("deployments") or ())
                if now and (is_updated or not was):
                    known[model] = Running(unit, model, not lists_too_many(model))
                elif was and not now:
                    known.pop(model, None)
        if certain := sorted(model for model, each in known.items() if each.is_certain):
            return Answer(False, "recalled", f"It runs the recalled model {catalog.name(certain[0])}.", unit)
        if doubtful := sorted(model for model in known if (unit, model) not in recalled.left_running):
            raise HeadwaterError(f"It may run the recalled model {catalog.name(doubtful[0])}.")
        return None

    def _unit(self, name: str) -> str:
        """Resolve a name to one deployment's URN or, if no deployment has that name, to a model's."""
        if urns.entity_type(name) in _UNITS and "arn:" not in name:
            return name
        catalog = self.mirror.snapshot().whole().catalog
        named = {
            urn
            for kind in _UNITS
            for urn in catalog.of_type(kind)
            if name.casefold()
            in (urn.casefold(), urns.qualified_name(urn).casefold(), catalog.name(urn).casefold())
        }
        deployments = {
            deployment_urn(catalog, urn) for urn in named if urns.entity_type(urn) == AssetType.DEPLOYMENT
        }
        if len(units := deployments or named) != 1:
            raise HeadwaterError(
                f"{'Several deployments are' if units else 'No deployment is'} called that. Give its URN."
            )
        return units.pop()


def cannot_tell(error: Exception) -> Answer:
    if isinstance(error, HeadwaterError):
        return Answer(False, "cannot_tell", str(error))
    log.error("The interlock could not tell.", exc_info=error)
    return Answer(False, "cannot_tell", "Headwater’s log has the cause.")

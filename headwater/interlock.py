"""Whether a unit may arm. It refuses unless the ledger and DataHub have both answered, and both agree."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.serving import deployment_urn
from analysis.errors import HeadwaterError
from analysis.recall import OUT_OF_SERVICE
from connectors.datahub.client import DataHub
from ledger.database import Database
from ledger.features import recall as holds
from ledger.mirror import Mirror

log = logging.getLogger(__name__)

_UNITS = (AssetType.DEPLOYMENT, AssetType.MODEL)
_PROPERTIES = "mlModelDeploymentProperties"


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

    def ask(self, name: str) -> Answer:
        try:
            return self._answer(self._unit(name.strip()))
        except Exception as error:
            return cannot_tell(error)

    def _answer(self, urn: str) -> Answer:
        kind = urns.entity_type(urn)
        with self.database.read() as connection:
            is_marked = kind == AssetType.MODEL and holds.load(connection).by_model.get(urn)
            if is_marked or holds.is_holding(connection, None, urn):
                return Answer(False, "recalled", "An approved recall holds it.", urn)
        found = self.datahub().get(
            urn, f"{kind}Key", "status", *([_PROPERTIES] if kind == AssetType.DEPLOYMENT else [])
        )
        if found[f"{kind}Key"].value is None or (found["status"].value or {}).get("removed"):
            raise HeadwaterError("DataHub does not hold it.")
        status = (found[_PROPERTIES].value or {}).get("status") if _PROPERTIES in found else None
        if status == OUT_OF_SERVICE:
            return Answer(False, "out_of_service", "DataHub marks it out of service.", urn)
        if status == "UNKNOWN":
            raise HeadwaterError("DataHub gives its status as UNKNOWN.")
        return Answer(True, "clear", "No recall holds it, and DataHub does not mark it out of service.", urn)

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

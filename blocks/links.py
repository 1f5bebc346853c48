"""An asset's name as a link to its page in DataHub."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Ref
from blocks import kit

# Deployments have no page.
_PAGES: dict[str, str] = {
    AssetType.DATASET: "dataset",
    AssetType.JOB: "tasks",
    AssetType.RUN: "dataProcessInstance",
    AssetType.CHART: "chart",
    AssetType.DASHBOARD: "dashboard",
    AssetType.FEATURE: "features",
    AssetType.PRIMARY_KEY: "mlPrimaryKeys",
    AssetType.FEATURE_TABLE: "featureTables",
    AssetType.MODEL: "mlModels",
    AssetType.MODEL_GROUP: "mlModelGroup",
}


@dataclass(frozen=True)
class Links:
    ui_url: str

    def to_column(self, asset: Ref, column: str | None) -> list[kit.Part]:
        return [self.to(replace(asset, name=f"{asset.name}.{column}") if column else asset)]

    def to(self, asset: Ref) -> kit.Json:
        page = _PAGES.get(urns.entity_type(asset.urn))
        urn = quote(asset.urn, safe=":,()", errors="replace")
        return kit.link(asset.name, f"{self.ui_url.rstrip('/')}/{page}/{urn}" if page else None)

import pytest
from datahub.emitter.serialization_helper import pre_json_transform
from datahub.metadata import schema_classes as models

from analysis.catalog.urns import dataset_urn, field_urn
from connectors.datahub import schemas
from connectors.datahub.files import read_proposals

ORDERS = dataset_urn("snowflake", "shop.orders")
MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)"
GROUP = "urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,churn,PROD)"
CHART = {"title": "", "description": "", "lastModified": {}}
STAMP = {"time": 1, "actor": "urn:li:corpuser:ana"}
INCIDENT = {"type": "SQL", "status": {"state": "ACTIVE", "lastUpdated": STAMP}, "created": STAMP}


def test_the_model_holds_what_the_sdk_classes_hold():
    assert set(schemas.entity_types()) == set(models.KEY_ASPECTS)
    for name, aspect in models.ASPECT_NAME_MAP.items():
        assert schemas.aspect_of_record(schemas.record_name(name)) == aspect.ASPECT_NAME


def test_all_real_connector_output_is_valid(shared):
    for path in (shared / "data/catalogs/upstream").glob("*.json"):
        for proposal in read_proposals(path):
            if proposal.change_type == "UPSERT":
                schemas.validate_aspect(proposal.urn, proposal.aspect, proposal.value)


def test_a_union_with_named_members_is_valid_as_the_sdk_sends_it():
    cost = models.CostClass("ORG_COST_TYPE", models.CostCostClass("costCode", costCode="a1"))
    schemas.validate_aspect(MODEL, "cost", pre_json_transform(cost.to_obj()))


def test_fields_from_a_newer_server_pass_and_are_named():
    value = {"tags": [{"tag": "urn:li:tag:a", "weight": 2}]}
    schemas.validate_aspect(ORDERS, "globalTags", value)
    kept, unknown = schemas.known_part(ORDERS, "globalTags", value)
    assert (kept, unknown) == ({"tags": [{"tag": "urn:li:tag:a"}]}, ["globalTags.tags[0].weight"])


@pytest.mark.parametrize(
    ("urn", "aspect", "value", "complaint"),
    [
        (MODEL, "upstreamLineage", {"upstreams": []}, "no aspect 'upstreamLineage' on entity type mlModel"),
        ("urn:li:widget:1", "status", {}, "no entity type 'widget'"),
        (ORDERS, "status", [], "status must be an object"),
        (ORDERS, "status", {"removed": "no"}, "status.removed must be of type boolean"),
        (ORDERS, "deprecation", {"deprecated": True}, "deprecation.note must be present"),
        (ORDERS, "upstreamLineage", {"upstreams": [{"dataset": ORDERS, "type": "MOVE"}]}, "one of COPY"),
        (
            ORDERS,
            "upstreamLineage",
            {"upstreams": [{"dataset": MODEL, "type": "COPY"}]},
            "must name a dataset",
        ),
        (ORDERS, "globalTags", {"tags": [{"tag": "pii"}]}, "not a valid URN"),
        ("urn:li:chart:(looker,1)", "chartInfo", {**CHART, "inputs": [ORDERS]}, "one key out of string"),
        ("urn:li:chart:(looker,1)", "chartInfo", {**CHART, "inputs": [{"string": MODEL}]}, "name a dataset"),
        (
            "urn:li:mlFeature:(a,b)",
            "mlFeatureProperties",
            {"sources": [field_urn(ORDERS, "id")]},
            "must name",
        ),
        ("urn:li:incident:1", "incidentInfo", {**INCIDENT, "entities": [ORDERS, GROUP]}, "must name"),
        ("urn:li:incident:1", "incidentInfo", {**INCIDENT, "entities": [], "priority": True}, "type int"),
        ("urn:li:incident:1", "incidentInfo", {**INCIDENT, "entities": [], "priority": 2**31}, "range"),
    ],
)
def test_an_invalid_aspect_is_refused_with_its_place(urn, aspect, value, complaint):
    with pytest.raises(schemas.InvalidAspectError, match=complaint):
        schemas.validate_aspect(urn, aspect, value)


@pytest.mark.parametrize(
    "urn",
    [
        "orders",
        "urn:li:tag:",
        "urn:li:tag:a ",
        "urn:li:tag:a\u241fb",
        "urn:li:tag:" + "é" * 90,
        "urn:li:dataset:(urn:li:dataPlatform:s3,a)",
        "urn:li:dataset:(s3,a,PROD)",
        dataset_urn("s3", "a", "prod"),
        ORDERS[:-1],
    ],
)
def test_a_malformed_urn_is_refused(urn):
    with pytest.raises(schemas.InvalidUrnError):
        schemas.validate_aspect(urn, "status", {})


def test_a_column_urn_may_be_long():
    schemas.validate_aspect(field_urn(ORDERS, "nested." * 100), "status", {})

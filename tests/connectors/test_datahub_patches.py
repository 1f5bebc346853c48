import copy
import json

import pytest
from datahub.metadata import schema_classes as models
from datahub.specific.chart import ChartPatchBuilder
from datahub.specific.dashboard import DashboardPatchBuilder
from datahub.specific.datajob import DataJobPatchBuilder
from datahub.specific.dataset import DatasetPatchBuilder

from analysis.catalog.urns import dataset_urn, field_urn
from connectors.datahub.patches import PatchError, apply_patch
from connectors.datahub.schemas import validate_aspect

ORDERS = dataset_urn("snowflake", "shop.orders")
RAW = dataset_urn("s3", "lake/raw~orders")
ANA = "urn:li:corpuser:ana"


def patched(builder, aspects=None):
    """Apply what the SDK's builder really sends, and check that the result is a valid aspect."""
    aspects = dict(aspects or {})
    for proposal in builder.build():
        name = proposal.aspectName
        aspects[name] = apply_patch(name, aspects.get(name), json.loads(proposal.aspect.value))
        validate_aspect(builder.urn, name, aspects[name])
    return aspects


def column_edge(source, confidence=1.0):
    return models.FineGrainedLineageClass(
        "FIELD_SET", "FIELD", [field_urn(RAW, source)], [field_urn(ORDERS, "total")], None, confidence
    )


def test_adding_an_upstream_twice_keeps_one_edge():
    builder = DatasetPatchBuilder(ORDERS).add_upstream_lineage(models.UpstreamClass(RAW, "COPY"))
    lineage = patched(builder, patched(builder))["upstreamLineage"]
    assert [edge["dataset"] for edge in lineage["upstreams"]] == [RAW]


def test_column_edges_into_one_column_merge_with_the_lowest_confidence():
    first = patched(DatasetPatchBuilder(ORDERS).add_fine_grained_lineage(column_edge("net", 0.4)))
    both = patched(DatasetPatchBuilder(ORDERS).add_fine_grained_lineage(column_edge("tax")), first)
    assert both["upstreamLineage"]["fineGrainedLineages"] == [
        {
            "upstreamType": "FIELD_SET",
            "upstreams": [field_urn(RAW, "net"), field_urn(RAW, "tax")],
            "downstreamType": "FIELD",
            "downstreams": [field_urn(ORDERS, "total")],
            "transformOperation": "NONE",
            "confidenceScore": 0.4,
        }
    ]


def test_removing_a_column_edge_spares_a_column_that_has_no_upstream():
    constant = {"upstreamType": "NONE", "downstreamType": "FIELD", "downstreams": [field_urn(ORDERS, "one")]}
    held = {
        "upstreamLineage": {"upstreams": [], "fineGrainedLineages": [column_edge("net").to_obj(), constant]}
    }
    after = patched(DatasetPatchBuilder(ORDERS).remove_fine_grained_lineage(column_edge("net")), held)
    assert after["upstreamLineage"]["fineGrainedLineages"] == [constant]


def test_a_job_takes_table_and_column_edges():
    builder = DataJobPatchBuilder("urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)")
    builder.add_input_dataset(RAW).add_output_dataset(ORDERS).add_fine_grained_lineage(column_edge("net"))
    job = patched(builder.add_input_dataset_field(field_urn(RAW, "net")))["dataJobInputOutput"]
    assert job["inputDatasetEdges"][0]["destinationUrn"] == RAW
    assert job["inputDatasetFields"] == job["fineGrainedLineages"][0]["upstreams"] == [field_urn(RAW, "net")]


def test_removing_an_owner_removes_every_role_they_hold():
    builder = DatasetPatchBuilder(ORDERS)
    for owner, role in ((ANA, "DATA_STEWARD"), (ANA, "TECHNICAL_OWNER"), ("urn:li:corpuser:bo", "NONE")):
        builder.add_owner(models.OwnerClass(owner, role))
    owned = patched(builder)
    assert len(owned["ownership"]["owners"]) == 3
    left = patched(DatasetPatchBuilder(ORDERS).remove_owner(ANA), owned)["ownership"]["owners"]
    assert [owner["owner"] for owner in left] == ["urn:li:corpuser:bo"]


def test_tags_merge_whether_sent_with_primary_keys_or_in_the_older_form():
    older = [{"op": "add", "path": "/tags/urn:li:tag:old", "value": {"tag": "urn:li:tag:old"}}]
    held = {"globalTags": apply_patch("globalTags", {"tags": [{"tag": "urn:li:tag:old"}]}, older)}
    both = patched(DatasetPatchBuilder(ORDERS).add_tag(models.TagAssociationClass("urn:li:tag:new")), held)
    assert both["globalTags"]["tags"] == [{"tag": "urn:li:tag:old"}, {"tag": "urn:li:tag:new"}]
    after = patched(DatasetPatchBuilder(ORDERS).remove_tag("urn:li:tag:old"), both)
    assert after["globalTags"]["tags"] == [{"tag": "urn:li:tag:new"}]


def test_a_column_tag_keeps_what_people_wrote_and_leaves_the_input_alone():
    held = {
        "editableSchemaMetadata": {"editableSchemaFieldInfo": [{"fieldPath": "a", "description": "Ours"}]}
    }
    untouched = copy.deepcopy(held)
    builder = DatasetPatchBuilder(ORDERS)
    builder.for_field("a").add_tag(models.TagAssociationClass("urn:li:tag:pii"))
    builder.for_field("b/c").add_term(models.GlossaryTermAssociationClass("urn:li:glossaryTerm:money"))
    first, second = patched(builder, held)["editableSchemaMetadata"]["editableSchemaFieldInfo"]
    assert first == {
        "fieldPath": "a",
        "description": "Ours",
        "globalTags": {"tags": [{"tag": "urn:li:tag:pii"}]},
    }
    assert second["fieldPath"] == "b/c"
    assert held == untouched


def test_properties_terms_and_siblings_start_from_nothing():
    builder = DatasetPatchBuilder(ORDERS).add_custom_property("tier", "gold").add_sibling(RAW, primary=True)
    builder.add_term(models.GlossaryTermAssociationClass("urn:li:glossaryTerm:money"))
    aspects = patched(builder.set_structured_property("urn:li:structuredProperty:score", 1.5))
    assert aspects["datasetProperties"] == {"customProperties": {"tier": "gold"}}
    assert aspects["siblings"] == {"siblings": [RAW], "primary": True}
    assert aspects["structuredProperties"]["properties"][0]["values"] == [{"double": 1.5}]


def test_chart_inputs_are_unions_and_dashboard_charts_are_strings():
    chart = "urn:li:chart:(looker,1)"
    assert patched(ChartPatchBuilder(chart).add_inputs([ORDERS]))["chartInfo"]["inputs"] == [
        {"string": ORDERS}
    ]
    builder = (
        DashboardPatchBuilder("urn:li:dashboard:(looker,2)").add_charts([chart]).add_dataset_edge(ORDERS)
    )
    assert patched(builder)["dashboardInfo"]["charts"] == [chart]


def test_removing_what_is_absent_changes_nothing():
    remove = [{"op": "remove", "path": "/editableSchemaFieldInfo/a/globalTags/tags/urn:li:tag:x"}]
    assert apply_patch("editableSchemaMetadata", None, remove) == {"editableSchemaFieldInfo": []}


@pytest.mark.parametrize(
    "patch",
    [
        "add",
        {"patch": [], "arrayPrimaryKeys": {"upstreams": "dataset"}},
        [{"op": "move", "path": "/upstreams"}],
        [{"op": "add", "path": "upstreams", "value": []}],
        [{"op": "add", "path": "/upstreams/x"}],
        [{"op": "add", "path": "/fineGrainedLineages/NONE/x", "value": {}}],
        [{"op": "add", "path": "/fineGrainedLineages/a/b/c/d", "value": 7}],
        [{"op": "add", "path": "/a" * 5000, "value": 7}],
    ],
)
def test_a_malformed_patch_is_refused(patch):
    with pytest.raises(PatchError):
        apply_patch("upstreamLineage", None, patch)

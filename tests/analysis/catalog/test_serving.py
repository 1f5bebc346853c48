"""Which version an endpoint serves, where the connector lists it on all, and dbt's exposures of type ml."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import serving
from analysis.changes import Kind
from analysis.changes.consequence import consequence
from analysis.changes.coverage import coverage
from analysis.changes.diff import diff
from analysis.changes.severity import Reliance
from analysis.findings import Severity
from analysis.findings.plans import SetStatus
from analysis.findings.scope import Scope
from analysis.gate import GateVerdict, Rule
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from analysis.graph.impact import Audience, summarise
from analysis.graph.reach import BlindSpotReason, reach
from analysis.recall import Holds, Period, RecallOptions, RecallStatus, Window
from analysis.recall.assess import assess_recall
from tests.catalogs import graph, model, reading, t, table

MARKED = {"tags": ("urn:li:tag:mlflow_production",)}
MARCH = Period(datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 31, tzinfo=UTC))
BAD, GOOD = ((("data_end", f"2026-{month}-20"), ("data_start", f"2026-{month}-10")) for month in ("03", "01"))


def urn(kind, platform, name):
    return f"urn:li:{kind}:(urn:li:dataPlatform:{platform},{name},PROD)"


def endpoint(platform="vertexai", name="live", **more):
    return Asset(urn("mlModelDeployment", platform, name), **more)


def version(number, platform="vertexai", group="churn", on=("live",), reads=("a",), **more):
    itself = urn("mlModel", platform, f"{group}_{number}")
    below = [urn("mlModelGroup", platform, group), *(endpoint(platform, name).urn for name in on)]
    edges = (*(Edge(itself, target) for target in below), *(Edge(t(name), itself) for name in reads))
    return Asset(itself, edges=edges, **more)


def states(*assets):
    catalog = Catalog(assets)
    return [serving(catalog, asset.urn).serving for asset in assets if ":mlModel:" in asset.urn]


@pytest.mark.parametrize("platform", ["vertexai", "sagemaker"])
def test_versions_that_share_an_endpoint_possibly_serve_unless_something_tells(platform):
    live, one, two = endpoint(platform), version(1, platform), version(2, platform)
    assert states(live, one) == [True]
    assert states(live, one, two) == [None, None]
    assert states(live, one, replace(two, **MARKED)) == [False, True]
    assert states(live, replace(one, aliases=("champion",)), two) == [True, False]
    assert states(live, replace(one, removed=True), two)[1] is True
    assert states(replace(live, status="OUT_OF_SERVICE"), one, two) == [False, False]


def test_one_mark_does_not_settle_two_endpoints():
    both = {"on": ("live", "staging")}
    endpoints = endpoint(), endpoint(name="staging")
    assert states(*endpoints, version(1, **both, **MARKED), version(2, **both)) == [True, None]


def test_different_models_on_one_vertex_endpoint_and_links_made_by_hand_are_believed():
    assert states(endpoint(), version(1), version(1, group="fraud")) == [True, True]
    assert states(endpoint("mlflow"), version(1, "mlflow"), version(2, "mlflow")) == [True, True]


def test_sagemakers_deployed_image_and_last_update_rule_models_out():
    def built(number, image, year):
        properties = (("PrimaryContainer", str({"Image": image, "Mode": "SingleModel"})),)
        created = int(datetime(year, 1, 1, tzinfo=UTC).timestamp() * 1000)
        return version(number, "sagemaker", properties=properties, created=created)

    variants = str([{"DeployedImages": [{"SpecifiedImage": "xgb:2", "ResolvedImage": "xgb@sha256:0"}]}])
    told = (("LastModifiedTime", "2025-06-01 00:00:00+00:00"), ("ProductionVariants", variants))
    live = endpoint("sagemaker", properties=told, status="IN_SERVICE")
    older = built(1, "xgb:1", 2023), built(2, "xgb:2", 2024)
    assert states(live, *older, built(3, "xgb:2", 2026)) == [False, True, False]
    assert states(live, *older, built(3, "xgb:2", 2025)) == [False, None, None]


def serving_changes(before, after):
    changes = diff(Catalog(before), Catalog(after))
    return [change.summary for change in changes if change.kind is Kind.SERVING_CHANGED]


def test_registering_a_version_deploys_nothing():
    one = [endpoint(), version(1)]
    assert serving_changes(one, [*one, version(2)]) == []
    assert serving_changes([*one, version(2)], [*one, version(2), version(3)]) == []


def test_what_happens_to_an_endpoint_is_told_once_for_all_its_versions():
    idle, live = ([endpoint(), *(version(n, on=on) for n in range(1, 13))] for on in ((), ("live",)))
    assert serving_changes(idle, live) == [
        "churn_12: may or may not be serving (one of 12 that deployment live may run)"
    ]
    assert serving_changes(live, idle) == ["churn_12: is no longer serving"]
    assert len(serving_changes(live, [endpoint(status="FAILED"), *live[1:]])) == 1
    marked = [live[0], version(1, **MARKED), *live[2:]]
    assert serving_changes(live, marked) == ["churn_1: is now serving (deployment live)"]


def recall(*assets):
    window, holds = Window(MARCH, "", ""), Holds(0, 0, {}, {}, {}, frozenset())
    catalog = Catalog([table("a"), table("b"), *assets])
    return assess_recall(t("a"), window, "U1", catalog, holds, RecallOptions(), MARCH.end)


@pytest.mark.parametrize(
    ("first", "second", "fate"),
    [
        ({"properties": BAD}, {"properties": GOOD}, RecallStatus.UNKNOWN),
        ({"properties": BAD}, {"reads": ("b",)}, RecallStatus.UNKNOWN),
        ({"properties": GOOD}, {"reads": ()}, RecallStatus.UNKNOWN),
        ({"properties": BAD}, {"properties": BAD}, RecallStatus.AFFECTED),
        ({"properties": BAD, **MARKED}, {"properties": GOOD}, RecallStatus.AFFECTED),
        ({"properties": BAD}, {"properties": GOOD, **MARKED}, RecallStatus.SPARED),
        ({"properties": GOOD}, {"reads": ("b",)}, RecallStatus.SPARED),
    ],
)
def test_a_recall_neither_stops_nor_clears_an_endpoint_on_a_guess(first, second, fate):
    finding = recall(endpoint(), version(1, **first), version(2, **second))
    assert [unit.fate for unit in finding.facts.reckoning.units] == [fate]
    assert any(isinstance(step, SetStatus) for step in finding.plan) == (fate is RecallStatus.AFFECTED)


def exposure(kind="ml", maturity=""):
    itself = "urn:li:dashboard:(dbt,exposure.shop.churn)"
    properties = (("exposure_type", kind), ("maturity", maturity))
    return Asset(itself, "churn", edges=(Edge(t("a"), itself),), properties=properties)


@pytest.mark.parametrize(
    ("kind", "maturity", "audience"),
    [
        ("ml", "high", Audience.SERVING),
        ("ml", "", Audience.SERVING),
        ("ml", "low", Audience.MAYBE_SERVING),
        ("dashboard", "high", Audience.DASHBOARD),
    ],
)
def test_an_exposure_of_type_ml_is_a_model(kind, maturity, audience):
    walked = graph(table("a", "x y"), exposure(kind, maturity))
    [group] = summarise(walked.catalog, reach(walked, t("a"), ["x"])).groups
    assert (group.audience, group.hits[0].remark) == (audience, "possibly")
    assert ("model" in dict(coverage(walked, Scope()).counts)) == (kind == "ml")


def test_a_dropped_column_may_break_an_ml_exposure_but_nothing_is_proven():
    before, after = table("a", "x y"), table("a", "x")
    found = review(Edit({before.urn: before}, {after.urn: after}), Catalog([before, exposure()]))
    assert found.verdict is GateVerdict.COULD_NOT_TELL
    assert [reason.rule for reason in found.reasons] == [Rule.MAY_BREAK_SERVING_MODEL]


def test_a_recall_names_the_exposures_features_and_models_that_it_cannot_follow():
    features = reading("unused", "a", "x")[1:]
    scope = recall(exposure(), *features, version(1, "databricks", on=(), reads=())).facts.reckoning
    assert [spot.rpartition(": ")[2] for spot in scope.blind_spots] == ["churn.", "x.", "churn_1."]


def test_reach_names_features_that_no_model_lists_and_models_that_nothing_places():
    unity = [version(number, "databricks", on=(), reads=()) for number in (1, 2)]
    walked = graph(table("a", "x y"), table("b"), *reading("unused", "a", "x", "y")[1:], *unity)
    assert [spot.reason for spot in reach(walked, t("a")).blind_spots] == [
        BlindSpotReason.NO_MODEL,
        BlindSpotReason.NO_LINEAGE_OR_SIGNAL,
    ]
    assert "churn_1 and 1 more" in reach(walked, t("b")).blind_spots[0].summary
    assert reach(graph(table("a", "x"), *reading("used", "a", "x")), t("a")).blind_spots == ()


def test_the_gaps_count_what_each_connector_leaves_out_and_name_its_setting():
    unity = [version(number, "databricks", on=(), reads=()) for number in (1, 2, 3)]
    features = reading("unused", "a", "x")[1:]
    facts = coverage(graph(*unity, model("cut"), endpoint(), version(1), version(2), *features), Scope())
    expected = [
        ("3 Unity Catalog models have no lineage", "No recipe setting"),
        ("1 MLflow model has no lineage", "`source_mapping_to_platform`"),
        ("3 Unity Catalog models have no serving signal", "`include_ml_model_aliases: true`"),
        ("2 Vertex AI models have an endpoint that may run another", "`[serving]`"),
        ("1 feature reaches no model", "`mlFeatures`"),
    ]
    for gap, (opening, remedy) in zip(facts.gaps, expected, strict=True):
        assert gap.startswith(opening) and remedy in gap
    assert (facts.serving_total, facts.maybe_serving_total) == (1, 2)


def test_old_versions_of_a_model_that_is_known_to_serve_are_no_gap():
    assert coverage(graph(endpoint(), version(1, reads=()), version(2, **MARKED)), Scope()).gaps == ()


def test_a_change_to_what_a_possibly_serving_model_reads_is_high_and_its_deletion_is_not():
    def rated(*now):
        before, after = (
            graph(table("a"), table("b"), endpoint(), version(2), *one) for one in ([first], now)
        )
        return consequence(before, after, diff(before.catalog, after.catalog)[:1], Reliance()).rating.severity

    first = version(1)
    assert rated(version(1, reads=("b",))) is Severity.HIGH
    assert rated(replace(first, removed=True)) is Severity.LOW

"""Where something comes from, who owns what it reaches, and whether it reaches another."""

import json
from datetime import UTC, datetime

import pytest

from analysis.catalog.assets import Asset, Edge, Sql
from analysis.errors import HeadwaterError
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Names, Target
from analysis.questions import Ask, Intent
from blocks.answers import owners as owner_answers
from blocks.answers import upstream as upstream_answers
from blocks.answers.path_picture import MOST_ROWS
from blocks.answers.source_picture import outline
from blocks.links import Links
from queries.connections import PathQuery
from queries.owners import OwnersQuery
from queries.query import QueryContext
from queries.upstream import UpstreamQuery
from tests.catalogs import graph, m, model, reading, t, table

RAW = table("raw", "id x y")
ANN, BOB = "urn:li:corpuser:ann", "urn:li:corpuser:bob"
GROUP = "urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,churn,PROD)"


def view(*assets):
    return QueryContext(Names(graph(*assets)), datetime.now(UTC), None)


def above(subject, *assets):
    return UpstreamQuery(subject).answer(view(*assets))


def spots(found):
    return [spot.summary for spot in found.blind_spots]


@pytest.mark.parametrize(
    ("sql", "expressions", "terms", "unknown"),
    [
        ("select x as v from raw", ["raw.x"], {}, ""),
        ("select x /* key: hunter2 */ * 2 as v from raw", ["x * 2"], {}, ""),
        (
            "with s as (select sum(x) as total, max(y) as y from raw) select total / y as v from s",
            ["total / y"],
            {"total": "SUM(x)", "y": "MAX(y)"},
            "",
        ),
        ("select x as v from raw union all select -y from raw", ["raw.x", "-y"], {}, ""),
        ("insert into a (v) values ('4111 1111')", ["VALUES (…)"], {}, ""),
        ("select f('https://u:pw@h.test/a?sig=1', x) as v from raw", ["F('https://h.test/…', x)"], {}, ""),
        ("select f('scott/tiger@db', 'AKIAIOSFODNN7EXAMPLE') as v from raw", ["F('…@db', '…')"], {}, ""),
        (
            "with s as (select x, 'hunter2' as k from raw) select unseal(x, k, 'token') as v from s",
            ["UNSEAL(x, k, '…')"],
            {"k": "'…'"},
            "",
        ),
        ("select f(x, 'paid') as v from raw", ["F(x, 'paid')"], {}, ""),
        ("select x as other from raw", [], {}, "its SQL does not name this column"),
        ("select x as v from (", [], {}, "its SQL could not be parsed (line 1)"),
        (None, [], {}, "the catalog has no SQL for it"),
    ],
)
def test_a_columns_expression_is_read_from_its_sql_or_is_unknown(sql, expressions, terms, unknown):
    [step] = above(Target(t("a"), "v"), RAW, table("a", "v", ["raw"], sql=sql)).computations
    assert sorted(step.formula.expressions) == sorted(expressions)
    assert (dict(step.formula.terms), step.unknown) == (terms, unknown)


def test_a_jobs_sql_explains_only_the_table_that_it_writes():
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,etl,prod),load)"
    statements = Sql("insert into a select x + 1 from raw"), Sql("insert into b select y from raw")
    edges = Edge(t("raw"), job), Edge(job, t("a")), Edge(job, t("b"))
    assets = RAW, table("a", "v"), table("b", "v"), Asset(job, edges=edges, sql=statements)
    found = above(Target(t("a"), "v"), *assets)
    assert [step.formula.expressions for step in found.computations] == [("x + 1",)]
    assert found.verdict == "comes from raw.x." and [each.urn for each in found.direct] == [t("raw")]


@pytest.mark.parametrize(
    ("asset", "verdict", "gap"),
    [
        (table("a", "v"), "has no recorded source, which does not prove that it has none.", ""),
        (table("a", "v", ["raw"], {"v": "raw.x"}), "comes from raw.x.", ""),
        (table("a", "v", ["raw"]), "possibly comes from raw.", "does not record which columns of raw"),
        (table("a", "v w", ["raw"], {"w": "raw.x"}), "possibly comes from raw.", "columns of raw feed a.v"),
        (table("a", "v", ["gone"], {"v": "gone.x"}), "comes from gone.x.", "was never ingested"),
        (
            table("a", "v", ["raw"], sql="select count(*) as v from raw"),
            "takes its values from no recorded column, and depends on the rows of raw.",
            "",
        ),
        (
            table("a", "v", ["raw"], sql="select r.x + o.z as v from raw r join other o on o.id = r.id"),
            "comes from raw.x.",
            "reads other, which its lineage lacks",
        ),
    ],
)
def test_a_gap_is_told_and_never_taken_for_a_source(asset, verdict, gap):
    found = above(Target(t("a"), "v"), RAW, asset)
    assert found.verdict == verdict
    assert [gap in summary for summary in spots(found)] == [True] * bool(gap)


def test_a_deleted_source_is_a_blind_spot_and_a_circle_ends():
    found = above(Target(t("a")), table("raw", removed=True), table("a", reads=["raw"]))
    assert spots(found) == ["raw was deleted, though a still reads it"]
    found = above(Target(t("a")), table("a", reads=["b"]), table("b", reads=["a"]))
    assert (found.roots, found.verdict) == ((), "comes from b.")


def test_a_feature_is_its_column_and_a_metric_is_what_its_query_reads():
    assets = RAW, table("a", "v", ["raw"], sql="select x * 2 as v from raw"), *reading("churn", "a", "v")
    assert above(Target("urn:li:mlFeature:(a,v)"), *assets).verdict == "comes from raw.x."
    assert [each.urn for each in above(Target(m("churn")), *assets).direct] == [t("a")]
    found = above(DeclaredMetric.of_query("V", "a", "select sum(v) from a"), *assets)
    assert found.verdict == "comes from raw.x." and found.computations[0].formula.expressions == ("x * 2",)
    assert "nothing in the catalog is called nope" in spots(above(DeclaredMetric("V", "nope"), *assets))[0]


def test_owners_of_serving_models_come_first_and_a_deleted_owner_is_nobody():
    context = view(
        table("raw", "x", owners=(ANN,)),
        table("a", reads=["raw"], owners=(ANN,)),
        table("left", reads=["raw"], owners=("urn:li:corpuser:cy",)),
        Asset("urn:li:corpuser:cy", removed=True),
        model("churn", "a", owners=(BOB,)),
    )
    metrics = [DeclaredMetric("Sales", "a"), DeclaredMetric("Pay", "a")]
    found = OwnersQuery(Target(t("raw")), metrics, lambda name: name != "Pay").answer(context)
    held = [(owner.label, [item.asset.name for item in items]) for owner, items in found.by_owner.items()]
    assert held == [("bob", ["churn"]), ("ann", ["Sales", "a"]), ("cy (deleted in DataHub)", ["left"])]
    assert found.advice == (
        "Before changing it, also warn bob. It reaches 1 asset with no owner. "
        "It reaches 1 metric whose alerts are private."
    )


def test_each_verdict_on_a_path():
    logged = table("logged", platform="mlflow")
    context = view(
        *(RAW, logged, table("alone"), table("blind", "v", ["raw"])),
        table("a", "v w", ["raw"], {"v": "raw.x"}),
        Asset(m("unmapped"), edges=(Edge(logged.urn, m("unmapped")),)),
        Asset(m("churn_1"), edges=(Edge(m("churn_1"), GROUP), Edge(m("churn_1"), t("scores")))),
    )

    def verdict(source, end):
        return PathQuery(context.names.one(source), context.names.one(end)).answer(context)[0].verdict

    assert verdict("raw.x", "a.v") == verdict(GROUP, "scores") == "yes"
    assert verdict("raw.x", "blind") == verdict("raw", "blind.v") == "possibly"
    assert verdict("raw.y", "a.v") == verdict("a", "raw") == "no"
    assert verdict("raw.y", "a.w") == verdict("raw", "unmapped") == verdict("raw", "alone") == "unknown"
    with pytest.raises(HeadwaterError, match="Both names mean raw"):
        verdict("raw", "raw.x")


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        ("select x as v from raw join other on raw.id = other.id", "unknown"),
        ("select x as v from raw r, other o", "unknown"),
        ("select x as v from raw where id in (select id from other)", "unknown"),
        ("with other as (select x from raw) select extract(day from x) as v from other", "no"),
    ],
)
def test_sql_that_reads_a_table_which_its_lineage_lacks_is_a_blind_spot(sql, verdict):
    assets = RAW, table("other", "id"), table("a", "v", ["raw"], sql=sql)
    assert PathQuery(Target(t("other")), Target(t("a"))).answer(view(*assets))[0].verdict == verdict
    assert bool(spots(above(Target(t("a")), *assets))) == (verdict == "unknown")


def test_answers_fit_slack_at_any_size():
    names = [f"{'long_' * 30}{n}" for n in range(300)]
    hub = table("hub", "v", names, {"v": " ".join(f"{name}.x" for name in names)})
    readers = [table(f"r{name}", reads=["hub"], owners=(f"urn:li:corpuser:{name}",)) for name in names]
    context, subject, links = view(hub, *readers), Target(t("hub"), "v"), Links("https://datahub.example")
    found, owned = UpstreamQuery(subject).answer(context), OwnersQuery(subject).answer(context)
    for message in (
        upstream_answers.answer(context.catalog, subject, found, links, "", Ask(Intent.UPSTREAM)),
        owner_answers.answer(context.catalog, subject, owned, links, ""),
    ):
        text = json.dumps(message, ensure_ascii=False)
        assert len(message["blocks"]) < 50 and len(text) < 11_600 and "not shown" in text
    rows, notes = outline(context.catalog, subject, found)
    assert len(rows) == MOST_ROWS and "Not shown: 277 sources." in notes

"""A change to a table's rows, its keys or a struct's fields reaches what it can alter, and no more."""

import re
from dataclasses import replace

import pytest

from analysis.catalog.assets import Asset, Edge, PathStep, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.consequence import consequence
from analysis.changes.diff import diff
from analysis.changes.severity import Reliance
from analysis.graph import Graph
from analysis.graph.impact import Audience
from analysis.graph.reach import Via, reach
from analysis.incidents.suspects import Upstream
from analysis.sql.lineage import lineage
from tests.catalogs import graph, reading, t, table

SOURCES = {"orders": "id cust day amt status", "history": "cust day tier ts"}
NUMBER = "row_number() over (partition by cust order by ts desc)"
SHOP = {
    "custs": f"select cust, tier from history qualify {NUMBER} = 1",
    "dim": "select * from custs",
    "joined": "select o.id, o.day, o.amt, c.tier from orders o left join dim c on o.cust = c.cust",
    "later": "select * from joined",
    "revenue": "select sum(amt) as total, count(*) as n from later",
}


def project(models, *more, **properties):
    columns = {name: text.split() for name, text in SOURCES.items()}
    assets = [table(name, text) for name, text in SOURCES.items()]
    for name, sql in models.items():
        reads = [known for known in columns if re.search(rf"\b{known}\b", sql)]
        columns[name] = lineage(sql, "duckdb", {up: columns[up] for up in reads}).outputs
        described = (("manifest_adapter", "duckdb"), *properties.get(name, {}).items())
        assets.append(table(name, " ".join(columns[name]), reads, sql=sql, properties=described))
    return graph(*assets, *more)


def impact(before, after):
    """Is weighed on the later graph alone, as a finding is when it is assessed again."""
    changes = diff(before.catalog, after.catalog)
    earlier = before if changes[0].kind.breaks else after
    return consequence(earlier, after, [c for c in changes if c.urn == changes[0].urn], Reliance()).impact


def reached(models, name, sql, **properties):
    found = impact(project(models, **properties), project(models | {name: sql}, **properties))
    return {f"{hit.asset.name}.{column}" for hit in found.hits(Audience.TABLE) for column in hit.columns}


@pytest.mark.parametrize(
    "counting",
    [
        "select max(id) as top, count(*) as n from passed",
        "select count(1) as n from passed",
        "select sum(1) as n from passed",
        "select 'a' as k, count(*) over () as n from passed",
        "select row_number() over () as n from passed",
        "select tier, exists (select 1 from passed) as n from history",
        "select tier, (select count(*) from passed) as n from history",
        "select tier, c.n from history left join (select count(*) as n from passed) c on true",
        "select count(*) as n from (select 1 from passed union all select 1 from history)",
    ],
)
def test_a_filter_reaches_what_counts_rows_models_later_and_an_expression_does_not(counting):
    paid = "select id, amt from orders where status = 'paid'"
    models = {
        "paid": paid,
        "passed": "select id, amt from paid",
        "counts": counting,
        "last": "select n from counts",
    }
    by_filter = reached(models, "paid", paid.replace("'paid'", "'open'"))
    assert "last.n" in by_filter and "counts.tier" not in by_filter
    assert reached(models, "paid", paid.replace("amt", "amt * 2 as amt")) == {"passed.amt"}


@pytest.mark.parametrize(
    ("unique", "repeating"),
    [
        (SHOP["custs"], "select cust, tier from history"),
        (SHOP["custs"], SHOP["custs"].replace("= 1", "<= 2")),
        (SHOP["custs"], SHOP["custs"].replace("by cust", "by cust, day")),
        (SHOP["custs"], SHOP["custs"].replace("select cust", "select lower(cust) as cust")),
        ("select distinct cust, tier from history", "select cust, tier from history"),
        ("select distinct on (cust) cust, tier from history", "select cust, tier from history"),
        (
            "select cust, max(tier) tier from history group by 1",
            "select cust, tier from history group by 1, 2",
        ),
        (
            f"select cust, tier from (select *, {NUMBER} n from history) where n = 1",
            f"select cust, tier from (select *, {NUMBER} n from history)",
        ),
        (
            "select cust, 1 tier from history union select cust, 1 from orders",
            "select cust, 1 tier from history union all select cust, 1 from orders",
        ),
    ],
)
@pytest.mark.parametrize("joined", [SHOP["joined"], SHOP["joined"].replace(", c.tier", "")])
def test_a_dimension_that_loses_or_gains_its_key_reaches_later_sums(unique, repeating, joined):
    for old, new in ((unique, repeating), (repeating, unique)):
        assert {"revenue.total", "revenue.n"} <= reached(
            SHOP | {"custs": old, "joined": joined}, "custs", new
        )


def test_a_join_that_loses_or_gains_half_its_key_reaches_later_sums():
    models = SHOP | {"custs": "select cust, day, max(tier) as tier from history group by all"}
    half, whole = SHOP["joined"], f"{SHOP['joined']} and o.day = c.day"
    for old, new in ((half, whole), (whole, half)):
        assert {"revenue.total", "revenue.n"} <= reached(models | {"joined": old}, "joined", new)


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ("custs", SHOP["custs"].replace("tier", "upper(tier) as tier")),
        ("custs", SHOP["custs"].replace("desc", "asc")),
        ("custs", SHOP["custs"].replace("history", "history where tier > 1")),
        ("custs", "select cust, max(tier) as tier from history group by cust"),
        ("joined", f"{SHOP['joined']} and c.tier > 1"),
    ],
)
def test_a_join_that_stays_unique_on_its_key_does_not_reach_the_sums(name, sql):
    found = reached(SHOP, name, sql)
    assert "later.tier" in found and not found & {"later.amt", "revenue.total", "revenue.n"}


def test_a_column_of_a_dimension_without_a_key_does_not_reach_the_sums():
    models = SHOP | {"custs": "select cust, tier from history"}
    edited = "select cust, upper(tier) as tier from history"
    assert reached(models, "custs", edited) == {"dim.tier", "joined.tier", "later.tier"}


def test_one_run_of_an_incremental_dimension_proves_no_key():
    edited = SHOP["custs"].replace("history", "history where tier > 1")
    assert "revenue.total" in reached(SHOP, "custs", edited, custs={"materialization": "incremental"})


def test_a_question_about_a_join_key_does_not_assume_a_fan_out():
    walked = project(SHOP | {"custs": "select cust, tier from history"})
    items = reach(walked, t("custs"), ["cust"]).reached
    assert [item.columns for item in items] == [("cust",), ("tier",), ("tier",)]


def test_a_fan_out_is_named_and_is_a_suspect_for_the_sum():
    model = reading("ltv", "revenue", "total")
    before, after = project(SHOP, *model), project(SHOP | {"custs": "select cust, tier from history"}, *model)
    [hit] = impact(before, after).hits(Audience.SERVING)
    assert hit.remark == "reads total, through a join that can repeat rows in joined"
    [change] = diff(before.catalog, after.catalog)
    via, _ = Upstream(after, [PathStep(t("revenue"), "n")]).trace(change)
    assert via is Via.INDIRECT


def test_rows_possibly_reach_a_count_that_has_recorded_lineage_and_no_sql():
    totals = table("totals", "total n", ["paid"], {"total": "paid.amt"})
    before, after = (
        project({"paid": f"select amt from orders where id > {least}"}, totals, *reading("m", "totals", "n"))
        for least in (1, 2)
    )
    [hit] = impact(before, after).hits(Audience.SERVING)
    assert not hit.reads and not hit.inputs_known


FIELDS = "id device:RECORD device.os:RECORD device.os.name:STRING device.model:STRING"


def after_editing_fields(fields, *readers):
    sides = (graph(table("events", each), *readers) for each in (FIELDS, fields))
    return {hit.asset.name: hit for hit in impact(*sides).hits(*Audience)}


@pytest.mark.parametrize(
    "fields",
    [
        FIELDS.replace(" device.os.name:STRING", ""),
        FIELDS.replace("os.name", "os.title"),
        FIELDS.replace("name:STRING", "name:INT64"),
    ],
)
@pytest.mark.parametrize(
    ("named", "is_reached"), [("device", True), ("device.os", True), ("device.model", False)]
)
def test_a_field_possibly_reaches_what_its_struct_feeds(fields, named, is_reached):
    sessions = table("sessions", "x", ["events"], {"x": "events.it"})
    sessions = replace(sessions, column_edges=(sessions.column_edges[0]._replace(source_column=named),))
    hits = after_editing_fields(fields, sessions)
    assert [(hit.via, hit.certain) for hit in hits.values()] == [(Via.TABLE, False)] * is_reached


def test_a_struct_reaches_what_its_fields_feed():
    sessions = table("sessions", "x", ["events"], {"x": "events.it"})
    edge = sessions.column_edges[0]._replace(source_column="Device.OS.name")
    walked = graph(table("events", FIELDS), replace(sessions, column_edges=(edge,)))
    assert [(item.via, item.columns) for item in reach(walked, t("events"), ["device"]).reached] == [
        (Via.COLUMN, ("x",))
    ]


@pytest.mark.parametrize(("field", "is_reached"), [("model", False), ("os.name", True), ("os", True)])
def test_sql_that_reads_another_field_is_not_reached_even_behind_a_star(field, is_reached):
    staged = table("staged", FIELDS, ["events"], {"device": "events.device"}, sql="select * from events")
    sql = f"select device.{field} as x from staged"
    sessions = table("sessions", "x", ["staged"], {"x": "staged.device"}, sql=sql)
    hits = after_editing_fields(FIELDS.replace("name:STRING", "name:INT64"), staged, sessions)
    assert ("sessions" in hits) is is_reached


def test_a_model_that_reads_a_whole_struct_is_not_cleared_of_a_field():
    hit = after_editing_fields(FIELDS.replace(" device.model:STRING", ""), *reading("m", "events", "device"))[
        "m"
    ]
    assert not hit.inputs_known


LIVE = "select id from {{ ref('stg') }}"
COMPILED = "select id from db.main.stg"


def with_comment(written, compiled=COMPILED, language="sql", reads=("stg", "orders")):
    model = table("ids", "id", reads, platform="dbt")
    model = replace(model, sql=(Sql(compiled, written, language),))
    return Graph(Catalog([table("orders", "id amt"), table("stg", "id"), model]))


@pytest.mark.parametrize(
    "written",
    [
        LIVE + "\n-- left join {{ ref('orders') }} using (id)",
        LIVE + " /* union all\n select id from {{ source('shop', \"orders\") }} */",
        "{{ config(materialized='table') }} -- was {{ ref('orders') }}, which didn't work\n" + LIVE,
        "select {{ cents('id') }} as id from {{ ref('stg') }} --join {{ref('pkg', 'orders')}} o",
        COMPILED + '\n-- left join "db"."main"."orders" using (id)',
    ],
)
def test_a_ref_in_a_comment_is_no_reader(written):
    walked = with_comment(written)
    for columns in (["amt"], []):
        answer = reach(walked, t("orders"), columns)
        assert (answer.reached, answer.blind_spots) == ((), ())
    assert diff(walked.catalog, with_comment(LIVE, reads=["stg"]).catalog) == []


DEAD = "\n-- left join {{ ref('orders') }} using (id)\n"


@pytest.mark.parametrize(
    "arguments",
    [
        (LIVE,),
        ("-- depends_on: {{ ref('orders') }}\n" + LIVE,),
        ("-- {{ ref('orders') }}\n" + LIVE + " where id in {{ allowed_ids() }}",),
        (LIVE + DEAD + "{% if is_incremental() %} where id in (from {{ ref('orders') }}) {% endif %}",),
        (LIVE + DEAD + "{% if is_incremental() %} where id in (from db.main.orders) {% endif %}",),
        ("{{ config(post_hook=\"delete from {{ this }} using {{ ref('orders') }}\") }}" + LIVE + DEAD,),
        ("{% set ids = dbt_utils.get_column_values(ref('orders'), 'id') %}" + LIVE + DEAD,),
        ("{% set ids = values_of(ref(var('table'))) %}" + LIVE + DEAD,),
        (LIVE + " where '--' in (from {{ ref('orders') }})",),
        (LIVE + DEAD, COMPILED + " join prod.main.orders_v2 using (id)"),
        (LIVE + DEAD, "select id from from"),
        ("# from dbt.ref('orders')\ndef model(dbt, session): ...", "def model(): ...", "python"),
    ],
)
def test_a_table_that_may_be_read_out_of_sight_stays_a_possible_reader(arguments):
    assert [item.via for item in reach(with_comment(*arguments), t("orders"), ["amt"]).reached] == [Via.TABLE]


@pytest.mark.parametrize("branch", ["", "{% if is_incremental() %} where id in (from late) {% endif %}"])
def test_an_unused_cte_is_a_possible_reader_only_if_a_branch_may_use_it(branch):
    written = "with late as (select * from {{ ref('orders') }}) " + LIVE + branch
    walked = with_comment(written, f"with late as (select * from db.main.orders) {COMPILED}")
    assert [item.via for item in reach(walked, t("orders"), ["id"]).reached] == [Via.TABLE] * bool(branch)


def test_a_fan_out_passes_through_a_job():
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,f,prod),load)"
    sql = "insert into joined (id, amt) select o.id, o.amt from orders o left join custs c using (cust)"
    edges = (Edge(t("orders"), job), Edge(t("custs"), job), Edge(job, t("joined")))
    below = (
        Asset(job, edges=edges, sql=(Sql(sql),)),
        table("joined", "id amt"),
        table("revenue", "n", ["joined"], sql="select count(*) as n from joined"),
    )
    before, after = (
        project({"custs": sql}, *below) for sql in (SHOP["custs"], "select cust, tier from history")
    )
    assert [hit.columns for hit in impact(before, after).hits(Audience.TABLE)] == [("amt", "id"), ("n",)]


@pytest.mark.parametrize(
    ("later", "told"), [("struct<a>", ["device.b"]), ("array<struct<a>>", ["device.b", "device"])]
)
def test_a_struct_whose_type_lists_its_fields_is_not_retyped_by_losing_one(later, told):
    before = graph(table("events", "device:struct<a,b> device.a:int device.b:int"))
    after = graph(table("events", f"device:{later} device.a:int"))
    assert [change.column for change in diff(before.catalog, after.catalog)] == told

"""An attribute that decides a value reaches the model, and one that only picks rows is told apart."""

from dataclasses import replace

import pytest

from analysis.catalog.assets import ColumnEdge, Sql
from analysis.gate import GateVerdict, Rule
from analysis.graph.names import Target
from analysis.policy import ExposureRoute, Level
from analysis.policy.exposure import find_exposures
from analysis.policy.verdict import new_exposures, on_report, overall, reasons
from analysis.sql.parsing import tables_read
from tests.analysis.policy.test_policy import found, tagged, under
from tests.catalogs import graph, model, reading, t, table

RAW = {
    "people": "id sex income region",
    "abroad": "id income",
    "orders": "person amount day",
    "rates": "grp pay k",
}
WOMEN = "select id, income, 1 as flag from people where sex = 'F'"
MEN = "select id, income, 0 as flag from people where sex <> 'F'"
BY_SEX = "select sex as g, avg(income) as a from people group by sex"


def warehouse(platform="snowflake", raw=RAW, marks=None, keys=(("id",),), **models):
    """Each model is its SQL, or its columns and its SQL. The model `credit` reads `features.x`."""
    tags = marks or {"sex": "sex"}
    assets = [tagged(table(name, columns, platform=platform), **tags) for name, columns in raw.items()]
    assets[0] = replace(assets[0], keys=keys)
    for name, text in models.items():
        columns, sql = text if isinstance(text, tuple) else ("id x" if name == "features" else "", text)
        reads = [t(each, platform) for each in tables_read(sql, platform) if each in raw or each in models]
        assets.append(table(name, columns, reads, platform=platform, sql=sql))
    credit, feature = reading("credit", "features", "x")
    edges = tuple(edge._replace(source=t("features", platform)) for edge in feature.edges)
    return [*assets, credit, replace(feature, edges=edges)]


def routes(assets, through=None):
    return [each.route for each in found(assets, under("ecoa"), through) if each.route != "unread"]


def flag(source):
    return f"select p.id, coalesce(w.flag, 0) x from people p left join {source} w on w.id = p.id"


@pytest.mark.parametrize(
    "sql",
    [
        flag(f"({WOMEN})"),
        f"with women as ({WOMEN}) {flag('women')}",
        "select p.id, q.id is null x from people p left join people q on q.id = p.id and q.sex = 'F'",
        f"select p.id, w.flag x from ({WOMEN}) w right join people p on w.id = p.id",
        f"select id, w.flag x from people p full join ({WOMEN}) w using (id)",
        "select id, exists (select 1 from people q where q.id = p.id and q.sex = 'F') x from people p",
        "select id, id in (select id from people where sex = 'F') x from people",
        "select id, (select count(*) from people q where q.id = p.id and sex = 'F') x from people p",
        "select id, (select pay from rates where grp = p.sex) x from people p",
        "select id, r.pay x from people p, lateral (select pay from rates where grp = p.sex) r",
        f"select id, flag x from ({WOMEN} union all {MEN})",
        "select id, income * 2 x from people where sex = 'F'"
        " union select id, income from people where sex = 'M'",
        f"select id, max(flag) x from ({WOMEN} union all select id, income, 0 from people) group by id",
        f"select id, a x from people p join ({BY_SEX}) s on s.g = p.sex",
        f"select id, a x from people p left join ({BY_SEX}) s on s.g = p.sex",
        "select id, a x from people, (select avg(income) a from people where sex = 'F')",
        "select id, a x from people left join"
        " (select region, avg(income) a from people where sex = 'F' group by 1) using (region)",
        "select id, pay x from people join rates on grp = sex",
        "select id, pay x from people, rates where grp = sex",
        "select id, pay x from people join rates on k = region where grp = sex",
        "select id, v.n x from people join (values ('F', 1), ('M', 2)) v (g, n) on v.g = sex",
        "select id, b.pay x from people join rates a on a.grp = sex join rates b on b.k = a.k",
        "select id, row_number() over (order by sex) x from people",
        "select 1 id, avg(income) x from people group by sex",
        "update features set x = 1 from people where people.id = features.id and people.sex = 'F'",
    ],
)
def test_an_attribute_that_decides_a_value_is_proven_to_reach_the_model(sql):
    assert routes(warehouse(features=sql)) == [ExposureRoute.DECIDES]


@pytest.mark.parametrize(
    "sql",
    [
        "select id, income x from people where sex = 'F'",
        f"select id, flag x from ({WOMEN})",
        "select id, income x from people where id in (select id from people where sex = 'F')",
        "select id, income x from people p where not exists (select 1 from rates where grp = p.sex)",
        f"select p.id, p.income x from people p join ({WOMEN}) w on w.id = p.id",
        f"select w.id, w.income x from orders join ({WOMEN}) w on w.id = person",
        "select id, amount x from orders join people on id = person and sex = 'F'",
        "select id, amount x from people left join orders on id = person where sex = 'F'",
        "select id, income x from people join rates on grp = sex",
        f"select id, income x from people join ({BY_SEX}) on g = sex",
        f"select id, income x from ({WOMEN} union all {MEN})",
        "select id, income x from people where sex = 'F' or income > 5",
        "select id, income x from people order by sex limit 10",
    ],
)
def test_an_attribute_that_only_picks_rows_is_told_and_fails_no_gate(sql):
    [exposure] = found(warehouse(features=sql), under("ecoa"))
    assert (exposure.route, exposure.level) == (ExposureRoute.SELECTS_ROWS, Level.EXAMINE)
    assert exposure.summary == "Sex picks the rows that credit learns from"
    assert overall([exposure]) is GateVerdict.CLEAR


@pytest.mark.parametrize(
    "sql",
    [
        f"select p.id, p.income x from people p left join ({WOMEN}) w on w.id = p.id",
        "select id, income x from people left join rates on grp = sex",
        "select id, income x from (select distinct id, sex, income from people)",
        "select id, income x from people order by sex",
        "with p as (select * from people), a as (select sex, count(*) n from p group by 1),"
        " b as (select region, avg(income) x from p group by 1)"
        " select id, x from p left join b using (region) left join a using (sex)",
    ],
)
def test_an_attribute_that_decides_neither_is_not_told(sql):
    assert routes(warehouse(features=sql)) == []


@pytest.mark.parametrize(
    "sql",
    [
        "select region id, sum(amount) x from people join orders on id = person where sex = 'F' group by 1",
        "select region id, avg(income) x from people group by region, sex",
        "select id, rank() over (order by income) x from people where sex = 'F'",
        "select id, pay x from rates join people on grp = sex",
        f"select p.id, w.flag x from people p, ({WOMEN}) w where p.id = w.id(+)",
        "select id, amount x from orders join people on id = person where sex = 'F' and day = 1"
        " union all select id, amount from orders join people on id = person where sex = 'M' and day = 2",
        "merge into features f using (select id from people where sex = 'F') w on f.id = w.id"
        " when matched then update set x = 1",
        "select id, income x from people qualify row_number() over (partition by id order by sex) = 1",
        "select distinct on (id) id, income x from people order by id, sex",
        "select id, x from (select id, sex, 'F' k, 1 x from people"
        " union all select id, sex, 'M', 0 from people) where k = sex",
        f"with w as ({WOMEN}) select a.id, b.income x from w a left join w b on b.id = a.id",
        "select id, income x from people where sex = 'F' union all select id, income from abroad",
    ],
)
def test_what_only_the_data_can_settle_is_a_doubt(sql):
    assert overall(found(warehouse(features=sql), under("ecoa"))) is GateVerdict.COULD_NOT_TELL


W, M = ("id income flag", WOMEN), ("id income flag", MEN)
PAIRS = ("id sex grp pay", "select id, sex, grp, pay from people, rates")
RANKED = (
    "id pay n",
    "select id, pay, row_number() over (partition by id order by grp = sex) n from people, rates",
)


@pytest.mark.parametrize(
    ("models", "route"),
    [
        ({"features": flag("women")}, "decides"),
        ({"copy": ("id flag", "select id, flag from women"), "features": flag("copy")}, "decides"),
        ({"f": ("id x", flag("women")), "features": "select id, x + 1 x from f"}, "decides"),
        ({"features": "select id, id in (select id from women) x from people"}, "decides"),
        ({"features": "select id, flag x from women union all select id, flag from men"}, "decides"),
        ({"s": ("g a", BY_SEX), "features": "select id, a x from people join s on g = sex"}, "decides"),
        ({"features": "select id, income x from women union all select id, income from men"}, "selects_rows"),
        ({"features": "select id, income x from women"}, "selects_rows"),
        (
            {"s": ("g a", BY_SEX), "features": "select id, income x from people join s on g = sex"},
            "selects_rows",
        ),
        (
            {
                "a": ("id pay", "select id, pay from people join rates on k = 1 where sex = 'F'"),
                "b": ("id pay", "select id, pay from people join rates on k = 2 where sex = 'M'"),
                "features": "select id, pay x from a union all select id, pay from b",
            },
            "joined",
        ),
        ({"pairs": PAIRS, "features": "select id, pay x from pairs where grp = sex"}, "joined"),
        ({"ranked": RANKED, "features": "select id, pay x from ranked where n = 1"}, "may_decide"),
        ({"features": "select a.id, b.income x from women a left join women b on a.id = b.id"}, "may_decide"),
    ],
)
def test_it_is_followed_across_models_from_wherever_it_is_asked(models, route):
    assets = warehouse(women=W, men=M, **models)
    for through in (None, Target(t("people"), "sex"), Target(t("features"), None)):
        assert routes(assets, through)[0] == route


def test_the_finding_names_the_filter_and_the_join():
    [exposure] = found(warehouse(women=W, features=flag("women")), under("ecoa"))
    assert exposure.summary == "Sex reaches credit by deciding `x`"
    assert exposure.how == "a filter in women, then a join in features"
    assert exposure.path == ("people.sex", "women", "features.x", "credit")


@pytest.mark.parametrize(("second", "route"), [("0", "decides"), ("1", "selects_rows")])
def test_statements_that_fill_one_table_are_the_branches_of_a_union(second, route):
    texts = [
        f"insert into features (id, x) select id, {value} from people where sex = '{sex}'"
        for value, sex in (("1", "F"), (second, "M"))
    ]
    features = replace(table("features", "id x", ["people"]), sql=tuple(Sql(text, text) for text in texts))
    assert routes([*warehouse(), features]) == [route]


def test_picked_rows_are_followed_through_a_copy_without_sql():
    features = table("features", "id x", ["women"], {"x": "women.income"})
    assert routes([*warehouse(women=W), features]) == [ExposureRoute.SELECTS_ROWS]


def test_recorded_lineage_does_not_clear_sql_that_cannot_be_read():
    features = table("features", "id x", ["people"], {"x": "people.income"}, sql="select {{ macro() }}")
    [exposure] = found([*warehouse(), features], under("ecoa"))
    assert overall([exposure]) is GateVerdict.COULD_NOT_TELL and "could not be read" in exposure.evidence


@pytest.mark.parametrize("source", ["people", "women"])
def test_a_table_without_sql_below_the_attribute_or_its_filter_is_a_blind_spot(source):
    features = table("features", "id x", [source], {"x": f"{source}.income"})
    report = find_exposures(graph(*warehouse(women=W), features), under("ecoa"))
    [spot] = report.blind_spots
    assert "no SQL for features" in spot and on_report(report) is GateVerdict.COULD_NOT_TELL


def test_a_table_without_sql_that_reads_no_such_table_is_clear():
    features = table("features", "id x", ["abroad"], {"x": "abroad.income"})
    assert on_report(find_exposures(graph(*warehouse(), features), under("ecoa"))) is GateVerdict.CLEAR


def test_check_tells_a_new_filter_and_blocks_once_it_becomes_a_flag():
    texts = ("select id, income x from people", f"select id, income x from ({WOMEN})", flag(f"({WOMEN})"))
    plain, picked, flagged = (graph(*warehouse(features=sql)) for sql in texts)

    def told(before, after):
        fresh = new_exposures(before, after, under("ecoa")).exposures
        return [(reason.verdict, reason.rule) for reason in reasons(fresh)]

    assert told(plain, picked) == [(GateVerdict.CLEAR, Rule.ATTRIBUTE_SELECTS_ROWS)]
    assert told(picked, flagged) == [(GateVerdict.BLOCKED, Rule.PROHIBITED_ATTRIBUTE)]
    assert told(picked, picked) == []


def test_a_grouping_with_very_many_keys_still_depends_on_each():
    keys = [f"c{n}" for n in range(120)]
    sql = f"select id, sum(income) x from people group by id, sex, {', '.join(keys)}"
    assets = warehouse(raw={"people": " ".join(["id sex income", *keys])}, features=sql)
    assert routes(assets) == [ExposureRoute.MAY_DECIDE]


PACKED = "select id, struct(sex as s, income as i) as p from people"


def merging(assets, platform, **feeds):
    """Adds recorded lineage. Each keyword is a table, with its edges as `source.column>column`."""
    edges = {
        t(name, platform): tuple(
            ColumnEdge(
                t(source.partition(".")[0], platform), source.partition(".")[2], t(name, platform), made
            )
            for source, made in (edge.split(">") for edge in text.split())
        )
        for name, text in feeds.items()
    }
    return [replace(asset, column_edges=edges.get(asset.urn, ())) for asset in assets]


@pytest.mark.parametrize("columns", ["id p", "id p p.s p.i"])
@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize(
    ("item", "expected"),
    [("p.i", []), ("c.p.i + 1", []), ("p.s", ["read"]), ("to_json_string(p)", ["read"]), ("p", ["read"])],
)
def test_struct_fields_stay_apart_across_tables(columns, is_recorded, item, expected):
    models = {"packed": (columns, PACKED), "c": (columns, "select * from packed")}
    assets = warehouse("bigquery", **models, features=f"select id, {item} x from c")
    if is_recorded:
        feeds = {"packed": "people.sex>p people.income>p", "c": "packed.p>p", "features": "c.p>x"}
        assets = merging(assets, "bigquery", **feeds)
    assert routes(assets) == expected


@pytest.mark.parametrize(
    ("platform", "packed", "item"),
    [
        ("bigquery", "struct(sex as s, income as i)", "p.{}"),
        ("bigquery", "struct(struct(sex as s, income as i) as inner_)", "p.inner_.{}"),
        ("duckdb", "{'s': sex, 'i': income}", "p['{}']"),
        ("duckdb", "struct_pack(s := sex, i := income)", "struct_extract(p, '{}')"),
        ("databricks", "named_struct('s', sex, 'i', income)", "p.{}"),
        ("snowflake", "object_construct('s', sex, 'i', income)", "p:{}::int"),
    ],
)
@pytest.mark.parametrize(("field", "expected"), [("i", []), ("s", ["read"])])
def test_each_way_to_pack_and_open_a_struct_is_followed(platform, packed, item, field, expected):
    inner, outer = f"select id, {packed} as p from people", f"select id, {item.format(field)} as x from "
    one = warehouse(platform, features=f"{outer}({inner}) q")
    assert routes(merging(one, platform, features="people.sex>x people.income>x")) == expected
    assert routes(warehouse(platform, packed=("id p", inner), features=f"{outer}packed")) == expected


@pytest.mark.parametrize(
    ("marked", "item", "expected"),
    [("p.s", "p.i", []), ("p.s", "p.s", ["read"]), ("p.s", "p", ["read"]), ("p", "p.i", ["read"])],
)
def test_a_mark_on_a_field_stays_there_and_one_on_a_struct_covers_its_fields(marked, item, expected):
    models = {"c": ("id q", "select id, p as q from people")}
    models["features"] = ("id x", f"select id, {item.replace('p', 'q')} x from c")
    assets = warehouse("bigquery", {"people": "id p p.s p.i"}, {marked: "sex"}, **models)
    assert routes(merging(assets, "bigquery", c="people.p>q", features="c.q>x")) == expected


def test_a_model_that_reads_a_struct_reads_its_marked_field():
    assets = [tagged(table("people", "p p.s p.i"), **{"p.s": "sex"}), *reading("credit", "people", "p")]
    assert routes(assets) == [ExposureRoute.READ]


def test_recorded_lineage_from_one_field_does_not_take_the_others():
    assets = warehouse("bigquery", packed=("id p p.s p.i", PACKED))
    features = table("features", "id x", [t("packed", "bigquery")], platform="bigquery")
    assert routes(merging([*assets, features], "bigquery", features="packed.p.i>x")) == []
    assert routes(merging([*assets, features], "bigquery", features="packed.p>x")) == ["read"]


def test_a_model_with_unknown_inputs_may_read_a_decided_column():
    assets = [*warehouse(women=W, features=flag("women"))[:-2], model("credit", "features")]
    assert routes(assets) == [ExposureRoute.IN_TABLE]


def test_a_flag_is_followed_through_hundreds_of_ctes():
    ctes = [f"c{n} as (select id, coalesce(x, 0) x from c{n - 1} where id > {n})" for n in range(1, 400)]
    sql = f"with c0 as ({flag(f'({WOMEN})')}), {', '.join(ctes)} select id, x from c399"
    assert routes(warehouse(features=sql)) == [ExposureRoute.DECIDES]

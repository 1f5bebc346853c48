"""The fields of a struct stay apart in arrays, in branches and as a model's inputs."""

from dataclasses import replace

import pytest

from tests.analysis.policy.test_deciding import PACKED, routes, warehouse
from tests.catalogs import reading, t

PAIR = "{'s': sex, 'i': income}"


@pytest.mark.parametrize("field", ["i", "s"])
@pytest.mark.parametrize(
    ("platform", "packed", "outer"),
    [
        ("duckdb", f"[{PAIR}]", "select id, u.FIELD x from packed, unnest(p) t (u)"),
        ("duckdb", f"unnest([{PAIR}])", "select id, p.FIELD x from packed"),
        ("duckdb", f"case when region > 1 then {PAIR} end", "select id, p.FIELD x from packed"),
        (
            "bigquery",
            "if(region > 1, struct(sex as s, income as i), null)",
            "select id, p.FIELD x from packed",
        ),
        ("bigquery", "[struct(sex as s, income as i)]", "select id, e.FIELD x from packed, unnest(p) e"),
        (
            "databricks",
            "array(named_struct('s', sex, 'i', income))",
            "select id, e.FIELD x from packed lateral view explode(p) t as e",
        ),
    ],
)
def test_only_the_marked_field_is_read(platform, packed, outer, field):
    inner, outer = f"select id, {packed} as p from people", outer.replace("FIELD", field)
    for models in (
        {"features": f"with packed as ({inner}) {outer}"},
        {"packed": ("id p", inner), "features": outer},
    ):
        told = [each for each in routes(warehouse(platform, **models)) if each != "selects_rows"]
        assert told == (["read"] if field == "s" else [])


def test_the_test_of_a_branch_is_part_of_each_field():
    sql = "select id, p.i x from (select id, if(sex = 'F', struct(income as i), null) p from people)"
    assert routes(warehouse("bigquery", features=sql)) == ["read"]


@pytest.mark.parametrize("sql", [PACKED, "select * from packed"])
@pytest.mark.parametrize(("name", "expected"), [("p.i", []), ("p.s", ["read"]), ("p.log", ["in_table"])])
def test_an_input_may_name_a_field_that_only_the_sql_shows(sql, name, expected):
    tables = warehouse("bigquery", packed=("id p", PACKED), features=("id p", sql))[:-2]
    credit, feature = reading("credit", "features", name)
    edges = tuple(edge._replace(source=t("features", "bigquery")) for edge in feature.edges)
    assert routes([*tables, credit, replace(feature, edges=edges)]) == expected

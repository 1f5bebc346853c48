"""Statements that fill and edit a table, and may read that table too."""

from dataclasses import replace

import pytest

from analysis.catalog.assets import Sql
from tests.analysis.policy.test_deciding import routes, warehouse
from tests.catalogs import t, table

FILL = "insert into features (id, sex, x) select id, sex, income from people"
MERGE = "merge into features f using people p on p.id = f.id"


@pytest.mark.parametrize(
    ("texts", "route"),
    [
        ([FILL, "update features set x = 1 where sex = 'F'"], "decides"),
        ([FILL, "update features set x = length(sex)"], "read"),
        ([FILL, "update features f set x = 1 from people p where p.id = f.id and f.sex = 'F'"], "decides"),
        ([FILL, "update features set x = 1 where id > 3"], None),
        ([f"{FILL} where sex = 'F'", "update features set x = 0 where x < 0"], "selects_rows"),
        ([FILL, f"{MERGE} when matched and f.sex = 'F' then update set x = 1"], "read"),
        ([FILL, f"{MERGE} when matched and p.sex = 'F' then delete"], "joined"),
        ([f"{MERGE} when not matched and p.sex = 'F' then insert (id, x) values (p.id, p.income)"], "joined"),
        ([f"{FILL} on conflict (id) do update set x = length(excluded.sex)"], "read"),
        ([f"{FILL} on conflict (id) do update set x = 0 where features.sex = 'F'"], "decides"),
        ([f"{FILL} on conflict (id) do update set x = excluded.x, sex = excluded.sex"], None),
        ([f"{FILL} where sex = 'F' on conflict (id) do update set x = excluded.x"], "selects_rows"),
        ([f"{FILL}; delete from features where sex = 'F'"], "selects_rows"),
        ([f"delete from features where id > 3; {FILL}"], None),
        (
            [f"{FILL} where sex = 'M'", "insert into features (id) select id from people where sex = 'F'"],
            "decides",
        ),
    ],
)
def test_a_loader_is_followed_through_the_table_that_it_writes(texts, route):
    features = table("features", "id sex x", [t("people", "postgres")], platform="postgres")
    features = replace(features, sql=tuple(Sql(text, text) for text in texts))
    assert next(iter(routes([*warehouse("postgres"), features])), None) == route


@pytest.mark.parametrize(
    ("value", "expected"), [("values(x)", []), ("values(sex)", ["read"]), ("people.sex", ["blind"])]
)
def test_an_update_of_a_duplicate_key_is_followed(value, expected):
    sql = f"{FILL} on duplicate key update x = {value}"
    features = table("features", "id sex x", [t("people", "mysql")], platform="mysql", sql=sql)
    assert routes([*warehouse("mysql"), features]) == expected

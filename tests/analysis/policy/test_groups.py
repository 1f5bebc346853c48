"""A filter that keeps whole groups only picks rows, and one that picks among an entity's rows does not."""

import pytest

from analysis.gate import GateVerdict
from analysis.policy.verdict import overall
from tests.analysis.policy.test_deciding import WOMEN, W, routes, warehouse
from tests.analysis.policy.test_policy import found, under

JOINED = "people join orders on id = person"
TOTAL = f"select id, sum(amount) x from {JOINED} where sex = 'F' group by id"
SPLIT = "n = 1 and sex = 'F' or n = 2 and sex = 'M'"


def verdict(**more):
    return overall(found(warehouse("duckdb", **more), under("ecoa")))


@pytest.mark.parametrize(
    "sql",
    [
        TOTAL,
        f"select person id, sum(amount) x from {JOINED} where sex = 'F' and day > 3 group by person",
        f"select id, sum(amount) x from {JOINED} group by id, sex having sex = 'F'",
        "select id, count(day) x from people left join orders on id = person where sex = 'F' group by 1",
        "select id, sum(amount) x from orders join women on id = person group by 1",
        "select person id, sum(amount) x from orders where person in (select id from women) group by 1",
        f"select id, sum(amount) over (partition by id) x from {JOINED} where sex = 'F'",
        f"select id, amount x from {JOINED} where sex = 'F'"
        " qualify row_number() over (partition by id order by day) = 1",
        f"select id, income x from people semi join ({WOMEN}) w using (id)",
        "select id, income x from people anti join women using (id)",
        "select id, income x from people p where exists (select 1 from women w where w.id = p.id)",
    ],
)
def test_a_filter_that_keeps_or_drops_whole_people_only_picks_rows(sql):
    assert routes(warehouse("duckdb", women=W, features=sql)) == ["selects_rows"]


@pytest.mark.parametrize(
    "sql",
    [
        f"select id, sum(amount) x from {JOINED} where sex = 'F' or day > 40 group by id",
        f"select id, sum(amount) over (partition by region) x from {JOINED} where sex = 'F'",
        f"select id, sum(sum(amount)) over () x from {JOINED} where sex = 'F' group by id",
        f"select id, count(*) x from {JOINED} where day in (select id from women) group by id",
        "select id, sum(income) x from people where sex = 'F' group by id",
        "select p.id, count(*) x from people p join people q using (region) where q.sex = 'F' group by 1",
        "select p.id, count(*) x from people p join women w on p.income > w.income group by 1",
        f"select id, n x from (select id, sex, unnest([1, 2]) n from people) where {SPLIT}",
        "select id, v x from (select id, sex, income F, region M from people)"
        " unpivot (v for k in (F, M)) where k = sex",
        "select id, pay x from (select * from people order by sex) positional join rates",
        "select id, x from (select id, 1 x from people union all select id, 0 from people"
        " except select id, (sex = 'F')::int from people)",
        "select person id, amount x from orders o"
        " where exists (select 1 from people p where p.id = o.person and (p.sex = 'F') = (o.day < 40))",
        "select id, pay x from people p, lateral (select pay from rates order by grp = p.sex limit 2) r",
        "select id, a x from people, (select income a from people order by sex limit 1)",
    ],
)
def test_an_attribute_that_picks_among_the_rows_of_one_entity_is_a_doubt(sql):
    assert verdict(women=W, features=sql) is GateVerdict.COULD_NOT_TELL


def test_limit_by_picks_among_the_rows_of_one_entity():
    sql = f"select id, amount x from {JOINED} order by sex = 'F' and day > 3 limit 2 by id"
    assert routes(warehouse("clickhouse", features=sql))[0] == "may_decide"


def test_rows_that_another_model_unnested_are_picked_among():
    spread = ("id sex n", "select id, sex, unnest([1, 2]) n from people")
    sql = f"select id, n x from spread where {SPLIT}"
    assert verdict(spread=spread, features=sql) is GateVerdict.COULD_NOT_TELL


@pytest.mark.parametrize(
    ("staged", "expected"),
    [
        ("select id c, sex from people", GateVerdict.CLEAR),
        ("select region c, min(sex) sex from people group by 1", GateVerdict.CLEAR),
        ("select region c, sex from people", GateVerdict.COULD_NOT_TELL),
        ("select first_value(id) over (partition by region) c, sex from people", GateVerdict.COULD_NOT_TELL),
        (f"select id c, sex from {JOINED}", GateVerdict.COULD_NOT_TELL),
    ],
)
def test_a_key_is_proved_by_sql_or_copied_from_the_source(staged, expected):
    sql = "select c id, sum(amount) x from staged join orders on c = person where sex = 'F' group by c"
    assert verdict(staged=("c sex", staged), features=sql) is expected


def test_a_column_is_no_key_for_being_called_id():
    assert verdict(keys=(), features=TOTAL) is GateVerdict.COULD_NOT_TELL


def test_a_default_for_one_sex_alone_is_no_plain_copy():
    men = ("id income", "select id, coalesce(income, 0) income from people where sex = 'M'")
    sql = "select id, income x from women union all select id, income from men"
    assert verdict(women=W, men=men, features=sql) is GateVerdict.BLOCKED

"""A value that each run fills in is no change, and one that somebody edited is."""

import pytest

from analysis.catalog.assets import Asset, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.turns import ignored, ignored_sentence
from tests.analysis.changes.runs import Sweeps, between, compiled, daily, day, logged, millis

ONE, OTHER = "0b8f6a52-6f1c-4d0e-9a53-1c2d3e4f5a6b", "7c1d2e3f-0a4b-4c5d-8e6f-708192a3b4c5"
WHERE = "insert into orders select id, amount from raw where {}"
ITEM = "insert into orders select id, {} from raw"


def two_runs(frame, piece, old, new, days=1):
    texts = [frame.format(piece.format(value)) for value in (old, new)]
    return logged(texts[0], at=days and millis(0)), logged(texts[1], at=days and millis(days))


@pytest.mark.parametrize(
    ("frame", "piece", "old", "new"),
    [
        (WHERE, "id > {}", 1000, 2000),
        (WHERE, '{} < raw."ORDER_ID"', 1000, 2000),
        (WHERE, "eventSeq between {}", "1001 and 2000", "2001 and 3000"),
        (WHERE, "batch_id = {}", 41, 42),
        (WHERE, "id in ({})", "1, 2, 3", "7, 8"),
        (WHERE, "day in ({})", f"'{day(-1)}', '{day(0)}'", f"'{day(1)}'"),
        (WHERE, "updated_at > cast('{}' as timestamp)", "2026-03-02 05:59:12.123", "2026-03-03 05:58:47.9"),
        (WHERE, "updated_at::date >= to_date('{}', 'YYYYMMDD')", 20260301, 20260302),
        (WHERE, "changed > {}", 1772431200123, 1772517600456),
        (WHERE, "path like 's3://in/dt={}/%'", day(0), day(1)),
        (WHERE, "month = '{}'", "2026-02", "2026-03"),
        (WHERE, "note <> 'it''s' and name <> 'a\\'b' and id > {}", 1, 2),
        (WHERE, "year = 2026 and month = 3 and day = {}", 2, 3),
        (WHERE, "true limit 1000 offset {}", 1000, 2000),
        (ITEM, "{} batch_id", 41, 42),
        (ITEM, "{} as batch_id", 41, 42),
        (ITEM, "cast({} as int) as _load_id", 41, 42),
        (ITEM, "'{}' as trace", ONE, OTHER),
        (
            ITEM,
            "'{}' as dag_run_id",
            f"manual__{day(0)}T06:00:00+00:00",
            f"scheduled__{day(1)}T00:00:00+00:00",
        ),
        ("insert into orders (id, batch_id) select id, {} from raw", "{}", 41, 42),
        ("merge into orders using raw on a = b when matched then update set {}", "run_id = {}", 41, 42),
        ("insert into orders select id from {}", "events_{}", 20260302, 20260303),
        ("insert into orders select id from {}", "events_{}", "2026_03_02", "2026_03_03"),
        (
            "create temp table {0} as select id from raw; insert into orders select id from {0}",
            "tmp_{}",
            "a1b2",
            "9zk3",
        ),
    ],
)
def test_what_a_run_fills_in_is_no_change_and_is_named(frame, piece, old, new):
    before, after = two_runs(frame, piece, old, new)
    assert between(before, after) == []
    assert "in orders" in ignored_sentence(ignored(Catalog(before), Catalog([*before, *after])))


@pytest.mark.parametrize("days", [0, 1], ids=["undated", "dated"])
@pytest.mark.parametrize(
    ("frame", "piece", "old", "new"),
    [
        (WHERE, "status = '{}'", "paid", "refunded"),
        (WHERE, "amount > {}", 10, 50),
        (WHERE, "id > {}", 2000, 1000),
        (WHERE, "id {}", "> 1000", ">= 2000"),
        (WHERE, "store_id = {}", 3, 4),
        (WHERE, "status_id in ({})", "1, 2", "3, 4"),
        (WHERE, "id in ({})", "1, 2, 3", "1, 2, 3, 4"),
        (WHERE, "id not in ({})", "1", "7"),
        (WHERE, "country in ({})", "'DE', 'FR'", "'US'"),
        (WHERE, "tenant = '{}'", ONE, OTHER),
        (WHERE, "day >= '{}'", "2022-01-01", "2026-03-01"),
        (WHERE, "day >= '{}'", day(0), day(-1)),
        (WHERE, "day >= current_date - {}", 7, 30),
        (WHERE, "id % {} = 0", 10, 100),
        (WHERE, "revenue > {}", 1500000000, 1501000000),
        (WHERE, "processing_time > {}", 300, 600),
        (WHERE, "app_version >= {}", 3, 4),
        (WHERE, "amount / id > {}", 1000, 2000),
        (WHERE, "true group by 1, 2 having count(id) > {}", 1000, 2000),
        (WHERE, "id < {}", 10, 20),
        (WHERE, "postcode = {}", 202601, 202602),
        (ITEM, "case when id > {} then 1 else 0 end as is_new", 1000, 2000),
        (ITEM, "amount / {} as amount", 1, 100),
        (ITEM, "case when amount > 5 then {} else 0 end as batch_id", 1, 2),
        (ITEM, "{} as priority", 1, 2),
        (ITEM, "'{}' as job", "import_v1", "import_v2"),
        ("insert into orders select id from {}", "raw_v{}", 1, 2),
        ("insert into orders select id from {}", "sales_{}", 2025, 2026),
    ],
)
def test_two_files_show_what_no_run_explains(frame, piece, old, new, days):
    assert between(*two_runs(frame, piece, old, new, days))


def test_an_edit_beside_a_watermark_is_told_alone():
    before, after = (logged(WHERE.format(piece)) for piece in ("id > 1000", "id > 2000 and status = 'paid'"))
    [told] = between(before, after)
    assert "status = 'paid'" in told and "id >" not in told


CLOCK = "'{{ run_started_at.strftime('%Y-%m-%d') }}'"
SET = "{% set since = modules.datetime.date.today() - modules.datetime.timedelta(days=DAYS) %}"
BOTH = f"select id from raw where day <= {CLOCK} and day >= '{{{{ var('start') }}}}'"
BOTH_SQL = "SELECT id FROM raw WHERE day <= '{}' AND day >= '{}'"


@pytest.mark.parametrize(
    ("jinja", "old", "new", "days", "is_told"),
    [
        ("'{{ var('start') }}'", "2022-01-01", "2026-06-01", 0, True),
        ("'{{ var('start') }}'", "2024-01-01", "2024-01-02", 0, True),
        ("'{{ var('start') }}'", "2024-01-01", "2024-01-02", 0.001, True),
        ("'{{ var('start') }}'", "2024-01-01", "2024-02-01", 31, True),
        ("'{{ var('start') }}'", day(-30), day(-29), 1, False),
        ("'{{ env_var(\"CUTOFF\") }}'", day(0), day(-1), 1, True),
        ("'{{ var('run_date') }}'", day(0), day(1), 0, False),
        ("'{{ var('run_date', run_started_at) }}'", day(0), day(3), 3, False),
        (CLOCK, "2022-01-01", "2026-06-01", 0, False),
        ("'{{ invocation_id }}'", ONE, OTHER, 0, False),
        ("'{{ var('tenant') }}'", ONE, OTHER, 0, True),
        ("{{ last_loaded() }}", day(0), day(1), 0, False),
        ("{{ start_of_history() }}", "2024-01-01", "2024-01-15", 30, True),
        ("'{{ var('cutoff_ts') }}'", "2024-01-01", "2024-01-03", 0, True),
        ("{{ start_of_history() }}", "2022-01-01", "2024-01-01", 1, True),
        ("'{{ run_started_at - timedelta(var('days')) }}'", day(-7), day(-6), 1, False),
        ("'{{ run_started_at - timedelta(var('days')) }}'", day(-7), day(-29), 1, True),
    ],
)
def test_the_template_says_whether_a_value_is_a_clock(jinja, old, new, days, is_told):
    template, text = (
        f"select id from raw where day::date >= {jinja}",
        "SELECT id FROM raw WHERE CAST(day AS DATE) >= '{}'",
    )
    before = compiled(template, text.format(old), days and millis(0))
    assert bool(between(before, compiled(template, text.format(new), days and millis(days)))) == is_told


def test_a_clock_and_an_edited_var_in_one_template_are_told_apart():
    before = compiled(BOTH, BOTH_SQL.format(day(0), "2024-01-01"))
    [told] = between(before, compiled(BOTH, BOTH_SQL.format(day(90), "2024-01-02")))
    assert "2024-01-02" in told


def test_a_clock_in_an_edited_template_is_no_second_change():
    before = compiled(BOTH, BOTH_SQL.format(day(0), "2024-01-01"))
    [told] = between(
        before, compiled(f"{BOTH} and id > 0", BOTH_SQL.format(day(1), "2024-01-01") + " AND id > 0")
    )
    assert "id > 0" in told


def test_an_edit_to_a_clocks_offset_is_told():
    before, after = (
        compiled(
            SET.replace("DAYS", str(days)) + "select id from raw where day >= '{{ since }}'",
            f"select id from raw where day >= '{day(-days)}'",
        )
        for days in (7, 6)
    )
    assert len(between(before, after)) == 1


@pytest.mark.parametrize(
    "setting",
    ["{% set cfg = {'since': 'X'} %}", "{%- set cfg -%} X {%- endset %}", "{% for cfg in ['X'] %}"],
)
def test_a_date_that_was_edited_in_the_templates_jinja_is_told(setting):
    before, after = (
        compiled(
            setting.replace("X", date) + "select id from raw where day >= '{{ cfg.since }}'",
            f"select id from raw where day >= '{date}'",
        )
        for date in (day(0), day(1))
    )
    assert len(between(before, after)) == 1


def test_a_macros_date_that_held_for_weeks_is_told_when_it_moves_by_a_day():
    sweeps, text = Sweeps(), "select id from raw where day >= {}"
    for date, told in ((day(0), 0), (day(1), 1)):
        assets = compiled(text.format("{{ cutoff() }}"), text.format(repr(date)))
        assert len(sweeps.see(assets, after_days=20)) == told


def dbt_runs(name, values, every=1):
    sweeps, text = Sweeps(), "select id from raw where x >= '{}'"
    told = [
        sweeps.see(compiled(text.format(f"{{{{ var('{name}') }}}}"), text.format(v)), every) for v in values
    ]
    return [number for number, words in enumerate(told) if words]


@pytest.mark.parametrize(
    ("name", "values", "every", "told"),
    [
        ("run_date", [*map(day, range(5)), day(-200), *map(day, range(6, 9))], 1, []),
        ("start", [day(n - 365) for n in range(9)], 1, []),
        ("start", [day(n // 4) for n in range(20)], 0.25, []),
        ("start", [day(n - n % 7) for n in range(30)], 1, []),
        ("month", [day(n)[:8] + "01" for n in range(20, 100)], 1, []),
        ("start", [*["2024-01-01"] * 20, "2024-01-02"], 1, [20]),
        ("start", [*[day(0)] * 20, day(1)], 1, [20]),
        ("start", [*map(day, range(-9, 0)), *map(day, range(-90, -85))], 1, [9]),
        ("least", [1] * 10 + [50] * 10 + [51] * 10 + [60] * 10 + [70] * 10, 1, [10, 20, 30, 40]),
        ("token", ["a", "b", "c", "d", "e", "f"], 1, [1, 2]),
    ],
)
def test_the_bot_tells_a_var_that_is_passed_anew_from_one_that_was_edited(name, values, every, told):
    assert dbt_runs(name, values, every) == told


@pytest.mark.parametrize(
    ("piece", "values", "told"),
    [
        ("id > {}", range(1000, 9000, 1000), []),
        ("id > {}", [1000] * 6 + [2000], [6]),
        ("id > {}", [1, 2, 3, 4, 4, 4, 5, 6], []),
        ("id > {}", [1, 2, 3, 4, *[5] * 9, 6, 7], [13]),
        ("id > {}", [10, 20, 30, 40, 0, 50, 60], [4]),
        ("rate = {}", [1.08, 1.07, 1.09, 1.11, 1.09, 1.02], [1]),
        ("amount > {}", [1] * 5 + [50, 51, 60], [5, 6, 7]),
        ("amount > {}", [1, 50, 1, 50], [1, 2, 3]),
        ("day >= '{}'", [day(n)[:8] + "01" for n in range(20, 70)], []),
        ("day >= '{}'", [*["2024-01-01"] * 5, "2024-01-02"], [5]),
        ("day >= '{}'", [*map(day, range(-7, 0)), *map(day, range(-83, -80))], [7]),
    ],
)
def test_a_logged_literal_that_keeps_moving_is_a_parameter(piece, values, told):
    assert list(daily(WHERE.format(piece.format(value)) for value in values)) == told


def test_a_query_that_did_not_run_has_not_held_its_value():
    sweeps = Sweeps()
    for _ in range(20):
        sweeps.see(logged(WHERE.format("id > 1000"), at=millis(0)))
    assert sweeps.see(logged(WHERE.format("id > 2000"), at=millis(20))) == []


def test_what_was_learnt_of_a_literal_outlasts_an_edit():
    texts = [WHERE.format(f"rate = {n}" + " and id > 0" * (n > 4)) for n in range(9)]
    told = daily(texts)
    assert list(told) == [1, 5] and len(told[5]) == 1


def test_a_view_that_is_made_anew_with_each_days_date_goes_quiet():
    sweeps, text = Sweeps(), "select id from raw where day >= '{}'"
    dates = [*map(day, range(6)), "2020-01-01"]
    told = [sweeps.see(compiled(text.format(date), text.format(date))) for date in dates]
    assert [number for number, words in enumerate(told) if words] == [1, 2, 6]


def test_a_jobs_runs_count_though_its_sql_has_no_time():
    job, sweeps = "urn:li:dataJob:(urn:li:dataFlow:(airflow,etl,prod),load)", Sweeps()

    def run(number, least):
        statements = (
            Sql(f"delete from orders where day = '{day(number)}'"),
            Sql(WHERE.format(f"id > {least}")),
        )
        return sweeps.see(
            [Asset(job, sql=statements), Asset(f"urn:li:dataProcessInstance:{number}", template=job)]
        )

    assert [run(number, 1000) for number in range(6)] == [[]] * 6
    assert run(6, 2000) == ["the filter `id > 1000` became `id > 2000`"]


@pytest.mark.parametrize(
    "text",
    ["'", "select ' from", "in (", "values (1,", "1", "(", "{{", "select 1 from a where " + "'\\" * 50_000],
    ids=lambda text: text[:12],
)
def test_broken_sql_is_a_change_and_no_crash(text):
    assert between(logged(WHERE.format("id > 1")), logged(text + " 5"))
    assert between(compiled(BOTH, BOTH_SQL), compiled(text + " {{ x }}", text + " 5"))


@pytest.mark.parametrize(
    ("frame", "values"),
    [
        (ITEM.format("amount * {} as amount"), (1.08, 1.07, 1.09, 1.1, 1.06, 108, 108)),
        (WHERE.format("id > {}"), (1000, 2000, 3000, 4000, 5000, 99999999999, 99999999999)),
    ],
)
def test_a_parameter_that_leaps_to_another_order_of_size_is_news(frame, values):
    told = daily([frame.format(value) for value in values])
    assert [run for run in told if run > 2] == [5]

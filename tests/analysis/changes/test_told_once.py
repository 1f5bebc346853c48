"""Each edit is told once, however many models and columns it touches."""

from dataclasses import replace

import pytest

from analysis.catalog.assets import Sql
from analysis.changes import Kind
from analysis.changes.diff import diff
from analysis.gate import GateVerdict, Rule
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from tests.analysis.changes.projects import project, reached, told
from tests.catalogs import reading, t

ALL = "select id, amount, tax, status, day from raw"
LOGIC = "select id, amount * 2 as a, tax + 1 as b, day from raw where status = 'paid'"
READS = "select id, a, b, day from n"
IDS = "select id from n"

MOVES = {
    "to a new model": ({"r": LOGIC}, {"n": LOGIC, "r": READS}),
    "to an ephemeral": ({"r": LOGIC}, {"n:ephemeral": LOGIC, "r": READS}),
    "back from an ephemeral": ({"n:ephemeral": LOGIC, "r": READS}, {"r": LOGIC}),
    "back from a model that stays": ({"n": LOGIC, "r": READS}, {"n": LOGIC, "r": LOGIC}),
    "to a model that had it": ({"n": LOGIC, "r": LOGIC}, {"n": LOGIC, "r": READS}),
    "behind a star": ({"r": LOGIC}, {"n": LOGIC, "p": "select * from n", "r": "select * from p"}),
    "split": (
        {"r": LOGIC},
        {
            "m": "select * from raw where status = 'paid'",
            "n": "select id, amount * 2 a, tax + 1 b, day from m",
            "r": READS,
        },
    ),
    "from two readers": (
        {"r": LOGIC, "q": f"{LOGIC} and id > 1"},
        {"n": LOGIC, "r": READS, "q": f"{READS} where id > 1"},
    ),
    "up": ({"n": ALL, "r": f"{IDS} where tax > 1"}, {"n": f"{ALL} where tax > 1", "r": IDS}),
    "down": ({"n": f"{ALL} where tax > 1", "r": IDS}, {"n": ALL, "r": f"{IDS} where tax > 1"}),
    "up past a star": (
        {"m": ALL, "n": "select * from m", "r": "select tax * 2 x from n"},
        {"m": ALL.replace("day", "day, tax * 2 x"), "n": "select * from m", "r": "select x from n"},
    ),
    "along a chain": (
        {"m": ALL, "n": "select * from m where id > 1", "r": f"{IDS} where tax > 2"},
        {"m": f"{ALL} where id > 1", "n": "select * from m where tax > 2", "r": IDS},
    ),
    "from under the clock": (
        {"r": f"{LOGIC} and day < current_date"},
        {"n": LOGIC, "r": f"{READS} where day < current_date"},
    ),
}


@pytest.mark.parametrize(("before", "after"), MOVES.values(), ids=MOVES)
def test_logic_that_moves_unchanged_is_one_line(before, after):
    [(kind, summary)] = told(before, after)
    assert kind == "logic_moved" and "logic moved" in summary and "the result is the same" in summary


def moving(before, after):
    return [line for line in told(before, after) if line[0] != "asset_added"]


@pytest.mark.parametrize(
    ("old", "new", "kind", "words"),
    [
        ("'paid'", "'Paid'", "filter_changed", "`status = 'paid'` became `status = 'Paid'`"),
        ("* 2", "* 3", "expression_changed", "`amount * 2` became `amount * 3`"),
        ("select", "select distinct", "grouping_changed", "DISTINCT"),
        ("'paid'", "'paid' limit 5", "filter_changed", "`LIMIT 5` was added"),
    ],
)
def test_an_edit_made_on_the_way_is_told_as_that_edit(old, new, kind, words):
    [line] = moving({"r": LOGIC}, {"n": LOGIC.replace(old, new), "r": READS})
    assert line[0] == kind and words in line[1] and "the new model `n`" in line[1]


@pytest.mark.parametrize(
    ("title", "rest", "reason"),
    [
        ("n:incremental", "", "`n` is incremental"),
        ("n:snapshot", "", "`n` is a snapshot"),
        ("n", " and random() > 0", "`n` uses `RANDOM()`"),
        ("n", " and day < current_date", "`CURRENT_DATE` is no longer evaluated where it was"),
    ],
)
def test_the_same_sql_is_not_the_same_result_in_every_model(title, rest, reason):
    [line] = moving({"r": LOGIC + rest}, {title: LOGIC + rest, "r": READS})
    assert line == (
        "sql_changed",
        f"r: logic moved to the new model `n`, and the result may differ: {reason}",
    )


def test_a_table_keeps_no_order():
    before = {"r": "select id from (select id from raw order by day) limit 3"}
    assert [
        kind for kind, _ in moving(before, {"n": "select id from raw order by day", "r": f"{IDS} limit 3"})
    ] == ["filter_changed"]


def test_a_filter_that_leaves_the_incremental_block_is_no_move():
    sql = "select id from raw where tax > 1"
    before, after = project({"r:incremental": sql}), project({"n": sql, "r:incremental": IDS})
    written = sql.replace("where tax > 1", "{% if is_incremental() %} where tax > 1 {% endif %}")
    assets = {**before.assets, t("r"): replace(before.assets[t("r")], sql=(Sql(sql, written),))}
    assert Kind.SQL_CHANGED in {change.kind for change in diff(before.with_assets(assets.values()), after)}


def test_a_model_in_the_middle_changes_for_its_other_readers_only():
    other = {"o": "select sum(amount) s from n"}
    before, after = (project(models | other) for models in MOVES["up"])
    edit, move = diff(before, after)
    assert (edit.kind, move.kind) == (Kind.FILTER_CHANGED, Kind.LOGIC_MOVED)
    assert reached(before, after, edit) == {"o": ("s",)}


def test_and_for_a_metric_on_it():
    changes = diff(*map(project, MOVES["up"]), is_relied_on=lambda table: table == t("n"))
    assert [change.kind for change in changes] == [Kind.FILTER_CHANGED, Kind.LOGIC_MOVED]


def test_an_edit_beside_a_move_is_still_told():
    before, after = MOVES["up"]
    lines = told(before, {**after, "n": after["n"].replace("amount", "amount / 100 amount")})
    assert [kind for kind, _ in lines] == ["expression_changed", "logic_moved"]


def test_an_edit_above_a_move_still_reaches_through_it():
    logic = LOGIC.replace("raw", "s")
    before, after = (
        project({"s": ALL, "r": logic}),
        project({"s": f"{ALL} where id > 5", "n": logic, "r": READS}),
    )
    move, edit = diff(before, after)
    assert move.summary.endswith("apart from what changed upstream") and "r" in reached(before, after, edit)


def test_unrelated_edits_of_neighbours_stay_apart():
    before = {"n": ALL, "r": f"{IDS} where tax > 1"}
    after = {"n": f"{ALL} where id > 1", "r": f"{IDS} where tax > 2"}
    assert [summary[0] for _, summary in told(before, after)] == ["n", "r"]


@pytest.mark.parametrize(
    "sql",
    [
        LOGIC,
        "select id, name from dim left join raw using (id)",
        "select dim.id, raw.tax from dim left join raw on dim.id = raw.id",
        "select id from dim where id in (select id from raw)",
    ],
)
@pytest.mark.parametrize("other", ["old", "copy"])
def test_a_repointed_ref_is_one_change_that_reaches_every_reader(sql, other):
    before, after = (project({"copy": ALL, "r": sql.replace("raw", name)}) for name in ("raw", other))
    [change] = diff(before, after)
    assert (change.summary, change.affected) == (f"r: it now reads `{other}`, not `raw`", ())
    assert change.kind.moves_data


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        ("select id, name a, city b, zip as day from dim where 'paid' = zip", "filter_changed sql_changed"),
        (f"{LOGIC} union all {LOGIC.replace('raw', 'old')}", "sql_changed"),
        (f"{LOGIC} and id > 1 union all {LOGIC.replace('raw', 'old')}", "filter_changed sql_changed"),
        (
            f"with w as ({LOGIC}) select id, max(a) a, max(b) b, max(day) as day from w group by id",
            "grouping_changed",
        ),
        (
            f"select w.*, name, city, zip, dim.id i from ({LOGIC}) w cross join dim",
            "join_changed column_added",
        ),
    ],
)
def test_what_one_edit_does_to_many_columns_is_one_line(after, kinds):
    assert [kind for kind, _ in told({"r": LOGIC}, {"r": after})] == kinds.split()


def test_many_branches_edited_alike_are_one_line_and_a_new_branch_shifts_none():
    def union(numbers):
        return {"r": " union all ".join(f"select {n} as a, 'x{n}' as b" for n in numbers)}

    assert len(told(union(range(30)), union(range(1, 31)))) <= 2
    assert told(union([1, 2, 3]), union([1, 9, 2, 3])) == [
        ("sql_changed", "r: a UNION branch of constants was added")
    ]


STARS = {"p": "select * from n", "q": "select p.*, 1 one from p"}


def reviewed(before, after, *others):
    return review(Edit(project(before).assets, project(after).assets), project(before, *others))


def test_what_a_star_inherits_is_told_where_it_began():
    before, after = (
        project({"n": ALL, **STARS}),
        project({"n": "select id, amount m, status, day, 1 z from raw", **STARS}),
    )
    changes = diff(before, after)
    assert [(c.urn, c.affected) for c in changes] == [(t("n"), (name,)) for name in ("tax", "amount", "z")]
    assert reached(before, after, changes[0]) == {"p": ("tax",), "q": ("tax",)}


@pytest.mark.parametrize("after", ["select id from raw", ALL.replace("tax", "tax vat"), "select * from dim"])
def test_and_still_breaks_what_reads_it_below(after):
    below = {**STARS, "sums": "select sum(tax) s from q"}
    result = reviewed({"n": ALL, **below}, {"n": after, **below}, *reading("churn", "q", "tax"))
    assert result.verdict is GateVerdict.BLOCKED
    assert {reason.rule for reason in result.reasons} == {Rule.BREAKS_READER, Rule.BREAKS_SERVING_MODEL}


@pytest.mark.parametrize("title", ["n", "n:ephemeral"])
def test_a_star_under_distinct_changes_its_grain(title):
    before, after = (
        {title: f"select {names} from raw", "p": "select distinct * from n"} for names in ("id", "id, day")
    )
    assert [(kind, summary[0]) for kind, summary in told(before, after)] == [
        ("column_added", "n"),
        ("grouping_changed", "p"),
    ]


def test_an_ephemeral_models_edit_is_told_on_it_whenever_its_readers_are_ingested():
    readers = {"f:ephemeral": "select * from e", "r": "select a from f", "q": "select count(*) c from e"}
    before, after = (
        project({"e:ephemeral": sql, **readers}) for sql in (LOGIC, LOGIC.replace("paid", "due"))
    )
    between = before.with_assets({**before.assets, t("e"): after.assets[t("e")]}.values())
    for then in (between, after):
        [change] = diff(before, then)
        assert change.urn == t("e")
        assert {"r": ("a",), "q": ("c",)}.items() <= reached(before, then, change).items()
    assert diff(between, after) == []


def test_but_on_a_reader_if_the_catalog_does_not_show_it():
    before, after = (
        project({"e:ephemeral": sql, "r": "select a from e"}) for sql in (LOGIC, LOGIC + " limit 1")
    )
    stale = after.with_assets({**after.assets, t("e"): before.assets[t("e")]}.values())
    assert [change.urn for change in diff(before, stale)] == [t("r")]


@pytest.mark.parametrize(
    ("was_deleted", "words"), [(False, "new in the catalog"), (True, "back in the catalog")]
)
def test_a_model_is_back_only_if_it_was_there(was_deleted, words):
    before, after = project({}), project({"n": ALL})
    deleted = [replace(after.assets[t("n")], removed=True)] * was_deleted
    result = review(Edit(before.assets, after.assets), project({}, *deleted))
    assert [item.change.summary for item in result.changes] == [f"n: {words}"]


def test_an_edit_to_a_model_that_its_reader_has_left_is_no_part_of_the_move():
    before = {"m": LOGIC, "r": "select sum(a) s from m"}
    after = {"m": f"{LOGIC} and id > 1", "n": LOGIC, "r": "select sum(a) s from n"}
    assert [kind for kind, _ in told(before, after)] == ["filter_changed", "logic_moved"]


def test_a_key_of_a_very_wide_distinct_still_reaches_the_sums_of_the_other_columns():
    def models(first):
        items = ", ".join([f"{first} as c0", *(f"amount + {n} as c{n}" for n in range(1, 120))])
        wide = {"s": f"select {items} from raw", "d": "select distinct * from s"}
        return project(wide | {"total": "select sum(c7) as x from d"})

    before, after = models("tax"), models("round(tax)")
    [change] = diff(before, after)
    assert "total" in reached(before, after, change)

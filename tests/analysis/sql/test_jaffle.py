import json

import pytest

from analysis.sql.compare import compare
from analysis.sql.lineage import lineage
from analysis.sql.results import Difference

SEEDS = {
    "jaffle_shop.main.raw_customers": ["id", "first_name", "last_name"],
    "jaffle_shop.main.raw_orders": ["id", "user_id", "order_date", "status"],
    "jaffle_shop.main.raw_payments": ["id", "order_id", "payment_method", "amount"],
}
JOIN_KEYS = {"raw_customers.id", "raw_orders.id", "raw_orders.user_id", "raw_payments.order_id"}
PAYMENT = ("payment_id", "order_id", "payment_method", "amount")


def project(shared, run):
    """The compiled SQL of each model, staging first, and the schemas that follow from it."""
    (path,) = (shared / "data/catalogs/jaffle").glob(f"dbt_{run}_*.json")
    models = {}
    for record in json.loads(path.read_text()):
        if record.get("aspectName") == "viewProperties":
            models[record["entityUrn"].split(",")[1]] = record["aspect"]["json"]["formattedViewLogic"]
    models = dict(sorted(models.items(), key=lambda model: "stg_" not in model[0]))
    schemas = dict(SEEDS)
    for name, sql in models.items():
        schemas[name] = lineage(sql, "duckdb", schemas).outputs
    assert len(models) == 5
    return models, schemas


def short(table, column):
    return f"{table.rpartition('.')[2]}.{column}"


def test_every_measured_change_is_reached_and_only_join_keys_reach_more(shared):
    models, schemas = project(shared, 1)
    measured = json.loads((shared / "data/catalogs/jaffle/measured_influence.json").read_text())["columns"]
    assert len(measured) == 11
    for seed, expected in measured.items():
        reached = {seed}
        for name, sql in models.items():
            influences = lineage(sql, "duckdb", schemas).influences
            reached |= {short(name, each.output) for each in influences if short(*each[:2]) in reached}
        assert reached - {seed} >= set(expected["changed"])
        assert seed in JOIN_KEYS or reached - {seed} == set(expected["changed"])


def changes(shared, first, second):
    (old, then), (new, now) = project(shared, first), project(shared, second)
    return [each for name in new for each in compare(old[name], new[name], "duckdb", then, now)]


def test_a_rerun_changes_nothing(shared):
    assert changes(shared, 1, 2) == []


def test_a_new_column_is_the_only_difference(shared):
    (found,) = changes(shared, 2, 3)
    assert (found.kind, found.column, found.affected) == ("column_added", "full_name", ("full_name",))


def test_a_new_filter_affects_every_column(shared):
    summary = "the filter `amount >= 100` was added"
    assert changes(shared, 3, 4) == [
        Difference("filter_changed", None, None, "amount >= 100", summary, PAYMENT, moves_rows=True)
    ]


@pytest.mark.parametrize(("first", "second", "before", "after"), [(4, 5, "100", "500"), (5, 4, "500", "100")])
def test_a_moved_threshold_names_both_numbers(shared, first, second, before, after):
    summary = f"the filter `amount >= {before}` became `amount >= {after}`"
    expected = Difference("threshold_changed", "amount", before, after, summary, PAYMENT, moves_rows=True)
    assert changes(shared, first, second) == [expected]


def test_a_drop_and_a_rewiring_are_told_apart(shared):
    assert [(each.kind, each.summary, each.affected) for each in changes(shared, 5, 6)] == [
        ("column_removed", "`last_name` was removed", ("last_name",)),
        (
            "column_rewired",
            "`number_of_orders` now comes from `stg_orders.status`, not `stg_orders.order_id`",
            ("number_of_orders",),
        ),
    ]

"""How a measurement is rated and worded."""

from datetime import timedelta

import pytest

from analysis.catalog.assets import Ref
from analysis.changes import Change, Kind
from analysis.findings import Severity
from analysis.graph.impact import Audience, Hit, Impact, ImpactGroup
from analysis.graph.reach import Via
from analysis.measuring import ColumnEffect, InputEffect, Measurement, MetricEffect, TableEffect, words
from analysis.measuring.rating import measured_money, measured_severity

SAME, FEW, MANY = (TableEffect(1000, 1000 - lost, lost, 0) for lost in (0, 2, 300))
DASHBOARD = Impact((ImpactGroup(Audience.DASHBOARD, 1, (Hit(Ref("urn", "Sales"), Via.COLUMN, 1, (), ()),)),))


def revenue(size, **more):
    figures = {"before": 1000, "after": 1000 * (1 - size), "size": size, "step": timedelta(days=1)}
    return (MetricEffect("Revenue", unit="$", periods=30, **figures | more),)


def change(kind=Kind.FILTER_CHANGED, baseline="old"):
    return Change("urn", kind, None, None, None, "orders: edited", baseline=baseline)


@pytest.mark.parametrize(
    ("provisional", "measured", "impact", "expected"),
    [
        ("medium", Measurement(MANY, metrics=revenue(0.3)), Impact(), "high"),
        ("medium", Measurement(MANY, inputs=(InputEffect("t", ("m",), MANY),)), Impact(), "high"),
        ("high", Measurement(SAME), DASHBOARD, "low"),
        ("high", Measurement(FEW, metrics=revenue(0.002)), DASHBOARD, "medium"),
        ("high", Measurement(MANY, metrics=revenue(0)), Impact(), "medium"),
        ("high", Measurement(MANY, metrics=revenue(0)), DASHBOARD, "high"),
        ("high", Measurement(FEW, metrics=(MetricEffect("Revenue", "it timed out"),)), Impact(), "high"),
        ("high", Measurement(TableEffect(9, 9, 0, 0, left_out=("rank",))), Impact(), "high"),
        ("high", Measurement(TableEffect(9, 9, 0, 0, retyped=("id",))), Impact(), "high"),
        ("high", Measurement(reason="it timed out"), Impact(), "high"),
    ],
)
def test_severity_is_lowered_only_as_far_as_everything_was_measured(provisional, measured, impact, expected):
    assert measured_severity(Severity(provisional), measured, [change()], impact) == expected


@pytest.mark.parametrize("other", [change(Kind.COLUMN_REMOVED), change(Kind.COLUMN_RETYPED, baseline="")])
def test_equal_rows_do_not_clear_a_change_that_the_sql_does_not_hold(other):
    assert measured_severity(Severity.HIGH, Measurement(SAME), [change(), other], Impact()) == "high"


def test_money_is_at_risk_only_if_a_total_moves():
    assert measured_money(Measurement(MANY, metrics=revenue(0.3))).amount == 300
    assert measured_money(Measurement(MANY, metrics=revenue(0.3, after=1001))) is None


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (FEW, "drops under 1% of rows (2 of 1,000)"),
        (TableEffect(1000, 1, 999, 0), "drops over 99% of rows (999 of 1,000)"),
        (TableEffect(1000, 3000, 10, 2010), "adds 200% more rows (2,000 to 1,000), and changes 10 more"),
        (TableEffect(0, 5, 0, 5), "adds 5 rows"),
        (TableEffect(9, 9, 0, 0, dropped=("id",)), "drops `id`, and no row differs in its other columns"),
    ],
)
def test_a_share_is_never_rounded_to_none_or_all(table, said):
    assert words.rows_words(table) == said


def test_the_difference_of_two_sums_is_not_shown_where_it_is_a_cell():
    columns = (ColumnEffect("amount", 0, 0, True, (5000, 4000), True),)
    assert list(words.column_lines(TableEffect(100, 99, 1, 0, columns))) == []
    assert list(words.column_lines(TableEffect(100, 80, 20, 0, columns))) == [
        "sum of `amount` −20% (5,000 → 4,000)"
    ]

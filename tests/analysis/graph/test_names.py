import pytest

from analysis.catalog import urns
from analysis.errors import HeadwaterError
from analysis.graph.names import Names, Target
from tests.catalogs import graph, m, model, t, table


@pytest.fixture
def names():
    nested = "[version=2.0].[type=struct].address.[type=string].city"
    tables = [table("orders", f"amount Source source {nested}"), table("orders", "amount", platform="mlflow")]
    return Names(
        graph(*tables, table("users", "email"), table("users", "email", platform="hive"), model("churn"))
    )


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("orders", Target(t("orders"))),
        ("MAIN.Orders.AMOUNT", Target(t("orders"), "amount")),
        ("orders.address.city", Target(t("orders"), "address.city")),
        ("orders.Source", Target(t("orders"), "Source")),
        ("amount", Target(t("orders"), "amount")),
        ("hive:users.email", Target(t("users", "hive"), "email")),
        ("churn", Target(m("churn"))),
        (urns.field_urn(t("orders"), "amount"), Target(t("orders"), "amount")),
    ],
)
def test_a_name_as_people_type_it_finds_one_target(names, typed, expected):
    assert names.one(typed) == expected
    assert names.one(names.spell(expected)) == expected


def test_two_spellings_of_a_column_are_a_choice(names):
    assert {target.column for target in names.find("orders.SOURCE").matches} == {"Source", "source"}


def test_an_ambiguous_name_lists_spellings_that_work(names):
    with pytest.raises(HeadwaterError, match=r"matches 2 assets.*\n  hive:users\n  snowflake:users"):
        names.one("users")


@pytest.mark.parametrize("typo", ["oders.amount", "orders.amont", "ordrs.amont"])
def test_a_typo_gets_a_suggestion(names, typo):
    with pytest.raises(HeadwaterError, match=r"Did you mean orders\.amount"):
        names.one(typo)

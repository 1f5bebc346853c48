from dataclasses import replace

import pytest

from analysis.catalog.assets import Asset, Edge
from analysis.catalog.catalog import Catalog
from analysis.gate import GateVerdict, Rule
from analysis.gate.overlay import Edit
from analysis.gate.review import review
from tests.catalogs import m, model, t, table

FEATURE = "urn:li:mlFeature:(user,age)"
KNOWN_READER = [
    Asset(FEATURE, "age", edges=(Edge(t("users"), FEATURE),)),
    Asset(m("churn"), edges=(Edge(FEATURE, m("churn")),), tags=("urn:li:tag:mlflow_production",)),
]
BLIND_READER = [model("churn", "users")]


def selecting(name, source, items, rest=""):
    columns = " ".join(item.split()[-1] for item in items.split(","))
    return table(name, columns, [source], sql=f"select {items} from db.main.{source} {rest}")


STAGED, USERS = selecting("staged", "raw", "id, age, city"), selecting("users", "staged", "id, age, city")


def reviewed(after, readers, **options):
    before = [STAGED, USERS]
    edit = Edit(*({asset.urn: asset for asset in side} for side in (before, after)))
    catalog = Catalog([table("raw", "id age city"), *before, *readers])
    return review(edit, catalog, **options)


def rules(result):
    return [reason.rule for reason in result.reasons]


@pytest.mark.parametrize(
    "after",
    [
        [STAGED, selecting("users", "staged", "id, city")],
        [STAGED, selecting("users", "staged", "id, age as years, city")],
        [STAGED],
        [selecting("staged", "raw", "id, city"), USERS],
        [selecting("staged", "raw", "id, city"), selecting("users", "staged", "id, age, city, 1 as one")],
        [USERS],
    ],
    ids=[
        "dropped",
        "renamed",
        "table",
        "upstream",
        "upstream, reader edited but not repaired",
        "upstream table",
    ],
)
def test_taking_away_what_a_serving_model_reads_blocks(after):
    result = reviewed(after, KNOWN_READER)
    assert result.verdict is GateVerdict.BLOCKED
    assert result.reasons[0].summary.endswith("That breaks the serving model churn")


@pytest.mark.parametrize("readers", [KNOWN_READER, BLIND_READER])
@pytest.mark.parametrize(
    "after",
    [
        [
            selecting("staged", "raw", "id, age as years, city"),
            selecting("users", "staged", "id, years as age, city"),
        ],
        [selecting("users", "raw", "id, age, city")],
    ],
    ids=["column", "table"],
)
def test_a_removal_whose_every_use_is_repaired_is_clear(after, readers):
    result = reviewed(after, readers)
    assert any(item.change.kind.breaks for item in result.changes)
    assert result.verdict is GateVerdict.CLEAR


def test_a_removal_that_only_possibly_reaches_a_serving_model_cannot_be_told():
    result = reviewed([STAGED, selecting("users", "staged", "id, age")], BLIND_READER)
    assert (result.verdict, rules(result)) == (GateVerdict.COULD_NOT_TELL, [Rule.MAY_BREAK_SERVING_MODEL])


def test_a_model_is_spared_only_if_all_its_inputs_are_other_columns():
    after = [STAGED, selecting("users", "staged", "id, age")]
    assert reviewed(after, KNOWN_READER).verdict is GateVerdict.CLEAR
    computed = Asset("urn:li:mlFeature:(user,is_urban)", "is_urban")
    edges = (Edge(t("users"), computed.urn), Edge(computed.urn, m("churn")))
    readers = [*KNOWN_READER, replace(computed, edges=edges)]
    assert rules(reviewed(after, readers)) == [Rule.MAY_BREAK_SERVING_MODEL]


def test_a_removal_that_reaches_no_serving_model_is_clear():
    result = reviewed([STAGED, selecting("users", "staged", "id")], [model("old", "users", serving=False)])
    assert (result.verdict, len(result.changes)) == (GateVerdict.CLEAR, 2)


def test_a_new_filter_is_a_warning_however_much_it_reaches():
    result = reviewed([selecting("staged", "raw", "id, age, city", "where age > 17"), USERS], KNOWN_READER)
    assert result.verdict is GateVerdict.CLEAR
    assert [(item.change.kind, item.severity) for item in result.changes] == [("filter_changed", "high")]


def test_changed_sql_that_cannot_be_read_cannot_be_told():
    result = reviewed([selecting("staged", "raw", "id, age, city", "where ((("), USERS], [])
    assert rules(result) == [Rule.UNREADABLE_SQL]


def test_without_sight_of_consumers_only_no_change_is_clear():
    assert reviewed([STAGED, USERS], [], sees_consumers=False).verdict is GateVerdict.CLEAR
    assert rules(reviewed([STAGED], [], sees_consumers=False)) == [Rule.NO_CATALOG]

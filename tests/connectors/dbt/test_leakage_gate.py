"""`check` proves a pull request's manifests free of leakage."""

from functools import partial

import pytest

from analysis.catalog.catalog import Catalog
from analysis.gate import Rule
from analysis.gate.review import review
from analysis.leakage import TableFacts
from analysis.leakage.audit import Auditor
from analysis.leakage.declared import LeakageOptions
from connectors.dbt import guarantees
from connectors.dbt.edits import edit_between
from connectors.dbt.manifest import read_manifest
from connectors.dbt.variants import variants
from tests.connectors.dbt.manifests import document, saved, shop_assets

GUARD = "and o.ordered_on <= c.prediction_time"
FEATURES = """select c.customer_id, count(o.id) as number_of_orders
from (select customer_id, first_name as prediction_time from {{ ref('stg_customers') }}) as c
left join {{ ref('orders') }} as o on o.customer_id = c.customer_id GUARD
group by 1"""


def manifest(folder, name, guard):
    written = document("prod_parsed")
    node = written["nodes"]["model.shop.customers"]
    node["raw_code"] = FEATURES.replace("GUARD", guard)
    node["config"]["materialized"] = "incremental"
    return read_manifest(saved(folder, name, written))


@pytest.mark.parametrize(
    ("guard", "leaks"),
    [
        (GUARD.replace("<=", "<"), False),
        ("", True),
        ("{% if is_incremental() %}" + GUARD.replace("<=", "<") + "{% endif %}", True),
    ],
)
def test_an_edit_that_loses_the_guard_in_either_branch_is_blocked(tmp_path, guard, leaks):
    catalog = Catalog(shop_assets("number_of_orders"))
    edit = edit_between(manifest(tmp_path, "a", GUARD), manifest(tmp_path, "b", guard), catalog)
    facts = (TableFacts("stg_customers", keys=(("customer_id",),)), TableFacts("orders", append_only=True))
    auditor = partial(
        Auditor, options=LeakageOptions({"main.orders": "ordered_on"}, facts=facts), render=variants
    )
    reasons = review(edit, catalog, auditor=auditor).reasons
    assert [reason.rule for reason in reasons] == [Rule.LEAKS] * leaks, reasons[-1].summary


def test_a_manifests_tests_give_its_models_their_keys(tmp_path):
    written = document("prod_parsed")
    test = {"name": "unique", "kwargs": {"column_name": "Number_Of_Orders"}}
    written["nodes"]["test.shop.added"] = {
        "resource_type": "test",
        "test_metadata": test,
        "depends_on": {"nodes": ["model.shop.customers"]},
        "config": {"severity": "ERROR", "error_if": "!= 0", "where": None, "enabled": True},
    }
    tests = read_manifest(saved(tmp_path, "a", written)).tests["model.shop.customers"]
    assert ("number_of_orders",) in guarantees.tested_facts("customers", {"tests": tests}).keys

from itertools import product
from pathlib import Path

import pytest

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.gate import GateVerdict, Rule
from analysis.gate.review import review
from analysis.policy.scope import Policy, Use
from connectors.dbt.edits import edit_between
from connectors.dbt.manifest import read_manifest
from connectors.packs import load_pack
from tests.connectors.dbt.manifests import document, edited, saved, shop_assets

FORMS = list(product(("compiled", "parsed"), repeat=2))


@pytest.fixture
def check(tmp_path):
    def reviewed(before, after, assets=None, policy=None):
        catalog = Catalog(shop_assets("last_name") if assets is None else assets)
        old, new = (read_manifest(saved(tmp_path, *side)) for side in (("a", before), ("b", after)))
        return review(edit_between(old, new, catalog), catalog, policy=policy)

    return reviewed


def found(result):
    return sorted(
        (item.asset.name, item.change.kind.value, item.change.column or "") for item in result.changes
    )


def unreadable(result):
    assert result.verdict is GateVerdict.COULD_NOT_TELL
    return [reason.summary for reason in result.reasons if reason.rule is Rule.UNREADABLE_SQL]


@pytest.mark.parametrize(("old", "new"), FORMS)
def test_another_target_is_no_change(check, old, new):
    assert found(check(f"prod_{old}", f"same_{new}")) == []
    assert found(check(f"same_{old}", f"prod_{new}", assets=[])) == []


@pytest.mark.parametrize(("old", "new"), FORMS)
def test_a_dropped_column_passes_through_a_star_and_blocks(check, old, new):
    result = check(f"prod_{old}", f"dropped_{new}")
    assert found(result) == [
        ("customers", "column_removed", "last_name"),
        ("stg_customers", "column_removed", "last_name"),
    ]
    assert result.verdict is GateVerdict.BLOCKED


@pytest.mark.parametrize(("old", "new"), FORMS)
def test_macros_ephemerals_snapshots_and_added_and_disabled_models_each_show_once(check, old, new):
    result = check(f"prod_{old}", f"reworked_{new}")
    assert found(result) == [
        ("mailing", "asset_added", ""),
        ("order_history", "column_added", "ordered_on"),
        ("order_totals", "expression_changed", "total"),
        ("segments_v2", "asset_removed", ""),
        ("stg_payments", "expression_changed", "amount"),
    ]
    assert result.verdict is GateVerdict.CLEAR


@pytest.mark.parametrize("with_ids", [True, False])
def test_tables_are_matched_whatever_their_case_or_platform_instance(check, with_ids):
    def named(name):
        return urns.dataset_urn("duckdb", f"eu.SHOP.{name.upper()}")

    result = check("prod_parsed", "dropped_parsed", shop_assets("last_name", named=named, with_ids=with_ids))
    assert {item.change.urn for item in result.changes} == {
        named("main.customers"),
        named("main.stg_customers"),
    }
    assert {reason.rule for reason in result.reasons} == {Rule.BREAKS_SERVING_MODEL}


def test_two_ci_manifests_are_matched_by_unique_id(check):
    assert check("same_compiled", "dropped_compiled").verdict is GateVerdict.BLOCKED


def test_a_rename_is_still_a_rename_below_a_star(check):
    result = check("prod_parsed", edited("same_parsed", stg_customers=("last_name", "last_name as surname")))
    assert found(result) == [(name, "column_renamed", "surname") for name in ("customers", "stg_customers")]
    assert result.verdict is GateVerdict.BLOCKED


def test_a_rename_that_every_reader_follows_is_clear(check):
    columns = "c.customer_id, c.first_name, c.surname as last_name, c.email, c.country_code"
    after = edited(
        "same_parsed", stg_customers=("last_name", "last_name as surname"), customers=("c.*", columns)
    )
    result = check("prod_parsed", after)
    assert ("stg_customers", "column_renamed", "surname") in found(result)
    assert result.verdict is GateVerdict.CLEAR


def test_a_changed_model_that_the_catalog_lacks_cannot_be_cleared(check):
    after = edited("same_parsed", stg_payments=("100", "500"))
    result = check("prod_parsed", after, shop_assets("last_name", without=["main.stg_payments"]))
    assert [reason.rule for reason in result.reasons] == [Rule.NOT_IN_CATALOG]


def test_a_variable_set_in_the_project_file_shows_in_compiled_sql(check):
    after = edited("same_compiled", stg_payments=(">= 100", ">= 500"))
    assert found(check("prod_compiled", after)) == [("stg_payments", "threshold_changed", "amount")]


def test_comments_and_line_ends_are_no_change(check):
    after = edited("same_parsed", stg_payments=("\n", " -- why\r\n{# and how #}"), orders=("\n", "\r\n"))
    assert found(check("prod_compiled", after)) == []


def test_an_edit_to_the_incremental_block_shows_although_ci_compiled_without_it(check):
    after = edited("same_compiled", orders=("ordered_on >=", "ordered_on >"))
    assert [name for name, _, _ in found(check("prod_compiled", after))] == ["orders"]


@pytest.mark.parametrize(
    ("addition", "reason"),
    [
        ("{{ dbt_utils.star(this) }}", "uses `dbt_utils`, which only dbt can render"),
        ("(((", "could not be parsed"),
    ],
)
def test_an_edit_that_cannot_be_read_is_never_clear(check, addition, reason):
    after = edited("same_parsed", stg_customers=("'customers') }}", f"'customers') }}}} {addition}"))
    [summary] = unreadable(check("prod_parsed", after))
    assert summary.startswith(f"stg_customers: its SQL {reason}")


def test_a_star_over_unknown_columns_cannot_be_narrowed_with_a_clear_verdict(check):
    after = edited("same_parsed", stg_orders=("*", "id, customer_id, ordered_on"))
    assert "columns are not known" in unreadable(check("prod_parsed", after, assets=[]))[0]
    assert ("stg_orders", "column_removed", "status") in found(check("prod_parsed", after))


def test_a_new_alias_drops_the_table_that_the_model_reads(check):
    after = document("same_parsed")
    after["nodes"]["model.shop.customers"].update(alias="clients", unrendered_config={"alias": "clients"})
    result = check("prod_parsed", after)
    assert ("customers", "asset_removed", "") in found(result)
    assert result.verdict is GateVerdict.BLOCKED


def test_a_renamed_model_that_keeps_its_table_is_no_change(check):
    after = document("same_parsed")
    node = after["nodes"].pop("model.shop.segments.v2")
    node.update(unique_id="model.shop.tiers", name="tiers", version=None)
    node["unrendered_config"]["alias"] = "segments_v2"
    after["nodes"]["model.shop.tiers"] = node
    assert found(check("prod_parsed", after)) == []


def test_a_changed_seed_or_setting_is_a_warning(check):
    after = document("same_parsed")
    after["nodes"]["seed.shop.countries"]["checksum"]["checksum"] = "0"
    after["nodes"]["model.shop.orders"]["unrendered_config"]["unique_key"] = "customer_id"
    result = check("prod_parsed", after)
    assert sorted(item.change.summary for item in result.changes) == [
        "countries: the seed file changed",
        "orders: the setting `unique_key` went from `id` to `customer_id`",
    ]
    assert result.verdict is GateVerdict.CLEAR
    assert "A manifest does not say which columns the seed countries has" in result.blind_spots


@pytest.mark.parametrize("form", ["compiled", "parsed"])
@pytest.mark.parametrize("marked_in", ["manifest", "settings", "nowhere"])
def test_a_new_column_made_from_a_prohibited_attribute_is_blocked(check, form, marked_in):
    after = edited(f"prod_{form}", customers=("s.lifetime_value", "s.lifetime_value, c.email as kind"))
    if marked_in == "manifest":
        after["nodes"]["model.shop.customers"]["columns"]["Kind"] = {"name": "Kind", "tags": ["race"]}
    declared = (
        {"race": ["raw.customers.email", "main.stg_customers.email"]} if marked_in == "settings" else {}
    )
    result = check(f"prod_{form}", after, shop_assets(), Policy((Use(load_pack("ecoa", Path())),), declared))
    blocked = (GateVerdict.CLEAR, []) if marked_in == "nowhere" else (GateVerdict.BLOCKED, ["kind"])
    assert (result.verdict, [own.column for own in result.exposures]) == blocked


def test_half_a_surrogate_pair_in_a_columns_name_or_tag_spoils_one_character(check):
    after = edited("same_parsed", stg_customers=("last_name", 'last_name, 1 as "a\ud83d"'))
    after["nodes"]["model.shop.stg_customers"]["columns"] = {
        "a\ud83d": {"name": "a\ud83d", "tags": ["\ud83d"]}
    }
    assert ("customers", "column_added", "a\ufffd") in found(check("prod_parsed", after))

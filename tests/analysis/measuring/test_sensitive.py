from dataclasses import replace
from pathlib import Path

import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset
from analysis.measuring.sensitive import Sensitive
from analysis.policy.scope import Policy, Use
from connectors.packs import load_pack, shipped
from tests.catalogs import graph, t, table

NO_POLICY = Policy()


def tag(name):
    return f"urn:li:tag:{name}"


def marked(asset, column, *tags, terms=()):
    columns = (replace(c, tags=tags, terms=terms) if c.name == column else c for c in asset.columns)
    return replace(asset, columns=tuple(columns))


def hidden(name, *assets, policy=NO_POLICY):
    return Sensitive(graph(*assets), policy).columns(t(name))


@pytest.mark.parametrize(
    "label",
    [
        "PII",
        "PII_do_not_share",
        "sensitive free text",
        "dbt:contains_pii",
        "Confidential",
        "restricted",
        "personal_data",
        "gender",
        "protected_race",
    ],
)
def test_a_marked_column_is_sensitive_with_no_pack(label):
    assert hidden("users", marked(table("users", "Grp plan"), "Grp", tag(label))) == {"grp"}


@pytest.mark.parametrize(
    "label",
    [
        "non_pii",
        "pii_free",
        "contains_pii:false",
        "personalization",
        "not sensitive",
        "finance",
        "unrestricted",
        "embrace",
    ],
)
def test_other_labels_hide_nothing(label):
    assert hidden("users", marked(table("users", "grp plan"), "grp", tag(label))) == set()


def test_a_term_on_the_twin_and_a_tag_on_the_field_count():
    twin = marked(
        table("users", "a b c", platform="dbt"), "a", terms=("urn:li:glossaryTerm:Class.Sensitive",)
    )
    field = Asset(urns.field_urn(t("users"), "b"), tags=(tag("pii"),))
    assert hidden("users", table("users", "a b c", reads=[twin.urn]), twin, field) == {"a", "b"}


def test_packs_and_settings_add_labels_and_columns():
    users = marked(marked(table("users", "a b c d"), "a", tag("union_member")), "b", tag("q7"))
    packs = tuple(Use(load_pack(name, Path())) for name in shipped())
    assert hidden("users", users) == set()
    assert hidden("users", users, policy=Policy(packs, {"age": [tag("q7"), "users.c"]})) == {"a", "b", "c"}


def test_a_value_stays_sensitive_downstream_under_any_name():
    users = marked(table("users", "grp plan email"), "grp", tag("pii"))
    feeds = {"band": "users.grp", "plan": "users.plan", "host": "users.email"}
    staged = table("staged", "band plan host", ["users"], feeds)
    mart = table("mart", "x y z", ["staged"], {"x": "staged.band", "y": "staged.plan", "z": "staged.host"})
    assert hidden("mart", users, staged, mart) == {"x", "z"}
    assert hidden("users", users, marked(staged, "plan", tag("pii"))) == {"grp", "email"}


def test_without_column_lineage_a_namesake_upstream_counts():
    users = marked(table("users", "grp plan"), "grp", tag("pii"))
    assert hidden("copy", users, table("copy", "grp plan", ["users"])) == {"grp"}


def test_a_tables_mark_covers_all_columns_unless_some_say_where_the_data_is():
    users = table("users", "grp plan", tags=(tag("pii"),))
    assert hidden("users", users) == {"grp", "plan"}
    assert Sensitive(graph(users), NO_POLICY).holds(t("users"), "unlisted")
    assert hidden("users", marked(users, "grp", tag("pii"))) == {"grp"}
    secret = replace(users, tags=(tag("confidential"),))
    assert hidden("users", marked(secret, "grp", tag("pii"))) == {"grp", "plan"}


def test_a_struct_and_its_fields_share_a_mark():
    users = marked(table("users", "about about.grp about.plan"), "about.grp", tag("pii"))
    assert hidden("users", users) == {"about", "about.grp"}
    assert hidden("users", marked(users, "about", tag("pii"))) == {"about", "about.grp", "about.plan"}


def test_a_personal_name_counts_even_where_the_catalog_knows_nothing():
    sensitive = Sensitive(graph(table("users", "homeAddress")), NO_POLICY)
    assert sensitive.columns(t("users")) == {"homeaddress"}
    assert all(
        sensitive.holds(t("unknown"), name) for name in ("billingEmail", "GENDER", "ip_address", "age")
    )
    assert not any(sensitive.holds(t("unknown"), name) for name in ("country", "ship_mode", "account_age"))

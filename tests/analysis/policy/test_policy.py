from dataclasses import replace
from pathlib import Path

import pytest

from analysis.catalog import urns
from analysis.catalog.assets import Asset
from analysis.graph.names import Target
from analysis.policy import ExposureRoute, Level, Pack
from analysis.policy.exposure import find_exposures
from analysis.policy.scope import Policy, Use
from connectors.packs import load_pack, shipped
from tests.catalogs import graph, model, reading, t, table


def under(*packs, declared=None, **scope):
    return Policy(tuple(Use(load_pack(name, Path()), **scope) for name in packs), declared or {})


def tagged(asset, **tags):
    """Each column gets the tags that its text names, between spaces."""
    marked = (
        replace(c, tags=tuple(f"urn:li:tag:{tag}" for tag in tags.get(c.name, "").split()))
        for c in asset.columns
    )
    return replace(asset, columns=tuple(marked))


def found(assets, policy=None, through=None):
    return find_exposures(graph(*assets), policy or under("employment_us"), through).exposures


def brief(exposures):
    return [(own.attribute, own.level, own.route, own.column) for own in exposures]


PEOPLE = tagged(
    table("people", "id race_code marital_status pubcov"),
    race_code="protected_attribute",
    marital_status="protected_attribute",
    pubcov="personal_data",
)
STAGED = table("staged", "id grp", ["people"], {"id": "people.id", "grp": "people.race_code"})


@pytest.mark.parametrize("pack", shipped())
def test_one_graph_gives_different_verdicts_by_pack_alone(pack):
    features = table("features", "flag", ["people"], {"flag": "people.pubcov"})
    levels = [
        own.level for own in found([PEOPLE, features, *reading("hire", "features", "flag")], under(pack))
    ]
    assert levels == ([Level.EXAMINE] if pack == "eu_ai_act" else [])


def test_a_nearer_milder_tag_hides_nothing():
    features = table("features", "mix", ["people", "staged"], {"mix": "people.marital_status staged.grp"})
    assets = [PEOPLE, STAGED, features, *reading("hire", "features", "mix")]
    expected = [
        ("race", Level.PROHIBITED, ExposureRoute.READ, "mix"),
        ("marital status", Level.EXAMINE, ExposureRoute.READ, "mix"),
    ]
    assert brief(found(assets)) == brief(found(assets, through=Target(t("features"), "mix"))) == expected
    assert brief(found(assets, through=Target(t("people"), "marital_status"))) == expected[1:]
    assert found(assets, through=Target(t("people"), "id")) == ()


@pytest.mark.parametrize("tag", ["", "protected_attribute", "personal_data"])
def test_a_renamed_copy_of_race_is_prohibited_whatever_it_is_tagged(tag):
    features = tagged(table("features", "segment", ["staged"], {"segment": "staged.grp"}), segment=tag)
    [own] = found([PEOPLE, STAGED, features, *reading("hire", "features", "segment")], under("eu_ai_act"))
    assert (own.attribute, own.level, own.names) == (
        "race",
        Level.PROHIBITED,
        ["race_code", "grp", "segment"],
    )


def test_a_column_is_judged_by_what_is_made_from_it_under_another_name():
    raw = table("raw", "rac1p")
    people = tagged(table("people", "race", ["raw"], {"race": "raw.rac1p"}), race="race")
    [own] = found([raw, people, *reading("hire", "people", "race")], through=Target(t("raw"), "rac1p"))
    assert own.path == ("raw.rac1p", "people.race", "hire")


@pytest.mark.parametrize(
    ("rest", "route", "column"),
    [
        ([STAGED, model("hire", "staged")], ExposureRoute.IN_TABLE, "grp"),
        ([STAGED, *reading("hire", "staged", "id")], ExposureRoute.UNREAD, "grp"),
        ([STAGED, *reading("hire", "staged", "id", "computed")], ExposureRoute.IN_TABLE, "grp"),
        (
            [table("blind", "a b c", ["staged"]), STAGED, *reading("hire", "blind", "a", "b")],
            ExposureRoute.BLIND,
            "",
        ),
        ([table("bare", "", ["staged"]), STAGED, model("hire", "bare")], ExposureRoute.BLIND, ""),
    ],
)
def test_it_is_proven_only_where_the_model_is_known_to_read_the_column(rest, route, column):
    races = [own for own in found([PEOPLE, *rest]) if own.attribute == "race"]
    assert brief(races) == [("race", Level.PROHIBITED, route, column)]
    assert ("possibly" in races[0].summary) == (route is not ExposureRoute.UNREAD)


@pytest.mark.parametrize(
    ("sql", "routes"),
    [
        ("select id as x from people where race_code = 1", [ExposureRoute.SELECTS_ROWS]),
        ("select id as x from people group by id, race_code", []),
        ("select case when race_code = 1 then id end as x from people", [ExposureRoute.READ]),
        ("select avg(id) over (partition by race_code) as x from people", [ExposureRoute.READ]),
        ("select r.pay as x from people p join rates r on r.grp = p.race_code", [ExposureRoute.DECIDES]),
    ],
)
def test_the_route_says_what_the_sql_does_with_the_attribute(sql, routes):
    features = table("features", "x", ["people", "rates"][: 1 + ("rates" in sql)], sql=sql)
    assert [
        own.route
        for own in found([PEOPLE, table("rates", "grp pay"), features, *reading("hire", "features", "x")])
    ] == routes


def test_a_model_that_does_not_serve_is_left_out():
    assert found([PEOPLE, STAGED, model("hire", "staged", serving=False)]) == ()


@pytest.mark.parametrize(
    ("label", "name", "is_race"),
    [
        ("urn:li:tag:Race", "", True),
        ("urn:li:tag:dbt:protected_race", "", True),
        ("urn:li:glossaryTerm:Demographics.Ethnicity", "", True),
        ("urn:li:glossaryTerm:0b7e-41d2", "Race", True),
        ("urn:li:tag:race_condition", "", False),
        ("urn:li:tag:not_race", "", False),
    ],
)
@pytest.mark.parametrize("twin", ["snowflake", "dbt"])
def test_a_label_is_known_by_its_name_on_a_field_of_either_twin(label, name, is_race, twin):
    twins = [table("people", "c", platform="dbt"), table("people", "C", [t("people", "dbt")])]
    field = Asset(urns.field_urn(t("people", twin), "c" if twin == "dbt" else "C"), terms=(label,))
    assert bool(found([*twins, field, Asset(label, name), model("hire", "people")])) == is_race


def test_a_name_alone_marks_nothing():
    assert found([table("laps", "race age"), model("bets", "laps")]) == ()


def test_the_settings_mark_columns_and_labels_and_a_typo_is_a_blind_spot():
    assets = [tagged(table("people", "a b"), b="x17"), model("hire", "people")]
    policy = under(
        "ecoa", declared={"Race": ["people.a", "people.typo"], "marital_status": ["urn:li:tag:x17"]}
    )
    result = find_exposures(graph(*assets), policy)
    assert {(own.attribute, own.column) for own in result.exposures} == {
        ("race", "a"),
        ("marital status", "b"),
    }
    assert ["people.typo" in spot for spot in result.blind_spots] == [True]


@pytest.mark.parametrize(
    ("scope", "models"),
    [
        ({}, {"hire", "loans"}),
        ({"models": ("HI*",)}, {"hire"}),
        ({"tags": ("credit",)}, {"loans"}),
        ({"domains": ("People",)}, {"hire"}),
        ({"domains": ("nowhere",)}, set()),
    ],
)
def test_a_pack_applies_by_model_tag_or_domain(scope, models):
    domains = [
        Asset("urn:li:domain:1", "People"),
        Asset("urn:li:domain:2", "Hiring", domains=("urn:li:domain:1",)),
    ]
    loans = model("loans", "staged")
    assets = [
        PEOPLE,
        STAGED,
        model("hire", "staged", domains=("urn:li:domain:2",)),
        replace(loans, tags=(*loans.tags, "urn:li:tag:credit")),
    ]
    result = find_exposures(graph(*assets, *domains), under("ecoa", **scope))
    assert {own.model.name for own in result.exposures} == models
    assert any("applies to no serving model" in spot for spot in result.blind_spots) == (not models)


def test_the_strictest_pack_decides_and_the_others_are_named():
    features = table("features", "wed", ["people"], {"wed": "people.marital_status"})
    [own] = found([PEOPLE, features, model("hire", "features")], under("employment_us", "canada"))
    assert (own.level, [level for _, level in own.others]) == (Level.PROHIBITED, [Level.EXAMINE])


def test_what_cannot_be_seen_is_named():
    result = find_exposures(graph(STAGED, model("hire", "staged"), model("loose")), under("ecoa"))
    assert result.exposures == () and [spot.split()[0] for spot in result.blind_spots] == ["loose", "people"]


def test_a_named_attribute_does_not_soften_a_stricter_watched_label():
    [age] = [own for own in load_pack("eu_ai_act", Path()).restrictions if own.attribute == "age"]
    pack = Pack(
        "own", "Own", (age,), (replace(age, attribute="secret", level=Level.PROHIBITED, labels=("secret",)),)
    )
    exposures = found([tagged(table("t", "c"), c="age secret"), model("hire", "t")], Policy((Use(pack),)))
    assert [own.level for own in exposures] == [Level.PROHIBITED, Level.EXAMINE]


def test_asking_about_a_column_invents_no_second_path():
    features = table("features", "flag", ["people"], {"flag": "people.pubcov"})
    exposures = found(
        [PEOPLE, features, model("hire", "features")], under("eu_ai_act"), Target(t("features"), "flag")
    )
    assert [own.route for own in exposures] == [ExposureRoute.IN_TABLE]

"""What `headwater init` proposes, and whether its backtests agree with the bot."""

import json
import re
import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from importlib import resources

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.catalog.assets import Asset, Column, Edge
from analysis.errors import HeadwaterError
from headwater.cli.commands import init
from headwater.init import Proposal, from_catalog, settings_file
from headwater.settings import Settings, read_settings
from sandbox.datahub import LocalDataHub, store
from sandbox.serving import serve
from sandbox.story.hiring import Hiring
from sandbox.story.lending import Lending
from sandbox.story.records import entity, save
from sandbox.story.records import model as model_urn
from sandbox.story.shop import Shop
from tests.catalogs import graph, model, t, table
from tests.journeys.test_table_health import Nights
from tests.journeys.world import World
from tests.repositories import Repo

STARTER = resources.files("headwater").joinpath("starter.toml").read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*catalogs, folder=tmp_path / "bot", as_json=True, datahub=None):
        files = [save(records, tmp_path / f"{number}.json") for number, records in enumerate(catalogs)]
        init.run(folder, None, "/headwater", as_json, datahub, files)
        printed = capsys.readouterr().out
        return json.loads(printed) if as_json else printed

    return run


def cards(result):
    return {each["watch"]: each["cards"] for each in result["backtests"]}


def proposed(propose, *assets, **given):
    return [(dict(each.values), each.is_sure) for each in propose(graph(*assets), Settings(**given))]


def test_the_backtest_of_changes_counts_the_cards_that_the_bot_posted(run, tmp_path, monkeypatch):
    with World(tmp_path, quiet={}) as world:
        monkeypatch.setattr(store, "now_ms", lambda: int(world.now.timestamp() * 1000))
        shop, posted = world.shop, 0
        world.sweep(shop.catalog())
        for name, value in (("smallest_payment", 50), ("most_items", 20)):
            setattr(shop, name, value)
            world.wait(days=1)
            posted += len(world.sweep(shop.catalog()))
        monkeypatch.setenv("DATAHUB_GMS_TOKEN", world.hub.token)
        writes, result = len(world.hub.writes), run(datahub=world.hub_url)
        assert len(world.hub.writes) == writes
    assert cards(result)["changes"] == posted == 2
    assert sorted(path.name for path in (tmp_path / "bot").iterdir()) == [
        "headwater.toml",
        "slack-manifest.json",
    ]
    assert read_settings(tmp_path / "bot/headwater.toml").datahub.url == world.hub_url
    assert world.hub.token not in (tmp_path / "bot/headwater.toml").read_text() + json.dumps(result)


def test_what_has_no_past_is_not_a_zero(run):
    result = run(Hiring().catalog())
    assert {watch for watch, number in cards(result).items() if number is not None} == {"policy"}
    assert "changes: cannot be replayed\n    No file has a later version" in run(
        Hiring().catalog(), as_json=False
    )


@pytest.mark.parametrize(("missed", "short", "expected"), [((), (), 0), ((9,), (), 1), ((9,), (4,), 2)])
def test_the_backtest_of_health_counts_one_card_for_each_cause(run, tmp_path, missed, short, expected):
    nights, last = Nights(), datetime.now(UTC) - timedelta(hours=1)
    loads = (
        nights.payments(last - timedelta(days=ago), 0.45 if ago in short else 1)
        for ago in range(60, -1, -1)
        if ago not in missed
    )
    records = [*Shop(tmp_path / "shop.db").catalog(), *(record for load in loads for record in load)]
    assert cards(run(records))["health"] == expected


def test_packs_are_left_to_a_person_and_backtested_with_leakage(run, tmp_path):
    flagged = [*Hiring().catalog(), *Lending(is_guarded=False, versions=2).catalog()]
    text = json.dumps(flagged).replace("personal_data", "race").replace("weekly_hours", "has_public_coverage")
    result = run(json.loads(text))
    [packs] = [each for each in result["proposals"] if each["section"] == "policy"]
    assert "ecoa" in packs["values"]["packs"] and not packs["sure"]
    assert read_settings(tmp_path / "bot/headwater.toml").policy.packs == ()
    assert (cards(result)["policy"], cards(result)["leakage"]) == (1, 1)
    assert cards(run(Lending(versions=2).catalog()))["leakage"] == 0


def test_a_serving_tag_that_is_written_counts_in_the_backtest(run, tmp_path):
    def shop(has_flag):
        tagged = entity(model_urn("screening_1"), globalTags={"tags": [{"tag": "urn:li:tag:stage:live"}]})
        return [*Hiring(has_flag).catalog(), *tagged]

    assert cards(run(shop(False), shop(True)))["changes"] == 1
    assert read_settings(tmp_path / "bot/headwater.toml").serving.tags == ("mlflow_production", "stage:live")
    (tmp_path / "bot/headwater.toml").write_text("")
    kept = run(shop(False), shop(True))
    assert cards(kept)["changes"] == 0 and "stage:live" in json.dumps(kept["proposals"])


def test_existing_settings_are_kept_and_their_metrics_replayed(run, tmp_path):
    start = datetime.now(UTC).date() - timedelta(days=100)
    rows = (
        f"{start + timedelta(days=day)},{shop},{(20 if day == 80 else 100) + day * 7 % 5}"
        for day in range(98)
        for shop in "ab"
    )
    (tmp_path / "sales.csv").write_text("\n".join(["day,shop,sales", *rows]))
    (tmp_path / "new.csv").write_text(f"day,n\n{start},1\n{start + timedelta(days=1)},2")
    metrics = {"sales": 'segment_column = "shop"', "new": "", "lost": ""}
    text = "".join(
        f'[[metrics]]\nname = "{n}"\nasset = "raw_person"\nfile = "{n}.csv"\n{m}\n'
        for n, m in metrics.items()
    )
    (tmp_path / "headwater.toml").write_text(text)
    result = run(Hiring().catalog(), folder=tmp_path)
    assert [cards(result)[f"metric {name}"] for name in metrics] == [1, None, None]
    assert (tmp_path / "headwater.toml").read_text() == text and result["kept"] == [
        str(tmp_path / "headwater.toml")
    ]


def test_without_a_datahub_that_answers_it_writes_the_starter_and_says_why(run, tmp_path, monkeypatch):
    assert "DATAHUB_GMS_URL is not set" in run(as_json=False)
    hub = LocalDataHub()
    with serve(hub.app) as url:
        monkeypatch.setenv("DATAHUB_GMS_TOKEN", hub.token)
        assert "no assets" in run(datahub=url)["problem"]
        monkeypatch.setenv("DATAHUB_GMS_URL", f"{url}/another")
        assert "token" in run(datahub=url)["problem"]  # That one is another server's, and is not sent.
    result = run(folder=tmp_path / "down", datahub=url)
    assert "Cannot reach DataHub" in result["problem"] and result["proposals"] == result["backtests"] == []
    assert (
        (tmp_path / "bot/headwater.toml").read_text()
        == (tmp_path / "down/headwater.toml").read_text()
        == STARTER
    )


@pytest.mark.parametrize(
    ("catalogs", "address", "message"),
    [([], "http://me:secret@127.0.0.1", "--datahub must be"), ([[]], "http://127.0.0.1", "only one of")],
)
def test_a_bad_flag_is_an_error_before_anything_is_written(run, tmp_path, catalogs, address, message):
    with pytest.raises(HeadwaterError, match=message) as raised:
        run(*catalogs, datahub=address)
    assert "secret" not in str(raised.value) and not (tmp_path / "bot").exists()


def test_in_a_dbt_project_the_clone_is_set_and_the_semantic_manifest_proposed(run, tmp_path):
    Repo(tmp_path / "repo").commit(
        {"dbt/dbt_project.yml": "name: shop", "dbt/target/semantic_manifest.json": "{}"}
    )
    folder = tmp_path / "repo/dbt"
    run(Hiring().catalog(), folder=folder)
    dbt = read_settings(folder / "headwater.toml").dbt
    assert (dbt.repository, dbt.project_dir) == ("..", "dbt")
    assert 'semantic_manifest = "target/semantic_manifest.json"\n' in (folder / "headwater.toml").read_text()


def test_only_a_mark_that_singles_out_a_version_in_use_is_sure():
    def version(name, *tags, **more):
        group = Edge(model(name).urn, "urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,m,PROD)")
        return replace(model(name), tags=tuple(f"urn:li:tag:{tag}" for tag in tags), edges=(group,), **more)

    catalog = graph(
        version("m1", "prod", "pre-prod", aliases=("live",)), version("m2", "prod", "product")
    ).catalog
    assert [(each.values, each.is_sure) for each in from_catalog.serving_marks(catalog, Settings())] == [
        ({"tags": ["mlflow_production", "prod"]}, False),
        ({"aliases": ["champion", "live"]}, True),
    ]


def test_an_environment_is_left_out_only_if_nothing_in_use_is_made_from_it():
    dev, qa = (Asset(t(name).replace("PROD", name)) for name in ("DEV", "QA"))
    assert proposed(from_catalog.scope, dev, qa, table("orders", reads=[qa.urn])) == [
        ({"exclude": {"environments": ["DEV"]}}, True)
    ]
    assert proposed(from_catalog.scope, dev, qa) == []
    assert (
        proposed(from_catalog.scope, dev, table("orders"), scope={"exclude": {"environments": ["dev"]}}) == []
    )


def test_routes_go_by_subdomain_where_one_domain_holds_everything():
    firm, sales, risk = (f"urn:li:domain:{name}" for name in ("firm", "sales", "risk"))
    domains = Asset(firm), Asset(sales, "Sales", domains=(firm,)), Asset(risk, "Risk", domains=(firm,))
    owned = table("a", domains=(sales,), owners=("urn:li:corpuser:ada", "urn:li:corpuser:ben@example.com"))
    assets, routed = (
        (*domains, owned, table("b", domains=(risk,))),
        [{"channel": "C123", "domains": ["risk"]}],
    )
    assert proposed(from_catalog.routes, *assets, routes=routed) == [
        ({"channel": "", "domains": ["Sales"]}, False)
    ]
    assert proposed(from_catalog.owners, *assets) == [({"ada": ""}, False)]


def test_times_are_proposed_for_leakage_by_their_names():
    features = replace(table("features", reads=["paid"]), columns=(Column("DECIDED_AT", "DECIDED_AT"),))
    assert proposed(
        from_catalog.leakage, table("paid", "available_at"), features, model("m", "features")
    ) == [
        ({"decision_columns": ["prediction_time", "decided_at"]}, False),
        ({"post_outcome": {"db.main.paid": "available_at"}}, False),
    ]


@settings(max_examples=60)
@given(
    st.text(min_size=1) | st.sampled_from(['"]\n[warehouse]\nurl = "x"', "\x7f\u2028\r\\", "😀", "x" * 600])
)
def test_any_text_stays_text_and_the_file_loads(text):
    proposals = [
        Proposal("serving", {"tags": [text]}, text, is_sure=True),
        Proposal("serving", {"tags": [text, text]}, text),
        Proposal("scope", {"exclude": {"environments": [text]}}, text, is_sure=True),
        Proposal("routes", {"channel": "", "domains": [text]}, text),
        Proposal("owners", {text: ""}, "reason"),
    ]
    written = settings_file.with_proposals(STARTER, settings_file.checked(proposals))
    loaded = settings_file.settings_of(written.encode().decode())
    assert loaded.serving.tags == (text,) and loaded.scope.exclude.environments in ((text,), ())
    assert loaded.model_dump(exclude={"serving", "scope"}) == Settings().model_dump(
        exclude={"serving", "scope"}
    )
    uncommented = re.sub(r"(?m)^# ", "", written[written.index("# [owners]") :].replace("# reason\n", ""))
    assert tomllib.loads(uncommented) == {"owners": {text: ""}}

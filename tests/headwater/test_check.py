import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog, ServingRules
from analysis.changes import Change, Kind
from analysis.errors import HeadwaterError
from analysis.evidence import Tier
from analysis.findings import Severity
from analysis.gate.review import Review, ReviewedChange
from analysis.graph import Graph
from analysis.graph.impact import Impact
from headwater.cli.commands import check
from headwater.cli.commands.check_report import markdown
from headwater.configuration import load
from headwater.engines import open_database
from ledger import migrations, mirror
from tests.commands import headwater
from tests.connectors.dbt.manifests import path, shop_assets


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def checked(before, after, *catalogs, as_json=True):
        code = check.run(before, after, [], catalogs, None, as_json)
        printed = capsys.readouterr().out
        return code, json.loads(printed) if as_json else printed

    return checked


@pytest.fixture
def jaffle(shared):
    files = shared.glob("data/catalogs/jaffle/*.json")
    return {"_".join(file.stem.split("_")[:2]): file for file in files}


def test_the_mirror_blocks_a_dropped_feature_and_is_left_as_it_was(run, tmp_path):
    with open_database(load(None), create=True) as database:
        migrations.migrate(database)
        held, catalog = mirror.Mirror(database, ServingRules()), Catalog(shop_assets("last_name"))
        manifest = held.stage(held.snapshot(), Graph(catalog), catalog.assets)
        with database.write() as connection:
            mirror.advance(connection, 0, manifest)
            mirror.mark_swept(connection, datetime.now(UTC) - timedelta(hours=3))
    stored = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = headwater("check", path("prod_compiled"), path("dropped_parsed"), cwd=tmp_path)
    lines = result.stdout.splitlines()
    assert (result.returncode, lines[0]) == (3, "## Headwater: blocked")
    [change] = [line for line in lines if line.startswith("- **Critical** stg_customers: ")]
    assert change.endswith("`last_name` was removed (`models/staging/stg_customers.sql`)")
    assert lines[lines.index(change) + 1].startswith("  - 1 serving model: `churn` (reads last_name")
    assert lines[-1] == "Checked against the mirror, swept 3 hours ago."
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == stored


def test_manifests_alone_are_reported_within_the_project_but_never_cleared(run, tmp_path):
    code, result = run(path("prod_parsed"), path("reworked_parsed"))
    assert (code, result["verdict"]) == (2, "could_not_tell")
    assert [reason["rule"] for reason in result["reasons"]] == ["no_catalog"]
    [change] = [change for change in result["changes"] if change["name"] == "stg_payments"]
    assert (change["reached"][0]["name"], change["reached"][0]["audience"]) == ("weekly_revenue", "dashboard")
    assert list(tmp_path.iterdir()) == []


def test_manifests_without_a_change_are_clear_with_no_catalog(run):
    code, report = run(path("prod_compiled"), path("same_compiled"), as_json=False)
    assert (code, report.splitlines()[0]) == (0, "## Headwater: clear, no changes")


def test_a_database_that_was_named_must_be_there(run, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///elsewhere.db")
    with pytest.raises(HeadwaterError, match="There is no database"):
        run(path("prod_parsed"), path("dropped_parsed"))


def test_a_manifest_and_a_metadata_file_are_not_compared(run, tmp_path):
    (tmp_path / "metadata.json").write_text("[]")
    with pytest.raises(HeadwaterError, match=r"is a dbt manifest and .*metadata.json is not"):
        run(tmp_path / "metadata.json", path("prod_parsed"))


@pytest.mark.parametrize("held", ["dbt_1", "dbt_5", "dbt_6"])
def test_a_catalog_that_is_behind_or_ahead_adds_no_changes(run, jaffle, held):
    code, result = run(jaffle["dbt_5"], jaffle["dbt_6"], jaffle[held], jaffle["mlflow_1"])
    assert sorted((change["kind"], change["column"], change["file"]) for change in result["changes"]) == [
        ("column_removed", "last_name", "models/customers.sql"),
        ("column_rewired", "number_of_orders", "models/customers.sql"),
    ]
    assert (code, [reason["rule"] for reason in result["reasons"]]) == (2, ["may_break_serving_model"])


def test_two_metadata_files_stand_on_their_own(run, jaffle):
    assert run(jaffle["dbt_1"], jaffle["dbt_2"])[1]["changes"] == []
    code, result = run(jaffle["dbt_4"], jaffle["dbt_5"])
    assert (code, [change["kind"] for change in result["changes"]]) == (0, ["threshold_changed"])


def assessed(summary, file=""):
    change = Change("urn", Kind.SQL_CHANGED, None, None, None, summary)
    return ReviewedChange(change, Ref("urn", "orders"), file, Severity.LOW, Tier.BASELINE, Impact())


@pytest.mark.parametrize(
    "text",
    [
        "@channel <img src=x> [a](http://b) #12 www.example.com **b** _i_ &#64;all",
        "`a``b` <b> `@c",
        "\\`<b>` @d",
        "one\n\n# two\n<details>",
        "1. one",
        "- - -",
    ],
)
def test_catalog_text_stays_text(text):
    report = markdown(Review((), (assessed(text, text),), (text,)), "From a file.")
    blocks = MarkdownIt().parse(report)
    inline = [token for block in blocks for token in block.children or ()]
    plain = " ".join(token.content for token in inline if token.type == "text")
    assert {token.type for token in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not any(mark in plain for mark in ("@c", "@d", "@a", "#1", "://", "www."))
    harmless = MarkdownIt().parse(markdown(Review((), (assessed("a", "a"),), ("a",)), "From a file."))
    assert [block.type for block in blocks] == [block.type for block in harmless]


def test_a_long_report_fits_a_comment_and_says_what_it_left_out():
    worst = replace(assessed("the worst"), severity=Severity.HIGH)
    changes = (worst, *(assessed(f"{n} " + "é" * 5000) for n in range(300)))
    report = markdown(Review((), changes, tuple(f"spot {n}" for n in range(5000))), "From a file.")
    assert len(report.encode()) < 65_536
    assert f"Left out for length: {301 - report.count('- **')} more changes" in report
    assert "**High** the worst" in report and "more blind spots" in report and report.endswith("From a file.")


def test_one_edit_in_several_models_is_one_line():
    def item(name, words):
        change = Change(name, Kind.FILTER_CHANGED, None, None, None, f"{name}: {words}")
        return ReviewedChange(change, Ref(name, name), "", Severity.LOW, Tier.BASELINE, Impact())

    items = (
        item("a", "a filter was added"),
        item("b", "a filter was removed"),
        item("c", "a filter was added"),
    )
    report = markdown(Review((), items, ()), "")
    assert report.count("a filter was") == 2 and "The same in `c`" in report

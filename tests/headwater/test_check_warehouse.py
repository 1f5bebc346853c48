"""`check --warehouse`: a pull request's figures, before anything is built."""

import json

import pytest

from tests.commands import headwater, only_error
from tests.warehouses import BuiltShop


@pytest.fixture
def shop(tmp_path):
    shop = BuiltShop(tmp_path)
    shop.ingest()
    return shop


def check(shop, *flags):
    shop.ingest()
    done = headwater("check", *shop.files[-2:], "--json", *flags, cwd=shop.folder)
    return done.returncode, json.loads(done.stdout)


def test_the_flag_alone_measures_and_without_it_nothing_is_run(shop):
    shop.edit("stg_payments", ">= 100", ">= 3000")
    code, result = check(shop, "--warehouse", "duckdb:///shop.duckdb")
    [change], [(lost,)] = result["changes"], shop.run("select count(*) from raw_payments where cents < 3000")
    assert (code, change["evidence"], change["measured"]["rows_differing"]) == (0, "Measured", lost)
    assert f"- `stg_payments`: Drops 36% of rows ({lost:,} of 28,000)." in result["markdown"]
    shop.edit("stg_payments", ">= 3000", ">= 4000")
    assert check(shop)[1]["changes"][0]["measured"] is None


@pytest.mark.parametrize(
    ("edit", "code", "rules", "severity"),
    [
        (">= 3000", 3, ["metric_moves"], "high"),
        (">= 1500", 0, [], "high"),
        (">= 520", 0, [], "high"),
        (">= 200", 0, [], "low"),
        (">= 100 and random() < 2", 2, ["metric_not_measured"], "high"),
    ],
)
def test_the_limit_blocks_a_metric_that_moves_further_and_doubts_one_that_is_unknown(
    shop, edit, code, rules, severity
):
    shop.settings(block_above_percent=10)
    shop.edit("stg_payments", ">= 100", edit)
    found, result = check(shop)
    assert (found, [reason["rule"] for reason in result["reasons"]]) == (code, rules)
    assert result["changes"][0]["severity"] == severity


def test_a_warehouse_that_cannot_be_reached_measures_nothing_and_a_bad_url_is_an_error(shop):
    shop.edit("stg_payments", ">= 100", ">= 3000")
    code, result = check(shop, "--warehouse", "duckdb:///absent.duckdb")
    assert (code, result["changes"][0]["measured"]["status"]) == (0, "not_measured")
    assert "--warehouse is not a database URL" in only_error(
        headwater("check", *shop.files, "--warehouse", "shop")
    )

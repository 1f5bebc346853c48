"""What `doctor` says of the warehouse that changes are measured in."""

import pytest
from sqlalchemy import NullPool, create_engine

from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from analysis.graph.names import Names
from connectors.datahub.aspects import to_asset
from headwater.configuration import Configuration, Environment
from headwater.doctor import warehouse
from headwater.settings import Settings
from tests.connectors.warehouse.databases import duckdb_url, execute
from tests.postgres import temporary_postgres

TABLES = """CREATE SCHEMA raw; CREATE TABLE raw.payments (cents int); CREATE TABLE raw.salaries (cents int);
    CREATE SCHEMA marts; CREATE TABLE marts.orders (amount int)"""
READER = """CREATE ROLE reader LOGIN NOINHERIT; CREATE ROLE loader;
    REVOKE CREATE ON SCHEMA public FROM PUBLIC;
    GRANT USAGE ON SCHEMA raw, marts TO reader; GRANT SELECT ON marts.orders TO reader"""


def examined(url, folder, platform="postgres", **section):
    def urn(name):
        return f"urn:li:dataset:(urn:li:dataPlatform:{platform},postgres.{name},PROD)"

    def table(name, *upstreams):
        lineage = {"upstreams": [{"dataset": urn(each), "type": "TRANSFORMED"} for each in upstreams]}
        return to_asset(urn(name), {"datasetProperties": {"name": name}, "upstreamLineage": lineage})

    catalog = Catalog([table("marts.orders", "raw.payments"), table("raw.payments"), table("raw.salaries")])
    metric = {"name": "Revenue", "asset": "orders", "file": "revenue.csv"}
    settings = Settings.model_validate({"warehouse": {"url": str(url), **section}, "metrics": [metric]})
    checks = warehouse.examine(Configuration(settings, Environment(), folder), lambda: Names(Graph(catalog)))
    return [f"{check.status}: {check.detail}" for check in checks]


@pytest.fixture(scope="module")
def owner():
    with temporary_postgres() as url:
        engine = create_engine(url, poolclass=NullPool)
        execute(engine, f"{TABLES}; {READER}")
        yield engine


def test_a_missing_grant_is_named_and_a_role_that_only_reads_passes(owner, tmp_path):
    connection, grants, role = examined(owner.url.set(username="reader"), tmp_path)
    assert connection == "ok: It answers, as postgres, in the database postgres."
    assert grants.startswith("warning: Of 2 tables") and "payments (permission is denied)." in grants
    assert "orders" not in grants and role.startswith("ok")


@pytest.mark.parametrize(
    ("grants", "said"),
    [
        (["UPDATE (amount) ON marts.orders TO reader"], "change marts.orders."),
        (["CREATE ON SCHEMA raw TO reader"], "create in the schema raw."),
        (["CREATE ON DATABASE postgres TO reader"], "create in the database postgres."),
        (["TRUNCATE ON raw.payments TO loader", "loader TO reader"], "change raw.payments."),
        (["postgres TO reader"], "act as a superuser."),
    ],
)
def test_a_role_that_can_write_is_a_warning(owner, tmp_path, grants, said):
    execute(owner, "; ".join(f"GRANT {grant}" for grant in grants))
    try:
        assert examined(owner.url.set(username="reader"), tmp_path)[2].startswith(f"warning: It can {said}")
    finally:
        execute(owner, "; ".join(f"REVOKE {grant.replace(' TO ', ' FROM ')}" for grant in grants))


def test_a_connection_that_fails_stops_the_other_checks(owner, tmp_path):
    connection, *others = examined(owner.url.set(username="stranger"), tmp_path)
    assert connection.startswith("failed: The connection to the warehouse failed, as the sign-in was refused")
    assert [other.partition(".")[0] for other in others] == ["unknown: Not checked"] * 2


def test_duckdb_is_read_only_and_the_settings_and_the_cap_narrow_what_is_tried(tmp_path, monkeypatch):
    url = duckdb_url(tmp_path / "postgres.duckdb")
    execute(create_engine(url, poolclass=NullPool), TABLES)
    _, grants, role = examined(url, tmp_path, "duckdb")
    assert grants.startswith("ok: It can read 2 tables") and role.startswith(
        "ok: The file is opened read-only"
    )
    assert "`warehouse.schemas` does not list" in examined(url, tmp_path, "duckdb", schemas=["marts"])[1]
    monkeypatch.setattr(warehouse, "MOST_TABLES", 1)
    assert examined(url, tmp_path, "duckdb")[1].endswith("Not tried: 1 more.")

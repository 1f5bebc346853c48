from analysis.catalog.catalog import Catalog
from analysis.graph import Graph
from headwater import sql_pool
from tests.catalogs import table


def test_workers_read_exactly_the_texts_that_the_graph_needs(monkeypatch):
    monkeypatch.setattr(sql_pool, "_WORTH_A_POOL", 2)
    monkeypatch.setattr(sql_pool.os, "cpu_count", lambda: 2)
    assets = [
        table("raw", "id amount"),
        table("totals", "id amount", ["raw"], sql="select id, sum(amount) as amount from raw group by id"),
        table("broken", "id", ["raw"], sql="select from where"),
        table(
            "mart", "amount", ["raw", "totals"], sql="select t.amount from raw left join totals t using (id)"
        ),
    ]
    ahead, usual = Catalog(assets), Catalog(assets)
    sql_pool.read_sql(ahead)
    Graph(usual)
    assert ahead.sql_readings == usual.sql_readings and len(usual.sql_readings) == 3

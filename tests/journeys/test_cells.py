"""A cell that breaks a metric reaches neither Slack nor the log."""

import json

from sqlalchemy import create_engine

from connectors.tables import series
from tests.connectors.warehouse.databases import execute
from tests.journeys.test_metric_sources import watching
from tests.journeys.world import words
from tests.postgres import temporary_postgres

CELL = "Zelda Quux 4111 1111 1111 1111"


def test_the_notice_names_each_cause_without_the_cell(make_world, caplog, monkeypatch):
    caplog.set_level("INFO")
    with temporary_postgres() as url:
        engine = create_engine(url)
        execute(engine, f"CREATE TABLE orders AS SELECT current_date AS day, '{CELL}' AS amount")
        engine.dispose()
        world = watching(
            make_world,
            {
                "name": "Cast",
                "url": str(url),
                "sql": "select day, sum(amount::numeric) from orders group by 1",
            },
            {"name": "Ragged", "file": "ragged.csv"},
            {"name": "Bug", "file": "sound.csv"},
        )
        rows = "day,n\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3"
        (world.folder / "ragged.csv").write_text(f"{rows},{CELL}")
        (world.folder / "sound.csv").write_text(rows)
        monkeypatch.setattr(series, "place_buckets", lambda *_: float(CELL))
        [notice] = world.read_metrics()
    assert "a value cannot be converted" in words(notice) and "line 4: cell 3" in words(notice)
    assert "ValueError" in caplog.text and "in series_from_columns" in caplog.text
    assert "Zelda" not in json.dumps(notice) + caplog.text

"""One measurement for each process, so that each has its own memory. Prints its figures as JSON."""

import gc
import json
import re
import sys
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median

import msgspec
import requests
from pydantic import SecretStr

from analysis.graph import Link
from bench.scale.catalog import COLUMNS, PAGE, Generated, table
from connectors.datahub.aspects import ASPECTS
from headwater.configuration import Configuration, Environment
from headwater.engines import open_database
from headwater.settings import Settings
from headwater.subprocesses import tune_for_large_catalogs
from headwater.wiring import Headwater, wall_clock
from ledger import migrations
from ledger.inbox import Question
from ledger.outbox import Address
from sandbox.slack import CHANNEL

Figures = dict[str, float]


def megabytes(field: str, process: object = "self") -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) / 1000


def seconds(work: Callable[[], object], times: int = 1) -> float:
    return median(timeit.repeat(work, setup=gc.enable, number=1, repeat=times))


@contextmanager
def bot(
    url: str,
    folder: str,
    clock: Callable[[], datetime] = wall_clock,
    settings: Mapping[str, object] | None = None,
) -> Iterator[Headwater]:
    environment = Environment.model_construct(
        slack_bot_token=SecretStr("xoxb-unused"), slack_api_url=f"{url}/no-slack/", datahub_gms_url=url
    )
    given = {"slack": {"channel": CHANNEL}, "datahub": {"settle_seconds": 0}, **(settings or {})}
    configuration = Configuration(Settings.model_validate(given), environment, Path(folder))
    with open_database(configuration, create=True) as database:
        migrations.migrate(database)
        yield Headwater(configuration, database, clock)


def download(url: str, decoder: str) -> Figures:
    decode, session = json.loads if decoder == "json" else msgspec.json.decode, requests.Session()

    def scroll() -> None:
        for kind, aspects in ASPECTS.items():
            cursor, body = "0", {"entities": [kind], "aspects": aspects}
            while cursor:
                query = {"count": str(PAGE), "scrollId": cursor}
                page = session.post(f"{url}/openapi/v3/entity/scroll", params=query, json=body, timeout=60)
                cursor = decode(page.content).get("scrollId")

    return {"seconds": seconds(scroll)}


def sweep(url: str, folder: str, *only: str) -> Figures:
    """Times the whole job, from loading the mirror to the audits."""
    with bot(url, folder) as headwater:
        before, job = requests.get(f"{url}/requests", timeout=60).json(), headwater.lineage
        took, snapshot = seconds(lambda: job.run(only or None)), headwater.mirror.snapshot()
        assert snapshot.swept_at and not snapshot.error
        asked = requests.get(f"{url}/requests", timeout=60).json() - before
        return {"seconds": took, "peak": megabytes("VmHWM"), "requests": asked}


def answers(url: str, folder: str, tables: str) -> Figures:
    """Times a restart to the first answer, and then the worst hub's column again and again."""
    with bot(url, folder) as headwater:
        router = headwater.questions

        def ask(name: str) -> object:
            [reply] = router.replies(Question(f"reach {name}", Address(), "U1"))
            assert "reaches" in reply.message["text"], reply.message["text"]
            return json.dumps(reply.message)

        restart = seconds(lambda: ask(f"table_{int(tables) // 2:06}"))
        graph = headwater.mirror.snapshot().graph
        sizes = {
            (hub, at): len(graph.reached_columns(graph.walk([point], Link.COLUMN)))
            for hub in range(max(int(tables) // 2000, 3))
            for at, point in enumerate(graph.column_points(table(hub)))
        }
        hub, at = max(sizes, key=sizes.__getitem__)
        start, column = graph.column_points(table(hub))[at], graph.column_names(table(hub))[at]
        return {
            "restart": restart,
            "walk": seconds(lambda: graph.walk([start], Link.COLUMN), 31),
            "answer": seconds(lambda: ask(f"table_{hub:06}.{column}"), 15),
            "whole_table": seconds(lambda: ask(f"table_{hub:06}"), 3),
            "memory": megabytes("VmRSS"),
            "start": hub * COLUMNS + at,
            "reached": sizes[hub, at] - 1,
        }


def networkx(tables: str, start: str) -> Figures:
    """Measures networkx on the same edges. Columns are plain integers, the least that it can hold."""
    import networkx as nx

    catalog, graph = Generated(int(tables)), nx.DiGraph()
    before = megabytes("VmRSS")
    for number in range(catalog.size):
        graph.add_edges_from((a * COLUMNS + b, number * COLUMNS + c) for a, b, c in catalog.edges(number))
    every_column = [int(start) // COLUMNS * COLUMNS + at for at in range(COLUMNS)]
    return {
        "memory": megabytes("VmRSS") - before,
        "walk": seconds(lambda: nx.descendants(graph, int(start)), 15),
        "whole_table": seconds(lambda: list(nx.bfs_layers(graph, every_column)), 3),
        "reached": len(nx.descendants(graph, int(start))),
        "edges": graph.number_of_edges(),
    }


if __name__ == "__main__":
    tune_for_large_catalogs()
    probes: list[Callable[..., Figures]] = [download, sweep, answers, networkx]
    print(json.dumps(next(probe for probe in probes if probe.__name__ == sys.argv[1])(*sys.argv[2:])))

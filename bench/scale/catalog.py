"""A generated catalog with hub tables, and a server that replays it as DataHub's scroll pages.

The sandbox validates and stores each aspect, which at this size would be most of what is measured.
"""

import json
import random
import sys
from collections.abc import Iterator
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec

from analysis.catalog import urns
from sandbox.story.records import schema

COLUMNS, PAGE, CHANGED = 20, 200, 300
_WORDS = ("account", "order", "net", "gross", "first", "last", "region", "device", "session", "item", "price")
_ENDINGS = ("id", "at", "amount", "count", "name", "flag", "code", "rate")
_TYPES = ("NUMBER(38,0)", "VARCHAR(256)", "TIMESTAMP_NTZ", "BOOLEAN", "FLOAT")
_STAMP = {"time": 1_770_000_000_000, "actor": "urn:li:corpuser:_ingestion"}


def table(number: int) -> str:
    return urns.dataset_urn("snowflake", f"analytics.schema_{number % 50:02}.table_{number:06}")


class Generated:
    """A table copies 20 columns from one earlier table, renaming one, and reads 2 more from a second.

    One in 2,000 is a hub, which a quarter of the tables read. One in 100 feeds a dashboard and one in 300 a
    serving model, neither with column lineage.
    """

    def __init__(self, tables: int) -> None:
        self.size, self.hubs, dice = tables, max(tables // 2000, 3), random.Random(1)
        self.names: list[list[str]] = []
        self.parents: list[tuple[int, int] | None] = []
        self.extra: list[list[tuple[int, int]]] = []

        def name() -> str:
            return f"{dice.choice(_WORDS)}_{dice.choice(_WORDS)}_{dice.randrange(50)}_{dice.choice(_ENDINGS)}"

        for number in range(tables):
            hub = int(self.hubs * dice.random() ** 3)
            first = hub if dice.random() < 0.25 else dice.randrange(number or 1)
            self.parents.append((first, dice.randrange(number)) if number >= self.hubs else None)
            names = (
                list(self.names[first]) if number >= self.hubs else [f"{name()}_{n}" for n in range(COLUMNS)]
            )
            at = dice.randrange(COLUMNS)
            names[at] = f"{name()}_{at}"
            self.names.append(names)
            self.extra.append([(dice.randrange(COLUMNS), dice.randrange(COLUMNS)) for _ in range(2)])

    def edges(self, number: int) -> list[tuple[int, int, int]]:
        """Lists a table's edges, each as a source table, its column, and the column that it feeds."""
        if (parents := self.parents[number]) is None:
            return []
        copied = [(parents[0], n, n) for n in range(COLUMNS)]
        return copied + [(parents[1], read, made) for read, made in self.extra[number]]

    def dataset(self, number: int, edition: int = 0) -> dict[str, Any]:
        """Builds a table. Each edition retypes a column in the last few hundred that feed a dashboard."""
        urn, names = table(number), self.names[number]
        types = {name: _TYPES[n % len(_TYPES)] for n, name in enumerate(names)}
        types[names[0]] = f"NUMBER({38 - edition % 30},0)" if number in self.changing else types[names[0]]
        fed: dict[int, list[str]] = {}
        for source, read, made in self.edges(number):
            fed.setdefault(made, []).append(urns.field_urn(table(source), self.names[source][read]))
        kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "confidenceScore": 0.9}
        lineage = {
            "upstreams": [
                {"dataset": table(parent), "type": "TRANSFORMED", "auditStamp": _STAMP}
                for parent in set(self.parents[number] or ())
            ],
            "fineGrainedLineages": [
                {**kinds, "upstreams": fields, "downstreams": [urns.field_urn(urn, names[made])]}
                for made, fields in fed.items()
            ],
        }
        return entity(
            urn,
            datasetProperties={"name": f"table_{number:06}", "customProperties": {}},
            schemaMetadata=schema("snowflake", names, types),
            upstreamLineage=lineage,
            ownership={"owners": [{"owner": f"urn:li:corpGroup:team-{number % 20}", "type": "DATAOWNER"}]},
            status={"removed": False},
        )

    @cached_property
    def changing(self) -> range:
        return range(0, self.size, 100)[1:][-CHANGED:]

    def others(self, kind: str) -> Iterator[dict[str, Any]]:
        for number in range(0, self.size, 100) if kind == "dashboard" else ():
            info = {"title": f"Board {number}", "description": "", "datasets": [table(number)]}
            yield entity(f"urn:li:dashboard:(looker,board_{number})", dashboardInfo=info)
        for number in range(150, self.size, 300) if kind == "mlModel" else ():
            yield entity(
                f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,model_{number},PROD)",
                mlModelTrainingData={"trainingData": [{"dataset": table(number)}]},
                globalTags={"tags": [{"tag": "urn:li:tag:mlflow_production"}]},
            )


def entity(urn: str, **aspects: Any) -> dict[str, Any]:
    return {"urn": urn, **{name: {"value": value} for name, value in aspects.items()}}


class Replay(ThreadingHTTPServer):
    def __init__(self, catalog: Generated, handler: "type[ScrollHandler] | None" = None) -> None:
        super().__init__(("127.0.0.1", 0), handler or ScrollHandler)
        self.catalog, self.edition, self.requests = catalog, 0, 0
        self.load()

    def load(self) -> None:
        self.tables = [
            msgspec.json.encode(self.catalog.dataset(number)) for number in range(self.catalog.size)
        ]

    def handle_error(self, request: Any, client_address: Any) -> None:
        # The bot is stopped in the middle of a sweep.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def change(self) -> None:
        self.edition += 1
        for number in self.catalog.changing:
            self.tables[number] = msgspec.json.encode(self.catalog.dataset(number, self.edition))

    def every(self, kind: str) -> list[bytes]:
        return self.tables if kind == "dataset" else list(map(msgspec.json.encode, self.catalog.others(kind)))

    def named(self, urn: str) -> bytes | None:
        return self.tables[int(urns.qualified_name(urn)[-6:])] if urns.entity_type(urn) == "dataset" else None

    def page(self, kind: str, start: int, count: int) -> bytes:
        every = self.every(kind)
        cursor = f',"scrollId":"{start + count}"' if start + count <= len(every) else ""
        return b'{"entities":[%s]%s}' % (b",".join(every[start : start + count]), cursor.encode())


class ScrollHandler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Replay

    def do_GET(self) -> None:
        if self.path == "/change":
            self.server.change()
        self.answer(200 if self.path in ("/change", "/requests") else 404, str(self.server.requests).encode())

    def do_POST(self) -> None:
        url, body = urlsplit(self.path), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        self.server.requests += 1
        if url.path.endswith("/scroll"):
            start, count = int(query.get("scrollId", 0)), int(query["count"])
            self.answer(200, self.server.page(body["entities"][0], start, count))
        elif url.path.endswith("/batchGet"):
            found = filter(None, (self.server.named(item["urn"]) for item in body))
            self.answer(200, b"[%s]" % b",".join(found))
        else:
            self.answer(403, b'{"error": "This replay only reads."}')

    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    replay = Replay(Generated(int(sys.argv[1])))
    print(f"http://127.0.0.1:{replay.server_port}", flush=True)
    replay.serve_forever()

"""Fuzzes the parsers: `python -m bench.fuzz TARGET [SECONDS]`. Needs `pip install atheris`.

A target takes bytes. It fails on any error but a HeadwaterError, and on a result that breaks a promise.
"""

import copy
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

if __name__ == "__main__":
    import atheris

with (
    atheris.instrument_imports(["analysis", "bot", "connectors"]) if __name__ == "__main__" else nullcontext()
):
    from analysis.catalog import urns
    from analysis.catalog.catalog import Catalog, ServingRules
    from analysis.errors import HeadwaterError
    from analysis.findings import durations
    from analysis.graph import Graph
    from analysis.graph.names import Names
    from bench.questions import directory_of
    from bot.parser import as_typed, parse
    from bot.parser.follow_ups import Conversation
    from connectors.datahub.aspects import to_assets
    from connectors.datahub.files import load_entities
    from connectors.datahub.patches import apply_patch
    from connectors.tables.backlog import read_backlog
    from connectors.tables.columns import TableColumn
    from connectors.tables.frames import read_frame
    from connectors.tables.numbers import parse_numbers
    from connectors.tables.series import SeriesLayout, read_series
    from connectors.tables.times import parse_times

NOW = datetime(2026, 3, 7, 12, tzinfo=UTC)
ORDERS = urns.dataset_urn("dbt", "shop.orders")
DIRECTORY = directory_of(["table orders: id amount", "model churn", "metric Daily revenue"])
ZONES = ("UTC", "America/New_York", "Pacific/Kiritimati", "Australia/Lord_Howe")
ASPECTS = ("globalTags", "upstreamLineage", "editableSchemaMetadata", "domains", "ownership", "chartInfo")
PIECES = (
    *("tags", "tag", "terms", "urn", "upstreams", "downstreams", "dataset", "fineGrainedLineages", "query"),
    *("confidenceScore", "transformOperation", "editableSchemaFieldInfo", "fieldPath", "glossaryTerms"),
    *("globalTags", "domains", "domainAssociations", "domain", "owners", "inputs", "string", "", "a", ORDERS),
)


def _zone(data: bytes) -> str:
    return ZONES[len(data) % len(ZONES)]


def urn(data: bytes) -> None:
    text = data.decode(errors="replace")
    for read in (urns.platform, urns.environment, urns.column_name):
        assert isinstance(read(text), str)
    assert urns.column_name(text) or not text
    # The short cuts for plain datasets agree with the general split.
    parts, kind = urns.key_parts(text), urns.entity_type(text)
    assert kind == (text.split(":")[2] if urns.is_urn(text) else "")
    if kind == "dataset":
        assert urns.qualified_name(text) == urns.decoded(parts[len(parts) > 1])
    is_field = text.startswith("urn:li:schemaField:(") and len(parts) > 1
    assert urns.split_field(text) == ((parts[0], urns.decoded(",".join(parts[1:]))) if is_field else None)
    # DataHub's encoding leaves a percent sign alone, so `%2C` in a name comes back as a comma.
    table = urns.dataset_urn("dbt", text)
    assert urns.qualified_name(table) == urns.decoded(text)
    assert urns.split_field(urns.field_urn(table, text)) == (table, urns.decoded(text))


def patch(data: bytes) -> None:
    """Applies a patch made of an aspect's words, since random JSON seldom gets past the first check."""
    choices = iter(data)

    def one_of(options: Sequence[Any]) -> Any:
        return options[next(choices, 0) % len(options)]

    def value(depth: int = 0) -> Any:
        kind, size = one_of("sdl" if depth < 5 else "s"), range(one_of(range(4)))
        if kind == "d":
            return {one_of(PIECES): value(depth + 1) for _ in size}
        return [value(depth + 1) for _ in size] if kind == "l" else one_of((*PIECES, None, 1, 0.5, True))

    aspect, held = one_of(ASPECTS), {one_of(PIECES): value() for _ in range(one_of(range(3)))}
    keys = {
        one_of(PIECES): [one_of(PIECES) for _ in range(one_of(range(3)))] for _ in range(one_of(range(3)))
    }
    operations = [
        {
            "op": one_of(("add", "remove", "replace")),
            "path": "".join(f"/{one_of(PIECES)}" for _ in range(one_of(range(1, 8)))),
            "value": value(),
        }
        for _ in range(one_of(range(1, 5)))
    ]
    before = copy.deepcopy((held, operations))
    with suppress(HeadwaterError):
        json.dumps(apply_patch(aspect, held, {"patch": operations, "arrayPrimaryKeys": keys}))
    assert (held, operations) == before


def metadata(data: bytes) -> None:
    with _saved(data) as path, suppress(HeadwaterError):
        load_entities([path])
        json.loads(data)


def question(data: bytes) -> None:
    ask = parse(as_typed(data.decode(errors="replace")), lambda: DIRECTORY, Conversation())
    with suppress(HeadwaterError):
        durations.parse_span(ask.day, ask.last_day, NOW, _zone(data))


def span(data: bytes) -> None:
    start, _, end = data.decode(errors="replace").partition("|")
    with suppress(HeadwaterError):
        first, last = durations.parse_span(start, end, NOW, _zone(data))
        assert max(first, NOW) < last <= first + durations.LONGEST


def cells(data: bytes) -> None:
    """Parses one column with no file around it, which is many times quicker."""
    lines = [line.strip() for line in data.decode(errors="replace").split("\n")]
    column = TableColumn("file", "name", lines, range(len(lines)))
    with suppress(HeadwaterError):
        assert all(number is None or math.isfinite(number) for number in parse_numbers(column))
    with suppress(HeadwaterError):
        for at in filter(None, parse_times(column, _zone(data))):
            assert all(at.astimezone(ZoneInfo(zone)) for zone in ZONES)


def series(data: bytes) -> None:
    layout = SeriesLayout(timezone=_zone(data), segment_column="s" if b",s," in data else None)
    with _saved(data) as path, suppress(HeadwaterError):
        for found in read_series(path, layout):
            times = [reading.at.astimezone(UTC) for reading in found.readings]
            assert times == sorted(set(times))
            assert all(math.isfinite(reading.value) for reading in found.readings)


def backlog(data: bytes) -> None:
    with _saved(data) as path, suppress(HeadwaterError):
        read_backlog(path, _names(), NOW, _zone(data))


def frame(data: bytes) -> None:
    with _saved(data) as path, suppress(HeadwaterError):
        read_frame(path)


@cache
def _names() -> Names:
    entities = {ORDERS: {"datasetProperties": {"name": "orders"}}}
    return Names(Graph(Catalog(to_assets(entities), ServingRules())))


@contextmanager
def _saved(data: bytes) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


_TABLES = (
    "date,value\n2026-01-01,1\n2026-01-02,2.5\n2026-01-03,NA\n",
    'sep=;\nSales\n\nday;time;revenue\n31.01.2026;09:30;"1.234,5 €"\n01.02.2026;10:00 PM;(5)\nTotal;;12%\n',
    "ts,s,n\n2026-03-08T01:30:00-05:00,a,1e3\n2026-03-08T03:30:00.5-04:00,b,$1,0\n",
    "month\tn\nJan 2026\t1\n2026-Q2\t2\n2026-W09\t3\n3 March 2026 24:00 UTC\t4\n",
    "epoch|n\n1767225600|1\n1767225600000|2\n20260101|3\n",
    "date,n\n0001-01-01 00:00+14:00,1\n9999-12-31 23:59:59,1e308\n",
)
_HISTORY = (
    "date,asset,kind,column,author,deploy,incident_date,incident_asset,severity,cost\n"
    "2026-01-05 10:00,orders,filter,amount,ana,d1,2026-01-06,orders,high,$1200\n"
    "2026-01-09,shop.orders,column removed,id,bo@example.com,,,,,\n"
)
_PROPOSAL = {"entityUrn": ORDERS, "changeType": "PATCH", "aspectName": "globalTags"}
_TAGGING = [{"op": "add", "path": "/tags/a", "value": {"tag": "a"}}]

# Words that mean something to a parser, which it would take the fuzzer long to spell.
_WORDS = (
    *("0000", "0001", "9999", "02-29", "-W53", "-Q4"),
    *("T24:00", ":60", "+23:59", "-00:00", "Z", " UTC", " EST"),
    *(" pm", "Feb", "1e999", "1e-999", "inf", "nan", "9" * 20, "%", "²", "٣", "½", "İ", "ß", "\xa0"),
    *("Total", "sep=", '""', "\r", "\0", "\ufeff", "%2C"),
    *("until ", " and a half", "tomorrow", "year", " ago"),
)

# Each target, with the inputs that it starts from.
TARGETS: dict[str, tuple[Callable[[bytes], None], Sequence[str]]] = {
    "urn": (
        urn,
        (
            ORDERS,
            urns.field_urn(ORDERS, "[version=2.0].[type=struct].a.[type=string].b"),
            "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,PROD),load)",
            "urn:li:mlFeature:(users,age)",
        ),
    ),
    "patch": (patch, ("a" * 80, "0123456789" * 8)),
    "metadata": (metadata, (json.dumps([{**_PROPOSAL, "aspect": {"json": _TAGGING}}] * 2), " [ ] ")),
    "question": (
        question,
        (
            "<@U1> hi, what breaks if I drop `orders`.amount? thanks",
            "snooze stg_* from saturday 22:00 for 2h because of a backfill",
            "incident orders on 2026-03-01: refunds doubled",
            "recall <http://shop.orders|shop.orders> from 2026-01-01 to 2026-02-01",
            "audit churn against ecoa, please",
            "why did revenue fall yesterday",
        ),
    ),
    "span": (
        span,
        ("|2 and a half hours", "next sat 9pm|until monday noon", "2026-03-08 02:30+01:00|1w, 2d"),
    ),
    "cells": (
        cells,
        (
            *("Mon, 3 March 2026 9:05:01.5 pm Europe/Paris", "Feb 1 26 at 10am EST", "1/2/26 3:00+05:30"),
            *("2026-W09-1\n2026-Q1", "20260101T0930", "1767225600.5\n46000", "202601", "($1,234.5e3)\n7 kg"),
        ),
    ),
    "series": (series, _TABLES),
    "backlog": (backlog, (_HISTORY,)),
    "frame": (frame, (*_TABLES, "age,sex,ok\n31,f,true\n,m,no\n1e9,None,1\n")),
}


def main() -> None:
    target, seeds = TARGETS[sys.argv[1]]
    seconds = int(sys.argv[2]) if len(sys.argv) > 2 else 60
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_text(seed, encoding="utf-8")
        spelt = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in _WORDS)
        (words := Path(corpus, "words")).write_text("".join(f'"{word}"\n' for word in spelt))
        flags = [f"-max_total_time={seconds}", f"-dict={words}", f"-artifact_prefix={tempfile.gettempdir()}/"]
        atheris.Setup([sys.argv[0], corpus, "-max_len=4096", "-timeout=5", *flags], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

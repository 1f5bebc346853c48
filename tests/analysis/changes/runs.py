"""A catalog whose SQL runs again and again, compared as two files are, or as sweeps are."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zlib import crc32

from analysis.catalog.assets import Asset, ColumnEdge, Edge, Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.diff import diff
from analysis.changes.memory import remember_runs
from ledger.mirror_parts import pack_assets, unpack_assets
from tests.catalogs import t, table

START = datetime(2026, 3, 2, 6, tzinfo=UTC)


def day(number):
    return f"{START + timedelta(days=number):%Y-%m-%d}"


def millis(days):
    return int((START + timedelta(days=days)).timestamp() * 1000)


def logged(*texts, at=0, unlisted=()):
    """What an ingestion of the query log holds: one query for each fingerprint, and the lineage of `orders`."""
    queries = [
        Asset(
            f"urn:li:query:{crc32(re.sub(_LITERALS, '?', text).encode())}",
            sql=(Sql(text, ran_at=at and at - (text in unlisted)),),
        )
        for text in (*texts, *unlisted)
    ]
    sources = sorted({name for text in texts for name in re.findall(r"(?:from|join|using) (\w+)", text)})
    orders = Asset(
        t("orders"),
        edges=tuple(Edge(t(name), t("orders")) for name in sources),
        column_edges=tuple(ColumnEdge(t(name), "id", t("orders"), "id") for name in sources),
        queries=tuple(sorted(query.urn for query in queries[: len(texts)])),
    )
    return [orders, *queries]


_LITERALS = r"\([\d, ]+\)|'[^']*'|\b\d+\b"


def compiled(template, text, at=0):
    return [replace(table("orders"), sql=(Sql(text, template, ran_at=at),))]


def between(before, after):
    """Compares two files. The later is laid over the earlier."""
    return _words(diff(Catalog(before), Catalog([*before, *after])))


class Sweeps:
    """Keeps a mirror as the bot does, packed between sweeps as over a restart."""

    def __init__(self):
        self.mirror, self.days = Catalog([]), 0

    def see(self, assets, after_days=1):
        read = {asset.urn: asset for asset in assets}
        read |= remember_runs(self.mirror, read, START + timedelta(days=self.days))
        before, merged = self.mirror, list((self.mirror.assets | read).values())
        self.mirror, self.days = Catalog(unpack_assets(pack_assets(merged))), self.days + after_days
        touched = [urn for urn, asset in read.items() if asset != before.assets.get(urn)]
        return _words(diff(before, self.mirror, touched)) if before.assets else []


def daily(texts, every=1):
    """Returns what is told, by the number of the run. A tuple holds queries that are listed together."""
    sweeps = Sweeps()
    runs = ((text,) if isinstance(text, str) else text for text in texts)
    told = [sweeps.see(logged(*run, at=millis(sweeps.days)), every) for run in runs]
    return {number: words for number, words in enumerate(told) if words}


def _words(changes):
    return [change.summary.partition(": ")[2] for change in changes]

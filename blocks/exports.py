"""The full list behind an answer, as a file for a spreadsheet."""

import csv
import io
from collections.abc import Sequence

from analysis.catalog import urns
from analysis.catalog.catalog import Catalog
from analysis.graph.impact import Audience, audience, to_hit
from analysis.graph.reach import Reach
from analysis.recall import RecallScope

_HEADER = ("what", "name", "platform", "via", "remark", "hops", "columns", "serving_rule", "path", "urn")


def reach_csv(catalog: Catalog, reach: Reach) -> bytes:
    order = [*Audience, None]
    rows: list[tuple[object, ...]] = [_HEADER]
    for item in sorted(reach.reached, key=lambda item: order.index(audience(item))):
        hit, what = to_hit(catalog, item), audience(item) or urns.entity_type(item.urn)
        route = (
            hit.via,
            hit.remark,
            hit.hops,
            ", ".join(hit.columns),
            hit.serving_rule,
            " > ".join(hit.path),
        )
        rows.append((what, hit.asset.name, hit.asset.platform, *route, item.urn))
    for spot in reach.blind_spots:
        rows.append(("blind spot", catalog.name(spot.urn), "", "", spot.summary, "", "", "", "", spot.urn))
    return _csv(rows)


def recall_csv(reckoning: RecallScope) -> bytes:
    rows = ((own.fate, own.asset.name, own.site, own.reason, own.asset.urn) for own in reckoning.units)
    return _csv([("fate", "name", "site", "reason", "urn"), *rows])


def _csv(rows: Sequence[tuple[object, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    # Excel needs the byte-order mark to read UTF-8.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    )
    return f"'{cell}" if is_formula else cell

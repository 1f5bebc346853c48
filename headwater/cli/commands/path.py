"""`headwater path`."""

from collections.abc import Sequence
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.graph.connection import Connection, ConnectionVerdict
from analysis.graph.impact import path_names
from analysis.graph.metric_connection import MetricConnection
from analysis.graph.metric_tables import DeclaredMetric
from analysis.graph.names import Target
from headwater.cli.commands.catalogs import CatalogSource, provenance
from headwater.cli.commands.output import show
from headwater.cli.commands.subjects import blind_lines, find_subject, path_json, subject_json
from headwater.configuration import Configuration, load
from queries.connections import MetricPathQuery, PathQuery
from queries.query import QueryContext

_Either = Connection | MetricConnection
_VERBS = {
    ConnectionVerdict.YES: "reaches",
    ConnectionVerdict.POSSIBLY: "may reach",
    ConnectionVerdict.UNKNOWN: "may or may not reach",
    ConnectionVerdict.NO: "has no recorded path to",
}


def run(source: str, end: str, files: Sequence[Path], config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config), files) as catalogs:
        view = catalogs.view()
    asked, reverse = find(view, catalogs.configuration, source, end)
    lines = [*_told(view, asked), *blind_lines(asked.blind_spots)]
    if reverse and reverse.path and not asked.path:
        lines += ["\nThe other way:", *_told(view, reverse)]
    show(as_json, to_json(view, asked, reverse), *lines, *provenance(view.swept_at))


def find(
    view: QueryContext, configuration: Configuration, source: str, end: str
) -> tuple[_Either, Connection | None]:
    """Returns the connection that was asked about, and the reverse one unless the end is a metric."""
    first, last = (find_subject(view, configuration, text) for text in (source, end))
    if not isinstance(first, Target):
        raise HeadwaterError(f"{first.name} is a metric, which reaches nothing. Name it second.")
    if isinstance(last, Target):
        return PathQuery(first, last).answer(view)
    return MetricPathQuery([first], [last]).answer(view)[0], None


def to_json(view: QueryContext, asked: _Either, reverse: Connection | None) -> dict[str, object]:
    end = asked.end
    return {
        "source": subject_json(view, asked.source),
        "end": subject_json(view, end if isinstance(end, Target) else DeclaredMetric(end, "")),
        "verdict": asked.verdict,
        "summary": _sentence(view, asked),
        **path_json(asked.path),
        "how": asked.how or None,
        "doubt": asked.doubt or None,
        "blind_spots": asked.blind_spots,
        "reverse_verdict": reverse.verdict if reverse else ConnectionVerdict.NO,
        "swept_at": view.swept_at,
    }


def _sentence(view: QueryContext, one: _Either) -> str:
    why = one.doubt or "no path is recorded, but the lineage has gaps" * bool(one.blind_spots)
    remark = f", through {one.how}" * bool(one.how) + f": {why}" * bool(why)
    end = view.names.spell(one.end) if isinstance(one.end, Target) else f"the metric {one.end}"
    return f"{view.names.spell(one.source)} {_VERBS[one.verdict]} {end}{remark}."


def _told(view: QueryContext, one: _Either) -> list[str]:
    path = [f"  {' -> '.join(path_names(view.catalog, one.path))}"] if one.path else []
    return [_sentence(view, one), *path]

"""`headwater status` and `headwater list`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.graph.names import Target
from analysis.status import Reason, Status, Trust
from analysis.status.listing import Listing, Topic
from analysis.status.metrics import MetricStatus, SeriesStatus
from headwater.cli.commands.catalogs import CatalogSource, provenance
from headwater.cli.commands.output import pick, show, working
from headwater.cli.commands.subjects import find_subject
from headwater.configuration import load
from headwater.standing import for_files
from queries.lists import ListQuery
from queries.query import QueryContext
from queries.status import MetricStatusQuery, StatusQuery


def ask_status(
    source: CatalogSource, view: QueryContext, name: str, names_segments: bool = True
) -> Status | MetricStatus:
    settings = for_files(source.configuration, source.files, view.now)
    subject = find_subject(view, source.configuration, name.strip())
    if isinstance(subject, Target):
        return StatusQuery(subject, settings).answer(view)
    if source.files:
        raise HeadwaterError(
            f"{subject.name} is a metric, whose readings are in the bot's database. Leave out --catalog."
        )
    return MetricStatusQuery(subject.name, settings, names_segments).answer(view)


def ask_list(source: CatalogSource, view: QueryContext, topic: Topic, name: str | None) -> Listing:
    settings = for_files(source.configuration, source.files, view.now)
    return ListQuery(topic, view.names.one(name) if name else None, settings).answer(view)


def status_json(found: Status | MetricStatus) -> dict[str, object]:
    if isinstance(found, MetricStatus):
        summary = f"{found.summary} {found.status.summary}"
        return {**status_json(found.status), "summary": summary, "series": list(map(_series, found.series))}
    return {
        "urn": found.subject.urn or None,
        "name": found.subject.name,
        **pick(found, "trust", "summary", "checked", "unchecked"),
        "reasons": list(map(_reason, found.reasons)),
    }


def list_json(found: Listing) -> dict[str, object]:
    groups = {"found": Trust.NO, "unknown": Trust.UNKNOWN, "clear": Trust.YES}
    return {
        **pick(found, "topic", "outcome", "summary", "unchecked"),
        "subject": found.subject and pick(found.subject, "urn", "name"),
        "counts": {key: len(found.assets(trust)) for key, trust in groups.items()},
        **{key: list(map(_reason, found.having(trust))) for key, trust in groups.items()},
        "gaps": [one.summary for one in found.gaps],
    }


def status(name: str, files: Sequence[Path], config: Path | None, as_json: bool) -> None:
    with CatalogSource(load(config), files) as source, working("Checking"):
        view = source.view()
        found = ask_status(source, view, name)
    lines, verdict = [], found
    if isinstance(verdict, MetricStatus):
        segments = verdict.series if len(verdict.series) > 1 else ()
        lines, verdict = [verdict.summary, *(f"  {one.summary}." for one in segments)], verdict.status
    lines.append(f"{verdict.verdict}.")
    for title, trust in (("Against it", Trust.NO), ("In doubt or unknown", Trust.UNKNOWN)):
        lines += _section(title, (_line(one) for one in verdict.reasons if one.trust is trust))
    lines += [*_section("Checked", verdict.checked), *_section("Not covered", verdict.unchecked)]
    show(as_json, {**status_json(found), "swept_at": view.swept_at}, *lines, *provenance(view.swept_at))


def listing(
    topic: Topic, name: str | None, files: Sequence[Path], config: Path | None, as_json: bool
) -> None:
    with CatalogSource(load(config), files) as source, working("Checking"):
        view = source.view()
        found = ask_list(source, view, topic, name)
    lines = [
        found.summary,
        *_section("Found", map(_line, found.having(Trust.NO))),
        *_section("In doubt or unknown", map(_line, (*found.having(Trust.UNKNOWN), *found.gaps))),
        *_section("Not covered", found.unchecked),
    ]
    show(as_json, {**list_json(found), "swept_at": view.swept_at}, *lines, *provenance(view.swept_at))


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    if shown := [f"  {line}" for line in lines]:
        yield from (f"\n{title}:", *shown)


def _line(reason: Reason) -> str:
    return " ".join(filter(None, [reason.summary, reason.remark and f"({reason.remark})", reason.url]))


def _reason(reason: Reason) -> dict[str, object]:
    return {**asdict(reason), "asset": reason.asset and pick(reason.asset, "urn", "name")}


def _series(series: SeriesStatus) -> dict[str, object]:
    return {
        **pick(series, "name", "state", "unit"),
        **asdict(series.latest),
        "stale": series.is_stale,
        "episode_since": series.episode and series.episode.alerted_at,
    }

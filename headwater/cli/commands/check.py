"""`headwater check`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from analysis.catalog.catalog import Catalog
from analysis.catalog.usage import Usage
from analysis.changes.turns import ignored, ignored_sentence
from analysis.errors import HeadwaterError
from analysis.gate.measured import with_measurements
from analysis.gate.overlay import Edit
from analysis.gate.review import Review, ReviewedChange, review
from analysis.leakage.audit import Auditor
from analysis.wording import listed, span
from connectors.dbt.checkouts import find_checkouts
from connectors.dbt.edits import edit_between
from connectors.dbt.manifest import read_manifest
from connectors.dbt.variants import variants
from headwater.cli.commands import measured
from headwater.cli.commands.catalogs import from_files, stored_usage, usage_in
from headwater.cli.commands.check_report import markdown
from headwater.cli.commands.exposures import exposure_json
from headwater.cli.commands.output import pick, show
from headwater.configuration import Configuration, load


def run(
    before: Path,
    after: Path,
    packs: Sequence[str],
    catalogs: Sequence[Path],
    config: Path | None,
    as_json: bool,
    projects: tuple[Path | None, Path | None] = (None, None),
    warehouse: str | None = None,
) -> int:
    configuration, now = load(config), datetime.now(UTC)
    policy, is_measured = configuration.policy(packs), measured.is_wanted(configuration, warehouse)
    old, new = read_manifest(before), read_manifest(after)
    if (old is None) != (new is None):
        manifest, other = (before, after) if old else (after, before)
        raise HeadwaterError(
            f"{manifest} is a dbt manifest and {other} is not. "
            "Give two manifests, or two DataHub metadata files."
        )
    if old is None and any(projects):
        raise HeadwaterError("--before-project and --after-project go with dbt manifests. Leave them out.")
    catalog, usage, swept_at, basis = _basis(catalogs, configuration, now)
    if old and new:
        checkouts = find_checkouts((before, after), (old, new), projects)
        edit, parameters = edit_between(old, new, catalog, checkouts), []
    else:
        earlier, later = from_files([before], configuration), from_files([after], configuration)
        edit, parameters = Edit(earlier.assets, later.assets), ignored(earlier, later)
        usage = {**usage, **usage_in([before, after], later)}
    result = review(
        edit,
        catalog,
        sees_consumers=bool(catalog.assets) or old is None,
        policy=policy,
        auditor=partial(Auditor, options=configuration.leakage, render=variants),
        metrics=configuration.declared_metrics,
        usage=usage,
    )
    if is_measured and (states := result.catalogs):
        measure = partial(measured.measure, configuration, warehouse, states.before, states.after)
        declared = configuration.settings.warehouse
        result = with_measurements(result, measure, declared.block_above_percent if declared else None)
    report = markdown(result, f"{basis} {ignored_sentence(parameters)}".strip())
    extras = {"parameters": list(map(asdict, parameters)), "swept_at": swept_at, "markdown": report}
    show(as_json, {**_as_json(result), **extras}, report)
    return result.verdict.value


class _Basis(NamedTuple):
    """The catalog that an edit is checked against."""

    catalog: Catalog
    usage: Mapping[str, Usage]
    swept_at: datetime | None
    words: str  # A sentence on where it came from.


def _basis(paths: Sequence[Path], configuration: Configuration, now: datetime) -> _Basis:
    if paths:
        catalog, names = from_files(paths, configuration), listed([path.name for path in paths])
        return _Basis(catalog, usage_in(paths, catalog), None, f"Checked against {names}.")
    # A database that was named and cannot be read is an error, never a quiet check against nothing.
    if configuration.has_database:
        from headwater.engines import open_database
        from ledger.mirror import Mirror

        with open_database(configuration) as database:
            snapshot = Mirror(database, configuration.serving).snapshot().whole()
            usage = stored_usage(database)
        if snapshot.generation:
            age = f", swept {span(now - snapshot.swept_at)} ago" if snapshot.swept_at else ""
            failed = " A later sweep was incomplete." if snapshot.error else ""
            return _Basis(
                snapshot.catalog, usage, snapshot.swept_at, f"Checked against the mirror{age}.{failed}"
            )
    basis = "Checked against the two files alone. To see what else reads them, set DATABASE_URL or --catalog."
    return _Basis(Catalog((), configuration.serving), {}, None, basis)


def _as_json(result: Review) -> dict[str, object]:
    return {
        "verdict": result.verdict.name.lower(),
        "exit_code": result.verdict.value,
        "reasons": [{**asdict(reason), "verdict": reason.verdict.name.lower()} for reason in result.reasons],
        "changes": [_change(item) for item in result.changes],
        "exposures": [exposure_json(exposure) for exposure in result.exposures],
        "blind_spots": result.blind_spots,
    }


def _change(item: ReviewedChange) -> dict[str, object]:
    change, groups = item.change, item.impact.groups
    return {
        **pick(change, "urn", "kind", "column", "before", "after", "summary"),
        "name": item.asset.name,
        "file": item.file or None,
        "severity": item.severity,
        "evidence": item.tier,
        "unreadable": change.unreadable or None,
        "breaks": [
            {
                **pick(reader.asset, "urn", "name"),
                "file": reader.file or None,
                **pick(reader, "line", "summary"),
                "certain": reader.is_certain,
            }
            for reader in item.readers
        ],
        **pick(item, "metrics", "possible_metrics"),
        "remarks": item.remarks,
        "measured": measured.as_json(item.measured),
        "reached": [
            {
                **pick(hit.asset, "urn", "name"),
                "audience": group.audience,
                **pick(hit, "via", "hops", "columns", "reads"),
            }
            for group in groups
            for hit in group.hits
        ],
        "reached_total": sum(group.total for group in groups),
    }

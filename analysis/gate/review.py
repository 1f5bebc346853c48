"""Whether an edit may be merged: what each of its changes reaches, and the verdict that follows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs, serving_or_newest
from analysis.catalog.usage import Usage
from analysis.changes import Change, Kind
from analysis.changes.consequence import consequence
from analysis.changes.diff import diff
from analysis.changes.labels import raise_for_labels
from analysis.changes.readers import Breakage, BrokenReader, breakages
from analysis.changes.severity import DeclaredMetric, Reliance
from analysis.evidence import Tier
from analysis.findings import Severity
from analysis.gate import GateVerdict, Reason, Rule
from analysis.gate.overlay import Edit, Overlay, overlay
from analysis.gate.told_once import with_unreadable_joined
from analysis.graph import Graph
from analysis.graph.impact import MAX_LISTED, Audience, Hit, Impact
from analysis.graph.names import Names
from analysis.leakage import audit as leakage
from analysis.leakage.audit import Auditor
from analysis.measuring import Measurement
from analysis.policy import Exposure
from analysis.policy import verdict as policy_verdict
from analysis.policy.scope import Policy
from analysis.wording import listed


@dataclass(frozen=True, slots=True)
class ReviewedChange:
    change: Change
    asset: Ref
    file: str
    severity: Severity
    tier: Tier
    impact: Impact
    breaks_model: bool = False
    readers: tuple[BrokenReader, ...] = ()
    metrics: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # Sentences on how usage or a label decided its severity.
    measured: Measurement | None = None
    possible_metrics: tuple[str, ...] = ()  # Those of its metrics that it only possibly reaches.


@dataclass(frozen=True, slots=True)
class Review:
    reasons: tuple[Reason, ...]  # Worst first, as are the changes.
    changes: tuple[ReviewedChange, ...]
    blind_spots: tuple[str, ...]
    exposures: tuple[Exposure, ...] = ()  # Those that the edit brings in.
    catalogs: Overlay | None = field(default=None, compare=False)  # None if nothing has changed.

    @property
    def verdict(self) -> GateVerdict:
        return max((reason.verdict for reason in self.reasons), default=GateVerdict.CLEAR)


def review(
    edit: Edit,
    catalog: Catalog,
    sees_consumers: bool = True,
    policy: Policy | None = None,
    auditor: Callable[[Graph], Auditor] | None = None,
    metrics: Sequence[DeclaredMetric] = (),
    usage: Mapping[str, Usage] | None = None,
) -> Review:
    """Judge an edit. `sees_consumers` is false if no model or dashboard could be visible to it."""
    catalogs = overlay(catalog, edit)
    relying = cache(lambda: Reliance.of(Names(Graph(catalogs.after)), metrics, usage or {}))
    unknown = catalogs.missing if catalog.assets else ()
    differences = diff(catalogs.before, catalogs.after, None, lambda urn: urn in unknown or urn in relying())
    changes = with_unreadable_joined([*edit.explained(differences), *edit.changes])
    if not changes:
        return Review((), (), edit.blind_spots)
    before, after = Graph(catalogs.before), Graph(catalogs.after)
    # A removal harms only those who still read what it takes away.
    unrepaired = Graph(catalogs.unrepaired) if any(change.kind.breaks for change in changes) else before
    reliance, broken = (
        Reliance.of(Names(unrepaired), metrics, usage or {}),
        breakages(changes, after.catalog),
    )
    assessed = [
        _assessed(unrepaired if change.kind.breaks else before, after, change, reliance, broken.get(change))
        for change in changes
    ]
    assessed.sort(key=lambda item: (item.severity.rank, item.asset.name))
    reasons = [reason for item in assessed for reason in _reasons(item, catalogs.before)]
    reasons += _reader_reasons(assessed, catalogs.after)
    if not sees_consumers:
        summary = "There is no catalog, so models and dashboards outside the dbt project could not be checked"
        reasons.append(Reason(GateVerdict.COULD_NOT_TELL, Rule.NO_CATALOG, None, summary))
    elif catalog.assets:
        reasons += _missing_table_reasons(assessed, catalogs.missing)
    told = {change.summary for change in changes}  # Unreadable SQL is a reason and a change already.
    spots = [*edit.blind_spots, *(s for item in assessed for s in item.impact.blind_spots if s not in told)]
    if any(item.impact.blind_total > len(item.impact.blind_spots) for item in assessed):
        spots.append(f"Only the first {MAX_LISTED} of a change are listed; `headwater reach` lists them all")
    if sees_consumers and any(change.kind.moves_data for change in changes):
        spots += reliance.metrics_in(after).blind_spots().values()
    exposures: tuple[Exposure, ...] = ()
    if policy and policy.uses:
        found = policy_verdict.new_exposures(before, after, policy)
        exposures = found.exposures
        reasons += policy_verdict.reasons(exposures)
        spots += found.blind_spots
    if auditor:
        models = serving_or_newest(catalogs.after)
        reasons += leakage.reasons(auditor(before), auditor(after), models, set(catalogs.before.nodes))
    reasons.sort(key=lambda reason: -reason.verdict)
    return Review(tuple(reasons), tuple(assessed), tuple(dict.fromkeys(spots)), exposures, catalogs)


def _assessed(
    before: Graph, after: Graph, change: Change, reliance: Reliance, broken: Breakage | None
) -> ReviewedChange:
    """Assess one change alone, so that a harmless removal is not blamed for another's reach."""
    found = consequence(before, after, [change], reliance, broken)
    catalog = (after if after.catalog.members(change.urn) else before).catalog
    paths = (graph.catalog.property(change.urn, "dbt_file_path") for graph in (after, before))
    severity, raised = raise_for_labels(found.severity, [change], found.impact, catalog)
    return ReviewedChange(
        *(change, catalog.ref(change.urn), next(filter(None, paths), ""), severity),
        *(Tier.PROVEN if found.proof else Tier.BASELINE, found.impact, found.breaks_model, found.readers),
        metrics=found.rating.metrics,
        possible_metrics=found.rating.possible_metrics,
        remarks=tuple(filter(None, [found.rating.reason, raised and f"Raised one level: {raised}."])),
    )


def _reader_reasons(assessed: Sequence[ReviewedChange], catalog: Catalog) -> Iterator[Reason]:
    """Give one reason for each place that fails, which names the removal where the loss began."""
    removals = [item for item in assessed if item.readers]
    depths = {urn: len(list(catalog.ancestors(urn, bool))) for urn in {i.change.urn for i in removals}}
    told = set()
    for item in sorted(removals, key=lambda item: depths[item.change.urn]):
        for reader in item.readers:
            if (place := (reader.asset.urn, reader.line, reader.column)) not in told:
                told.add(place)
                summary = f"{item.change.summary}. {reader.summary}"
                if reader.is_certain:
                    yield Reason(GateVerdict.BLOCKED, Rule.BREAKS_READER, item.change.urn, summary)
                else:
                    yield Reason(GateVerdict.COULD_NOT_TELL, Rule.MAY_BREAK_READER, item.change.urn, summary)


def _reasons(item: ReviewedChange, before: Catalog) -> Iterator[Reason]:
    change = item.change
    models = item.impact.hits(Audience.SERVING, Audience.MAYBE_SERVING)
    if item.breaks_model:
        readers = [hit for hit in models if hit.reads] or models
        summary = f"{change.summary}. That breaks {_named(readers)}"
        yield Reason(GateVerdict.BLOCKED, Rule.BREAKS_SERVING_MODEL, change.urn, summary)
    elif change.kind.breaks and (exposed := _possibly_broken(models, before)):
        summary = (
            f"{change.summary}. That may break {_named(exposed, item.impact.hits(Audience.MAYBE_SERVING))}"
        )
        yield Reason(GateVerdict.COULD_NOT_TELL, Rule.MAY_BREAK_SERVING_MODEL, change.urn, summary)
    if change.kind is Kind.QUERY_BROKEN:
        yield Reason(GateVerdict.BLOCKED, Rule.BREAKS_READER, change.urn, change.summary)
    if change.unreadable:
        code = "Python code" if before.property(change.urn, "language") == "python" else "SQL"
        summary = f"{item.asset.name}: its {code} {change.unreadable}"
        yield Reason(GateVerdict.COULD_NOT_TELL, Rule.UNREADABLE_SQL, change.urn, summary)


def _possibly_broken(models: Sequence[Hit], catalog: Catalog) -> list[Hit]:
    """Return the models that may break: all but those whose every input is an unaffected column.

    An input that is no column was computed, possibly from the one that is gone.
    """
    if len(models) >= MAX_LISTED:
        return list(models)  # There may be more than the impact lists.
    return [
        hit
        for hit in models
        if hit.reads
        or not hit.inputs_known
        or not all(catalog.locate(*stop) for stop in known_inputs(catalog, hit.asset.urn))
    ]


def _missing_table_reasons(assessed: Sequence[ReviewedChange], missing: frozenset[str]) -> Iterator[Reason]:
    for urn, name in {item.change.urn: item.asset.name for item in assessed}.items():
        if urn in missing:
            summary = f"{name} is not in the catalog, so what reads it outside this project is not known"
            yield Reason(GateVerdict.COULD_NOT_TELL, Rule.NOT_IN_CATALOG, urn, summary)


def _named(models: Sequence[Hit], unsure: Sequence[Hit] = ()) -> str:
    possibly = "possibly " * any(hit in unsure for hit in models)
    names = listed([hit.asset.name for hit in models])
    return f"the {possibly}serving model{'s' if len(models) > 1 else ''} {names}"

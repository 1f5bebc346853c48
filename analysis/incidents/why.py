"""Why a model, a metric or a table may have moved: what moved, and the suspects."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, PathStep, Ref
from analysis.catalog.catalog import Catalog
from analysis.catalog.models import known_inputs, previous_version, training_tables, versions
from analysis.catalog.serving import serving
from analysis.changes import Change, Kind
from analysis.clone.nodes import SET_CLONE, unseen_upstream
from analysis.evidence.origins import Origin, SqlChange
from analysis.evidence.precedent import Precedent
from analysis.findings.concerns import Concern
from analysis.findings.finding import Finding
from analysis.graph import Graph
from analysis.graph.names import Target
from analysis.graph.reach import Via
from analysis.health.suspects import FaultSuspect, KnownFault, upstream_faults
from analysis.incidents.suspects import Suspect, SuspectWindow, headwaters, rank, spelled
from analysis.measuring import Proof
from analysis.measuring.verdicts import conclusion, with_reverts
from analysis.metrics.facts import EpisodeFacts
from analysis.proxies import words
from analysis.proxies.facts import ProxyFacts
from analysis.wording import count, listed

FindOrigin = Callable[[SqlChange], Origin]

# A new input is certain to have reached the model, which no change upstream is.
_NEW_INPUT_SCORE = 0.7
_ROUTES = {Via.COLUMN: "", Via.TABLE: ", possibly", Via.INDIRECT: ", through a join, filter or grouping"}


@dataclass(frozen=True, slots=True)
class Why:
    subject: Ref
    moved: tuple[str, ...]
    suspects: tuple[Suspect, ...]
    unknowns: tuple[str, ...] = ()
    proof: Proof | None = None
    move: str = "move"  # What a metric did, such as "drop".
    faults: tuple[FaultSuspect, ...] = ()  # Late loads, short loads and failing tests upstream.
    concerns: tuple[Concern, ...] = ()  # The findings that put the asset in doubt.

    @property
    def conclusion(self) -> str:
        return conclusion(self.suspects, self.proof, self.move)

    @property
    def verdict(self) -> str:
        total = len(self.suspects) + len(self.faults)
        return count(total, "suspect") if total else self.no_suspect

    @property
    def no_suspect(self) -> str:
        said = "no suspect upstream" + (" that can be seen" if self.unknowns else "")
        return f"in doubt, though with {said}" if self.concerns else said


@dataclass(frozen=True)
class Inquiry:
    graph: Graph
    precedent: Precedent
    find_origin: FindOrigin
    timed: bool = True  # False where the changes come from files, which do not say when they happened.
    faults: Sequence[KnownFault] = ()

    def of_episode(self, finding: Finding[EpisodeFacts]) -> Why:
        facts, episode = finding.facts, finding.facts.episode
        moved = (f"{finding.title} (z = {episode.z:.1f}), at {episode.alerted_at:%Y-%m-%d %H:%M} UTC",)
        if facts.asset.urn not in self.graph:
            return Why(facts.asset, moved, (), (f"{facts.asset.name} is not in the catalog",))
        suspects = self._rank(facts.ends(self.graph), facts.window)
        why = Why(facts.asset, moved, tuple(suspects), move=facts.move)
        period = SuspectWindow(facts.started_at, facts.window.moved_at)
        return with_proof(self.with_faults(why, facts.ends(self.graph), period), facts.proof)

    def with_faults(self, why: Why, ends: Sequence[PathStep], period: SuspectWindow) -> Why:
        return replace(
            why, faults=upstream_faults(self.graph, ends, self.faults, period.since, period.moved_at)
        )

    def of_asset(self, target: Target, inputs: Sequence[PathStep] = ()) -> Why:
        """`inputs` are the further columns that a metric on the asset reads."""
        why = self._of_changes(target, inputs)
        ends = [PathStep(why.subject.urn, target.column or ""), *inputs]
        return self.with_faults(why, ends, self._recent())

    def _of_changes(self, target: Target, inputs: Sequence[PathStep]) -> Why:
        catalog, urn = self.graph.catalog, target.urn
        if urns.entity_type(urn) == AssetType.MODEL_GROUP and (line := versions(catalog, urn)):
            urn = next((model for model in reversed(line) if serving(catalog, model).serving), line[-1])
        if urns.entity_type(urn) == AssetType.MODEL and (earlier := previous_version(catalog, urn)):
            return self._of_versions(earlier, urn)
        days = count(round(self.precedent.options.suspect_days), "day")
        moved = "Nothing earlier to compare with; looking at changes upstream"
        moved += f" in the last {days}" if self.timed else ""
        if urns.entity_type(urn) == AssetType.MODEL:
            return Why(catalog.ref(urn), (moved,), tuple(self._rank_for_model(urn, self._recent())))
        suspects = self._rank([PathStep(urn, target.column or ""), *inputs], self._recent())
        return Why(catalog.ref(urn), (moved,), tuple(suspects))

    def of_proxies(self, model: str, earlier: str | None, causes: Sequence[str]) -> list[Suspect]:
        """Traces each confirmed cause or, with none, ranks the changes that can have moved the features."""
        catalog = self.graph.catalog
        if not causes:
            return list(self._of_versions(earlier, model).suspects) if earlier else []
        tables = training_tables(catalog, model)
        stops = (PathStep(table, name) for name in causes for table in tables if catalog.locate(table, name))
        return [replace(self._input(model, stop, "now reads"), score=1) for stop in stops]

    def _of_versions(self, earlier: str, model: str) -> Why:
        catalog = self.graph.catalog
        was, now = known_inputs(catalog, earlier), known_inputs(catalog, model)
        moved, suspects = _metric_moves(catalog, earlier, model), []
        unknown = [catalog.name(urn) for urn, inputs in ((earlier, was), (model, now)) if not inputs]
        if was and now:
            for inputs, others, verb in ((now, was, "now reads"), (was, now, "no longer reads")):
                theirs = {stop.column.casefold() for stop in others}
                for stop in (stop for stop in inputs if stop.column.casefold() not in theirs):
                    moved.append(f"It {verb} `{stop.column}`")
                    suspects.append(self._input(model, stop, verb))
        times = [datetime.fromtimestamp(catalog.assets[urn].created / 1000, UTC) for urn in (earlier, model)]
        is_dated = self.timed and catalog.assets[earlier].created > 0
        suspects += self._rank_for_model(model, SuspectWindow(*times) if is_dated else self._recent())
        heading = f"From {catalog.name(earlier)} to {catalog.name(model)}"
        heading += "" if moved else ", no recorded metric or input differs"
        ranked = {suspect.change_id for suspect in suspects}
        if since := [s for s in self._rank_for_model(model, self._recent()) if s.change_id not in ranked]:
            recent = count(len(since), "other recent change")
            moved.append(f"{recent} can reach it, first {since[0].change.summary}")
        return Why(
            catalog.ref(model),
            (heading, *moved),
            tuple(sorted(suspects, key=lambda suspect: -suspect.score)),
            (f"The catalog does not say which columns {listed(unknown)} read",) if unknown else (),
        )

    def _input(self, model: str, stop: PathStep, verb: str) -> Suspect:
        graph, catalog = self.graph, self.graph.catalog
        stops = headwaters(graph, stop)
        summary = f"{catalog.name(model)}: {verb} `{stop.column}`"
        change = Change(model, Kind.INPUTS_CHANGED, stop.column, None, None, summary)
        origin = None
        if file := catalog.property(stop.urn, "dbt_file_path"):
            written = "\n".join(sql.written for sql in catalog.sql(stop.urn))
            clue = SqlChange(file, "", written, (stop.column,), (), self.precedent.now)
            origin = self.find_origin(clue) if verb == "now reads" else Origin(file)
        names = spelled(graph, stops[0]), spelled(graph, stop)
        return Suspect(None, change, None, len(stops) - 1, Via.COLUMN, *names, origin, _NEW_INPUT_SCORE)

    def _rank_for_model(self, model: str, window: SuspectWindow) -> list[Suspect]:
        """Ranks the changes to a model's inputs and, since a run may compute inputs, to its whole table."""
        inputs = known_inputs(self.graph.catalog, model)
        close = self._rank(inputs, window) if inputs else []
        seen = {suspect.change_id for suspect in close}
        far = [other for other in self._rank([PathStep(model, "")], window) if other.change_id not in seen]
        return sorted(close + far, key=lambda suspect: -suspect.score)

    def _rank(self, ends: Sequence[PathStep], window: SuspectWindow) -> list[Suspect]:
        ranked = rank(self.graph, ends, self.precedent, window)
        return ranked if self.timed else [replace(suspect, seen_at=None) for suspect in ranked]

    def _recent(self) -> SuspectWindow:
        now = self.precedent.now
        return SuspectWindow(now - timedelta(days=self.precedent.options.suspect_days), now)


def with_proof(why: Why, proof: Proof | None) -> Why:
    """Adds what the warehouse showed, and ranks the suspects by it."""
    unknowns = (f"Not measured: {proof.reason}",) if proof and proof.reason else ()
    suspects = tuple(with_reverts(why.suspects, proof))
    return replace(why, suspects=suspects, proof=proof, unknowns=(*why.unknowns, *unknowns))


def without_slice_values(why: Why) -> Why:
    """Keeps each slice's columns and share. Its values are cells, which no language model is told."""
    if not (why.proof and (slicing := why.proof.slicing)):
        return why
    veiled = (
        replace(each, where=tuple((name, "(withheld)") for name, _ in each.where)) for each in slicing.slices
    )
    return replace(why, proof=replace(why.proof, slicing=replace(slicing, slices=tuple(veiled))))


def with_proxies(why: Why, facts: ProxyFacts) -> Why:
    """Adds what a proxy study measured. A cause that it confirmed goes before every suspect."""
    first = facts.suspects if words.confirmed(facts.study) else ()
    rest = (suspect for suspect in why.suspects if all(suspect.change != cause.change for cause in first))
    moved = (why.moved[0], *map(words.in_full, facts.study.proxies), *why.moved[1:])
    return replace(why, moved=moved, suspects=(*first, *rest))


def with_unseen_edits(why: Why, catalog: Catalog, held: Collection[str] = (), remedy: str = SET_CLONE) -> Why:
    """Names what is upstream and can have been edited unseen. The `held` dbt projects are read from git."""
    return replace(why, unknowns=(*why.unknowns, *unseen_upstream(catalog, why.subject.urn, held, remedy)))


def describe(suspect: Suspect) -> str:
    """Says where the suspect enters, what it is called on arrival, and how far that is."""
    if not suspect.hops:
        return f"In `{suspect.enters}` itself"
    arrival = f" and arrives as `{suspect.arrives}`" if suspect.arrives != suspect.enters else ""
    return f"Enters as `{suspect.enters}`{arrival} ({count(suspect.hops, 'hop')}{_ROUTES[suspect.via]})"


def _metric_moves(catalog: Catalog, earlier: str, model: str) -> list[str]:
    was = dict(catalog.assets[earlier].metrics)
    moved = ((name, value) for name, value in catalog.assets[model].metrics if was.get(name, value) != value)
    return [f"`{name}` went from {was[name]} to {value}" for name, value in moved]

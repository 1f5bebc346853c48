"""Carries what is known of the source's data down every path, and judges each model that it reaches."""

from collections import defaultdict, deque
from datetime import timedelta
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import AssetType
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import deployments_of, left_behind
from analysis.recall import ModelVerdict, Period, RecallOptions, RecallStatus
from analysis.recall.dates import dated, trained


class TaintKind(Enum):
    UNDATED = auto()  # The source's data, before any date has spoken.
    BATCH = auto()  # Data that a dated dataset has decided.
    PARENT = auto()  # A model itself, on its way into a run or job.
    OUTPUT = auto()  # What a model wrote to a dataset.


class Taint(NamedTuple):
    kind: TaintKind
    fate: RecallStatus
    witness: str  # The dataset or model that decided it.
    dates: str = ""


class RecallWalk:
    """Walks down from a source, entering each node once for each kind and fate of flow."""

    def __init__(self, catalog: Catalog, source: str, period: Period, options: RecallOptions) -> None:
        self._catalog, self._period = catalog, period
        self._source = catalog.node(source)
        self._deleted_links = _deleted_links(catalog)
        self._dated = partial(dated, catalog, period=period, options=options)
        self._trained = cache(lambda model: trained(catalog, model, options.timezone))
        own = self._dated(self._source)
        # A source's own dates may be those of its latest load, so they can condemn but never spare.
        self._overlap = own if own and own.fate is RecallStatus.AFFECTED else None
        self._clean: list[tuple[timedelta, Taint]] = []
        self.reached: dict[str, dict[tuple[TaintKind, RecallStatus], Taint]] = defaultdict(dict)
        self.models: dict[str, ModelVerdict] = {}

        if urns.entity_type(source) == AssetType.MODEL:
            reason = f"{catalog.name(source)} is itself the source."
            self.models[source] = ModelVerdict(catalog.ref(source), RecallStatus.AFFECTED, reason)
            self._spread(source, Taint(TaintKind.PARENT, RecallStatus.AFFECTED, source))
        elif self._overlap and self._overlap.is_inside:
            self._spread(
                self._source, Taint(TaintKind.BATCH, self._overlap.fate, self._source, self._overlap.words)
            )
        else:
            self._spread(self._source, Taint(TaintKind.UNDATED, RecallStatus.UNKNOWN, self._source))
        # Nearest the window first, so that a reason cites the batch most worth checking.
        for _, flow in sorted(self._clean, key=lambda pair: (pair[0], pair[1].witness)):
            self._spread(flow.witness, flow)
        running = {model for models in deployments_of(catalog).values() for model in models}
        running.update(model for _, model in left_behind(catalog))
        for node, flows in self.reached.items():
            is_model = urns.entity_type(node) == AssetType.MODEL
            if is_model and (node in running or not catalog.is_removed(node)):
                self.models[node] = self._judged(node, list(flows.values()))

    def _spread(self, start: str, first: Taint) -> None:
        waiting = deque([(start, first)])
        while waiting:
            node, flow = waiting.popleft()
            for target in (*self._catalog.downstreams(node), *self._deleted_links.get(node, ())):
                if target != self._source and (flow.kind, flow.fate) not in self.reached[target]:
                    self.reached[target][flow.kind, flow.fate] = flow
                    if onward := self._through(target, flow):
                        waiting.append((target, onward))

    def _through(self, node: str, flow: Taint) -> Taint | None:
        match urns.entity_type(node), flow.kind:
            case AssetType.MODEL_GROUP, TaintKind.PARENT if flow.fate != RecallStatus.SPARED:
                # A run that reads the group may have loaded any version.
                return Taint(TaintKind.PARENT, RecallStatus.UNKNOWN, node)
            case AssetType.MODEL_GROUP | AssetType.DEPLOYMENT, _:
                return None
            case AssetType.MODEL, _:
                return Taint(TaintKind.PARENT, self._verdict(node, flow)[0], node)
            case AssetType.DATASET, TaintKind.PARENT:
                return flow._replace(kind=TaintKind.OUTPUT)
            case AssetType.DATASET, TaintKind.UNDATED if found := self._dated(node):
                decided = Taint(TaintKind.BATCH, found.fate, node, found.words)
                if found.fate != RecallStatus.SPARED:
                    return decided
                self._clean.append((found.gap, decided))
                return None
            case AssetType.DATASET, TaintKind.UNDATED if flow.witness == self._source:
                return flow._replace(witness=node)
        return flow

    def _judged(self, model: str, flows: list[Taint]) -> ModelVerdict:
        verdicts = [self._verdict(model, flow) for flow in sorted(flows, key=lambda flow: flow.kind.value)]
        fate = min((fate for fate, _ in verdicts), key=lambda fate: fate.rank)
        clauses = list(dict.fromkeys(clause for found, clause in verdicts if found == fate))
        # One path is enough to condemn a model, while sparing it takes them all.
        reason = ", and ".join(clauses if fate == RecallStatus.SPARED else clauses[:1])
        return ModelVerdict(self._catalog.ref(model), fate, f"{self._catalog.name(model)} {reason}.")

    def _verdict(self, model: str, flow: Taint) -> tuple[RecallStatus, str]:
        """Judge a model by one path alone, returning its fate and the clause that explains it."""
        name, source = self._catalog.name(flow.witness), self._catalog.name(self._source)
        state = "whose own fate is unknown" if flow.fate == RecallStatus.UNKNOWN else f"which is {flow.fate}"
        if flow.kind == TaintKind.PARENT:
            return flow.fate, f"was built from {name}, {state}"
        time = self._trained(model)
        early = time.words if time and time.latest and time.latest < self._period.start else ""
        despite = f", although the catalog says it {early}" if early else ""
        dates = self._dated(model) if flow.kind == TaintKind.UNDATED else None
        if flow.kind == TaintKind.BATCH and flow.fate == RecallStatus.AFFECTED:
            return flow.fate, f"learned from {name} ({flow.dates}), which overlaps the window{despite}"
        if dates and dates.fate == RecallStatus.AFFECTED:
            return dates.fate, f"records training data ({dates.words}) that overlaps the window{despite}"
        if early:
            return RecallStatus.SPARED, f"{early}, before the window opened"
        if dates and dates.fate == RecallStatus.SPARED:
            return dates.fate, f"records training data ({dates.words}) that lies outside the window"
        if flow.kind == TaintKind.OUTPUT:
            return flow.fate, f"learned from the output of {name}, {state}"
        if flow.fate == RecallStatus.SPARED:
            nearest = f"the nearest being {name} ({flow.dates})"
            return flow.fate, f"learned from batches of {source} that all lie outside the window, {nearest}"
        when = time.words if time else "has no training time"
        if flow.kind == TaintKind.BATCH:
            return flow.fate, f"{when} and learned from {name}, which may overlap the window ({flow.dates})"
        through = "" if flow.witness == self._source else f" through {name}"
        if self._overlap:
            return (
                RecallStatus.AFFECTED,
                f"learned from {source} ({self._overlap.words}){through}, which overlaps the window",
            )
        clause = f"{when} and learned from {source}{through}, with no usable dates for that data"
        return RecallStatus.UNKNOWN, clause


def _deleted_links(catalog: Catalog) -> dict[str, list[str]]:
    """Return the edges of soft-deleted assets, since deleting a bad batch untrains nothing."""
    links: dict[str, list[str]] = defaultdict(list)
    if any(asset.removed for asset in catalog.assets.values()):
        edges = {edge for asset in catalog.assets.values() for edge in asset.edges}
        for source, target in sorted(edge for edge in edges if any(map(catalog.is_removed, edge))):
            links[catalog.node(source)].append(catalog.node(target))
    return links

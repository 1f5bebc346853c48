"""What is known of each model: whether it leaks, uses a restricted attribute or a proxy, or is recalled."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.catalog.serving import may_serve
from analysis.findings import UNDECIDED, State
from analysis.findings.concerns import stands
from analysis.findings.finding import Case, of_kind
from analysis.gate import GateVerdict
from analysis.graph import Graph
from analysis.leakage import words
from analysis.leakage.verdicts import Audit, LeakageVerdict
from analysis.policy import Exposure
from analysis.proxies.facts import ProxyFacts
from analysis.recall import RecallStatus
from analysis.recall.facts import RecallFacts
from analysis.status import Reason, Trust, gap

_TRUST = {GateVerdict.BLOCKED: Trust.NO, GateVerdict.CLEAR: Trust.YES}


def of_audit(audit: Audit, case: Case | None) -> Reason:
    said, trust = words.headline(audit), _TRUST.get(audit.standing.gate, Trust.UNKNOWN)
    if audit.standing is LeakageVerdict.INSUFFICIENT_METADATA:
        said += f". {audit.checks[0].reason.removesuffix('.')}"
    if trust is Trust.NO:
        name = audit.model.name
        said = f"{name} leaks its target: it{said.removeprefix(name)}"
    return Reason.of(trust, said, audit.model, case if audit.standing.is_suspect else None)


def of_exposure(exposure: Exposure, case: Case | None) -> Reason:
    trust = Trust.NO if exposure.route.is_proven else Trust.UNKNOWN
    return Reason.of(
        trust, f"{exposure.summary}: {exposure.level} under {exposure.pack}", exposure.model, case
    )


def outside_packs(catalog: Catalog, model: str) -> Reason:
    ref = catalog.ref(model)
    if may_serve(catalog, model):
        return gap(f"No policy pack applies to {ref.name}", ref)
    return gap(f"Policy packs are not applied to {ref.name}, which is not serving", ref)


def without_exposure(graph: Graph, model: str) -> Reason:
    """Words a model that no restricted attribute was found to reach."""
    ref = graph.catalog.ref(model)
    if model in graph.cut_off:
        return gap(f"No table is recorded upstream of {ref.name}", ref)
    return Reason(Trust.YES, f"No restricted attribute is known to reach {ref.name}", ref)


def proxies(cases: Sequence[Case], models: Collection[str]) -> Iterator[Reason]:
    """Yields the latest proxy finding on each model. Resolving one does not retrain the version."""
    latest = {case.finding.subject: case for case in of_kind(cases, ProxyFacts)}
    for case in (case for model, case in latest.items() if model in models):
        name = case.facts.model.name
        said = f"{name} has a proxy{case.finding.title.removeprefix(name)}"
        yield Reason.of(Trust.NO, said, case.facts.model, case)


def recalls(
    catalog: Catalog, models: Collection[str], cases: Sequence[Case], held: Mapping[str, Collection[int]]
) -> Iterator[Reason]:
    """Says of each model whether it is recalled. `held` has the recalls that hold each."""
    found: dict[str, list[Reason]] = defaultdict(list)
    holding: dict[int, list[str]] = defaultdict(list)
    for urn, numbers in held.items():
        for number in numbers:
            holding[number].append(urn)
    for case in filter(stands, of_kind(cases, RecallFacts)):
        for model, trust, said in _of_recall(catalog, case, holding[case.id]):
            found[model.urn].append(Reason.of(trust, f"{model.name} {said}", model, case))
    for model in map(catalog.ref, models):
        yield from found[model.urn] or [Reason(Trust.YES, f"{model.name} is not recalled", model)]


def _of_recall(
    catalog: Catalog, case: Case[RecallFacts], held: Sequence[str]
) -> Iterator[tuple[Ref, Trust, str]]:
    scope, over = case.facts.reckoning, f"over the data of {case.facts.subject.name} ({case.facts.dates})"
    for model in map(catalog.ref, held):
        yield model, Trust.NO, f"is recalled, {over}"
    if case.state in UNDECIDED:
        for model in scope.models_with_fate(RecallStatus.AFFECTED, RecallStatus.UNKNOWN):
            yield model, Trust.UNKNOWN, f"is not recalled yet, but a recall {over} waits for approval"
    elif case.state is State.APPROVED and held and not case.decisions[-1].with_unknown:
        for model in scope.models_with_fate(RecallStatus.UNKNOWN):
            if model.urn not in held:
                yield model, Trust.UNKNOWN, f"is not recalled, but the recall {over} could not clear it"

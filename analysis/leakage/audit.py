"""Audits a model for target leakage, from the checks on its tables and the rebuild of its features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Ref
from analysis.catalog.models import known_inputs, training_tables
from analysis.catalog.serving import serving
from analysis.findings.plans import fingerprint
from analysis.gate import GateVerdict, Reason, Rule
from analysis.graph import Graph
from analysis.graph.names import Names
from analysis.leakage import FeatureVerdict, Rebuild, Rebuilt
from analysis.leakage.declared import Declared, LeakageOptions
from analysis.leakage.training import ModelInputs, Render, TrainingTable
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageCheck, LeakageVerdict, missing, worst_first
from analysis.leakage.words import fix, plain

_UNDECLARED = "No table is declared as post-outcome. Tag one `post_outcome`, or list it in the settings."
_NOT_RETRAINED = "This version’s features were found to leak. Repairing the SQL does not retrain it."


class Auditor:
    """Audits models against one state of the catalog. Models that share a table share its proof."""

    def __init__(
        self, graph: Graph, options: LeakageOptions, render: Render, names: Names | None = None
    ) -> None:
        self._catalog = graph.catalog
        self.declared = Declared(graph, options, names)
        self._table = cache(partial(TrainingTable, graph, self.declared, render))

    @property
    def is_in_use(self) -> bool:
        return bool(self.declared.sources or self.declared.unmatched)

    def undeclared_since(self, earlier: "Auditor") -> list[str]:
        """Return the tables that still exist but are no longer declared post-outcome."""
        lost = earlier.declared.sources.keys() - self.declared.sources.keys()
        return sorted(urn for urn in lost if self._catalog.members(urn))

    def audit(self, model: str, rebuild: Rebuild | None = None, leaked: Audit | None = None) -> Audit:
        """Audit a model. `leaked` is the earlier audit that first confirmed a leak in it, if any."""
        catalog = self._catalog
        tables = {self._table(urn): self._inputs(model, urn) for urn in training_tables(catalog, model)}
        checks = [check for table, inputs in tables.items() for check in table.checks(inputs)]
        if not self.is_in_use:
            checks = [missing(_UNDECLARED)]
        checks += [] if tables else [missing(f"No table is recorded upstream of {catalog.name(model)}.")]
        checks += [missing(f"`{name}`, in the settings, is no table.") for name in self.declared.unmatched]
        checks += self._labels_as_features(model)
        rebuild = rebuild or Rebuild(())
        checks = self._with_rebuild(checks, tables, rebuild)
        if leaked and not any(check.standing.is_suspect for check in checks):
            doubt = replace(leaked.checks[0], standing=LeakageVerdict.NEEDS_REVIEW, place=None)
            checks.append(replace(doubt, route=CheckMethod.EARLIER_AUDIT, reason=_NOT_RETRAINED))
        return Audit(
            *(catalog.ref(model), worst_first(checks), serving(catalog, model).serving),
            basis=fingerprint([repr(table.definitions) for table in tables]),
            remarks=rebuild.remarks,
            files=rebuild.files,
        )

    def reads_all_carriers(self, model: str) -> bool:
        """Tell whether the audit compares SQL with every table that post-outcome rows reach."""
        return any(self._table(urn).naming_other_carriers for urn in training_tables(self._catalog, model))

    def _labels_as_features(self, model: str) -> Iterator[LeakageCheck]:
        """Flag each label that the model lists as a feature. A run's logged inputs may include it."""
        catalog = self._catalog
        features = (node for node in catalog.upstreams(model) if urns.entity_type(node) == AssetType.FEATURE)
        for table, column in (stop for feature in features for stop in known_inputs(catalog, feature)):
            if self.is_in_use and column.casefold() in self.declared.labels(table):
                reason = f"`{column}` is declared as a label, yet the model lists it as a feature."
                yield LeakageCheck(
                    LeakageVerdict.NEEDS_REVIEW, CheckMethod.LINEAGE, reason, catalog.ref(table), (column,)
                )

    def _inputs(self, model: str, table: str) -> ModelInputs:
        named = [stop.column for stop in known_inputs(self._catalog, model) if stop.urn == table]
        located = [found[1].name for name in named if (found := self._catalog.locate(table, name))]
        features = {name for name in located if name.casefold() not in self.declared.labels(table)}
        return ModelInputs(tuple(sorted(features)), bool(named) and len(located) == len(named))

    def _with_rebuild(
        self, checks: list[LeakageCheck], tables: Mapping[TrainingTable, ModelInputs], rebuild: Rebuild
    ) -> list[LeakageCheck]:
        read = {name.casefold() for inputs in tables.values() for name in inputs.features}
        is_complete = bool(tables) and all(inputs.is_complete for inputs in tables.values())
        measured = [each for each in rebuild.features if not is_complete or each.name.casefold() in read]
        names = [feature.name for feature in measured]
        hosts = {name: t.ref for name in names for t in tables if self._catalog.locate(t.ref.urn, name)}
        return _settled(checks, measured, hosts)


def reasons(before: Auditor, after: Auditor, models: list[str], existing: set[str]) -> Iterator[Reason]:
    """Tell `check` what leakage an edit brings in, or leaves undecided in SQL that it touches."""
    for urn in after.undeclared_since(before):
        summary = f"`{urns.qualified_name(urn)}` is no longer post-outcome, so its readers go unproved"
        yield Reason(GateVerdict.COULD_NOT_TELL, Rule.MAY_LEAK, urn, summary)
    for model in models if after.is_in_use else ():
        audit, was = after.audit(model), before.audit(model) if model in existing else None
        known = {check.identity for check in was.checks} if was else set()
        is_edited = was is None or was.basis != audit.basis
        for check in audit.checks:
            verdict = check.standing.gate
            is_doubted_anew = is_edited and check.standing is LeakageVerdict.NEEDS_REVIEW
            if verdict is not GateVerdict.CLEAR and (check.identity not in known or is_doubted_anew):
                rule = Rule.LEAKS if verdict is GateVerdict.BLOCKED else Rule.MAY_LEAK
                summary = f"{audit.model.name}: {plain(check)} {fix(check)}".rstrip(". ")
                yield Reason(verdict, rule, model, summary)


def _settled(
    checks: Sequence[LeakageCheck], measured: Sequence[Rebuilt], hosts: Mapping[str, Ref]
) -> list[LeakageCheck]:
    """Settle undecided checks with the rebuild's results, which never overrule an SQL proof."""
    settled = list(checks)
    for rebuilt in measured:
        name, host = rebuilt.name.casefold(), hosts.get(rebuilt.name)
        suspicions = [c for c in settled if c.standing.is_suspect and name in map(str.casefold, c.features)]
        if proved := next((each for each in suspicions if each.standing is LeakageVerdict.CONFIRMED), None):
            settled[settled.index(proved)] = replace(proved, rebuilt=(*proved.rebuilt, rebuilt))
            continue
        standing = LeakageVerdict(rebuilt.verdict)
        if rebuilt.verdict is FeatureVerdict.INSUFFICIENT_METADATA:
            continue
        if not suspicions and (not standing.is_suspect or _is_proved_safe(checks, host)):
            continue
        if suspicions and standing is LeakageVerdict.NEEDS_REVIEW:
            standing = LeakageVerdict.HIGH_CONFIDENCE  # Post-outcome rows reach it, and do change its values.
        for check in suspicions:
            settled.remove(check)
            if rest := tuple(feature for feature in check.features if feature.casefold() != name):
                settled.append(replace(check, features=rest))
        source, path = (suspicions[0].source, suspicions[0].path) if suspicions else ("", ())
        check = LeakageCheck(standing, CheckMethod.REBUILD, rebuilt.reason, host, (rebuilt.name,))
        settled.append(replace(check, source=source, path=path, rebuilt=(rebuilt,)))
    return settled


def _is_proved_safe(checks: Sequence[LeakageCheck], table: Ref | None) -> bool:
    """Tell whether the SQL proof clears every feature of the table that no check names."""
    on_table = [check for check in checks if table and check.table == table]
    return bool(on_table) and all(
        check.route is CheckMethod.SQL_PROOF and (check.features or not check.standing.is_suspect)
        for check in on_table
    )

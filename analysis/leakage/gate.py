"""What `check` makes of leakage: only what an edit brings in, or leaves undecided in SQL that it touches."""

from collections.abc import Iterator

from analysis.catalog import urns
from analysis.gate.reasons import GateVerdict, Reason, Rule
from analysis.leakage.audit import Auditor
from analysis.leakage.verdicts import LeakageVerdict
from analysis.leakage.words import fix, plain


def reasons(before: Auditor, after: Auditor, models: list[str], existing: set[str]) -> Iterator[Reason]:
    for urn in after.undeclared_since(before):
        summary = f"`{urns.qualified_name(urn)}` is no longer post-outcome, so its readers go unproved"
        yield Reason(GateVerdict.COULD_NOT_TELL, Rule.MAY_LEAK, urn, summary)
    for model in models if after.is_in_use else ():
        audit, was = after.audit(model), before.audit(model) if model in existing else None
        known = {check.identity for check in was.checks} if was else set()
        is_edited = was is None or was.basis != audit.basis
        for check in audit.checks:
            verdict = check.standing.gate
            is_new = check.identity not in known
            if verdict is not GateVerdict.CLEAR and (
                is_new or (is_edited and check.standing is LeakageVerdict.NEEDS_REVIEW)
            ):
                summary = f"{audit.model.name}: {plain(check)} {fix(check)}".rstrip(". ")
                yield Reason(
                    verdict, Rule.LEAKS if verdict is GateVerdict.BLOCKED else Rule.MAY_LEAK, model, summary
                )

"""What a gate makes of restricted attributes."""

from collections.abc import Iterator, Sequence

from analysis.gate import GateVerdict, Reason, Rule
from analysis.graph import Graph
from analysis.policy import Exposure, ExposureRoute, Level
from analysis.policy.exposure import ExposureReport, find_exposures
from analysis.policy.scope import Policy


def verdict_on(exposure: Exposure) -> GateVerdict:
    if exposure.level is not Level.PROHIBITED or exposure.route is ExposureRoute.UNREAD:
        return GateVerdict.CLEAR
    return GateVerdict.COULD_NOT_TELL if exposure.route.is_doubt else GateVerdict.BLOCKED


def overall(exposures: Sequence[Exposure]) -> GateVerdict:
    return max(map(verdict_on, exposures), default=GateVerdict.CLEAR)


def on_report(found: ExposureReport) -> GateVerdict:
    """Judges all that reaches the models. It is a doubt if a blind spot may hide what is prohibited."""
    return max(
        overall(found.exposures), GateVerdict.COULD_NOT_TELL if found.is_in_doubt else GateVerdict.CLEAR
    )


def in_words(found: ExposureReport) -> str:
    """Return the worst tier that reaches a model, as in "examine" or "prohibited (blocked)"."""
    verdict = on_report(found)
    if found.tier is None or verdict is GateVerdict.CLEAR:
        return found.tier or verdict.words
    return f"{found.tier} ({verdict.words})"


def new_exposures(before: Graph, after: Graph, policy: Policy) -> ExposureReport:
    """Return the exposures that an edit adds or worsens, leaving out those that were there."""
    found, earlier = find_exposures(after, policy), find_exposures(before, policy).exposures
    known = {exposure.key: exposure for exposure in reversed(earlier)}
    kept = {exposure.key for exposure in found.exposures}
    # A column that goes while another with the same attribute comes has only been renamed.
    renamed = [exposure for exposure in earlier if exposure.key not in kept]
    fresh = []
    for exposure in found.exposures:
        was = known.get(exposure.key) or next(
            (old for old in renamed if (old.model, old.topic) == (exposure.model, exposure.topic)), None
        )
        if was in renamed:
            renamed.remove(was)
        if was is None or exposure.level.rank < was.level.rank or exposure.route.rank < was.route.rank:
            fresh.append(exposure)
    return ExposureReport(tuple(fresh), found.models, found.blind_spots)


def reasons(fresh: Sequence[Exposure]) -> Iterator[Reason]:
    for exposure in fresh:
        verdict, summary = verdict_on(exposure), f"{exposure.summary}: {exposure.standing}"
        if exposure.route is ExposureRoute.UNREAD and exposure.level is Level.PROHIBITED:
            # No model can be known to read a column before it exists.
            verdict, summary = GateVerdict.COULD_NOT_TELL, f"{summary}. Its next version may read it"
        rule = Rule.PROHIBITED_ATTRIBUTE if exposure.level is Level.PROHIBITED else Rule.RESTRICTED_ATTRIBUTE
        rule = Rule.ATTRIBUTE_SELECTS_ROWS if exposure.selects_rows else rule
        yield Reason(verdict, rule, exposure.model.urn, summary)

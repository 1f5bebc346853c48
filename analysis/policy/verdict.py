"""What a gate makes of restricted attributes."""

from collections.abc import Iterator, Sequence

from analysis.gate.reasons import Reason, Rule, Verdict
from analysis.graph import Graph
from analysis.policy import Exposure, Level, Route
from analysis.policy.exposure import Survey, survey
from analysis.policy.scope import Policy


def verdict_on(exposure: Exposure) -> Verdict:
    if exposure.level is not Level.PROHIBITED or exposure.route is Route.UNREAD:
        return Verdict.CLEAR
    return Verdict.COULD_NOT_TELL if exposure.route is Route.JOINED else Verdict.BLOCKED


def overall(exposures: Sequence[Exposure]) -> Verdict:
    return max(map(verdict_on, exposures), default=Verdict.CLEAR)


def in_words(found: Survey) -> str:
    """Return the worst tier that reaches a model, as in "examine" or "prohibited (blocked)"."""
    verdict, tier = overall(found.exposures), found.tier or "clear"
    return tier if verdict is Verdict.CLEAR else f"{tier} ({verdict.words})"


def brought_in(before: Graph, after: Graph, policy: Policy) -> Survey:
    """Return the exposures that an edit adds or worsens, leaving out those that were there."""
    found, earlier = survey(after, policy), survey(before, policy).exposures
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
    return Survey(tuple(fresh), found.models, found.blind_spots)


def reasons(fresh: Sequence[Exposure]) -> Iterator[Reason]:
    for exposure in fresh:
        verdict, summary = verdict_on(exposure), f"{exposure.summary}: {exposure.standing}"
        if exposure.route is Route.UNREAD and exposure.level is Level.PROHIBITED:
            # No model can be known to read a column before it exists.
            verdict, summary = Verdict.COULD_NOT_TELL, f"{summary}. Its next version may read it"
        rule = Rule.PROHIBITED_ATTRIBUTE if exposure.level is Level.PROHIBITED else Rule.RESTRICTED_ATTRIBUTE
        yield Reason(verdict, rule, exposure.model.urn, summary)

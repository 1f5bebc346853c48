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
    """The worst tier that reaches a model, as in "examine" or "prohibited (blocked)"."""
    verdict, tier = overall(found.exposures), found.tier or "clear"
    return tier if verdict is Verdict.CLEAR else f"{tier} ({verdict.words})"


def brought_in(before: Graph, after: Graph, policy: Policy) -> Survey:
    """What an edit adds. What was there already is no reason to stop it."""
    found, earlier = survey(after, policy), survey(before, policy).exposures
    known, kept = {own.key: own for own in reversed(earlier)}, {own.key for own in found.exposures}
    # A column that goes while another with the same attribute comes has only been renamed.
    renamed = [own for own in earlier if own.key not in kept]
    fresh = []
    for own in found.exposures:
        was = known.get(own.key) or next(
            (old for old in renamed if (old.model, old.topic) == (own.model, own.topic)), None
        )
        if was in renamed:
            renamed.remove(was)
        if was is None or own.level.rank < was.level.rank or own.route.rank < was.route.rank:
            fresh.append(own)
    return Survey(tuple(fresh), found.models, found.blind_spots)


def reasons(fresh: Sequence[Exposure]) -> Iterator[Reason]:
    for own in fresh:
        verdict, summary = verdict_on(own), f"{own.summary}: {own.standing}"
        if own.route is Route.UNREAD and own.level is Level.PROHIBITED:
            # No model can be known to read a column before it exists.
            verdict, summary = Verdict.COULD_NOT_TELL, f"{summary}. Its next version may read it"
        rule = Rule.PROHIBITED_ATTRIBUTE if own.level is Level.PROHIBITED else Rule.RESTRICTED_ATTRIBUTE
        yield Reason(verdict, rule, own.model.urn, summary)

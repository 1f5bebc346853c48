"""Finds the features behind a proxy by leaving them out."""

from collections.abc import Collection, Sequence

from analysis.proxies import Cause
from analysis.proxies.compare import LEAST_RISE, interval
from analysis.proxies.learner import GroupClassifier

MOST_TRIED = 8
LEAST_DROP = LEAST_RISE / 2


def find_causes(
    learner: GroupClassifier, features: Collection[str], suspects: Sequence[str]
) -> tuple[Cause, ...]:
    """Leave out each suspect in turn, and return what that did, the largest drop first."""
    everything = set(features)
    tried = suspects if len(suspects) <= MOST_TRIED else learner.most_used(features, suspects)[:MOST_TRIED]

    def matters(more: set[str], fewer: set[str]) -> bool:
        drop = learner.measure(more) - learner.measure(fewer)
        return interval(drop.auc, drop.spread, len(tried)).shows_rise(LEAST_DROP)

    causes = {
        name: Cause(name, learner.measure(everything - {name}).auc, matters(everything, everything - {name}))
        for name in tried
    }
    # Two features that carry the same thing cover for each other. So the rest go together, and each is put
    # back alone.
    rest = [name for name in suspects if name not in causes or not causes[name].confirmed]
    without = everything - set(rest)
    if len(rest) > 1 and matters(everything, without):
        for name in tried:
            if name in rest and matters(without | {name}, without):
                others = tuple(other for other in rest if other != name)
                causes[name] = Cause(name, learner.measure(without).auc, True, others)
    return tuple(sorted(causes.values(), key=lambda c: (not c.confirmed, c.auc_without, c.feature)))

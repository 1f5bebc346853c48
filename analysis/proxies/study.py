"""Measures one version of a model, and compares it with the versions recorded before."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from analysis.frames import Frame, UnusableColumn, name_key
from analysis.proxies import Measurement, Proxy, Recording, Study, compare
from analysis.proxies.groups import plan
from analysis.proxies.learner import LEAST_DROP, MOST_TRIED, GroupClassifier, find_causes, prepare


@dataclass(frozen=True)
class _Baseline:
    version: str
    measurement: Measurement
    features: frozenset[str] | None  # None if they cannot be refitted on today's rows.
    gained: tuple[str, ...]


def study(
    frame: Frame,
    *,
    version: str,
    protected: Sequence[str],
    features: Sequence[str],
    earlier: Sequence[Recording] = (),
    reference: Mapping[str, str] = MappingProxyType({}),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Study:
    """Measure a version on the features that the data has, against `earlier` (oldest first)."""
    planned = plan(frame, protected, features, reference, earlier)
    among, remarks = len(planned.pairs), list(planned.remarks)
    measurements, proxies = [], []
    progress(0, 2 * among)
    for number, pair in enumerate(planned.pairs):
        attribute = frame.require(pair.group.attribute)
        predictors = [name for name in planned.features if name != attribute]
        recorded = compare.baselines(pair.group, earlier)
        pasts = [_baseline(frame, *past, predictors, attribute) for past in recorded]
        needed = set(planned.features).union(*(past.features or () for past in pasts))
        learner = GroupClassifier(prepare(frame, needed), pair.members, pair.others)
        measured = learner.measure(predictors)
        now = Measurement(pair.group, learner.rows, measured.auc, measured.spread)
        progress(2 * number + 1, 2 * among)
        proxy = None
        if not pasts and (proxy := compare.strong(now, among)):
            proxy = replace(proxy, causes=find_causes(learner, predictors, predictors))
        for past in pasts:
            if proxy := _rise(learner, predictors, past, now, among):
                proxy = _explained(proxy, learner, predictors, past, remarks)
                break
        measurements.append(replace(now, reported=proxy is not None))
        proxies += [proxy] if proxy else []
        progress(2 * number + 2, 2 * among)
    # The caller's spelling is the catalog's, in which a cause is looked up.
    given = {frame.find(name): name for name in features}
    proxies = [_respelled(proxy, given) for proxy in proxies]
    names = tuple(given[name] for name in planned.features)
    recording = Recording(version, names, tuple(measurements), planned.too_small)
    return Study(recording, compare.worst_first(proxies), tuple(dict.fromkeys(remarks)))


def _baseline(
    frame: Frame, past: Recording, measurement: Measurement, predictors: Sequence[str], attribute: str
) -> _Baseline:
    found = [frame.find(name) for name in past.features]
    usable = [name for name in found if name and not isinstance(frame.columns[name], UnusableColumn)]
    keys = set(map(name_key, past.features))
    gained = tuple(name for name in predictors if name_key(name) not in keys)
    features = frozenset(usable) - {attribute} if len(usable) == len(found) else None
    return _Baseline(past.version, measurement, features, gained)


def _rise(
    learner: GroupClassifier, predictors: Sequence[str], past: _Baseline, now: Measurement, among: int
) -> Proxy | None:
    if not compare.beats_chance(now.auc):
        return None
    recorded = compare.risen(past.measurement, past.version, now, among)
    # A new feature that only takes over from an emptied one wins the paired test, though nothing has risen.
    if past.features is None or now.auc - past.measurement.auc < LEAST_DROP:
        return recorded
    before = learner.measure(past.features)
    gain = learner.measure(predictors) - before
    change = compare.interval(gain.auc, gain.spread, among)
    refitted = replace(now, auc=before.auc, spread=before.spread)
    # Where the old features have risen too, the paired figure is only part of the rise.
    old_rose = recorded and compare.recorded_change(past.measurement, refitted, among).shows_rise()
    if old_rose or not change.shows_rise():
        return recorded
    return Proxy(now.group, now.auc, past.version, before.auc, change.low, change.high, paired=True)


def _explained(
    proxy: Proxy, learner: GroupClassifier, predictors: Sequence[str], past: _Baseline, remarks: list[str]
) -> Proxy:
    """Adds the causes, and to `remarks` whatever they leave unexplained."""
    subject = f"{proxy.group.attribute} = {proxy.group.name}"
    causes = find_causes(learner, predictors, past.gained)
    if len(past.gained) > MOST_TRIED:
        remarks.append(f"Of {len(past.gained)} new features, the {MOST_TRIED} most used were tried singly.")
    if past.features is None:
        remarks.append(
            f"The data lacks features of version {past.version}, so its recorded AUC stands in for a refit."
        )
    kept = [name for name in predictors if name not in past.gained]
    old = learner.measure(kept)
    refitted = replace(past.measurement, auc=old.auc, spread=old.spread)
    confirmed = any(cause.confirmed for cause in causes)
    old_rose = not proxy.paired and compare.recorded_change(past.measurement, refitted, 1).shows_rise()
    if old_rose or not past.gained:
        remarks.append(
            f"The features that version {past.version} already had give away more of {subject} than they "
            "did then: a definition or the population has changed. The rows of that time are not kept, "
            "so none of those features can be confirmed as the cause."
        )
        if not confirmed:
            # What carries the group today is a lead, but it may have done so all along.
            leads = [cause for cause in find_causes(learner, predictors, kept) if cause.confirmed]
            causes = (*(replace(cause, confirmed=False) for cause in leads), *causes)
    elif not confirmed:
        remarks.append(f"No single new feature accounts for the rise in {subject}.")
    return replace(proxy, causes=causes)


def _respelled(proxy: Proxy, given: Mapping[str | None, str]) -> Proxy:
    causes = tuple(
        replace(c, feature=given[c.feature], left_out_with=tuple(given[name] for name in c.left_out_with))
        for c in proxy.causes
    )
    return replace(proxy, causes=causes)

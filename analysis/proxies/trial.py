"""Tries features before a model gains them: the same rows, with and without."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import MappingProxyType

from analysis.errors import HeadwaterError
from analysis.frames import Frame
from analysis.proxies import Cause, Measurement, ProtectedGroup
from analysis.proxies.compare import Interval, beats_chance, interval, strong
from analysis.proxies.groups import LEAST_ROWS, GroupPair, plan, split
from analysis.proxies.learner import GroupClassifier, find_causes, prepare


@dataclass(frozen=True, slots=True)
class Result:
    group: ProtectedGroup
    rows: int
    auc_before: float | None  # None if nothing was added.
    auc_after: float
    change: Interval | None
    moved: bool
    strong: bool
    causes: tuple[Cause, ...]


@dataclass(frozen=True, slots=True)
class Task:
    """What the same features do for the prediction that they are meant for."""

    label: str
    accuracy_before: float | None
    accuracy_after: float
    auc_before: float | None
    auc_after: float


@dataclass(frozen=True, slots=True)
class Trial:
    results: tuple[Result, ...]
    too_small: tuple[ProtectedGroup, ...]
    task: Task | None
    remarks: tuple[str, ...]


def trial(
    frame: Frame,
    *,
    protected: Sequence[str],
    features: Sequence[str],
    added: Sequence[str] = (),
    reference: Mapping[str, str] = MappingProxyType({}),
    label: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Trial:
    new = list(dict.fromkeys(map(frame.require, added)))
    planned = plan(frame, protected, [*features, *added], reference)
    outcome = None if label is None else _outcome(frame, label, planned.features)
    inputs = prepare(frame, planned.features)
    among, total = len(planned.pairs), len(planned.pairs) + bool(outcome)
    results = []
    for number, pair in enumerate(planned.pairs):
        progress(number, total)
        predictors = [name for name in planned.features if name != frame.require(pair.group.attribute)]
        learner = GroupClassifier(inputs, pair.members, pair.others)
        results.append(_result(learner, pair.group, predictors, new, among))
    task = None
    if outcome:
        progress(among, total)
        learner = GroupClassifier(inputs, outcome.members, outcome.others, keep_shares=True)
        old = [name for name in planned.features if name not in new]
        task = Task(
            outcome.group.attribute,
            learner.accuracy(old) if new else None,
            learner.accuracy(planned.features),
            learner.measure(old).auc if new else None,
            learner.measure(planned.features).auc,
        )
    progress(total, total)
    return Trial(tuple(results), planned.too_small, task, planned.remarks)


def _result(
    learner: GroupClassifier, group: ProtectedGroup, predictors: Sequence[str], new: Sequence[str], among: int
) -> Result:
    after = learner.measure(predictors)
    is_strong = strong(Measurement(group, learner.rows, after.auc, after.spread), among) is not None
    if not new:
        causes = find_causes(learner, predictors, predictors) if is_strong else ()
        return Result(group, learner.rows, None, after.auc, None, False, is_strong, causes)
    before = learner.measure([name for name in predictors if name not in new])
    gain = after - before
    change = interval(gain.auc, gain.spread, among)
    moved = change.shows_rise() and beats_chance(after.auc)
    causes = find_causes(learner, predictors, [name for name in new if name in predictors]) if moved else ()
    return Result(group, learner.rows, before.auc, after.auc, change, moved, is_strong, causes)


def _outcome(frame: Frame, label: str, features: Sequence[str]) -> GroupPair:
    if frame.require(label) in features:
        raise HeadwaterError(f"The label {label!r} is also a feature. Take it out of one of the two.")
    with suppress(HeadwaterError):
        groups = split(frame, label, None)
        if len(groups.pairs) == 1 and not groups.too_small:
            return groups.pairs[0]
    raise HeadwaterError(
        f"The label {label!r} must have two values, each in at least {LEAST_ROWS} rows. Name another."
    )

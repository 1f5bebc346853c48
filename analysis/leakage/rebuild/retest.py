"""Rebuilds each feature, retrains with it both ways, and ranks the features by the advantage lost."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from analysis.errors import HeadwaterError
from analysis.frames import name_key
from analysis.leakage import FeatureVerdict, Rebuild, Rebuilt
from analysis.leakage.rebuild.inputs import (
    CollapseThresholds,
    Decisions,
    FeatureHistory,
    Unreadable,
    Values,
    changes_later,
    comparable,
    differ,
    is_missing,
    pick,
    recorded_later,
    taken,
)
from analysis.leakage.rebuild.learner import LEAST_OF_EACH_OUTCOME, MOST_ROWS_A_SIDE, LogisticLearner
from analysis.proxies.auc import Floats
from analysis.wording import count, listed

MOST_BASE_INPUTS = 500

# A training set often holds the history's numbers in single precision.
_ROUNDING = 1e-6

# An AUC that an honest feature almost never reaches alone.
AS_GOOD_AS_THE_LABEL = 0.99

Judgement = tuple[FeatureVerdict, str]


def retest(
    decisions: Decisions,
    histories: Sequence[FeatureHistory | Unreadable],
    rule: CollapseThresholds,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Rebuild:
    features = []
    # Threads spin while they wait, which is slower on a machine that has other work.
    with threadpool_limits(1):
        trial = _Trial(decisions, rule)
        for done, history in enumerate(histories):
            progress(done, len(histories))
            features.append(trial.feature(history))
        control = [trial.control(*decisions.control)] if decisions.control else []
    progress(len(histories), len(histories))
    remarks = *trial.remarks(), *_assumptions(decisions, histories, features), *_weak_controls(control, rule)
    ranked = sorted(features + control, key=lambda found: -found.lost[0] if found.lost else 2)
    return Rebuild(tuple(ranked), remarks=remarks)


class _Trial:
    def __init__(self, decisions: Decisions, rule: CollapseThresholds) -> None:
        self._decisions, self._rule, self._learner = decisions, rule, LogisticLearner(decisions)
        self._pick = lru_cache(maxsize=1)(partial(pick, decisions))
        self._baselines: dict[tuple[str, ...], float] = {}
        self._base: dict[str, Floats] = {}
        for name, values in decisions.base.items() if self._learner.can_learn else ():
            self._base[name] = self._learner.encode(values)
            if sum(inputs.shape[1] for inputs in self._base.values()) > MOST_BASE_INPUTS:
                raise HeadwaterError(
                    f"The base features make more than the limit of {MOST_BASE_INPUTS} inputs, "
                    "counting one for each category. Name fewer."
                )

    def feature(self, history: FeatureHistory | Unreadable) -> Rebuilt:
        unknown = Rebuilt(history.name, FeatureVerdict.INSUFFICIENT_METADATA, "")
        if isinstance(history, Unreadable):
            return replace(unknown, reason=history.reason)
        if is_missing(history.values).all():
            return replace(unknown, reason="Its history holds no value for any entity that has a decision.")
        if history.trained_on and is_missing(history.trained_on).all():
            return replace(unknown, reason="The column of the values trained on is empty.")
        picks = self._pick(history.records)
        rebuilt = taken(history.values, picks.known)
        observed = history.trained_on or taken(history.values, picks.latest)
        changed = differ(observed, rebuilt, _ROUNDING if history.trained_on else 0)
        found = replace(
            self._measured(history.name, observed, rebuilt if changed.any() else observed),
            excluded_records=picks.excluded,
            changed_values=int(changed.sum()),
        )
        if history.trained_on:
            changed &= recorded_later(self._decisions, history, history.trained_on)
        verdict, reason = _judge(found, self._rule, from_the_future=int(changed.sum()))
        is_assumed = verdict is FeatureVerdict.CLEAR_FOR_RELEASE and not history.trained_on
        if is_assumed and (moved := int(changes_later(self._decisions, history, picks).sum())):
            verdict = FeatureVerdict.NEEDS_REVIEW
            reason = (
                f"After {count(moved, 'decision')} its value changed and then changed back. "
                "To show which was trained on, name that column in `trained_on`."
            )
        if unseen := int((picks.known < 0).sum()):
            reason += f" {count(unseen, 'decision')} had no record yet, which counts as a missing value."
        return replace(found, verdict=verdict, reason=reason)

    def control(self, name: str, values: Values) -> Rebuilt:
        if is_missing(values).all():
            return Rebuilt(name, FeatureVerdict.INSUFFICIENT_METADATA, "The control's column is empty.")
        learner, labels = self._learner, self._decisions.labels
        alone = learner.measure([learner.encode(values)]).auc if learner.can_learn else None
        zeros, ones = (np.unique(comparable(values)[labels == label]) for label in (0, 1))
        is_the_label = len(zeros) == len(ones) == 1 and zeros[0] != ones[0]
        verdict, reason = _judge_control(alone, is_the_label)
        return replace(self._measured(name, values, values), verdict=verdict, reason=reason)

    def remarks(self) -> Iterator[str]:
        learner, entities = self._learner, self._decisions.entities
        if not learner.can_learn:
            yield (
                f"No model was trained: that takes {LEAST_OF_EACH_OUTCOME} decisions with each outcome "
                "among the training rows, and as many among the test rows."
            )
            return
        sizes = f"Trained on {len(learner.train):,} decisions and tested on {len(learner.test):,}"
        sizes += ", as the file splits them" if self._decisions.split else ", with each entity on one side"
        is_sample = MOST_ROWS_A_SIDE in (len(learner.train), len(learner.test))
        yield sizes + (f" (a sample of at most {MOST_ROWS_A_SIDE:,} a side)." if is_sample else ".")
        if both := len(np.intersect1d(entities[learner.train], entities[learner.test])):
            yield f"The split puts {both:,} of the entities on both sides, which can flatter every AUC."
        if any(auc >= AS_GOOD_AS_THE_LABEL for auc in self._baselines.values()):
            yield "The base features alone give away the label, so no collapse can show. Audit them too."

    def _measured(self, name: str, observed: Values, rebuilt: Values) -> Rebuilt:
        learner = self._learner
        found = Rebuilt(name, FeatureVerdict.INSUFFICIENT_METADATA, "", decisions=len(self._decisions.times))
        if not learner.can_learn:
            return found
        # Left in the base, the feature would hide its own advantage.
        others = tuple(other for other in self._base if name_key(other) != name_key(name))
        base = [self._base[other] for other in others]
        if others not in self._baselines:
            self._baselines[others] = learner.measure(base).auc
        before = learner.measure([*base, learner.encode(observed)])
        after = before if rebuilt is observed else learner.measure([*base, learner.encode(rebuilt)])
        lost, margin = before.auc - after.auc, learner.margin(before - after)
        return replace(
            found,
            baseline_auc=round(self._baselines[others], 6),
            observed_auc=round(before.auc, 6),
            rebuilt_auc=round(after.auc, 6),
            lost=(round(lost, 6), round(max(lost - margin, -1), 6), round(min(lost + margin, 1), 6)),
        )


def _assumptions(
    decisions: Decisions, histories: Sequence[FeatureHistory | Unreadable], features: Sequence[Rebuilt]
) -> Iterator[str]:
    assumed = [
        history.name
        for history, found in zip(histories, features, strict=True)
        if isinstance(history, FeatureHistory) and not history.trained_on and found.changed_values
    ]
    if assumed:
        several = np.bincount(decisions.entities).max() > 1
        yield (
            f"The observed value of {listed(assumed)} is taken to be each entity's latest"
            f"{', for all of its decisions' if several else ''}, as a join with no time bound gives it. "
            "To test the values really trained on, name their column in `trained_on`."
        )
    for found in features:
        is_clear = found.verdict is FeatureVerdict.CLEAR_FOR_RELEASE
        if is_clear and (found.baseline_auc or 0) < AS_GOOD_AS_THE_LABEL <= (found.rebuilt_auc or 0):
            yield f"{found.name} is clear by its times, yet all but gives away the label. Check those times."


def _weak_controls(controls: Sequence[Rebuilt], rule: CollapseThresholds) -> Iterator[str]:
    for found in controls:
        if found.observed_auc is not None and found.baseline_auc is not None:
            advantage = found.observed_auc - found.baseline_auc
            if advantage < rule.least_control_advantage:
                yield (
                    f"The control {found.name} adds {advantage:.3f} to the AUC, under the "
                    f"{rule.least_control_advantage:g} expected of it. Check the label and the split."
                )


def _judge(found: Rebuilt, rule: CollapseThresholds, from_the_future: int) -> Judgement:
    """Judge a rebuilt feature. `from_the_future` counts the changes that later records explain."""
    if not found.changed_values:
        if not found.excluded_records:
            return FeatureVerdict.CLEAR_FOR_RELEASE, "It has no record from after a decision."
        later = count(found.excluded_records, "record")
        return FeatureVerdict.CLEAR_FOR_RELEASE, f"Leaving out {later} from after a decision changes nothing."
    changes = f"Rebuilding changes {found.changed_values:,} of {count(found.decisions, 'value')}"
    if 2 * from_the_future < found.changed_values:
        return FeatureVerdict.NEEDS_REVIEW, (
            f"{changes}, but later records account for only {from_the_future:,} of them. The history may be "
            "overwritten in place, or the values trained on may be older, rounded or computed another way."
        )
    if found.lost is None or found.observed_auc is None or found.baseline_auc is None:
        return FeatureVerdict.INSUFFICIENT_METADATA, f"{changes}, but there are too few decisions to retrain."
    advantage, (lost, low, _) = round(found.observed_auc - found.baseline_auc, 6), found.lost
    if advantage < rule.least_advantage or advantage <= 0:
        why = f"its advantage of {advantage:.3f} is too small to show a collapse"
        return FeatureVerdict.NEEDS_REVIEW, f"{changes}, but {why}."
    retained = round(1 - lost / advantage, 6)
    kept = f"{max(retained, 0):.1%} of its advantage remains"
    if retained > rule.most_retained:
        return FeatureVerdict.NEEDS_REVIEW, f"{changes}, but {kept}."
    if low <= 0:
        return FeatureVerdict.NEEDS_REVIEW, f"{changes} and {kept}, but that loss could be chance."
    return FeatureVerdict.CONFIRMED, f"{changes}, and only {kept}."


def _judge_control(auc_alone: float | None, is_the_label: bool) -> Judgement:
    """Judge the control feature. It has no history to rebuild, so it is never a confirmed leak."""
    if is_the_label:
        return FeatureVerdict.NEEDS_REVIEW, "The control is the label, or a copy of it."
    if auc_alone is not None and auc_alone >= AS_GOOD_AS_THE_LABEL:
        return FeatureVerdict.NEEDS_REVIEW, (
            f"The control alone has an AUC of {auc_alone:.3f}, as the label in disguise would, "
            "and it has no history to show when it was known."
        )
    return FeatureVerdict.CLEAR_FOR_RELEASE, (
        "The control: the scenario says that it is known at the decision, and it has no history to rebuild."
    )

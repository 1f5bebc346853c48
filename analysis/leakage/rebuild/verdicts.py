"""From what was counted and measured to a verdict, and its reason in a sentence or two."""

from analysis.leakage import FeatureVerdict, Rebuilt
from analysis.leakage.rebuild.inputs import CollapseThresholds
from analysis.wording import count

# An AUC that an honest feature almost never reaches alone.
AS_GOOD_AS_THE_LABEL = 0.99

Judgement = tuple[FeatureVerdict, str]


def judge(found: Rebuilt, rule: CollapseThresholds, from_the_future: int) -> Judgement:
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


def judge_control(auc_alone: float | None, is_the_label: bool) -> Judgement:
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

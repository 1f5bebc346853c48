"""A plan's writes in words."""

from collections import Counter
from collections.abc import Sequence

from analysis.catalog import urns
from analysis.evidence.risk_pattern import pattern_counts
from analysis.findings.plans import (
    AddTag,
    LinkCard,
    PublishDocument,
    RaiseIncident,
    RemoveBanner,
    RemoveTag,
    ResolveIncident,
    RestoreStatus,
    SetBanner,
    SetProperties,
    SetStatus,
    Step,
    TakeBack,
)
from analysis.findings.undo import is_alike
from analysis.wording import count, listed
from blocks import kit
from blocks.kit import Json

_NOUNS = {
    RaiseIncident: "incident",
    ResolveIncident: "resolved incident",
    AddTag: "tag",
    LinkCard: "link",
    PublishDocument: "document",
}


def will_write(verb: str, plan: Sequence[Step]) -> Json:
    if not plan:
        return kit.line(kit.bold(f"{verb} writes nothing to DataHub"), ": it has no asset there to write to.")
    return kit.line(kit.bold(f"{verb} writes to DataHub: "), *kit.worded(f"{in_words(plan)}."))


def tally(steps: Sequence[Step]) -> str:
    """Counts many findings' writes, as in "3 incidents, 5 tags and 3 links". Definitions are left out."""
    nouns = Counter(
        step.what.removeprefix("the ") if isinstance(step, SetProperties) else _NOUNS.get(type(step))
        for step in steps
    )
    words = listed([count(number, noun) for noun, number in nouns.items() if noun], len(nouns))
    figures = list(
        dict.fromkeys(filter(None, (pattern_counts(s) for s in steps if isinstance(s, SetProperties))))
    )
    return f"{words}. The risk patterns say: {listed(figures)}" if figures else words


def property_values(plan: Sequence[Step]) -> list[Json]:
    """Shows each structured property that the plan sets, with its value."""
    return [
        kit.rich(
            kit.line(kit.bold(f"{step.what.capitalize()}, on {step.asset.name}")),
            kit.listing("\n".join(_value(name, value) for name, value in step.values if value is not None)),
        )
        for step in plan
        if isinstance(step, SetProperties)
    ]


def is_overwritten(step: Step, plan: Sequence[Step]) -> bool:
    """Whether it only clears the way for corrected values, which are all that a reader need be told of."""
    return isinstance(step, TakeBack) and any(is_alike(other, step.step) for other in plan)


def in_words(plan: Sequence[Step]) -> str:
    words = []
    for kind, one, several in (
        (RaiseIncident, "an incident on", "incidents on"),
        (ResolveIncident, "the closing of the incident on", "the closing of the incidents on"),
    ):
        if hosts := [step.asset.name for step in plan if isinstance(step, kind)]:
            words.append(f"{several if len(hosts) > 1 else one} {listed(hosts)}")
    for kind_of, what, noun in (
        (SetStatus, "OUT_OF_SERVICE on", "deployment"),
        (RestoreStatus, "the earlier status on", "deployment"),
        (SetBanner, "a banner on", "model"),
        (RemoveBanner, "the removal of the banner from", "model"),
        (RemoveTag, "the removal of the tag from", "model"),
    ):
        if number := sum(isinstance(step, kind_of) for step in plan):
            words.append(f"{what} {count(number, noun)}")
    words += _tag(plan, "on")
    words += [_properties(step) for step in plan if isinstance(step, SetProperties)]
    words += [step.what for step in plan if isinstance(step, PublishDocument)]
    words += ["a link to this card"] * any(isinstance(step, LinkCard) for step in plan)
    words += _taken_back([s.step for s in plan if isinstance(s, TakeBack) and not is_overwritten(s, plan)])
    return listed(words, len(words))


def _value(name: str, value: str | float) -> str:
    return f"{name.rpartition('.')[2]}: {value if isinstance(value, str) else format(value, '.10g')}"


def _properties(step: SetProperties) -> str:
    counts = pattern_counts(step)
    return f"{step.what} on {step.asset.name}" + (f" ({counts})" if counts else "")


def _taken_back(steps: Sequence[Step]) -> list[str]:
    removed = [
        *_tag(steps, "from"),
        *(f"{step.what} from {step.asset.name}" for step in steps if isinstance(step, SetProperties)),
        *["the link to this card"] * any(isinstance(step, LinkCard) for step in steps),
    ]
    words = [f"the removal of {what}" for what in dict.fromkeys(removed)]
    words += [f"the unpublishing of {step.what}" for step in steps if isinstance(step, PublishDocument)]
    if hosts := [step.asset.name for step in steps if isinstance(step, ResolveIncident)]:
        words.append(f"the reopening of the incident{'s' * (len(hosts) > 1)} on {listed(hosts)}")
    return words


def _tag(plan: Sequence[Step], preposition: str) -> list[str]:
    if not (tags := [step for step in plan if isinstance(step, AddTag)]):
        return []
    places = [f"`{urns.column_name(tag.field_path)}`" if tag.field_path else tag.asset.name for tag in tags]
    return [f"the tag {urns.qualified_name(tags[0].tag)} {preposition} {listed(list(dict.fromkeys(places)))}"]

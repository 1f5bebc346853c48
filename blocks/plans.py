"""A plan's writes in words."""

from collections.abc import Sequence

from analysis.catalog import urns
from analysis.findings.plans import (
    AddTag,
    LinkCard,
    PublishDocument,
    RaiseIncident,
    RemoveBanner,
    RemoveTag,
    ResolveIncident,
    RestoreStatus,
    RetractProperties,
    SetBanner,
    SetProperties,
    SetStatus,
    Step,
    TakeBack,
)
from analysis.wording import count, listed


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
    words += [f"{step.what} on {step.asset.name}" for step in plan if isinstance(step, SetProperties)]
    words += [
        f"the removal of {step.what} from {step.asset.name}"
        for step in plan
        if isinstance(step, RetractProperties)
    ]
    words += [step.what for step in plan if isinstance(step, PublishDocument)]
    words += ["a link to this card"] * any(isinstance(step, LinkCard) for step in plan)
    words += _taken_back([step.step for step in plan if isinstance(step, TakeBack)])
    return listed(words, len(words))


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

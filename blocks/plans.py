"""A plan's writes in words."""

from collections.abc import Sequence

from analysis import urns
from analysis.plans import (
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
    if tags := [step for step in plan if isinstance(step, AddTag)]:
        places = [
            f"`{urns.column_name(tag.field_path)}`" if tag.field_path else tag.asset.name for tag in tags
        ]
        words.append(f"the tag {urns.qualified_name(tags[0].tag)} on {listed(list(dict.fromkeys(places)))}")
    words += [f"{step.what} on {step.asset.name}" for step in plan if isinstance(step, SetProperties)]
    words += [
        f"the removal of {step.what} from {step.asset.name}"
        for step in plan
        if isinstance(step, RetractProperties)
    ]
    words += [step.what for step in plan if isinstance(step, PublishDocument)]
    words += ["a link to this card"] * any(isinstance(step, LinkCard) for step in plan)
    return listed(words, len(words))

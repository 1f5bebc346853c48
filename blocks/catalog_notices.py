"""Notices about the catalog as a whole: it has shrunk, it is taken as it is, or its mirror was repaired."""

from collections.abc import Sequence

from analysis.catalog.losses import Shrinkage
from analysis.catalog.outage import LossTracker, required_wait
from analysis.wording import count, listed, span
from blocks import kit
from blocks.actions import Action
from blocks.kit import Json, Part


def shortfall(shrinkage: Shrinkage) -> str:
    """Words the loss, as `610 of 612 assets are missing`. Groups inside a named one are left out."""
    groups = [short.group for short in shrinkage.shortfalls]
    widest = [
        str(short)
        for number, short in enumerate(shrinkage.shortfalls)
        if not any(wider.type in ("", short.group.type) and not wider.platform for wider in groups[:number])
    ]
    return f"{listed(widest)} are {'marked as deleted' if shrinkage.is_explicit else 'missing or incomplete'}"


def shrunk(shrinkage: Shrinkage, outage: LossTracker) -> Json:
    heading = "DataHub’s catalog is empty" if shrinkage.is_empty else "DataHub’s catalog has shrunk"
    kept = "Headwater takes this for an outage. It keeps its mirror and answers from that, " + (
        "and reports no change until most are back."
        if outage.stops_reports
        else "and goes on reporting changes to the other assets. Audits wait."
    )
    if wait := required_wait(shrinkage):
        otherwise = f"If they stay away for {span(wait)}, they are reported as deleted, on one card."
    else:
        otherwise = (
            "An empty catalog is taken as deleted only if an approver says so. "
            "If part of it returns, the rest is reported as deleted once it has stayed away for some hours."
        )
    blocks = [
        kit.paragraph(kit.emoji("warning"), kit.bold(f" {heading}"), f": {shortfall(shrinkage)}."),
        kit.paragraph(kept),
        kit.footnote(otherwise),
        kit.buttons(kit.button("They were deleted on purpose", Action.ACCEPT_CATALOG, outage.id)),
    ]
    return kit.message(f"{heading}: {shortfall(shrinkage)}. Headwater keeps its mirror.", lambda _: blocks)


def recovered() -> Json:
    return kit.notice(
        kit.emoji("large_green_circle"),
        kit.bold(" DataHub’s catalog is back"),
        ", and what changed meanwhile is reported now.",
    )


def will_accept() -> Json:
    return kit.notice("The next sweep takes the catalog as it is, and reports what is still missing.")


def outage_is_over() -> Json:
    return kit.notice("That notice is out of date: the outage is over, or a later notice has replaced it.")


def accepted(shrinkage: Shrinkage, outage: LossTracker) -> Json:
    why: list[Part] = (
        [f"That has not changed for {span(wait)}."] if (wait := required_wait(shrinkage)) else []
    )
    if outage.accepted_by:
        why = [kit.user(outage.accepted_by), " said that this was on purpose."]
    heading = "Headwater now takes DataHub’s catalog as it is"
    opening = kit.emoji("mag"), kit.bold(f" {heading}"), f": {shortfall(shrinkage)}. "
    line = kit.line(*opening, *why, " Whatever the loss breaks shares one card.")
    return kit.message(f"{heading}: {shortfall(shrinkage)}.", lambda _: [kit.rich(line)])


def returned(number: int) -> Json:
    return kit.notice(
        kit.emoji("large_green_circle"),
        kit.bold(" Assets that were reported as deleted are back in DataHub"),
        f": {number:,} so far. Their open findings of deletion are withdrawn, "
        "and only what differs from before is reported.",
    )


def repaired() -> Json:
    return kit.notice(
        kit.emoji("large_green_circle"),
        kit.bold(" Headwater’s mirror of DataHub was damaged, and is repaired."),
        " Nothing was lost, and no change was missed. Check the database’s storage if this happens again.",
    )


def rebuilt(names: Sequence[str], total: int) -> Json:
    """Says that `total` entities, the first with these `names`, were read again and not compared."""
    if total:
        entities = count(total, "asset")
        unseen = f"Changes since the last sweep could not be seen for {entities}: {listed(names, 5, total)}."
    else:
        unseen = "Nothing that DataHub now lists was in the damaged part."
    return kit.notice(
        kit.emoji("warning"),
        kit.bold(" Headwater’s mirror of DataHub was damaged, and is rebuilt."),
        f" {unseen}",
        " A deletion in that part would have gone unseen too. All other changes are reported as usual.",
    )

"""The answer to "why": what moved, and the suspects."""

from analysis.incidents.why import Why, describe
from analysis.wording import count
from blocks import impact, kit, origin
from blocks.kit import Json, Part
from blocks.links import Links

_MAX_ITEMS = 5


def answer(why: Why, links: Links, provenance: str) -> Json:
    verdict = count(len(why.suspects), "suspect") if why.suspects else "no suspect upstream"

    def draw(max_items: int) -> list[Json]:
        moved = impact.with_rest(
            [kit.line(*kit.worded(text)) for text in why.moved[: max_items + 1]], len(why.moved)
        )
        blocks = [kit.rich(kit.line(links.to(why.subject), kit.bold(f": {verdict}")), kit.bullets(moved))]
        for number, suspect in enumerate(why.suspects[:max_items], 1):
            seen: list[Part] = [", seen ", kit.moment(suspect.seen_at)] if suspect.seen_at else []
            facts = [kit.line(*kit.worded(describe(suspect)), *seen)]
            if suspect.origin:
                facts += [kit.line(kit.code(suspect.origin.file))] * bool(suspect.origin.commit) + [
                    origin.line(suspect.origin)
                ]
            heading = kit.line(kit.bold(f"Suspect {number}: "), *kit.worded(suspect.change.summary))
            blocks.append(kit.rich(heading, kit.bullets(facts)))
        left = (
            f"{len(why.suspects) - max_items:,} weaker suspects not shown. "
            if len(why.suspects) > max_items
            else ""
        )
        caution = "Suspects are ranked by lineage, timing and precedent. None is proven. " * bool(
            why.suspects
        )
        return [
            *blocks,
            *impact.blind(why.unknowns, len(why.unknowns), max_items),
            kit.footnote(left + caution + provenance),
        ]

    first = f" First: {why.suspects[0].change.summary}." if why.suspects else ""
    return kit.message(f"{why.subject.name}: {verdict}.{first}", draw, _MAX_ITEMS)

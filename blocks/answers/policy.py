"""The answer to what a table or column reaches under a policy pack."""

from collections.abc import Sequence

from analysis.catalog.assets import Ref
from analysis.gate import GateVerdict
from analysis.policy.exposure import ExposureReport
from analysis.policy.verdict import in_words, overall
from analysis.wording import listed
from blocks import impact, kit
from blocks.cards.policy import CAUTION, particulars
from blocks.kit import Json, Part
from blocks.links import Links


def answer(
    asset: Ref, column: str | None, packs: Sequence[str], found: ExposureReport, links: Links, provenance: str
) -> Json:
    is_blocked = overall(found.exposures) is GateVerdict.BLOCKED
    dot = "red_circle" if is_blocked else "warning" if found.reaching else "large_green_circle"
    said = f": {in_words(found)} under {listed(packs)}"
    quiet = (
        []
        if found.exposures
        else [kit.rich(kit.line("It takes no restricted attribute to a serving model."))]
    )

    def draw(max_items: int) -> list[Json]:
        told = [
            kit.rich(kit.line(*kit.worded(path.summary, bold=True)), kit.bullets(particulars(path, links)))
            for path in found.exposures[:max_items]
        ]
        left = f"{len(found.exposures) - max_items:,} more not shown. " * (len(found.exposures) > max_items)
        return [
            kit.rich(kit.line(kit.emoji(dot), " ", *links.to_column(asset, column), kit.bold(said))),
            *(*quiet, *told, *impact.blind(found.blind_spots, len(found.blind_spots), max_items)),
            kit.footnote(f"{left}{CAUTION} {provenance}"),
        ]

    return kit.message(f"{asset.name}{f'.{column}' if column else ''}{said}.", draw, 5)


def which_pack(typed: str, known: Sequence[str]) -> Json:
    problem: list[Part] = ["There is no pack ", kit.code(typed), ". "] if typed else []
    return kit.notice(*problem, "Name one of ", *kit.joined([[kit.code(name)] for name in known[:20]]), ".")

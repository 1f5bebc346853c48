"""Restricted attributes as `reach` and `check` print them."""

from collections.abc import Sequence
from dataclasses import asdict

from analysis.policy import Exposure
from analysis.policy.exposure import ExposureReport
from analysis.policy.verdict import in_words, on_report, verdict_on
from analysis.wording import listed
from headwater.cli.commands.output import pick


def exposure_json(exposure: Exposure) -> dict[str, object]:
    rule = exposure.restriction
    return {
        "model": exposure.model.urn,
        "table": exposure.table.urn,
        "column": exposure.column or None,
        "attribute": exposure.attribute,
        "tier": exposure.level,
        "pack": exposure.pack,
        "route": exposure.route,
        "proven": exposure.route.is_proven,
        "how": exposure.how or None,
        "tier_as_input": rule.level,
        "verdict": verdict_on(exposure).name.lower(),
        **pick(exposure, "marked", "marked_by", "path", "names", "summary"),
        "citation": asdict(rule.citation),
        "duties": [asdict(duty) for duty in (() if exposure.selects_rows else rule.duties)],
        "other_packs": dict(exposure.others),
    }


def survey_json(packs: Sequence[str], found: ExposureReport) -> dict[str, object]:
    return {
        "packs": packs,
        "verdict": on_report(found).name.lower(),
        "tier": found.tier,
        "exposures": [exposure_json(exposure) for exposure in found.exposures],
        "blind_spots": found.blind_spots,
    }


def survey_lines(packs: Sequence[str], found: ExposureReport) -> list[str]:
    lines = [f"\nUnder {listed(packs, len(packs))}: {in_words(found)}. This is no legal advice."]
    for exposure in found.exposures:
        lines += [
            f"  {exposure.summary}: {exposure.standing}",
            f"    {exposure.evidence}",
            f"    {' -> '.join(exposure.path)}",
            f"    Duty: {exposure.duty}",
        ]
    if not found.exposures:
        takes = "is not known to take a" if found.is_in_doubt else "takes no"
        lines.append(f"  It {takes} restricted attribute to a serving model.")
    return [*lines, *(f"  Blind spot: {spot}" for spot in found.blind_spots)]

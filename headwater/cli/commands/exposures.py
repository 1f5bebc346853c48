"""Restricted attributes as `reach` and `check` print them."""

from collections.abc import Sequence
from dataclasses import asdict

from analysis.policy import Exposure, ExposureRoute
from analysis.policy.exposure import ExposureReport
from analysis.policy.verdict import in_words, overall, verdict_on
from analysis.wording import listed


def exposure_json(own: Exposure) -> dict[str, object]:
    rule = own.restriction
    return {
        "model": own.model.urn,
        "table": own.table.urn,
        "column": own.column or None,
        "attribute": own.attribute,
        "tier": own.level,
        "pack": own.pack,
        "route": own.route,
        "proven": own.route is ExposureRoute.READ,
        "verdict": verdict_on(own).name.lower(),
        **{name: getattr(own, name) for name in ("marked", "marked_by", "path", "names", "summary")},
        "citation": asdict(rule.citation),
        "duties": [asdict(duty) for duty in rule.duties],
        "other_packs": dict(own.others),
    }


def survey_json(packs: Sequence[str], found: ExposureReport) -> dict[str, object]:
    return {
        "packs": packs,
        "verdict": overall(found.exposures).name.lower(),
        "tier": found.tier,
        "exposures": [exposure_json(own) for own in found.exposures],
        "blind_spots": found.blind_spots,
    }


def survey_lines(packs: Sequence[str], found: ExposureReport) -> list[str]:
    lines = [f"\nUnder {listed(packs, len(packs))}: {in_words(found)}. This is no legal advice."]
    for own in found.exposures:
        lines += [
            f"  {own.summary}: {own.standing}",
            f"    {own.evidence}",
            f"    {' -> '.join(own.path)}",
            f"    Duty: {own.restriction.duties[0].text}",
        ]
    lines += [] if found.exposures else ["  It takes no restricted attribute to a serving model."]
    return [*lines, *(f"  Blind spot: {spot}" for spot in found.blind_spots)]

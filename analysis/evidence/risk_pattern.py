"""A team's precedent as `ValidatedRiskPattern` fields, for DataHub's structured properties."""

from datetime import timedelta

from analysis.catalog import urns
from analysis.catalog.assets import AssetType, Ref
from analysis.evidence import Evidence, Tier
from analysis.findings.plans import DefineProperty, SetProperties, Step

PREFIX = "urn:li:structuredProperty:headwater.riskPattern."
HOLDERS = (AssetType.DATASET, AssetType.JOB, AssetType.MODEL)

_FIELDS = {
    "patternType": ("string", "The kind of change."),
    "scopeKey": ("string", "What was counted: an asset's URN, same_author, shared_source or org_wide."),
    "timesObserved": ("number", "Deploys whose outcome is known."),
    "timesPrecededIncident": ("number", "Those that a confirmed incident followed."),
    "avgDetectionLagDays": ("number", "Typical days from the change to the incident."),
    "evidenceTier": ("string", "ORG_VALIDATED or ACTOR_VALIDATED."),
    "evidenceSourceNote": ("string", "Where the counts come from."),
    "lastValidatedAt": ("number", "When a person approved this, in epoch milliseconds."),
    "sourceAgent": ("string", "The tool that wrote this."),
}
# The catalog is read by everyone, so an author is never named in it.
_SCOPES = {
    Tier.SAME_AUTHOR: "same_author",
    Tier.SHARED_SOURCE: "shared_source",
    Tier.ORGANISATION: "org_wide",
}


def pattern_writes(
    asset: Ref, evidence: Evidence, confirmed_after: timedelta | None = None
) -> tuple[Step, ...]:
    """Plan the writes of a risk pattern. With `confirmed_after`, the change itself counts as a cause.

    Empty where there is no history to record: an assumed rate is not data.
    """
    tier, harmful, samples, lag = evidence.tier, evidence.harmful, evidence.samples, evidence.lag
    if confirmed_after is not None and not evidence.is_cause:
        tier = Tier.ORGANISATION if tier is Tier.BASELINE else tier
        harmful, samples = harmful + 1, samples + 1
        lag = max(confirmed_after, timedelta()) if lag is None else lag
    if not samples or urns.entity_type(asset.urn) not in HOLDERS:
        return ()
    values: dict[str, str | float | None] = {
        "patternType": evidence.pattern,
        "scopeKey": _SCOPES.get(tier, asset.urn),
        "timesObserved": float(samples),
        "timesPrecededIncident": float(harmful),
        "avgDetectionLagDays": None if lag is None else round(lag / timedelta(days=1), 1),
        "evidenceTier": "ACTOR_VALIDATED" if tier is Tier.SAME_AUTHOR else "ORG_VALIDATED",
        "evidenceSourceNote": f"Incidents that people confirmed in Slack. Tier: {tier}.",
        "sourceAgent": "headwater",
    }
    definitions = (
        DefineProperty(PREFIX + name, kind, text, tuple(map(str, HOLDERS)))
        for name, (kind, text) in _FIELDS.items()
    )
    named = tuple((PREFIX + name, value) for name, value in values.items())
    return *definitions, SetProperties(asset, named, PREFIX + "lastValidatedAt")


def pattern_counts(step: SetProperties) -> str:
    """Says what a risk pattern records. Empty for other properties."""
    values = dict(step.values)
    harmful, samples = values.get(PREFIX + "timesPrecededIncident"), values.get(PREFIX + "timesObserved")
    return f"{harmful:,.0f} of {samples:,.0f} similar changes led to an incident" if samples else ""

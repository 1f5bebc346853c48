"""Checks DataHub: that it answers, its version, and what the token may read and write."""

from collections.abc import Callable, Iterator, Sequence

from analysis.catalog.assets import DESCRIPTIVE
from analysis.errors import HeadwaterError
from analysis.wording import listed
from connectors.datahub import grants, policy
from connectors.datahub.aspects import ASPECTS
from connectors.datahub.client import DataHub, DataHubError, ForbiddenError, UnavailableError
from connectors.datahub.policy import WRITTEN_TYPES
from connectors.datahub.release import DOCUMENTS_SINCE, EVENTS_SINCE, MINIMUM, dotted
from headwater.configuration import Configuration
from headwater.doctor.checks import CannotTell, Caveat, Check, after, attempt

_SEE_POLICY = "docs/reference/datahub.md has the policy."


def examine(configuration: Configuration, datahub: Callable[[], DataHub]) -> Iterator[Check]:
    """Runs the checks. `datahub` builds the client, which can fail, and so belongs inside a check."""
    yield (access := attempt("DataHub access", lambda: _access(datahub(), configuration)))
    yield after(access, "DataHub privileges", lambda: _reads(datahub(), bool(configuration.settings.metrics)))
    yield after(access, "DataHub write privileges", lambda: _write_privileges(datahub()))
    yield after(access, "DataHub version", lambda: _version(datahub()))
    if configuration.settings.datahub.events:
        yield after(access, "DataHub events", lambda: _events(datahub()))


def may_read(datahub: DataHub, entity_type: str) -> bool:
    try:
        next(datahub.scroll(entity_type, ASPECTS[entity_type]), None)
    except ForbiddenError:
        return False
    return True


def _access(datahub: DataHub, configuration: Configuration) -> str:
    datahub.check()
    return f"The token reads {configuration.datahub_url}."


def _reads(datahub: DataHub, has_metrics: bool) -> str:
    refused = [kind for kind in ASPECTS if not may_read(datahub, kind)]
    refusal = f"The token may not read {', '.join(refused)}. Grant {policy.VIEW} in a DataHub policy."
    if set(refused).difference(DESCRIPTIVE):
        raise HeadwaterError(refusal)
    if datahub.is_empty():
        # A team that watches only metrics may have nothing in DataHub.
        raise (Caveat if has_metrics else HeadwaterError)(
            "The token sees no table, model or deployment, so no lineage is watched. "
            "Check DataHub's address, that ingestion has run, and what the token may view."
        )
    if refused:
        raise Caveat(refusal)
    return f"It reads all {len(ASPECTS)} entity types of a sweep."


def _write_privileges(datahub: DataHub) -> str:
    try:
        user = grants.token_user(datahub)
    except UnavailableError:
        raise
    except DataHubError:
        raise CannotTell(
            f"DataHub does not say at /api/graphql whose token it is. Check by hand; {_SEE_POLICY}"
        ) from None
    if user == grants.SYSTEM_USER:
        return "It acts as DataHub's system user, which may write everything."
    has_documents = not datahub.release().is_before(DOCUMENTS_SINCE)
    kinds = [kind for kind in WRITTEN_TYPES if has_documents or kind != "document"]
    answers = {kind: grants.may_write(datahub, user, kind) for kind in kinds}
    lacking, untold = ([kind for kind in kinds if answers[kind] is answer] for answer in (False, None))
    if len(untold) == len(kinds):
        raise CannotTell(f"DataHub does not say what {user} may write. Check by hand; {_SEE_POLICY}")
    if not any(answers.values()):
        raise Caveat(
            f"The token of {user} is read-only. That is enough for --local-slack and --dry-run, but no "
            f"approval could be written. Before a real run, grant {_needs(kinds)}; {_SEE_POLICY}"
        )
    unsure = f"DataHub does not say whether it has {_needs(untold)}. " if untold else ""
    if lacking:
        raise HeadwaterError(f"{user} lacks {_needs(lacking)}. {unsure}Grant it; {_SEE_POLICY}")
    if untold:
        raise Caveat(f"{user} may write {len(kinds) - len(untold)} types. {unsure}Check that; {_SEE_POLICY}")
    return f"{user} may write all {len(kinds)} entity types that approvals touch."


def _needs(kinds: Sequence[str]) -> str:
    """Words the privileges needed, as in `Edit Entity (EDIT_ENTITY) for incident and mlModel`."""
    by_privilege: dict[policy.Privilege, list[str]] = {}
    for kind in kinds:
        by_privilege.setdefault(WRITTEN_TYPES[kind].privilege, []).append(kind)
    return ", and ".join(
        f"{privilege} for {listed(names, len(names))}" for privilege, names in by_privilege.items()
    )


def _version(datahub: DataHub) -> str:
    release = datahub.release()
    if not release.name:
        raise Caveat("DataHub does not tell it at /config. If a proxy stands between, let that path pass.")
    if release.number is None:
        return f"{release.name}, with OpenAPI v3. That is no open-source release, so its number says no more."
    if release.is_before(DOCUMENTS_SINCE):
        raise Caveat(
            f"{release.name} works (the minimum is {dotted(MINIMUM)}), but has no documents, so the report "
            f"of an approval cannot be published. Upgrade to {dotted(DOCUMENTS_SINCE)} or later."
        )
    return f"{release.name}, with OpenAPI v3."


def _events(datahub: DataHub) -> str:
    try:
        datahub.poll_events(None, 1)
    except DataHubError as error:
        if datahub.release().is_before(EVENTS_SINCE):
            fix = f"Upgrade DataHub to {dotted(EVENTS_SINCE)} or later"
        elif isinstance(error, ForbiddenError):
            fix = f"Grant the token {policy.EVENTS}"
        else:
            fix = "Run a DataHub that has the events API, with EVENTS_API_ENABLED"
        raise Caveat(
            f"Not available, so changes wait for the next sweep. {fix}, or set datahub.events = false."
        ) from None
    return "The events API answers."

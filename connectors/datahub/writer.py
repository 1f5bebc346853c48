"""Carries out one approved step: read, merge with what people wrote, write conditionally, read back."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy

from analysis import urns
from analysis.assets import Ref
from analysis.plans import (
    AddTag,
    LinkCard,
    RaiseIncident,
    SetBanner,
    SetProperties,
    SetStatus,
    Step,
)
from connectors.datahub.client import ConflictError, DataHub, DataHubError, UnavailableError
from connectors.datahub.edits import Approval, Json, edit_for, mark_for
from connectors.datahub.schemas import validate_aspect

_ATTEMPTS = 5


def carry_out(
    datahub: DataHub, step: Step, approval: Approval, about_to_send: Callable[[Json | None, Json], None]
) -> Json:
    """Returns the aspect as read back. Safe to repeat: a step that has landed is not sent again."""
    edit = edit_for(step, approval)
    sent = False
    for _ in range(_ATTEMPTS):
        stored = datahub.get(edit.urn, edit.aspect)[edit.aspect]
        wanted = edit.merge(deepcopy(stored.value or {}))
        if wanted == (stored.value or {}):
            return wanted
        if sent:
            raise DataHubError(
                f"DataHub accepted {edit.aspect} but does not return it; it may not support it."
            )
        validate_aspect(edit.urn, edit.aspect, wanted)
        about_to_send(stored.value, wanted)
        try:
            datahub.put(edit.urn, edit.aspect, wanted, stored.version)
            sent = True
        except ConflictError:
            continue
    raise UnavailableError(f"Someone else keeps changing {edit.aspect} in DataHub.")


def require_targets(datahub: DataHub, steps: Iterable[Step]) -> None:
    """Raises if an asset or column that the steps name has gone."""
    named = (
        step
        for step in steps
        if isinstance(step, RaiseIncident | AddTag | LinkCard | SetProperties | SetBanner | SetStatus)
    )
    for asset, path in {
        (step.asset, step.field_path if isinstance(step, AddTag) else None) for step in named
    }:
        _require_target(datahub, asset, path)


def erased(datahub: DataHub, steps: Sequence[AddTag | SetBanner | SetStatus]) -> list[Step]:
    """Those that DataHub no longer holds, read by URN. An entity that has been deleted is not among them."""
    alike: dict[tuple[str, str], list[AddTag | SetBanner | SetStatus]] = {}
    for step in steps:
        alike.setdefault((urns.entity_type(step.asset.urn), mark_for(step).aspect), []).append(step)
    lost: list[Step] = []
    for (kind, aspect), own in alike.items():
        held = dict(
            datahub.get_many(kind, [step.asset.urn for step in own], [aspect, f"{kind}Key", "status"])
        )
        for step in own:
            if (aspects := held.get(step.asset.urn)) and not (aspects.get("status") or {}).get("removed"):
                stored = dict(aspects.get(aspect) or {})
                lost += [] if mark_for(step).merge(deepcopy(stored)) == stored else [step]
    return lost


def _require_target(datahub: DataHub, asset: Ref, field_path: str | None) -> None:
    """DataHub checks neither: a write would create the asset anew, or tag a column that is not there."""
    key = f"{urns.entity_type(asset.urn)}Key"
    found = datahub.get(asset.urn, key, "status", *(["schemaMetadata"] if field_path else []))
    if found[key].value is None or (found["status"].value or {}).get("removed"):
        raise DataHubError(f"{asset.name} has been deleted from DataHub.")
    if field_path:
        fields = (found["schemaMetadata"].value or {}).get("fields", [])
        if all(field["fieldPath"] != field_path for field in fields):
            raise DataHubError(f"{asset.name} no longer has the column {urns.column_name(field_path)}.")

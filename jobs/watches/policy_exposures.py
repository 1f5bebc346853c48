"""Finds the paths from restricted attributes anew only for the models that a change can have touched."""

import zlib

import msgspec

from analysis.catalog.models import family
from analysis.catalog.serving import models_that_may_serve, serving
from analysis.policy import Exposure
from analysis.policy.exposure import ExposureReport, exposures_of, find_exposures, worst_first
from analysis.policy.marks import declared_columns
from analysis.policy.scope import Policy
from jobs.watch import Round, Update
from jobs.watches.model_memory import ModelMemory


def current_exposures(current: Round, policy: Policy) -> tuple[ExposureReport, list[Update]]:
    """Returns the paths that reach models, and the update that remembers them.

    The report has blind spots only under new settings, which is when they are told.
    """
    names, catalog = current.snapshot.names, current.snapshot.catalog
    scopes = {m: [use.covers(catalog, m) for use in policy.uses] for m in models_that_may_serve(catalog)}
    facts = {
        model: (scope, family(catalog, model), serving(catalog, model).serving)
        for model, scope in sorted(scopes.items())
        if any(scope)
    }
    basis = (repr(policy), list(declared_columns(names, policy.declared)))
    memory = ModelMemory(current, "policy", facts, basis)
    stale = {model for model in facts if not memory.recalls(model, facts[model])}
    for model in stale:
        memory.note(model, facts[model])
    if current.has_new_settings:
        report = find_exposures(names.graph, policy)
        return report, memory.updates(_packed(report.reaching))
    before = _unpacked(memory.before.more)
    paths = [path for path in before if path.model.urn in facts and path.model.urn not in stale]
    if stale:
        paths += exposures_of(names, policy, sorted(stale), memory.upstream.above(stale))
        paths.sort(key=worst_first)
    packed = memory.before.more if paths == before else _packed(paths)
    return ExposureReport(tuple(paths), tuple(facts), ()), memory.updates(packed)


def _packed(paths: list[Exposure]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(paths), 1)


def _unpacked(packed: bytes) -> list[Exposure]:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=list[Exposure]) if packed else []

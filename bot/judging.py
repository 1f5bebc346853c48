"""Answers what a table or column reaches under a policy pack."""

from pathlib import Path

from analysis.errors import HeadwaterError
from analysis.graph import Graph
from analysis.graph.names import Target
from analysis.policy import Pack
from analysis.policy.exposure import survey
from analysis.policy.scope import Policy
from blocks import policy as answers
from blocks.kit import Json
from blocks.links import Links
from connectors.packs import load_pack, shipped


def judge(graph: Graph, target: Target, name: str, configured: Policy, links: Links, provenance: str) -> Json:
    """With no name, under the configured packs."""
    own = {Path(use.pack.id).stem.casefold(): use.pack for use in configured.uses}
    pack = own.get(Path(name).stem.casefold()) or _shipped(name)
    if pack is None and (name or not own):
        return answers.which_pack(name, sorted({*own, *shipped()}))
    policy = configured.only([pack] if pack else [])
    titles = list(dict.fromkeys(use.pack.name for use in policy.uses))
    found = survey(graph, policy, target)
    return answers.answer(graph.catalog.ref(target.urn), target.column, titles, found, links, provenance)


def _shipped(name: str) -> Pack | None:
    """A question never names a file."""
    try:
        return load_pack(name, Path()) if name.replace("-", "_").isidentifier() else None
    except HeadwaterError:
        return None

"""Reach on catalogs written by DataHub's real connectors."""

import json

import pytest

from analysis.catalog import Catalog
from analysis.graph import Graph
from analysis.reach import Via, reach
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities


def load(shared, files):
    return Graph(Catalog(to_assets(load_entities([shared / "data/catalogs" / name for name in files]))))


@pytest.mark.parametrize("number", range(12))
def test_reach_matches_the_expected_case(shared, number):
    case = json.loads((shared / "data/catalogs/expected_reach.json").read_text())["cases"][number]
    graph = load(shared, case["files"])
    answer = reach(graph, case["dataset"], [case["column"]] if case["column"] else [])
    found = {twin: item for item in answer.reached for twin in graph.catalog.twins(item.urn)}
    own = set(graph.catalog.twins(case["dataset"]))

    assert {urn for urn, item in found.items() if item.via is Via.COLUMN} == set(case["must_reach"]) - own
    assert {urn for urn, item in found.items() if item.via is Via.TABLE} == set(case["may_reach"])
    for urn, columns in case.get("reached_columns", {}).items():
        if urn not in own:
            assert sorted(column.lower() for column in found[urn].columns) == columns


def test_every_metadata_file_loads(shared):
    folder = shared / "data/catalogs"
    files = [path for path in folder.glob("*/*.json") if path.name != "measured_influence.json"]
    sizes = {path.name: len(load(shared, [path.relative_to(folder)]).nodes) for path in files}
    assert len(sizes) == 22
    assert {name for name, size in sizes.items() if not size} == {"01-definitions.json", "03-context.json"}

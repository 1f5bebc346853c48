import json

import pytest

from analysis.errors import HeadwaterError
from connectors.dbt import manifest
from connectors.dbt.manifest import read_manifest
from tests.connectors.dbt.manifests import document, path

WHOLE = json.dumps(document("prod_parsed"))


def test_tests_and_disabled_models_are_left_out():
    nodes = read_manifest(path("reworked_parsed")).nodes
    assert {node.resource_type for node in nodes.values()} == {
        "model",
        "seed",
        "snapshot",
        "source",
        "exposure",
    }
    assert [node.title for node in nodes.values() if node.name == "segments"] == ["segments_v1"]


def test_a_model_uses_the_macros_that_its_macros_call():
    read = read_manifest(path("prod_parsed"))
    assert read.macros_used(read.nodes["model.shop.stg_payments"]) == {
        "macro.shop.to_euros",
        "macro.shop.rounded",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_manifest_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "manifest.json").write_text(WHOLE, encoding=encoding)
    assert read_manifest(tmp_path / "manifest.json") == read_manifest(path("prod_parsed"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WHOLE[:5000], "not valid JSON, or cut short"),
        ("", "is empty"),
        ("7", "is not a dbt manifest"),
        ('{"name": "shop"}', "names no dbt_schema_version"),
        (WHOLE.replace("manifest/v12", "catalog/v1"), "dbt's catalog file, not its manifest"),
        (WHOLE.replace("manifest/v12", "run-results/v6"), "dbt's run-results file"),
        (WHOLE.replace("manifest/v12", "manifest/v4"), "schema v4.*dbt 1.3 or later"),
        (json.dumps({**json.loads(WHOLE), "nodes": None}), "has no nodes"),
        (json.dumps({**json.loads(WHOLE), "nodes": {"a": 1}}), "does not have a manifest's shape"),
        (WHOLE.replace('"alias": "orders"', '"alias": []'), "model.shop.orders > alias"),
        ("[" * 100_000, "nested too deeply"),
        (b"\xc3\x28{}", "not UTF-8"),
        (path("prod_parsed").read_bytes()[:900], "damaged gzip"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_one_error_that_names_the_file(tmp_path, content, message):
    (tmp_path / "given.json").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(HeadwaterError, match=f"given.json.*{message}"):
        read_manifest(tmp_path / "given.json")


def test_the_size_limit_holds_after_unpacking(monkeypatch):
    monkeypatch.setattr(manifest, "MAX_BYTES", 10_000)
    with pytest.raises(HeadwaterError, match="over the limit"):
        read_manifest(path("prod_parsed"))

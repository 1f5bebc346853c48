import json
import subprocess
import sys
from pathlib import Path

import pytest

from analysis.catalog.urns import dataset_urn, field_urn
from analysis.errors import HeadwaterError
from connectors.datahub import file_records, files
from connectors.datahub.aspects import to_assets
from connectors.datahub.files import load_entities, read_proposals

ORDERS = dataset_urn("snowflake", "shop.orders")
NOT_METADATA = ("expected_reach.json", "measured_influence.json")


def record(aspect, value=None, change="UPSERT"):
    return {"entityUrn": ORDERS, "changeType": change, "aspectName": aspect, "aspect": {"json": value}}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="catalog.json"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return save


def test_every_reference_catalog_loads_in_the_wire_form(shared):
    paths = [path for path in (shared / "data/catalogs").rglob("*.json") if path.name not in NOT_METADATA]
    assert len(paths) > 20
    for path in paths:
        entities = load_entities([path])
        assert entities
        assert '"com.linkedin.pegasus2avro.' not in json.dumps(entities)


@pytest.mark.parametrize("name", NOT_METADATA)
def test_other_json_is_called_not_a_metadata_file(shared, name):
    with pytest.raises(HeadwaterError, match=f"{name} is not a metadata file"):
        read_proposals(next((shared / "data/catalogs").rglob(name)))


def test_a_dropped_column_leaves_the_schema_but_its_patched_edge_stays(shared):
    jaffle = shared / "data/catalogs/jaffle"
    entities = load_entities([jaffle / "dbt_1_base.json", jaffle / "dbt_6_rewire_drop.json"])
    model, table = (dataset_urn(platform, "jaffle_shop.main.customers") for platform in ("dbt", "duckdb"))
    assert "last_name" not in [column["fieldPath"] for column in entities[model]["schemaMetadata"]["fields"]]
    edges = entities[table]["upstreamLineage"]["fineGrainedLineages"]
    assert [field_urn(model, "last_name")] in [edge["upstreams"] for edge in edges]


def test_a_snapshot_gives_one_proposal_for_each_aspect(saved):
    aspects = [
        {"com.linkedin.pegasus2avro.ml.metadata.TrainingData": {"trainingData": []}},
        {"com.linkedin.pegasus2avro.future.NewThing": {"size": 1, "colour": None}},
    ]
    snapshot = {
        "MLModelSnapshot": {"urn": "urn:li:mlModel:(urn:li:dataPlatform:a,b,PROD)", "aspects": aspects}
    }
    known, newer = read_proposals(saved([{"proposedSnapshot": snapshot, "systemMetadata": {"runId": "r"}}]))
    assert (known.urn, known.aspect) == (snapshot["MLModelSnapshot"]["urn"], "mlModelTrainingData")
    assert (newer.aspect, newer.value, newer.system_metadata) == ("newThing", {"size": 1}, {"runId": "r"})


def test_the_last_upsert_wins_and_a_create_does_not_overwrite(saved):
    first = saved([record("status", {"removed": False})], "first.json")
    as_text = {**record("status"), "aspect": {"value": '{"removed": true}'}}
    second = saved([as_text, record("status", {}, "CREATE")], "second.json")
    assert load_entities([first, second]) == {ORDERS: {"status": {"removed": True}}}


def test_a_delete_takes_an_aspect_or_through_the_key_the_entity(saved):
    filled = [record("status", {}), record("globalTags", {"tags": []})]
    assert load_entities([saved([*filled, record("globalTags", change="DELETE")])]) == {
        ORDERS: {"status": {}}
    }
    assert load_entities([saved([*filled, record("datasetKey", change="DELETE")])]) == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_saved_on_windows_load(saved, encoding):
    text = json.dumps([record("datasetProperties", {"name": "Café"})], ensure_ascii=False)
    assert read_proposals(saved(text.encode(encoding)))[0].value == {"name": "Café"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b" \n", "is empty"),
        (b'[\n{"entityUrn": "urn', "line 2, column 15: not valid JSON"),
        (b'["caf\xe9"]', "byte 5"),
        (b"[" * 100_000, "nested more than"),
        (b"[" + b"9" * 5000 + b"]", "number too long"),
        ([record("status", json.loads('{"a":' * 99 + "1" + "}" * 99))], "record 1: it is nested"),
        ([record("status", {}), 7], "record 2: it is not a JSON object"),
        ([{"name": "x"}], "not a metadata file"),
        ([{**record("status", {}), "entityUrn": "orders"}], "URN"),
        ([record("status", {}, "MERGE")], "changeType"),
        ([record(None, {})], "no aspectName"),
        ([record("status", [])], "not a JSON object"),
        ([{**record("status"), "aspect": {"value": "{"}}], "aspect.value of status"),
        ([{"proposedSnapshot": {"Snapshot": {"urn": ORDERS}}}], "no list of aspects"),
        ([record("globalTags", [{"op": "copy"}], "PATCH")], "patch to globalTags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_content_names_the_file_the_place_and_the_fix(saved, content, complaint):
    with pytest.raises(HeadwaterError, match=rf"catalog\.json.*{complaint}.*Export it again"):
        load_entities([saved(content)])


def test_a_missing_file_a_directory_and_a_huge_file_are_told_apart(tmp_path, saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    cases = {
        tmp_path / "none": "does not exist",
        tmp_path: "is a directory",
        saved([0] * 9): "over the limit",
    }
    for path, complaint in cases.items():
        with pytest.raises(HeadwaterError, match=complaint):
            read_proposals(path)


def test_proposals_load_without_importing_the_sdk(saved):
    code = (
        "import pathlib, sys; from connectors.datahub.files import load_entities;"
        "load_entities([pathlib.Path(sys.argv[1])]); assert 'datahub.metadata' not in sys.modules"
    )
    command = [sys.executable, "-c", code, saved([record("status", {})])]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_half_a_surrogate_pair_spoils_one_character(saved, encoding):
    schema = {"fields": [{"fieldPath": "cut\ud83d"}, {"fieldPath": "whole🙂"}]}
    as_text = {**record("schemaMetadata"), "aspect": {"value": json.dumps(schema)}}
    for proposal in (record("schemaMetadata", schema), as_text):
        [asset] = to_assets(load_entities([saved(json.dumps([proposal]).encode(encoding))]))
        assert [column.name for column in asset.columns] == ["cut\ufffd", "whole🙂"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("chunk", [3, 7, 64])
def test_records_are_streamed_as_json_reads_them_wherever_a_chunk_ends(saved, monkeypatch, encoding, chunk):
    text = ' [ {"a": "],\\"\\ud83d é🙂"} ,\r\n 12345.5e10,[[], Infinity],\t1000000000000000000000 ]\n'
    monkeypatch.setattr(file_records, "_CHUNK", chunk)
    monkeypatch.delattr(file_records, "_whole")
    assert [each for each, _ in file_records.records(saved(text.encode(encoding)), 999)] == json.loads(text)


@pytest.mark.parametrize("ending", ["", ",", ",]", "] x", "][]", " {}]"])
def test_a_file_that_goes_wrong_after_sound_records_is_refused(saved, ending):
    with pytest.raises(HeadwaterError, match=r"line 1, column .*not valid JSON"):
        load_entities([saved(f"[{json.dumps(record('status', {}))}{ending}".encode())])


def test_an_empty_array_and_a_lone_record_load(saved):
    assert load_entities([saved([])]) == {}
    assert load_entities([saved(record("status", {}))]) == {ORDERS: {"status": {}}}

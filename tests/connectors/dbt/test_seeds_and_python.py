import pytest

from analysis.gate import GateVerdict
from tests.connectors.dbt.projects import checked, kinds, project, summaries

CODES = "code,country\nDE,Germany\nFR,France\n"
READERS = {"copied": "select * from {{ ref('codes') }}", "named": "select country from {{ ref('copied') }}"}
SCORED = 'def model(dbt, session):\n    return dbt.ref("raw").project("id, amount * 2 as score")'
BOARD = {
    "unique_id": "exposure.shop.board",
    "resource_type": "exposure",
    "name": "board",
    "depends_on": {"nodes": ["model.shop.scored"]},
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("code,nation\nDE,Germany\nFR,France", ["codes: column `country` was renamed to `nation`"]),
        ("code\nDE\nFR", ["codes: column `country` was removed"]),
        ("code,country\nDE,Germany\nFR,Frankreich", ["codes: the seed file changed, in `country`"]),
        (CODES + "IT,Italy", ["codes: the seed file changed"]),
        ("code,country\nDE, Germany\nFR,France", ["codes: the seed file changed"]),
        ("\ufeffcode,country\r\nFR,France\r\nDE,Germany\r\n", []),
        ("code,size\nDE,1\nFR,2", ["codes: column `country` was removed", "codes: column `size` was added"]),
    ],
)
def test_a_seeds_edit_is_told_once_and_without_its_cells(tmp_path, text, expected):
    result = checked(
        tmp_path, project({}, codes_csv=CODES), project({}, codes_csv=text), codes="code country"
    )
    assert (summaries(result), result.blind_spots) == (expected, ())


@pytest.mark.parametrize("settings", [{}, None], ids=["old file", "catalog"])
def test_a_seeds_dropped_column_blocks_its_reader(tmp_path, settings):
    before, after = (
        project(settings, codes_csv=CODES, **READERS),
        project({}, codes_csv="code\nDE\nFR", **READERS),
    )
    result = checked(tmp_path, before, after, codes="code country")
    assert ("codes", "column_removed") in kinds(result)
    assert result.verdict is GateVerdict.BLOCKED


def test_a_seeds_rename_is_not_told_again_below_a_star(tmp_path):
    sides = (project({}, codes_csv=text, **READERS) for text in (CODES, CODES.replace("country", "nation")))
    assert kinds(checked(tmp_path, *sides)) == [("codes", "column_renamed")]


def python_edit(tmp_path, code):
    sides = (
        project({}, None, {"exposures": {BOARD["unique_id"]: BOARD}}, scored_py=c) for c in (SCORED, code)
    )
    return checked(tmp_path, *sides, scored="id score")


def test_a_python_models_edit_reaches_its_readers(tmp_path):
    result = python_edit(tmp_path, SCORED.replace("2", "3"))
    assert (result.verdict, summaries(result)) == (GateVerdict.CLEAR, ["scored: its Python code changed"])
    assert [hit.asset.name for group in result.changes[0].impact.groups for hit in group.hits] == ["board"]
    assert "Only a run shows which columns the Python model scored now has" in result.blind_spots


def test_pythons_comments_docstrings_and_layout_are_no_change(tmp_path):
    code = SCORED.replace('"', "'").replace(":\n", ':  # Why.\n    """Scores."""\n').replace("t('", "t(\n'")
    assert python_edit(tmp_path, code).changes == ()


@pytest.mark.parametrize("code", [SCORED.replace("score", "rank"), SCORED + '.drop(columns=["score"])'])
def test_python_that_may_lose_a_column_is_not_cleared(tmp_path, code):
    [reason] = python_edit(tmp_path, code).reasons
    assert (reason.verdict, reason.summary) == (
        GateVerdict.COULD_NOT_TELL,
        "scored: its Python code may no longer give `score`",
    )

"""No reader's error, expected or not, carries a cell."""

import logging
import traceback

import pytest

from analysis.errors import HeadwaterError
from connectors.privacy import WithheldError, withholding_cells
from connectors.tables import frames, series
from connectors.tables.frames import read_frame
from connectors.tables.series import SeriesLayout, read_series
from headwater.cli.commands import proxies

CELL = "Zelda Quux"
ROWS = "2024-01-02,Bo,2\n2024-01-03,Cy,3\n2024-01-04,Di,4\n"


def printed(error):
    return "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    ("text", "layout", "place"),
    [
        (f"day,who,n\n{ROWS}2024-01-05,Ed,{CELL}\n", {}, "line 5, column 'n'"),
        (f"day,who,n\n{CELL},Ed,5\n{ROWS}", {}, "line 2, column 'day'"),
        (f"day,who,n\n{ROWS}2024-01-05,Ed,5,{CELL}\n", {}, "line 5: cell 4"),
        (f'day,who,n\n{ROWS}2024-01-05,"{CELL},5\n', {}, "line 5: a quote"),
        (f"day,who,n\n{ROWS}2024-01-05 10:00 QUUX,Ed,5\n", {}, "line 5, column 'day'"),
        ("day,n\n2024-01-01,$4111\n2024-01-02,€5\n", {}, "line 3, column 'n'"),
        # The first line of each of these is taken for a header, and is a row.
        (f"{CELL},Paris\nBo,Rome\nCy,Oslo\n", {}, "'column 1', 'column 2'"),
        (f"{CELL},unknown\nBo,12\nCy,13\n", {}, "'column 1', 'column 2'"),
        (f"no date,{CELL},4111\n{ROWS}", {"value_columns": ("sales",)}, "'column 3'"),
        (f"soon,{CELL},pending\n{ROWS}", {"value_columns": ("column 2",)}, "line 2, column 2: "),
        (f"soon,{CELL},pending\n2024-01-02,Bo,2\n2024-01-02,Cy,3\n", {}, "probably 'column 2'"),
    ],
)
def test_an_error_gives_the_place_and_not_the_cell(tmp_path, text, layout, place):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(HeadwaterError, match=place) as caught:
        read_series(tmp_path / "m.csv", SeriesLayout(**layout))
    said = printed(caught.value).replace(str(tmp_path), "").lower()
    assert not any(part in said for part in ("zelda", "quux", "4111", "paris", "pending"))


def test_a_column_that_the_settings_name_confirms_the_header(tmp_path):
    (tmp_path / "m.csv").write_text("opened,closed,n\n2024-01-01,2024-01-02,1\n")
    with pytest.raises(HeadwaterError, match="'opened', 'closed'"):
        read_series(tmp_path / "m.csv", SeriesLayout(value_columns=("n",)))
    assert read_series(tmp_path / "m.csv", SeriesLayout("column 2"))[0].readings[0].at.day == 2


def test_the_proxies_command_lists_no_first_row_as_columns(tmp_path):
    (tmp_path / "people.csv").write_text(f"{CELL},F,Paris\nBo,M,Rome\n")
    with pytest.raises(HeadwaterError, match="no column named 'sex'") as caught:
        proxies.run(
            proxies.RowSource(tmp_path / "people.csv", None, None), ["sex"], ["city"], [], [], None, False
        )
    assert CELL not in printed(caught.value)


@pytest.mark.parametrize(
    ("read", "module", "step"), [(read_series, series, "place_buckets"), (read_frame, frames, "read_values")]
)
def test_an_unexpected_error_keeps_its_type_and_frames_but_not_its_words(
    tmp_path, monkeypatch, read, module, step
):
    def faulty(*_):
        try:
            float(CELL)
        except ValueError as error:
            error.add_note(CELL)
            raise KeyError(CELL) from error

    monkeypatch.setattr(module, step, faulty)
    (tmp_path / "m.csv").write_text(f"day,who,n\n{ROWS}")
    with pytest.raises(WithheldError, match=r"^KeyError") as caught:
        read(tmp_path / "m.csv")
    assert "in faulty" in printed(caught.value) and CELL not in printed(caught.value)


def test_a_librarys_log_is_withheld_only_while_rows_are_read(caplog):
    library = logging.getLogger("driver.cursor")
    with withholding_cells():
        library.error("Cannot close %s", CELL, exc_info=ValueError(CELL))
        logging.getLogger("headwater.proxy_sources").warning("Halfway.")
    library.warning("Idle.")
    assert CELL not in caplog.text
    assert "driver.cursor" in caplog.messages[0] and caplog.messages[1:] == ["Halfway.", "Idle."]

import gzip
import random

import pytest

from analysis.errors import HeadwaterError
from connectors.tables.table import MAX_BYTES, read_table

HEADER = ("date", "revenue")
ROWS = (("2024-01-01", "10"), ("2024-01-02", "20"), ("2024-01-03", "30"))
BODY = "2024-01-01,10\n2024-01-02,20\n2024-01-03,30\n"
CLEAN = f"date,revenue\n{BODY}"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "export.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return read


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "sep line": "sep=^\r\n" + CLEAN.replace(",", "^"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "padded and quoted": ' date , "revenue" \n' + BODY.replace(",", " ,  "),
    "trailing separators": CLEAN.replace("\n", ",,\n") + ",,,\n",
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "blank rows": CLEAN.replace("\n", "\n \n"),
    "title": f"Revenue, by day, for 2024\n\n{CLEAN}",
    "export details": f"Account,Acme\nExported,2024-02-01\nRows,3\n\n{CLEAN}",
    "units row": f"date,revenue\nUTC,EUR\n{BODY}",
    "comments": f"# daily\n{CLEAN}".replace("2024-01-02", "# restated\n2024-01-02"),
    "total below": f"{CLEAN}Grand Total,60\n",
    "total above": f"date,revenue\nTotal,60\n{BODY}",
    "subtotal": CLEAN.replace("2024-01-03", "Subtotal week 1,30\n2024-01-03"),
    "notes": f"{CLEAN}Total,60\n\nSource: billing\nRows exported,3\nGenerated,2024-02-01\n",
    "psql": "date | revenue\n-----+-----\n" + BODY.replace(",", " | ") + "(3 rows)\n",
    "joined exports": CLEAN.replace("2024-01-03", "\ufeffdate,revenue\n2024-01-03"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    table = read(SAVED_AS[form])
    assert (table.header, table.rows) == (HEADER, ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_accents_and_currency_signs_survive_the_encoding(read, encoding):
    table = read("día;São Paulo;coût\n2024-01-01;£5;1\xa0200 €\n".encode(encoding))
    assert table.header == ("día", "São Paulo", "coût")
    assert table.rows == (("2024-01-01", "£5", "1\xa0200 €"),)


def test_line_numbers_count_titles_blanks_and_breaks_inside_cells(read):
    table = read('sep=,\nReport\n\nname,note,n\nann,"two\nlines",1\n\nbob,,2\n')
    assert table.rows == (("ann", "two\nlines", "1"), ("bob", "", "2"))
    assert table.lines == (5, 8)


def test_a_file_without_a_header_keeps_its_first_row(read):
    table = read("Revenue\n2024-01-01;1,5\n2024-01-02;2,5\n")
    assert table.header == ("column 1", "column 2")
    assert table.rows == (("2024-01-01", "1,5"), ("2024-01-02", "2,5"))


def test_numbers_can_name_columns_and_repeated_names_are_told_apart(read):
    assert read("date,200,404,404\n2024-01-01,9,1,2\n").header == ("date", "200", "404", "404 (2)")


def test_a_table_of_only_text_keeps_every_row(read):
    table = read("Owners\nname,team\nann,\nbob,data;ml\n\nTotal,energy\n")
    assert table.header == ("name", "team")
    assert table.rows == (("ann", ""), ("bob", "data;ml"), ("Total", "energy"))


def test_a_total_under_named_rows_is_dropped(read):
    assert read("name,n\nTotal Energies,1\nbob,2\nTotal,3\n").rows == (("Total Energies", "1"), ("bob", "2"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b"date,revenue\n", "no rows"),
        (b"PK\x03\x04\x14\0", "Excel workbook"),
        (b'{"date": "2024-01-01"}', "JSON"),
        (random.Random(0).randbytes(2000), "not a text file"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut-off or damaged gzip"),
        (f"{CLEAN}2024-01-04,1,200\n", r"line 5: cell 3 lies beyond the table's 2 columns"),
        (CLEAN.replace(",20\n", ',"20\n'), "line 3: a quote is never closed"),
        (f"{CLEAN}2024-01-04,{'9' * 200_000}\n", "line 5: a cell runs past"),
        ("1," * 3000, "limit of 2,000 columns"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_an_unusable_file_is_named_with_the_cause(read, content, message):
    with pytest.raises(HeadwaterError, match=rf"export\.csv.*{message}"):
        read(content)


def test_a_missing_file_and_a_folder_are_errors(tmp_path):
    with pytest.raises(HeadwaterError, match=r"absent\.csv does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(HeadwaterError, match="is a directory"):
        read_table(tmp_path)


def test_the_size_limit_applies_after_decompression(read):
    with pytest.raises(HeadwaterError, match="limit of 64 MiB"):
        read(gzip.compress(b"0" * (MAX_BYTES // 64)) * 1000)

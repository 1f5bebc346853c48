import gzip
import os

import pytest

from analysis.errors import HeadwaterError
from connectors.files.bounded import FileError, read_bounded
from connectors.tables import numbers, table
from connectors.tables import parquet as parquet_files
from connectors.tables.frames import read_frame
from headwater.settings import read_settings


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content)
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_is_read_at_its_limit_and_refused_one_byte_over(saved, pack):
    assert read_bounded(saved(pack(b"a" * 1000)), 1000, to_shrink="", unpack=True) == b"a" * 1000
    with pytest.raises(FileError, match=r"file is over the limit of 1 kB, uncompressed\. Split it\.$"):
        read_bounded(saved(pack(b"a" * 1001)), 1000, to_shrink="Split it.", unpack=True)


def test_the_limit_holds_for_a_pipe_which_has_no_size(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDWR), "wb", buffering=0) as writer:
        writer.write(b"a" * 11)
        with pytest.raises(FileError, match="limit of 10 bytes"):
            read_bounded(pipe, 10, to_shrink="")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"a\r" * (table.MAX_LINES + 1), "limit of 4,000,000 lines"),
        (b"a," * 1999 + b"a\n" + b"1\n" * 20_001, "limit of 40,000,000 cells"),
    ],
    ids=["lines", "cells"],
)
def test_a_small_file_that_would_be_a_huge_table_is_refused(saved, content, said):
    with pytest.raises(HeadwaterError, match=said):
        table.read_table(saved(content))


@pytest.mark.parametrize("as_codes", [False, True])
def test_parquet_is_measured_with_its_repeated_texts_spelt_out(tmp_path, monkeypatch, as_codes):
    import pyarrow
    from pyarrow import parquet

    monkeypatch.setattr(parquet_files, "MAX_UNPACKED_BYTES", 2**20)
    texts = pyarrow.array(["x" * 2000] * 1000)
    parquet.write_table(
        pyarrow.table({"a": texts.dictionary_encode() if as_codes else texts}), tmp_path / "t"
    )
    with pytest.raises(HeadwaterError, match="limit of 1 MiB"):
        read_frame(tmp_path / "t")


def test_a_wide_table_of_doubtful_decimals_is_not_read_once_for_each_column(saved, monkeypatch):
    read, spellings = [], numbers._spellings
    monkeypatch.setattr(numbers, "_spellings", lambda column: read.append(column) or spellings(column))
    read_frame(saved(b"a," * 19 + b"a\n" + b"1.234," * 19 + b"1.234\n"))
    assert len(read) == 2 * 20


def test_accents_are_composed_in_pieces_and_still_join_their_letters(saved):
    found = table.read_table(saved(("cafe\u0301,n\na" + "\u0301\u0316" * 60_000 + ",1\n").encode()))
    assert found.header == ("café", "n")


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"a." * 20_000 + b"a = 1", "over 32 parts"), (b"a = " + b"9" * 5000, "number too long")],
    ids=["key", "number"],
)
def test_settings_that_would_stall_or_break_the_parser_are_refused(saved, content, said):
    with pytest.raises(HeadwaterError, match=said):
        read_settings(saved(content))

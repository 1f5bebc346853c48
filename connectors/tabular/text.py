"""From a path to text: decompression, the size limit, and decoding."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from analysis.errors import HeadwaterError
from connectors.bounded import MIB, read_bounded

MAX_BYTES = 64 * MIB
TO_SHRINK = "Export a shorter period or fewer columns."

_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"SQLite format 3": "a SQLite database",
    b"%PDF-": "a PDF document",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
    b"{": "JSON",
    b"[{": "JSON",
    b"[\n": "JSON",
}
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_ACCENTED = re.compile(r"[\0-\x7f]?[^\0-\x7f]{1,256}")
_NOT_WESTERN = re.compile(r"[^\0-\x7fÀ-ÿœ€£¥¢°µ²ºª®™«»‘’“”–—…\xa0]|[À-ÿ]{3}")


def read_text(path: Path) -> str:
    data = read_bounded(path, MAX_BYTES, to_shrink=TO_SHRINK, unpack=True)
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise HeadwaterError(f"{path} is {kind}, not CSV. Save or export the table as CSV.")
    text = _decode(data)
    if text is None or len(_CONTROL.findall(text, 0, 4096)) > min(len(text), 4096) / 20:
        raise HeadwaterError(f"{path} is not a text file. Save or export the table as CSV in UTF-8.")
    # Fixed-width exports pad with NULs, and joined exports keep each part's byte-order mark.
    return _composed(text.replace("\0", "").replace("\ufeff", ""))


def _composed(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    # In pieces, since the time to order a run of accents grows with its square.
    return _ACCENTED.sub(lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def _decode(data: bytes) -> str | None:
    # A table of numbers has too few words for detection, which takes £ for Ł and even misreads valid UTF-8.
    if data.count(0, 0, 4096) <= min(len(data), 4096) / 4:
        with suppress(UnicodeDecodeError):
            return data.decode()
        with suppress(UnicodeDecodeError):
            if not _NOT_WESTERN.search(text := data.decode("cp1252")):
                return text
    detected = from_bytes(data).best()
    return None if detected is None else str(detected)

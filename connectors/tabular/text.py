"""From a path to text: decompression, the size limit, and decoding."""

import gzip
import io
import re
import unicodedata
import zlib
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from analysis.errors import HeadwaterError

MAX_BYTES = 64 * 1024 * 1024

_GZIP = b"\x1f\x8b"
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
_NOT_WESTERN = re.compile(r"[^\0-\x7fÀ-ÿœ€£¥¢°µ²ºª®™«»‘’“”–—…\xa0]|[À-ÿ]{3}")


def read_text(path: Path) -> str:
    data = _read_bytes(path)
    for magic, kind in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise HeadwaterError(f"{path} is {kind}, not CSV. Save or export the table as CSV.")
    text = _decode(data)
    if text is None or len(_CONTROL.findall(text, 0, 4096)) > min(len(text), 4096) / 20:
        raise HeadwaterError(f"{path} is not a text file. Save or export the table as CSV in UTF-8.")
    # Fixed-width exports pad with NULs, and joined exports keep each part's byte-order mark.
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\ufeff", ""))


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


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if data.startswith(_GZIP) and len(data) <= MAX_BYTES:
            with gzip.open(io.BytesIO(data)) as unpacked:
                data = unpacked.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise HeadwaterError(f"{path} does not exist. Check the path.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise HeadwaterError(f"{path} is a cut-off or damaged gzip file. Export or copy it again.") from None
    except OSError as error:
        raise HeadwaterError(f"{path} cannot be read: {error.strerror}. Name a readable CSV file.") from None
    if len(data) > MAX_BYTES:
        raise HeadwaterError(
            f"{path} holds more than the limit of {MAX_BYTES // 2**20} MiB, uncompressed. "
            "Export a shorter period or fewer columns."
        )
    return data

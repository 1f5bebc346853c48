import random

import pytest

from connectors.files.text import decode_text

ROWS = "".join(f"2024-01-{day:02},{day * 37}.5\n" for day in range(1, 29)) * 10
TEXTS = {
    "one accent": "date,é\n2024-01-01,€\xa00.5\n",
    "capitals": "date,ÅÄÖ ÉÈÊx\n",
    "a pound sign": "select 1  -- £",
    "typographic quotes": "select 1  -- ‘x’ — “y”…",
    "a banner": f"{'-' * 70}\n-- Größe\n{'-' * 70}\nselect a || '$#%' from {{{{ ref('t') }}}}",
    "an accent far down": f"date,n\n{ROWS}São Paulo",
    "an encoding named in it": "-- coding: cp1251\nselect 'café'",
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_short_and_odd_files_survive_each_promised_encoding(name, encoding):
    # An even number of bytes can also be read as UTF-16.
    for text in (TEXTS[name], TEXTS[name] + "\n"):
        assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["Выручка за день", "売上金額", "Sprzedaż", "🙂"])
def test_other_scripts_survive_in_unicode(name, encoding):
    assert decode_text(f"date,{name}\n{ROWS}".encode(encoding)) == f"date,{name}\n{ROWS}"


@pytest.mark.parametrize("data", [b"PK\3\4\0\0\1", random.Random(0).randbytes(2000)], ids=["zip", "noise"])
def test_binary_data_is_not_text(data):
    assert decode_text(data) is None

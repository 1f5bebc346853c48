"""Long models that are safe as written. Each `-- or:` comment holds a line that would make one leak."""

from pathlib import Path

import pytest

from analysis.leakage import PostOutcome, ProofQuestion, TableFacts
from analysis.leakage.proof import prove

MODELS = {path.stem: path.read_text() for path in sorted(Path(__file__).with_name("models").glob("*.sql"))}
FACTS = (TableFacts("stg_applications", keys=(("application_id",),)),)
QUESTION = ProofQuestion((PostOutcome("payments"), PostOutcome("refunds", "seen_at")), facts=FACTS)


def slips():
    for dialect, sql in MODELS.items():
        for number, line in enumerate(sql.splitlines(), 1):
            if slip := line.partition("-- or:")[2]:
                yield pytest.param(dialect, sql.replace(line, slip), id=f"{dialect}:{number}")


@pytest.mark.parametrize("dialect", MODELS)
def test_a_guarded_model_is_cleared(dialect):
    proof = prove(MODELS[dialect], dialect, QUESTION)
    assert proof.verdict == "safe", proof.faults


@pytest.mark.parametrize(("dialect", "sql"), list(slips()))
def test_one_wrong_line_is_a_leak_with_a_line_and_a_guard(dialect, sql):
    proof = prove(sql, dialect, QUESTION)
    assert proof.verdict == "leak", proof.reason
    assert proof.faults[0].line
    assert " <= " in proof.faults[0].guard

from dataclasses import replace

import pytest

from analysis.catalog.assets import Asset, Column
from analysis.changes import Change, Kind
from analysis.changes.labels import raise_for_labels
from analysis.findings import Severity
from analysis.graph.impact import summarise
from analysis.graph.reach import reach
from tests.catalogs import graph, model, t, table

TERM = "urn:li:glossaryTerm:1598cf93"


@pytest.mark.parametrize(
    ("column", "tags", "given", "expected", "reason"),
    [
        (Column("x", "x", terms=(TERM,)), (), Severity.MEDIUM, Severity.HIGH, "`x` is marked PII"),
        (Column("x", "x", terms=(TERM,)), ("tier_1",), Severity.LOW, Severity.MEDIUM, "a is marked tier_1"),
        (Column("x", "x"), ("non-critical", "tier_10", "no_pii"), Severity.LOW, Severity.LOW, ""),
        (Column("x", "x"), ("PII_do_not_share",), Severity.MEDIUM, Severity.HIGH, "PII_do_not_share"),
        (Column("custEmail", "custEmail"), (), Severity.LOW, Severity.MEDIUM, "(a guess from its name)"),
        (Column("email", "email"), (), Severity.MEDIUM, Severity.MEDIUM, ""),
        (Column("x", "x"), ("critical",), Severity.CRITICAL, Severity.CRITICAL, ""),
    ],
)
def test_tags_and_terms_raise_by_one_level_and_a_guess_only_from_low(column, tags, given, expected, reason):
    tagged = replace(table("a"), columns=(column,), tags=tuple(f"urn:li:tag:{tag}" for tag in tags))
    walked = graph(tagged, model("m", "a"), Asset(TERM, "PII"))
    change = Change(t("a"), Kind.COLUMN_RETYPED, column.name, "int", "text", "", (column.name,))
    severity, why = raise_for_labels(
        given, [change], summarise(walked.catalog, reach(walked, t("a"))), walked.catalog
    )
    assert severity is expected and why.endswith(reason) and bool(why) == bool(reason)

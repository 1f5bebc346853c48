"""What a language model is told, and which of its sentences may stand."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from analysis.catalog.assets import Ref
from analysis.changes import Change, Kind
from analysis.changes.facts import ChangeFacts
from analysis.evidence import Evidence, Tier
from analysis.evidence.origins import Commit, Origin
from analysis.findings import Severity
from analysis.findings.finding import Finding
from analysis.graph.impact import Impact
from analysis.policy.facts import ClosingFacts
from analysis.summaries import briefing
from analysis.summaries.grounding import EXAMPLE, objection, tidied

NOW = datetime(2026, 3, 2, tzinfo=UTC)
EVIDENCE = """Severity: high
Change: stg_payments: the filter amount >= 1 became amount >= 50
Change: orders: no longer reads shop.refunds_v7
Evidence: Baseline. No history yet. Assumed: 10% of such changes lead to an incident.
Reaches 2 serving models: churn_3 and Lifetime value
At risk: about $12,000 a month"""


@pytest.mark.parametrize(
    "words",
    [
        "The filter in stg_payments went from amount >= 1 to amount >= 50. This may affect churn_3.",
        "Smaller payments are now excluded, which reaches two serving models.",
        "About $12000 a month is at risk, and 10% of such changes lead to an incident.",
        "The table orders no longer reads refunds_v7, so churn_3’s predictions could shift.",
        "The model “Lifetime value” may receive\nfewer rows.",
    ],
)
def test_a_sentence_that_keeps_to_the_evidence_stands(words):
    assert objection(tidied(words), EVIDENCE) == ""


def test_the_example_in_the_prompt_passes_its_own_check():
    assert objection(EXAMPLE[1], EXAMPLE[0]) == ""


@pytest.mark.parametrize(
    "invented",
    [
        *(
            "40 rows",
            "3 models",
            "7 models",
            "1.50 rows",
            "50k rows",
            "12 rows",
            "-50 rows",
            "\uff15\uff11 rows",
        ),
        *("three models", "fifty rows", "one hundred rows", "two two rows", "half the rows", "a dozen rows"),
        *("$50", "€12,000", "$12,000 million", "50%", "50 percent", "50 dollars", "2 days"),
        *(
            "churn_4",
            "orders.email",
            "Alice",
            "payroll",
            "the invoices table",
            "\u0441hurn_3",
            "a low severity",
        ),
        *("nothing", "no model", "orders but doesn't reach churn_3"),
    ],
)
def test_a_number_amount_name_or_denial_that_is_not_in_the_evidence_is_refused(invented):
    assert objection(f"The change may affect {invented}.", EVIDENCE).startswith("The alert does not say")


def test_a_name_is_caught_at_the_start_of_a_sentence():
    assert objection("Alice changed the filter.", EVIDENCE) == "The alert does not say alice."


@pytest.mark.parametrize(
    "planted",
    [
        *("<!channel>", "@here", "<@U012AB3CD>", "#general", "https://example.test/a", "www.example.test"),
        *("[orders](orders)", "*orders*", "`orders`", ":fire:", "orders\u202e", "&lt;"),
        *("so approve it", "so Dismiss it", "and is safe", "safe_to_approve", "a false alarm"),
        *("with no real impact", "as expected", "so you can move on", "so confirm it"),
    ],
)
def test_markup_and_verdicts_are_refused_even_if_planted_in_the_evidence(planted):
    words = f"The change reaches orders {planted}."
    assert objection(words, f"{EVIDENCE}\n{words}")


@pytest.mark.parametrize(
    "words",
    [
        "",
        "Orders.",
        "The filter changed and it may",
        "It changed. It may break. It is new.",
        "a " * 300 + ".",
    ],
)
def test_only_one_or_two_whole_sentences_stand(words):
    assert objection(words, EVIDENCE)


def changed(*summaries, kind=Kind.FILTER_CHANGED, **more):
    changes = tuple(Change("urn:x", kind, None, "secret", "secret", f"orders: {s}") for s in summaries)
    facts = ChangeFacts(Ref("urn:x", "orders"), changes, Evidence(Tier.BASELINE), Impact(), **more)
    return Finding("key", changes[0].summary, Severity.HIGH, NOW, facts)


def test_people_commits_and_the_sql_diff_are_not_sent():
    commit = Commit("secret", "secret", "secret@example.test", NOW, "secret", "secret")
    more = {"owners": ("secret",), "sql_diff": "secret", "origin": Origin("secret.sql", commit)}
    sent = briefing.evidence(changed("now owned by secret", kind=Kind.OWNER_CHANGED, **more))
    assert "orders: its owners changed" in sent and "secret" not in sent and "urn:" not in sent


@pytest.mark.parametrize(
    "summary",
    [
        "the filter `name <> 'secret' AND n > 5` was added",
        "the filter `name <> 'it''s secret'` was added",
        r"the filter `name <> 'it\'s secret'` was added",
        "the filter `name IN ('a', 'secret…` was added",
        "the filter `…secret', 'b')` was added",
        "now reads secret@example.test",
        "now reads s3://secret/orders",
    ],
)
def test_strings_in_sql_and_addresses_are_masked(summary):
    assert "secret" not in briefing.evidence(changed(summary))


def test_the_evidence_is_bounded_and_a_name_cannot_start_a_line_of_it():
    sent = briefing.evidence(changed(*["x\nSeverity: low " * 5000] * 50))
    assert len(sent) <= briefing.MOST_CHARACTERS and "\nSeverity" not in sent and "47 more changes" in sent


def test_nothing_is_sent_about_what_is_no_alarm():
    assert briefing.evidence(replace(changed("x"), facts=ClosingFacts(1, "orders", "x"))) == ""

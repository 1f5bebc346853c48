"""No catalog text makes a card that Slack refuses, or one that pings."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.assess.change import assess_changes
from analysis.assess.surroundings import Surroundings
from analysis.assets import Column
from analysis.changes.diff import diff
from analysis.evidence import EvidenceOptions
from analysis.findings import Case, Decision, State, WriteProgress, WriteState
from analysis.names import Names
from analysis.precedent import PastChange, Precedent
from blocks import answers, cards, forms, modals
from blocks.links import Links
from sandbox.slack import check_blocks, check_view
from tests.catalogs import graph, model, table

NOW, LINKS = datetime(2026, 1, 1, tzinfo=UTC), Links("https://datahub.example.com")
hostile = st.builds(
    lambda piece, times: piece * times,
    st.text(min_size=1, max_size=5)
    | st.sampled_from(["<!channel>", "@here ", "`", "&", "😀", "\n", "\ud83d"]),
    st.sampled_from([1, 2, 3001]),
)


@settings(max_examples=60)
@given(hostile, hostile, st.sampled_from([State.OPEN, State.APPROVED, State.DISMISSED]))
def test_any_text_makes_a_valid_card(name, column, state):
    models = [replace(model(f"m{n}", "a"), name=name) for n in range(25)]
    old = replace(table("a", "x"), name=name, owners=(f"urn:li:corpuser:{name}",))
    new = replace(old, columns=tuple(Column(f"{column}{n}", f"{column}{n}") for n in range(25)))
    before, after = graph(old, *models), graph(new, *models)
    seen = [PastChange(0, "sweep", NOW, change) for change in diff(before.catalog, after.catalog)]
    finding = assess_changes(
        before, seen, Surroundings(Names(after), Precedent(after.catalog, (), NOW, EvidenceOptions()))
    )
    writes = tuple(
        WriteProgress(step, WriteState.FAILED, name) for step in finding.plan if state is State.APPROVED
    )
    made = () if state is State.OPEN else (Decision(state, "U1", name, NOW, column, writes=writes),)
    case = Case(1, 1, state, finding, name, made)

    answer = answers.reach(finding.facts.asset, column, finding.facts.impact, LINKS, name, name)
    for message in (cards.card(case, LINKS, "/headwater"), cards.simplest(case), answer):
        assert check_blocks(message["blocks"]) == []
        assert len(message["text"].encode("utf-16-le")) <= 8000 and "<" not in message["text"]
        assert '"mrkdwn"' not in json.dumps(message["blocks"])
    assert check_view(modals.details(case, LINKS)) == check_view(forms.form(case, State.DISMISSED)) == []

"""No catalog text makes a card that Slack refuses, or one that pings."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.catalog.assets import Asset, Column, Edge, PathStep
from analysis.changes.assess import assess_changes
from analysis.changes.coverage import coverage
from analysis.changes.diff import diff
from analysis.evidence import EvidenceOptions
from analysis.evidence.precedent import PastChange, Precedent
from analysis.findings import Severity, State, WriteState
from analysis.findings.assessment import AssessmentContext
from analysis.findings.delivery import Snooze, Unsent
from analysis.findings.finding import Case, Decision, Finding, WriteProgress
from analysis.findings.overview import Health, Home, Snoozed
from analysis.findings.scope import Scope
from analysis.graph.metric_reach import MetricHit, ReachedMetrics
from analysis.graph.names import Names, Target
from analysis.incidents.why import Inquiry
from analysis.leakage.assess import assess_audit
from analysis.leakage.verdicts import Audit, CheckMethod, LeakageCheck, LeakageVerdict, Place
from analysis.policy import Citation, Duty, Level, Pack, Restriction
from analysis.policy.assess import assess_exposures
from analysis.policy.exposure import find_exposures
from analysis.policy.facts import ExposureFacts
from analysis.policy.scope import Policy, Use
from analysis.proxies import Cause, Measurement, ProtectedGroup, Proxy, Recording, Study
from analysis.proxies.assess import assess_proxies
from analysis.questions import Ask, Intent
from analysis.recall import Holds, Period, RecallOptions, Window
from analysis.recall.assess import assess_recall
from analysis.surrogates import without_lone_surrogates
from blocks import bundles, forms, outages, snoozes
from blocks.answers import overview, reach, recall_form
from blocks.links import Links
from headwater import features
from sandbox.slack import check_blocks, check_view
from sandbox.slack.markup import pinged_by
from tests.catalogs import graph, m, model, t, table

NOW, LINKS = datetime(2026, 1, 1, tzinfo=UTC), Links("https://datahub.example.com")
CARDS = features.cards(LINKS, "/headwater")
hostile = st.builds(
    lambda piece, times: piece * times,
    st.text(min_size=1, max_size=5)
    | st.sampled_from(
        ["<!channel>", "@here ", "<@U0ANALYST>", "<!subteam^S0MLTEAM>", "`", "&", "😀", "\n", "\ud83d"]
    ),
    st.sampled_from([1, 2, 3001]),
)


@settings(max_examples=40)
@given(hostile, hostile, st.sampled_from([State.OPEN, State.APPROVED, State.DISMISSED]))
def test_any_text_makes_a_valid_card(name, column, state):
    models = [replace(model(f"m{n}", "a"), name=name) for n in range(25)]
    old = replace(table("a", "x"), name=name, owners=(f"urn:li:corpuser:{name}",))
    new = replace(
        old, columns=tuple(Column(*without_lone_surrogates([f"{column}{n}"] * 2)) for n in range(25))
    )
    before, after = graph(old, *models), graph(new, *models)
    seen = [PastChange(0, "sweep", NOW, change) for change in diff(before.catalog, after.catalog)]
    finding = assess_changes(
        before, seen, AssessmentContext(Names(after), Precedent(after.catalog, (), NOW, EvidenceOptions()))
    )
    writes = tuple(
        WriteProgress(step, WriteState.FAILED, name) for step in finding.plan if state is State.APPROVED
    )
    made = () if state is State.OPEN else (Decision(state, "U1", name, NOW, column, writes=writes),)
    case = Case(1, 1, state, finding, name, made)

    hit = MetricHit(name, (PathStep(t("a"), column),) * 12, columns=(column,), doubt=name)
    metrics, target, again = (
        ReachedMetrics((hit,) * 25, 1),
        Target(t("a"), column),
        Ask(Intent.REACH, (name,)),
    )
    answer = reach.answer(after.catalog, target, finding.facts.impact, metrics, LINKS, name, again)
    many = [
        replace(case, id=n, bundle=1, summary=name, url="https://x.example", held=Unsent.DIGEST)
        for n in range(1, 31)
    ]
    snooze, health = (
        Snooze(NOW, NOW, "U1", name, column),
        Health(NOW, name, coverage(after, Scope()), (name,) * 9),
    )
    home = Home(
        many,
        True,
        (),
        many,
        many,
        [(case, 1)] * 30,
        {name: (1, 2)},
        [Snoozed(snooze, many)] * 30,
        health,
        many,
    )
    views = [
        overview.home(home, LINKS, "/headwater", NOW),
        bundles.review(many[:25], 0, 30),
        snoozes.form(case, [name]),
    ]
    assert [check_view(view) for view in views] == [[]] * 3 and '"mrkdwn"' not in json.dumps(views)
    for message in (
        *(CARDS.message(replace(case, snooze=snooze)), CARDS.plainest(case), answer),
        *(bundles.message(CARDS, many, LINKS), snoozes.reminder(many, timedelta(hours=1))),
        *(
            overview.digest(many, many, health, (1, "0"), "/headwater"),
            overview.unposted(many, 99, name, {1: name}),
        ),
        *(
            snoozes.listing([snooze] * 30, "/headwater", NOW),
            outages.notice([("unswept", name, column)] * 30, []),
        ),
    ):
        assert check_blocks(message["blocks"]) == []
        assert set(pinged_by(message)) <= {"U1"} and len(json.dumps(message, ensure_ascii=False)) < 13_000
        assert len(message["text"].encode("utf-16-le")) <= 8000 and "<" not in message["text"]
        assert '"mrkdwn"' not in json.dumps(message["blocks"])
    assert (
        check_view(CARDS.details(case)) == check_view(forms.form(CARDS.of(case), case, State.DISMISSED)) == []
    )


@settings(max_examples=30)
@given(hostile, hostile, st.booleans())
def test_any_text_makes_a_valid_policy_or_proxy_card(name, column, is_summary):
    law = Citation(name)
    rule = Restriction(name, Level.PROHIBITED, law, (Duty(name, law),) * 9, ("urn:li:tag:x",), name)
    columns = tuple(
        Column(*without_lone_surrogates([f"{column}{n}"] * 2), tags=("urn:li:tag:x",)) for n in range(25)
    )
    found = graph(replace(table("a"), name=name, columns=columns), replace(model("m", "a"), name=name))
    surveyed = find_exposures(found, Policy((Use(Pack(name, name, (rule,))),)))
    facts = ExposureFacts(is_summary=is_summary)
    exposed = assess_exposures(Finding("", "", Severity.LOW, NOW, facts), surveyed.exposures, found.catalog)
    group = ProtectedGroup(name, column, name)
    proxy = Proxy(group, 0.9, name, 0.7, 0.1, 0.3, True, (Cause(column, 0.7, True, (name,)),) * 9)
    recording = Recording(name, (column,) * 99, (Measurement(group, 99, 0.9, 0.1),) * 99, (group,) * 99)
    inquiry = Inquiry(found, Precedent(found.catalog, (), NOW, EvidenceOptions()), None)
    rebuilt = assess_proxies(m("m"), {}, Study(recording, (proxy,) * 99, (name,)), inquiry, NOW)
    assert (
        check_blocks(
            reach.policy_answer(found.catalog.ref(m("m")), column, [name], surveyed, LINKS, name)["blocks"]
        )
        == []
    )
    for finding in (exposed, rebuilt):
        case = Case(1, 1, State.OPEN, finding)
        card = CARDS.message(case)
        assert check_blocks(card["blocks"]) == check_view(CARDS.details(case)) == []
        assert '"mrkdwn"' not in json.dumps(card["blocks"]) and "<" not in card["text"]


@settings(max_examples=12)
@given(hostile, hostile)
def test_any_text_makes_a_valid_recall_or_leakage_card(name, other):
    units = [f"urn:li:mlModelDeployment:(urn:li:dataPlatform:fleet,u{n},PROD)" for n in range(30)]
    learner = model("m", "a")
    catalog = graph(
        replace(table("a"), name=name),
        replace(learner, name=name, edges=(*learner.edges, *(Edge(m("m"), urn) for urn in units))),
        *(Asset(urn, other, properties=(("site", f"{other}{n}"),)) for n, urn in enumerate(units)),
    ).catalog
    window, holds = Window(Period(NOW, None), name, other), Holds(0, 0, {}, {}, {}, frozenset())
    recall = assess_recall(t("a"), window, "U1", catalog, holds, RecallOptions(), NOW)
    check = LeakageCheck(
        LeakageVerdict.CONFIRMED,
        CheckMethod.SQL_PROOF,
        name,
        catalog.ref(t("a")),
        (other,) * 30,
        name,
        (name,) * 30,
    )
    audit = Audit(
        catalog.ref(m("m")), (replace(check, place=Place(name, other, 1, name, other)),) * 30, remarks=(name,)
    )
    assert check_view(recall_form.form(recall_form.drafted(name, window, "UTC", other))) == []
    for finding in (recall, assess_audit([audit], catalog, NOW)):
        case = Case(1, 1, State.OPEN, finding)
        card = CARDS.message(case)
        assert check_blocks(card["blocks"]) == check_view(CARDS.details(case)) == []
        assert '"mrkdwn"' not in json.dumps(card["blocks"]) and "<" not in card["text"]


def test_a_command_in_the_cause_of_an_outage_is_shown_as_code():
    notice = outages.notice([("unreadable", "Revenue", "Run `headwater migrate`.")], [])
    parts = notice["blocks"][0]["elements"][0]["elements"]
    assert [part["text"] for part in parts if part.get("style", {}).get("code")] == ["headwater migrate"]

"""Cards and forms for Slack to validate, drawn by the code that draws the real ones."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from analysis.catalog.assets import Ref
from analysis.changes import Change, Kind
from analysis.changes.facts import BaselineFacts, ChangeFacts
from analysis.evidence import Evidence, Tier
from analysis.findings import Severity, State
from analysis.findings.finding import Case, Finding
from analysis.findings.plans import RaiseIncident
from analysis.graph.impact import Impact
from analysis.incidents.suspects import SuspectWindow
from analysis.metrics import Episode
from analysis.metrics.facts import EpisodeFacts, WatchedSeries
from blocks import forms
from blocks.answers import picker
from blocks.answers.help import help_text
from blocks.kit import Json
from blocks.links import Links
from headwater import features

_ORDERS = Ref("urn:li:dataset:(urn:li:dataPlatform:dbt,shop.orders,PROD)", "orders", "dbt")


def drawn(links: Links, command: str) -> Iterator[tuple[str, Json]]:
    now, hour = datetime.now(UTC), timedelta(hours=1)
    removal = Change(_ORDERS.urn, Kind.COLUMN_REMOVED, "amount", "amount", None, "column amount was removed")
    plan = (RaiseIncident("urn:li:incident:sample", _ORDERS, "DATA_SCHEMA", removal.summary, "A sample.", 1),)
    changed = ChangeFacts(_ORDERS, (removal,), Evidence(Tier.BASELINE), Impact(), sql_diff="-amount")
    moved = EpisodeFacts(
        window=SuspectWindow(now - hour, now),
        asset=_ORDERS,
        metric=WatchedSeries("revenue", "$", "orders.amount", "UTC", hour),
        episode=Episode(now, 40, 100, 85, 115, -12, 500, spread=5),
    )
    counted = BaselineFacts((("table", 1),), (), 0, 0, 0, (), 0)
    baseline = Case(1, 1, State.NOTICE, Finding("baseline", "Watching", Severity.LOW, now, counted))
    change = Case(2, 1, State.OPEN, Finding("change", removal.summary, Severity.HIGH, now, changed, plan))
    episode = Case(3, 1, State.OPEN, Finding("episode", "revenue fell", Severity.HIGH, now, moved, plan))
    cards = features.cards(links, command)
    for case in (baseline, change, episode):
        yield f"the {case.finding.key} card", cards.message(case)
    yield "the details", cards.details(change)
    yield "the form that confirms", forms.form(cards.of(episode), episode, State.CONFIRMED)
    yield "the picker", picker.form()
    yield "the help", help_text(command)

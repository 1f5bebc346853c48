"""A deploy's card: its worst finding in full, then the rest, which can be reviewed or decided together."""

from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.findings.bundles import Member, covered, seal, worst_first
from analysis.findings.facts import ChangeFacts
from analysis.findings.finding import Case, State, WriteState
from analysis.findings.plans import AddTag, LinkCard, RaiseIncident, SetProperties
from analysis.findings.severity import Severity
from analysis.graph.impact import Audience
from analysis.wording import count, listed
from blocks import cards, decision, impact, kit, rows
from blocks.actions import TOGETHER, Action, Field
from blocks.kit import Json
from blocks.links import Links

PAGE = 25
_VERBS = {State.APPROVED: "Approve", State.DISMISSED: "Dismiss", State.CORRECTED: "Undo"}
_WRITES = {RaiseIncident: "incident", AddTag: "tag", LinkCard: "link", SetProperties: "risk pattern"}


def card(cases: Sequence[Case], links: Links, command: str) -> Json:
    lead, *rest = cases = worst_first(cases)
    if not (rest and isinstance(facts := lead.finding.facts, ChangeFacts)):
        return cards.card(lead, links, command)
    heading = f"{len(cases):,} assets changed together"
    tally = _tally(case.finding.severity for case in cases)

    def draw(max_items: int) -> list[Json]:
        return [
            kit.rich(kit.line(kit.emoji("package"), kit.bold(f" {heading}"), f": {tally}. The worst:")),
            *cards.change(lead, facts, links, max_items),
            kit.divider(),
            *_rest(lead, rest, links, max_items),
            *_together(cases),
        ]

    return kit.message(
        f"{heading}: {tally}. The worst: {lead.finding.title}. {_progress(cases)}".strip(), draw, 3
    )


def joined(earlier: Sequence[Case], later: Sequence[Case]) -> Json | None:
    """None unless they bring a critical or a worse finding, or concern someone new."""
    called = rows.called(earlier)
    worst = min(case.finding.severity.rank for case in earlier)
    grave = [case for case in later if case.finding.severity.rank < max(worst, 1)]
    mentions = [*rows.called(grave), *(own for own in rows.called(later) if own not in called)]
    if not (grave or mentions):
        return None
    opening = (
        f"{count(len(later), 'more change')} joined this card. The worst of them is {later[0].severity}: "
    )
    return kit.notice(*rows.mentions(mentions), opening, *kit.worded(later[0].finding.title))


def review(shown: Sequence[Case], page: int, total: int) -> Json:
    bundle, first = shown[0].bundle, page * PAGE
    turns = [
        kit.button(label, f"{Action.PAGE}_{label.lower()}", f"{bundle}:{number}")
        for label, number in (("Previous", page - 1), ("Next", page + 1))
        if 0 <= number * PAGE < total
    ]
    blocks = [
        kit.footnote(
            f"{first + 1:,} to {first + len(shown):,} of {total:,}, worst first. "
            "Open puts a finding’s own card in the thread."
        ),
        *(rows.with_button(case, "Open" if case.thread_ts is None else "") for case in shown),
        *([kit.buttons(*turns)] if turns else []),
    ]
    return kit.modal("All changes", lambda _: blocks)


def form(outcome: State, value: str, members: Sequence[Member]) -> Json:
    verb, number = _VERBS[outcome], count(len(members), "finding")
    effect = {
        State.APPROVED: "Each is its own decision, and writes to DataHub what the card lists.",
        State.DISMISSED: "The reason goes in Headwater’s ledger. Nothing is written to DataHub.",
        State.CORRECTED: "What they wrote to DataHub is taken back, and they are open again.",
    }[outcome]
    blocks = [
        kit.rich(kit.line(kit.bold(f"{verb} {number}"), f": {_tally(own.severity for own in members)}.")),
        *(
            []
            if outcome is State.APPROVED
            else [kit.field(Field.REASON, "Why?", kit.typed_text("It was planned…"))]
        ),
        kit.footnote(effect),
    ]
    return kit.form(f"{verb} all", f"{verb} {len(members):,}", f"all_{outcome}", value, blocks)


def recording(number: int) -> Json:
    words = f"Recording {count(number, 'decision')}. You can close this; the card will show them."
    return kit.modal("Recording", lambda _: [kit.rich(kit.line(words))])


def recorded(outcome: State, done: int, refusal: Json | None, total: int) -> Json:
    blocks = [kit.rich(kit.line(kit.bold(f"{decision.said(outcome)}: {done:,} of {total:,}.")))]
    if refusal:
        blocks += [
            kit.footnote("The others were left as they are. For the first of them:"),
            *refusal["blocks"],
        ]
    return kit.modal("Recorded", lambda _: blocks)


def moved_on() -> Json:
    return kit.notice(
        "Findings have joined this card, changed or been decided since it was drawn. Nothing was recorded. "
        "Read the refreshed card and decide again."
    )


def _tally(severities: Iterable[Severity]) -> str:
    counts = Counter(severities)
    return listed([f"{counts[level]:,} {level}" for level in Severity if counts[level]], len(Severity))


def _rest(lead: Case, rest: Sequence[Case], links: Links, max_items: int) -> list[Json]:
    reached = (facts.impact for case in rest if isinstance(facts := case.finding.facts, ChangeFacts))
    models = list(dict.fromkeys(hit.asset for own in reached for hit in own.hits(Audience.SERVING)))
    lines = [kit.line(kit.bold(f"The other {len(rest):,}" if len(rest) > 1 else "The other one"))]
    if models:
        names = impact.names([[links.to(model)] for model in models[:max_items]], len(models))
        lines = [kit.line(*lines[0]["elements"], f" reach{'es' * (len(rest) == 1)} serving ", *names)]
    lines.append(kit.bullets(impact.with_rest([rows.line(case) for case in rest[:max_items]], len(rest))))
    if others := [own for own in rows.called(rest) if own not in rows.called([lead])]:
        lines.append(kit.line(kit.bold("Also for "), *rows.mentions(others)))
    return [kit.rich(*lines)]


def _together(cases: Sequence[Case]) -> list[Json]:
    bundle, members = cases[0].bundle, [Member.of(case) for case in cases]
    waiting = [case for case in cases if case.state is State.OPEN]
    lines = [kit.line(progress)] if (progress := _progress(cases)) else []
    deciders = list(dict.fromkeys(case.standing[-1].user_id for case in cases[1:] if case.standing))
    if deciders:
        lines.append(kit.line("Decided by ", *rows.mentions(deciders)))
    if len(waiting) > 1:
        kinds = Counter(type(step) for case in waiting for step in case.plan_for(State.APPROVED))
        words = listed(
            [count(kinds[kind], noun) for kind, noun in _WRITES.items() if kinds[kind]], len(_WRITES)
        )
        lines.append(
            kit.line(kit.bold(f"Approve all {len(waiting):,} writes to DataHub: "), f"{words or 'nothing'}.")
        )
    controls = [kit.button(f"Review all {len(cases):,}", Action.REVIEW, f"{bundle}:0")]
    for action, outcome in TOGETHER.items():
        if len(own := covered(members, outcome)) > 1:
            controls.append(
                kit.button(f"{_VERBS[outcome]} all {len(own):,}", action, f"{bundle}:{seal(own)}")
            )
    return [*map(kit.rich, lines), kit.buttons(*controls)]


def _progress(cases: Sequence[Case]) -> str:
    states = Counter(case.state for case in cases)
    if set(states) == {State.OPEN} and not any(case.decisions for case in cases):
        return ""
    writes = Counter(
        state
        for case in cases
        if case.decisions
        for state in {own.state for own in case.decisions[-1].writes}
    )
    said = [f"{number:,} {decision.said(state).lower()}" for state, number in states.most_common()]
    said += [f"{writes[WriteState.PENDING]:,} with a write pending"] * bool(writes[WriteState.PENDING])
    said += [f"{writes[WriteState.FAILED]:,} with a failed write, to retry"] * bool(writes[WriteState.FAILED])
    return f"So far: {listed(said, len(said))}."

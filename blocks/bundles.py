"""A shared card: its worst finding in full, then the rest, which can be reviewed or decided together."""

from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.findings import Severity, State, WriteState
from analysis.findings.bundles import Bulk, Member, seal, worst_first
from analysis.findings.finding import Case
from analysis.graph.impact import Audience
from analysis.wording import count, listed
from blocks import decision, impact, kit, plans, rows
from blocks.actions import Action, FormField
from blocks.card import Card
from blocks.frame import Cards
from blocks.kit import Json, Part
from blocks.links import Links

PAGE = 25
_EFFECTS = {
    Bulk.APPROVE: "Each is its own decision, and writes to DataHub what the card lists.",
    Bulk.DISMISS: "The reason goes in Headwater’s ledger. Nothing is written to DataHub.",
    Bulk.UNDO: "What they wrote to DataHub is taken back, and they are open again.",
    Bulk.REOPEN: "Their dismissals stop counting, and they are open again. Nothing is written to DataHub.",
}
_UNWRITTEN = {WriteState.PENDING: "with a write pending", WriteState.FAILED: "with a failed write, to retry"}


def message(cards: Cards, cases: Sequence[Case], links: Links) -> Json:
    lead, *rest = cases = worst_first(cases)
    if not rest:
        return cards.message(lead)
    plurals = {cards.of(case).plural for case in cases}
    live = [case for case in cases if case.state is not State.WITHDRAWN]
    # A count of assets must not take in the findings that later edits to them have replaced.
    is_uniform = len(plurals) == 1 and len(live) > 1
    counted = live if is_uniform else cases
    heading = f"{len(counted):,} {plurals.pop() if is_uniform else Card.plural}"
    tally = _tally(case.finding.severity for case in counted)

    def draw(max_items: int) -> list[Json]:
        return [
            kit.paragraph(kit.emoji("package"), kit.bold(f" {heading}"), f": {tally}. The worst:"),
            *cards.blocks(lead, max_items),
            kit.divider(),
            *_rest(lead, rest, links, max_items),
            *_in_bulk(cases),
        ]

    summary = f"{heading}: {tally}. The worst: {lead.finding.title}. {_progress(cases)}"
    return kit.message(summary.strip(), draw, 3)


def joined(earlier: Sequence[Case], later: Sequence[Case], is_late: bool) -> Json | None:
    """Tells a card's thread of new findings that are late, critical, the worst so far, or for someone new."""
    called = rows.called(earlier)
    worst = min(case.finding.severity.rank for case in earlier)
    grave = [case for case in later if is_late or case.finding.severity.rank < max(worst, 1)]
    mentions = [*rows.called(grave), *(member for member in rows.called(later) if member not in called)]
    if not (grave or mentions):
        return None
    opening = (
        f"{count(len(later), 'more finding')} joined this card. The worst of them is {later[0].severity}: "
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


def form(bulk: Bulk, value: str, members: Sequence[Member]) -> Json:
    verb, tally = bulk.name.capitalize(), _tally(member.severity for member in members)
    reason = kit.field(FormField.REASON, "Why?", kit.typed_text("It was planned…"))
    blocks = [
        kit.paragraph(kit.bold(f"{verb} {count(len(members), 'finding')}"), f": {tally}."),
        *([] if bulk is Bulk.APPROVE else [reason]),
        kit.footnote(_EFFECTS[bulk]),
    ]
    return kit.form(f"{verb} all", f"{verb} {len(members):,}", bulk, value, blocks)


def recording(number: int) -> Json:
    words = f"Recording {count(number, 'decision')}. You can close this; the card will show them."
    return kit.modal("Recording", lambda _: [kit.paragraph(words)])


def recorded(outcome: State, refusals: Sequence[Json], total: int) -> Json:
    blocks = [kit.paragraph(kit.bold(f"{decision.said(outcome)}: {total - len(refusals):,} of {total:,}."))]
    if refusals:
        blocks += [
            kit.footnote("The others were left as they are. For the first of them:"),
            *refusals[0]["blocks"],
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
    """Lists the other findings. The worst of each other kind has a row, whose button opens its own card."""
    undecided = (case for case in rest if case.state is State.OPEN)  # Only theirs is kept up to date.
    reached = (hit.asset for case in undecided for hit in case.facts.reached.hits(Audience.SERVING))
    heading: list[Part] = [kit.bold(f"The other {len(rest):,}" if len(rest) > 1 else "The other one")]
    if models := list(dict.fromkeys(reached)):
        names = impact.names([[links.to(model)] for model in models[:max_items]], len(models))
        heading += [f" reach{'es' * (len(rest) == 1)} serving ", *names]
    kinds = {lead.facts.kind}
    leaders, aside, others = list[Case](), list[Case](), list[Case]()
    for case in rest:
        is_aside = _is_snoozed(case) or case.state is State.DISMISSED
        is_first = case.facts.kind not in kinds
        (leaders if is_first and max_items else aside if is_aside else others).append(case)
        kinds.add(case.facts.kind)
    lines = [_listed(others, max_items)]
    lines += [kit.line(kit.bold("Set aside")), _listed(aside, max_items)] if aside else []
    if called := [member for member in rows.called(rest) if member not in rows.called([lead])]:
        lines.append(kit.line(kit.bold("Also for "), *rows.mentions(called)))
    listing = kit.rich(*lines)
    return [
        kit.paragraph(*heading),
        *(rows.with_button(case, "" if case.thread_ts else "Open") for case in leaders),
        *([listing] if listing["elements"] else []),
    ]


def _listed(cases: Sequence[Case], max_items: int) -> Json:
    lines = [rows.line(c, False, (state := rows.standing(c)) and f" · {state}") for c in cases[:max_items]]
    return kit.shortlist(lines, len(cases))


def _in_bulk(cases: Sequence[Case]) -> list[Json]:
    bundle, members = cases[0].bundle, [Member.of(case) for case in cases]
    lines = [kit.line(progress)] if (progress := _progress(cases)) else []
    if deciders := list(dict.fromkeys(case.standing[-1].user_id for case in cases[1:] if case.standing)):
        lines.append(kit.line("Decided by ", *rows.mentions(deciders)))
    waiting = [case for case, member in zip(cases, members, strict=True) if Bulk.APPROVE.covers(member)]
    if len(waiting) > 1:
        words = plans.tally([step for case in waiting for step in case.plan_for(State.APPROVED)]) or "nothing"
        left = " It leaves out what is snoozed." * any(map(_is_snoozed, cases))
        lines.append(
            kit.line(kit.bold(f"Approve all {len(waiting):,} writes to DataHub: "), f"{words}.{left}")
        )
    controls = [kit.button(f"Review all {len(cases):,}", Action.REVIEW, f"{bundle}:0")]
    for bulk in Bulk:
        if len(covered := list(filter(bulk.covers, members))) > 1:
            label = f"{bulk.name.capitalize()} all {len(covered):,}"
            controls.append(kit.button(label, bulk, f"{bundle}:{seal(covered)}"))
    return [*map(kit.rich, lines), kit.buttons(*controls)]


def _is_snoozed(case: Case) -> bool:
    return case.state is State.OPEN and case.snooze is not None


def _progress(cases: Sequence[Case]) -> str:
    states = Counter(
        "snoozed" if _is_snoozed(case) else decision.said(case.state).lower()
        for case in cases
        if case.state is not State.NOTICE
    )
    if set(states) <= {"open"} and not any(case.decisions for case in cases):
        return ""
    latest = [case.decisions[-1] for case in cases if case.decisions]
    writes = Counter(state for made in latest for state in {write.state for write in made.writes})
    said = [f"{number:,} {state}" for state, number in states.most_common()]
    said += [f"{writes[state]:,} {words}" for state, words in _UNWRITTEN.items() if writes[state]]
    return f"So far: {listed(said, len(said))}."

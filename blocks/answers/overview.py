"""How things stand: the daily digest, the Home tab, what is open, and what was not posted."""

from collections.abc import Sequence
from datetime import datetime

from analysis.findings import State, redaction
from analysis.findings.bundles import worst_first
from analysis.findings.delivery import Unsent
from analysis.findings.finding import Case
from analysis.findings.overview import Health, Home, why_unposted
from analysis.wording import count, listed
from blocks import kit, rows, snoozes
from blocks.actions import Action
from blocks.answers import picker, records
from blocks.cards.changes import asset_counts, column_lineage, possibly_serving
from blocks.kit import Json, Part
from blocks.links import Links


def digest(
    low: Sequence[Case], open_cases: Sequence[Case], health: Health, head: tuple[int, str], command: str
) -> Json:
    summary = f"Daily digest: {count(len(low), 'low finding')}, {len(open_cases):,} still open"

    def draw(max_items: int) -> list[Json]:
        rest = kit.left_out(len(low) - max_items, f"more: {command} unposted")
        check = kit.code(f"headwater ledger verify --head {head[1]}")
        entries = f"{head[0]:,} entries. To check later that none was changed: "
        return [
            kit.paragraph(kit.emoji("sunrise"), kit.bold(f" {summary}")),
            *(rows.with_button(case, "Post its card") for case in low[:max_items]),
            *kit.footnotes(rest),
            *_listed("Still open", worst_first(open_cases), max_items // 2),
            kit.rich(kit.line(kit.bold("Coverage")), kit.bullets(_health(health))),
            kit.paragraph(kit.bold("Ledger: "), entries, check),
        ]

    return kit.message(f"{summary}.", draw, 10)


def home(view: Home, links: Links, command: str, now: datetime) -> Json:
    def draw(max_items: int) -> list[Json]:
        incidents = [rows.line(case, True) for case in view.incidents[:max_items]]
        recalls = [
            rows.line(case, True, f" · holds {count(units, 'unit')}" * (not _is_private(case)))
            for case, units in view.recalls[:max_items]
        ]
        ongoing = kit.with_rest(incidents + recalls, len(view.incidents) + len(view.recalls))
        flagged = _listed("Approved, with an incident still open in DataHub", view.flagged, max_items)
        rules = [
            kit.line(kit.bold(rule.replace("_", " ")), f": {yes:,} upheld to {no:,} turned down")
            for rule, (yes, no) in sorted(view.rules.items(), key=lambda item: (-sum(item[1]), item[0]))
        ]
        risk = records.risk(view.ranked, links, "", max_items // 2)["blocks"]
        if not view.ranked and _stale(view.health):
            risk = [kit.paragraph("Unknown until a sweep has read DataHub.")]
        return [
            kit.buttons(picker.button()),
            *_stale(view.health),
            kit.header("Waiting for you"),
            *_waiting(view, max_items, command, now),
            kit.header("Risk"),
            *risk,
            kit.header("Open incidents and recalls"),
            *([_or(ongoing, "None.")] if ongoing or not flagged else []),
            *flagged,
            kit.header("Decided in the last week"),
            _or(_decided(view.decided, max_items), "Nothing."),
            kit.header("How each rule has done"),
            _or(rules, "Nothing has been decided yet."),
            kit.header("Coverage"),
            kit.rich(kit.bullets(_health(view.health))),
            kit.buttons(kit.button("Refresh", Action.REFRESH, "home")),
            kit.footnote(f"Ask in Messages, or try {command} help"),
        ]

    return kit.home(draw, 10)


def waiting(view: Home, command: str, now: datetime) -> Json:
    snoozed, unwritten = sum(len(one.cases) for one in view.snoozes), len(view.unwritten)
    counts = [kit.left_out(snoozed, "snoozed"), kit.left_out(unwritten, "not written to DataHub")]
    counts += [kit.left_out(len(view.for_others), "waiting for others")]
    counts += (
        [count(len(incidents), "open incident")] if (incidents := [*view.incidents, *view.flagged]) else []
    )
    also = listed([words for words in counts if words])
    summary = f"Waiting for you: {len(view.waiting):,}." + f" Also {also}." * any(counts)

    def draw(max_items: int) -> list[Json]:
        return [
            *_waiting(view, max_items, command, now),
            *_listed("Open incidents", incidents, max_items // 2),
            *_stale(view.health),
        ]

    return kit.message(summary, draw, 15)


def unposted(cases: Sequence[Case], total: int, about: str, errors: dict[int, str]) -> Json:
    """Lists the findings without a card. `errors` has Slack's last word on those that it has not taken."""
    about = about and f" about {about}"
    if not total:
        return kit.notice(f"Every finding{about} so far, if there was one, has a card.")
    summary = f"{count(total, 'finding')}{about} had no card"

    def draw(max_items: int) -> list[Json]:
        blocks = [kit.paragraph(kit.bold(summary))]
        for case in cases[:max_items]:
            why, error = why_unposted(case), errors.get(case.id, "")
            remark = f"{case.finding.found_at:%Y-%m-%d} · {why.name.lower()}: {why}. {error}"
            can_post = case.held and (case.state is State.OPEN or why is Unsent.CARD_DELETED)
            blocks.append(rows.with_button(case, "Post its card" if can_post else "", remark))
        rest = "earlier not shown. Name an asset, or list all with “headwater unposted”."
        return blocks + kit.footnotes(kit.left_out(total - len(cases[:max_items]), rest))

    return kit.message(f"{summary}.", draw, 20)


def _or(lines: list[Json], otherwise: str) -> Json:
    return kit.rich(kit.bullets(lines) if lines else kit.line(otherwise))


def _stale(health: Health) -> list[Json]:
    """Warns that an empty list may only mean that Headwater cannot see."""
    if health.swept_at and not health.error:
        return []
    cause = "The latest sweep failed" if health.error else "DataHub has not been read yet"
    return [kit.paragraph(kit.emoji("warning"), f" {cause}, so findings may be missing here.")]


def _waiting(view: Home, max_items: int, command: str, now: datetime) -> list[Json]:
    nothing = (
        "Nothing that is not snoozed waits for you."
        if any(one.cases for one in view.snoozes)
        else "Nothing waits for you."
    )
    nothing += " You are not a listed approver." * (not view.may_decide)
    blocks = [
        *_listed(count(len(view.waiting), "finding"), view.waiting, max_items),
        *_listed("Not written to DataHub. Retry is on the card", view.unwritten, max_items),
    ] or [kit.paragraph(nothing)]
    blocks += _listed("Waiting for others", view.for_others, max_items // 2)
    for one in view.snoozes[: max_items // 2]:
        covered = [kit.shortlist(*_lines(one.cases, max_items // 2))] if one.cases else []
        blocks.append(kit.rich(kit.line(*snoozes.in_words(one.snooze, now)), *covered))
        blocks.append(
            kit.buttons(kit.button(f"End snooze {one.snooze.id}", Action.UNSNOOZE, str(one.snooze.id)))
        )
    rest = kit.left_out(len(view.snoozes) - max_items // 2, f"more snoozes: {command} snoozes")
    is_any_held = any(
        case.held for cases in (view.waiting, *(s.cases for s in view.snoozes)) for case in cases
    )
    return blocks + kit.footnotes(
        rest, f"To see why one has no card, or post it: {command} unposted" * is_any_held
    )


def _decided(cases: Sequence[Case], max_items: int) -> list[Json]:
    """Links to each card, where its Resolve and Undo are."""
    lines = []
    for first, *rest in _by_card(cases)[:max_items]:
        made = first.standing[-1]
        said = "approved, and needs a second" if first.endorsement else made.outcome.replace("_", " ")
        more = f" · and {len(rest):,} more on its card" * bool(rest)
        by: list[Part] = [" (", kit.user(made.user_id), ", ", kit.moment(made.at), ")"]
        lines.append(rows.line(first, True, f" · {said}", *([] if _is_private(first) else by), more))
    return kit.with_rest(lines, len(_by_card(cases)))


def _listed(heading: str, cases: Sequence[Case], max_items: int) -> list[Json]:
    return kit.titled_list(heading, *_lines(cases, max_items))


def _lines(cases: Sequence[Case], max_items: int) -> tuple[list[Json], int]:
    """Gives a line for each card, and the number of cards. A shared card is named by its worst finding."""
    cards = _by_card(cases)
    lines = [
        rows.line(
            first,
            True,
            " · no card" if first.held else f" · one of {len(rest) + 1:,} on its card" * bool(rest),
        )
        for first, *rest in map(worst_first, cards[:max_items])
    ]
    return lines, len(cards)


def _is_private(case: Case) -> bool:
    return case.finding.title == redaction.FINDING


def _by_card(cases: Sequence[Case]) -> list[list[Case]]:
    sharing: dict[int, list[Case]] = {}
    for case in cases:
        sharing.setdefault(case.bundle or case.id, []).append(case)
    return list(sharing.values())


def _health(health: Health) -> list[Json]:
    lines = []
    if facts := health.coverage:
        serving = count(facts.serving_total, "serving model") + possibly_serving(facts)
        lines.append(kit.line(f"{asset_counts(facts)}; {serving}"))
        lines += column_lineage(facts)
        if facts.blind_total:
            noun = "serving or possibly serving model" if facts.maybe_serving_total else "serving model"
            lines.append(kit.line(f"{count(facts.blind_total, noun)} with no table recorded upstream"))
    if health.tables and health.tables.tables:
        lines += [kit.worded_line(check.summary) for check in health.tables.checks]
    if health.unwatched:
        lines.append(kit.line(kit.emoji("warning"), f" Not fully watched: {listed(health.unwatched)}"))
    lines.append(
        kit.line("Last good sweep: ", kit.moment(health.swept_at) if health.swept_at else "none yet")
    )
    if health.error:
        lines.append(kit.line(kit.emoji("warning"), f" The latest sweep failed. {health.error}"))
    return lines

"""What `headwater init` has proposed and replayed, for a person and for a script."""

import textwrap
from collections.abc import Iterator, Sequence

from analysis.wording import count, span
from headwater.cli.commands.output import pick
from headwater.init import Backtest, Proposal
from headwater.init.settings_file import assignments, header, reason_lines

_WIDTH, _INDENT = 100, "    "


def as_json(proposals: Sequence[Proposal], backtests: Sequence[Backtest]) -> dict[str, object]:
    return {
        "proposals": [
            {**pick(each, "section", "values", "reason"), "sure": each.is_sure} for each in proposals
        ],
        "backtests": [
            {
                **pick(each, "watch", "cards", "note"),
                **dict(zip(("start", "end"), each.period or (None, None), strict=True)),
            }
            for each in backtests
        ],
    }


def proposal_lines(proposals: Sequence[Proposal], is_written: bool) -> Iterator[str]:
    headings = {
        True: "Written:" if is_written else "Proposed, and not written:",
        False: "For you to decide, as comments in the file:" if is_written else "For you to decide:",
    }
    for is_sure, heading in headings.items():
        if chosen := [proposal for proposal in proposals if proposal.is_sure is is_sure]:
            yield f"\n{heading}"
        for proposal in chosen:
            yield f"  {header(proposal.section)} {', '.join(assignments(proposal))}"
            yield from (_INDENT + line for line in reason_lines(proposal, _WIDTH))


def backtest_lines(backtests: Sequence[Backtest]) -> Iterator[str]:
    if backtests:
        yield "\nHow often each watch would have alerted:"
    for each in backtests:
        result = "cannot be replayed" if each.cards is None else count(each.cards, "card")
        if each.period:
            start, end = each.period
            result += f" in {span(end - start)}, {start:%Y-%m-%d} to {end:%Y-%m-%d}"
        yield f"  {each.watch}: {result}"
        yield from (_INDENT + line for line in textwrap.wrap(each.note, _WIDTH, break_long_words=False))

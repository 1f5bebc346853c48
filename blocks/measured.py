"""What the warehouse has shown: a change's figures, and the proof of what moved a metric."""

from collections.abc import Sequence

from analysis.evidence import Tier
from analysis.incidents.suspects import Suspect
from analysis.measuring import ColumnEffect, Measurement, Proof, Standing, TableEffect, words
from analysis.measuring.verdicts import conclusion
from analysis.wording import amount, count
from blocks import evidence, kit
from blocks.kit import Json

_COLUMNS_PER_ITEM, _COLUMNS_PER_BLOCK, _SQL_PER_BLOCK = 3, 25, 2800
_NAME_WIDTH = 24


def figures(measured: Measurement | None, max_items: int, is_labelled: bool) -> list[Json]:
    """Draws a change's figures, under the evidence label or, if another has that, under a plain one."""
    if measured is None or not (measured.table or measured.reason):
        return []
    if measured.table and not (is_labelled or measured.table.rows_differing):
        return []  # Beside a proof that something breaks, "no row differs" would read as an all-clear.
    opening = words.opening(measured)
    if measured.table is None:
        return [
            kit.paragraph(kit.bold("Not measured: "), *kit.worded(opening.removeprefix("Not measured: ")))
        ]
    lead = (
        evidence.label(Tier.MEASURED, opening)
        if is_labelled
        else kit.line(kit.bold("Measured: "), *kit.worded(opening))
    )
    lines = words.all_lines(measured, max_items)
    return [kit.rich(lead, kit.shortlist(map(kit.worded_line, lines[: max_items + 1]), len(lines)))]


def working(measured: Measurement | None, max_items: int) -> list[Json]:
    """Draws the table of columns, and the SQL that was run."""
    if measured is None or measured.table is None:
        return []
    table = measured.table
    shown = sorted(table.columns, key=lambda column: not column.differs)[: _COLUMNS_PER_ITEM * max_items]
    width = min(max((len(column.name) for column in shown), default=0), _NAME_WIDTH)
    rows = [f"{kit.clip(column.name, width):<{width}}  {_column(table, column)}" for column in shown]
    parts = ("\n".join(rows[n : n + _COLUMNS_PER_BLOCK]) for n in range(0, len(rows), _COLUMNS_PER_BLOCK))
    texts = (measured.sql[n : n + _SQL_PER_BLOCK] for n in range(0, len(measured.sql), _SQL_PER_BLOCK))
    return [
        kit.paragraph(
            kit.bold("Columns"), f": {table.rows_before:,} rows before, {table.rows_after:,} after"
        ),
        *(kit.rich(kit.listing(part)) for part in parts),
        *kit.footnotes(kit.left_out(len(table.columns) - len(shown), "more columns not shown")),
        *([kit.paragraph(kit.bold("The SQL that was run"))] if measured.sql else []),
        *(kit.rich(kit.listing(text)) for text in texts),
    ]


def proof(found: Proof | None, suspects: Sequence[Suspect], move: str) -> list[Json]:
    """Draws the proved cause, or else where the move lies."""
    if found is None:
        return []
    if found.reason:
        return [kit.paragraph(kit.bold("Not measured: "), *kit.worded(f"{found.reason}."))]
    blocks = []
    if said := conclusion(suspects, found, move):
        blocks.append(kit.paragraph(kit.bold("Recomputed: "), *kit.worded(said)))
    if found.periods and any(revert.standing is Standing.RULED_OUT for _, revert in found.reverts):
        blocks.append(kit.footnote(f"Checked on {count(found.periods, 'reading')} of the {move}."))
    if slicing := found.slicing:
        lines = words.slice_lines(slicing, move)
        if slicing.slices:
            blocks += kit.titled_list("Where it lies", map(kit.line, lines), len(lines))
        elif slicing.reason:
            blocks.append(kit.footnote(f"{lines[0].replace('`', '')}."))
        else:
            blocks.append(kit.paragraph(kit.bold("Where it lies: "), *kit.worded(f"{lines[0]}.")))
    return blocks


def _column(table: TableEffect, column: ColumnEffect) -> str:
    if not column.differs:
        return "same"
    parts = []
    if column.sums and words.shows_sum(table, column):
        parts.append(f"sum {' → '.join(map(amount, column.sums))}")
    if column.nulls_before or column.nulls_after:
        parts.append(f"null {' → '.join(map(words.share, words.null_rates(table, column)))}")
    return ", ".join(parts) or "differs"

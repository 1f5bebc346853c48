"""What an edit to a query means, as differences in words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from analysis.sql.algorithms import paired
from analysis.sql.alignment import inputs_of, peeled
from analysis.sql.edits import Search, SqlEdit, became, code, listing
from analysis.sql.expression_edits import compare_items, definition
from analysis.sql.lineage import OutputFlow
from analysis.sql.parsing import reading
from analysis.sql.relations import STAR
from analysis.sql.results import Difference, Role, Schemas
from analysis.sql.row_edits import compare_rows
from analysis.sql.statements import SqlModel, model_of
from analysis.sql.values import GraphNode, Named, Value, named

Output = tuple[str, Value]


def compare(
    before: str, after: str, dialect: str | None, schemas_before: Schemas, schemas_after: Schemas
) -> tuple[Difference, ...]:
    """Lists how two texts differ, which is empty only if they compute the same. Raises UnreadableSqlError."""
    with reading():
        then, now = _filled(schemas_before, schemas_after), _filled(schemas_after, schemas_before)
        old, new = model_of(before, dialect, then), model_of(after, dialect, now)
        if before == after or _same(old, new):
            return ()
        # What differs only because a table upstream does is that table's change, not this one's.
        if (
            then != now
            and _same(old, model_of(after, dialect, then))
            and _same(model_of(before, dialect, now), new)
        ):
            return ()
        return _Comparison(old, new, dialect).differences()


def _filled(schemas: Schemas, other: Schemas) -> Schemas:
    """Completes one version's schemas with the tables that only the other knows about."""
    spelt = {key.lower() for key in schemas}
    missing = {key: columns for key, columns in other.items() if key.lower() not in spelt}
    return missing | {key: columns or other.get(key, ()) for key, columns in schemas.items()}


def _same(old: SqlModel, new: SqlModel) -> bool:
    was, now = ({name.lower(): value.digest for name, value in model.outputs.items()} for model in (old, new))
    return was == now and old.rows.digest == new.rows.digest and not _outside_query(old, new)


def _outside_query(old: SqlModel, new: SqlModel) -> list[Difference]:
    """Lists the changes outside the query itself."""
    found = []
    if old.target and new.target and old.target.lower() != new.target.lower():
        summary = f"it now writes to {code(new.target)}, not {code(old.target)}"
        found.append(Difference("sql_changed", None, old.target, new.target, summary))
    if old.remainder != new.remainder:
        before, after = "; ".join(old.remainder) or None, "; ".join(new.remainder) or None
        summary = became(before, after) if before and after else "the statements around its query changed"
        found.append(Difference("sql_changed", None, before, after, summary))
    return found


class _Comparison:
    def __init__(self, old: SqlModel, new: SqlModel, dialect: str | None) -> None:
        self.search = Search(dialect)
        self.kept, self.gone, self.added = paired(
            old.outputs.items(),
            new.outputs.items(),
            lambda output: output[0].lower(),
            lambda output: output[1].digest,
            self._definition,
        )
        self.after_name = {was[0]: now[0] for was, now in self.kept}
        # An item that only a star hands on gets a select item of its own, to which an edit can be tied.
        self.old, self.new = (replace(model, outputs=_as_items(model)) for model in (old, new))
        self.old_flow, self.new_flow = OutputFlow(self.old), OutputFlow(self.new)

    def _definition(self, output: Output) -> object:
        text = definition(output[1], self.search)
        return (text, inputs_of([output[1]])) if text else output

    def differences(self) -> tuple[Difference, ...]:
        search = self.search
        search.column_keys = {name.lower(): [] for name, _ in (*self.gone, *self.added)}
        search.compare_rows(self.old.rows, self.new.rows)
        for (was, _), (now, _) in self.kept:
            old, new = self.old.outputs[was], self.new.outputs[now]
            assert isinstance(old, Named) and isinstance(new, Named)
            search.compare_items(old, new)
        while search.rows or search.items:
            if search.rows:
                compare_rows(*search.rows.popleft(), search)
            else:
                compare_items(*search.items.popleft(), search)
        edits = [*self._column_edits(), *search.edits]
        found = self._merged(self._difference(edit) for edit in edits)
        return (*found, *self._unexplained(edits, found), *_outside_query(self.old, self.new))

    def _column_edits(self) -> Iterable[SqlEdit]:
        search = self.search
        for name, value in self.gone:
            text, keys = definition(value, search) or None, search.column_keys[name.lower()]
            kind = "sql_changed" if name == STAR else "column_removed"
            summary = f"{code(name)} was removed"
            yield SqlEdit(kind, text, None, summary, [self.old.outputs[name], *keys], (), name)
        for name, value in self.added:
            text, keys = definition(value, search) or None, search.column_keys[name.lower()]
            kind = "sql_changed" if name == STAR else "column_added"
            summary = f"{code(name)} was added"
            if text and text.rpartition(".")[2].lower() != name.lower():
                summary += f", as {code(text)}"
            yield SqlEdit(kind, None, text, summary, (), [self.new.outputs[name], *keys], name)
        for was, now in self.after_name.items():
            if was.lower() != now.lower():
                summary = f"{code(was)} was renamed to {code(now)}"
                yield SqlEdit("column_renamed", was, now, summary, (), [self.new.outputs[now]], now)

    def _reach(self, edit: SqlEdit, role: Role | None = None) -> set[str]:
        def names(flow: OutputFlow, nodes: Sequence[GraphNode]) -> set[str]:
            return {name for node in nodes for name in flow.outputs(node, role)}

        was = {self.after_name.get(name, name) for name in names(self.old_flow, edit.old)}
        now = names(self.new_flow, edit.new)
        if edit.of_item:
            return was & now or now
        # A column that is gone is affected by its removal only.
        return now | {name for name in was if name in self.new.outputs or name == edit.column}

    def _difference(self, edit: SqlEdit) -> Difference:
        column, summary = edit.column, edit.summary
        if edit.of_item:
            column = self._output_for(edit)
            summary = code(column) + summary
        column = None if column == STAR else column
        return Difference(edit.kind, column, edit.before, edit.after, summary, tuple(self._reach(edit)))

    def _output_for(self, edit: SqlEdit) -> str:
        """Returns the name under which an edited item leaves the model, where it has just one."""
        edited = edit.column or ""
        fed = self._reach(edit, Role.VALUE)
        carriers = [name for name in fed if edit.new[0] in peeled(self.new.outputs[name]).items]
        namesakes = [name for name in fed if name.lower() == edited.lower()]
        return next((names[0] for names in (namesakes, carriers, list(fed)) if len(names) == 1), edited)

    def _merged(self, differences: Iterable[Difference]) -> list[Difference]:
        """Merges the differences that are one edit, found by several routes."""
        reach: dict[Difference, set[str]] = {}
        for each in differences:
            reach.setdefault(replace(each, affected=()), set()).update(each.affected)
        order = list(dict.fromkeys([*self.new.outputs, *self.old.outputs]))
        return [
            replace(each, affected=() if STAR in names else tuple(name for name in order if name in names))
            for each, names in reach.items()
        ]

    def _unexplained(self, edits: Sequence[SqlEdit], found: Sequence[Difference]) -> list[Difference]:
        """Reports whatever the digests show to differ and no edit accounts for."""
        keyed = any(self.search.column_keys.values())
        if self.old.rows.digest != self.new.rows.digest and not (self.search.edits or keyed):
            return [Difference("sql_changed", None, None, None, "its rows are chosen in another way")]
        if any(not each.affected for each in found):
            return []
        told = {name for edit in edits if edit.kind != "column_renamed" for name in self._reach(edit)}
        names = [now[0] for was, now in self.kept if was[1].digest != now[1].digest and now[0] not in told]
        if not names:
            return []
        summary = f"the SQL behind {listing(names)} changed"
        return [Difference("sql_changed", None, None, None, summary, () if STAR in names else tuple(names))]


def _as_items(model: SqlModel) -> dict[str, Value]:
    return {name: named(name, value, None, STAR) for name, value in model.outputs.items()}

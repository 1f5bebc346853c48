"""What an edit to a query means, as differences in words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from hashlib import sha256

from analysis.sql.algorithms import paired
from analysis.sql.alignment import branch_contents, inputs_of, peeled
from analysis.sql.edits import Search, SqlEdit, became, code, listing
from analysis.sql.expression_edits import compare_items, definition
from analysis.sql.folding import as_one, folded, with_effects
from analysis.sql.lineage import OutputFlow
from analysis.sql.names import is_unnamed
from analysis.sql.parsing import reading
from analysis.sql.relations import STAR
from analysis.sql.results import Difference, Role, Schemas
from analysis.sql.row_edits import compare_rows
from analysis.sql.stars import lost_to_star, star_of
from analysis.sql.statements import Definition, SqlModel, model_of
from analysis.sql.structs import keeps_fields, lost_fields
from analysis.sql.values import GraphNode, Named, Value, computed, named

Output = tuple[str, Value]
# A sweep compares one edit as a step, again as the net change, and once more for each reader.
_COMPARED: dict[bytes, tuple[Difference, ...]] = {}
_MOST_KEPT = 2000
_MANY = 3  # From so many on, the columns that follow a change of tables are told with it.


def compare(
    before: str, after: str, dialect: str | None, schemas_before: Schemas, schemas_after: Schemas
) -> tuple[Difference, ...]:
    """Lists how two texts differ, which is empty only if they compute the same. Raises UnreadableSqlError."""
    return compare_definitions(Definition(before, schemas_before), Definition(after, schemas_after), dialect)


def compare_definitions(before: Definition, after: Definition, dialect: str | None) -> tuple[Difference, ...]:
    """Lists how two definitions differ, with the tables that each inlines. Raises UnreadableSqlError."""
    key = sha256(repr((_spelt(before), _spelt(after), dialect)).encode(errors="backslashreplace")).digest()
    if (found := _COMPARED.get(key)) is None:
        if len(_COMPARED) >= _MOST_KEPT:
            _COMPARED.clear()
        found = _COMPARED[key] = _differences(before, after, dialect)
    return found


def _spelt(text: Definition) -> object:
    schemas = [(name, columns, getattr(columns, "unique", ())) for name, columns in text.schemas.items()]
    return (
        text.sql,
        schemas,
        [*text.targets.items()],
        [(name, _spelt(each)) for name, each in text.inlined.items()],
    )


def _differences(before: Definition, after: Definition, dialect: str | None) -> tuple[Difference, ...]:
    with reading():
        before, after = _completed(before, after), _completed(after, before)
        old, new = _model(before, dialect), _model(after, dialect)
        if _same(old, new):
            return ()
        # What differs only because a table upstream does is that table's change, not this one's.
        if not (before.inlined or after.inlined) and (
            before.sql == after.sql
            or (
                before.schemas != after.schemas
                and _same(old, _model(replace(before, sql=after.sql), dialect))
                and _same(_model(replace(after, sql=before.sql), dialect), new)
            )
        ):
            return ()
        return _Comparison(old, new, dialect).differences()


def changed_by_schemas(
    sql: str, dialect: str | None, before: Schemas, after: Schemas, targets: Schemas | None = None
) -> tuple[Difference, ...]:
    """Lists what other columns upstream, or another order of them, do to a text that selects `*`."""
    with reading():
        sides = (before, after), (after, before)
        old, new = (model_of(sql, dialect, _filled(*side), targets=targets) for side in sides)
        return () if _same(old, new) else _Comparison(old, new, dialect).differences()


def _model(text: Definition, dialect: str | None) -> SqlModel:
    return model_of(text.sql, dialect, text.schemas, targets=text.targets, inlined=text.inlined)


def _completed(text: Definition, other: Definition) -> Definition:
    schemas, targets = _filled(text.schemas, other.schemas), _filled(text.targets, other.targets)
    return replace(text, schemas=schemas, targets=targets)


def _filled(schemas: Schemas, other: Schemas) -> Schemas:
    """Completes one version's schemas with the tables that only the other knows about."""
    spelt = {key.lower() for key in schemas}
    missing = {key: columns for key, columns in other.items() if key.lower() not in spelt}
    return missing | {key: columns or other.get(key, ()) for key, columns in schemas.items()}


def _outputs(old: SqlModel, new: SqlModel) -> tuple[dict[str, Value], dict[str, Value]]:
    """Returns both versions' outputs. An INSERT whose columns are not known has them only by position."""
    if old.by_position or new.by_position:
        was, now = ({f"_col_{i}": value for i, value in enumerate(m.values)} for m in (old, new))
        return was, now
    return old.outputs, new.outputs


def _with_exceptions_named(old: SqlModel, new: SqlModel) -> tuple[dict[str, Value], dict[str, Value]]:
    """Returns both versions' outputs, with each column that only the other's star leaves out."""
    was, now = dict(old.outputs), dict(new.outputs)
    gone, come = lost_to_star(old, new) or [], lost_to_star(new, old) or []
    was |= {name: computed(f"starred {name}", [was[STAR]]) for name in gone}
    now |= {name: computed(f"starred {name}", [now[STAR]]) for name in come}
    if (gone or come) and (before := star_of(old)) and (after := star_of(new)):
        is_explained = before.left_out ^ after.left_out == {*gone, *come}
        if is_explained and before.source == after.source and old.rows.digest == new.rows.digest:
            was[STAR] = now[STAR]
    return was, now


def _same(old: SqlModel, new: SqlModel) -> bool:
    was, now = ({name.lower(): value.digest for name, value in side.items()} for side in _outputs(old, new))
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
        self.search = Search(dialect, branch_contents(old, new))
        was, now = _outputs(old, new)
        is_positional, held = old.by_position or new.by_position, old.held & new.held
        if not (is_positional or held):
            was, now = _with_exceptions_named(old, new)

        def name_of(output: Output) -> object:
            return output if is_unnamed(output[0]) and not is_positional else output[0].lower()

        def if_renamable(key: Callable[[Output], object]) -> Callable[[Output], object]:
            # The columns of a table that is filled stay, so one that takes another's value is not renamed.
            return lambda output: output if output[0].lower() in held else key(output)

        self.kept, self.gone, self.added = paired(
            was.items(),
            now.items(),
            name_of,
            if_renamable(lambda output: output[1].digest),
            if_renamable(self._definition),
            lambda output: output[0].lower(),
        )
        self.lost_fields = {now[0]: lost for was, now in self.kept if (lost := lost_fields(was[1], now[1]))}
        self.after_name = {was[0]: now[0] for was, now in self.kept}
        self.old, self.new = replace(old, outputs=_as_items(was)), replace(new, outputs=_as_items(now))
        self.old_flow, self.new_flow = OutputFlow(self.old), OutputFlow(self.new)
        self.positions = {name: i for i, name in enumerate(dict.fromkeys([*now, *was]))}

    def _definition(self, output: Output) -> object:
        text = definition(output[1], self.search)
        return (text, inputs_of([output[1]])) if text else output

    def differences(self) -> tuple[Difference, ...]:
        search = self.search
        search.compare_rows(self.old.rows, self.new.rows)
        for (was, _), (now, _) in self.kept:
            old, new = self.old.outputs[was], self.new.outputs[now]
            assert isinstance(old, Named) and isinstance(new, Named)
            if not self._only_loses_fields(was, now):
                search.compare_items(old, new)
        while search.rows or search.items:
            if search.rows:
                compare_rows(*search.rows.popleft(), search)
            else:
                compare_items(*search.items.popleft(), search)
        reaches = [(edit, self._reach(edit)) for edit in search.edits]
        found = [*self._column_differences(), *self._with_effects_folded(reaches)]
        is_bounded = all(self._affected(names) for _, names in reaches)
        unexplained = (
            self._unexplained(set(self.lost_fields).union(*(names for _, names in reaches)))
            if is_bounded
            else []
        )
        return (*folded(found), *unexplained, *_outside_query(self.old, self.new))

    def _only_loses_fields(self, was: str, now: str) -> bool:
        return now in self.lost_fields and keeps_fields(self.old.outputs[was], self.new.outputs[now])

    def _column_differences(self) -> Iterable[Difference]:
        for path in (f"{name}.{field}" for name, fields in self.lost_fields.items() for field in fields):
            yield Difference("column_removed", path, None, None, f"{code(path)} was removed", (path,))
        old_tables, new_tables = self.old.rows.tables, self.new.rows.tables
        is_regrouped = any(edit.kind == "grouping_changed" for edit in self.search.edits)
        for is_added, outputs in ((False, self.gone), (True, self.added)):
            # The columns of a table that comes or goes are one edit, as are those of a new grain.
            lone_tables = new_tables - old_tables if is_added else old_tables - new_tables
            together = []
            for name, value in outputs:
                found = self._come_or_gone(name, value, is_added=is_added)
                tables = {table for table, _ in inputs_of([value])} if lone_tables else set()
                if found.kind.startswith("column_") and (is_regrouped or (tables and tables <= lone_tables)):
                    together.append(found)
                else:
                    yield found
            yield from as_one(together)
        for was, now in self.after_name.items():
            if was.lower() != now.lower() and not is_unnamed(now) and not is_unnamed(was):
                summary = f"{code(was)} was renamed to {code(now)}"
                yield Difference("column_renamed", now, was, now, summary, (now,))
            elif is_unnamed(was) != is_unnamed(now):
                text = definition(self.new.outputs[now], self.search)
                if is_unnamed(was):
                    yield Difference(
                        "column_added", now, None, text, f"{code(now)} names {code(text)}", (now,)
                    )
                else:
                    yield Difference("column_removed", was, text, None, f"{code(was)} lost its name", (was,))

    def _come_or_gone(self, name: str, value: Value, *, is_added: bool) -> Difference:
        text = definition(value, self.search)
        before, after = (None, text or None) if is_added else (text or None, None)
        verb = "added" if is_added else "removed"
        if name == STAR or is_unnamed(name):
            what = code(name) if name == STAR else f"the value {code(text)}"
            return Difference("sql_changed", None, before, after, f"{what} was {verb}")
        kind, summary = f"column_{verb}", f"{code(name)} was {verb}"
        if name.lower() in self.old.held and name.lower() in self.new.held:
            kind, summary = (
                "expression_changed",
                f"{code(name)} is {'now' if is_added else 'no longer'} written",
            )
        if after and after.rpartition(".")[2].lower() != name.lower():
            summary += f", as {code(after)}"
        return Difference(kind, name, before, after, summary, (name,))

    def _with_effects_folded(self, reaches: Sequence[tuple[SqlEdit, set[str]]]) -> list[Difference]:
        """Words the edits. A change of tables takes in the columns that get other sources by it."""
        causes = self._merged(each for each in reaches if each[0].changes_tables)
        effects = self._merged(each for each in reaches if each[0].follows_tables)
        others = self._merged(e for e in reaches if not (e[0].changes_tables or e[0].follows_tables))
        if causes and len(effects) >= (_MANY if causes[0].kind == "join_changed" else 2):
            return [with_effects(causes[0], effects), *causes[1:], *others]
        return [*causes, *effects, *others]

    def _reach(self, edit: SqlEdit, role: Role | None = None) -> set[str]:
        def names(flow: OutputFlow, nodes: Sequence[GraphNode]) -> set[str]:
            return {name for node in nodes for name in flow.outputs(node, role)}

        # A column that is gone is affected by its removal only.
        was = {self.after_name[name] for name in names(self.old_flow, edit.old) if name in self.after_name}
        now = names(self.new_flow, edit.new)
        return (was & now or now) if edit.of_item else was | now

    def _difference(self, edit: SqlEdit) -> Difference:
        column, summary = edit.column, edit.summary
        if edit.of_item:
            column = self._output_for(edit)
            summary = ("a value without a name" if is_unnamed(column) else code(column)) + summary
        column = None if column == STAR or is_unnamed(column or "") else column
        return Difference(edit.kind, column, edit.before, edit.after, summary)

    def _output_for(self, edit: SqlEdit) -> str:
        """Returns the name under which an edited item leaves the model, where it has just one."""
        edited = edit.column or ""
        fed = self._reach(edit, Role.VALUE)
        carriers = [name for name in fed if edit.new[0] in peeled(self.new.outputs[name]).items]
        namesakes = [name for name in fed if name.lower() == edited.lower()]
        return next((names[0] for names in (namesakes, carriers, list(fed)) if len(names) == 1), edited)

    def _merged(self, reaches: Iterable[tuple[SqlEdit, set[str]]]) -> list[Difference]:
        """Merges the differences that are one edit, found by several routes."""
        reach: dict[Difference, set[str]] = {}
        of_rows = set()
        for edit, names in reaches:
            reach.setdefault(found := self._difference(edit), set()).update(names)
            if self.old_flow.moves_rows(edit.old) or self.new_flow.moves_rows(edit.new):
                of_rows.add(found)
        return [
            replace(d, affected=self._affected(names), moves_rows=d in of_rows) for d, names in reach.items()
        ]

    def _affected(self, names: Iterable[str]) -> tuple[str, ...]:
        """Puts outputs in order. If one has no name that the table knows, any column may be affected."""
        ordered = tuple(sorted(names, key=self.positions.__getitem__))
        return () if STAR in ordered or any(map(is_unnamed, ordered)) else ordered

    def _unexplained(self, told: set[str]) -> list[Difference]:
        """Reports whatever the digests show to differ and no edit accounts for."""
        if self.old.rows.digest != self.new.rows.digest and not self.search.edits:
            return [Difference("sql_changed", None, None, None, "its rows are chosen in another way")]
        names = [now[0] for was, now in self.kept if was[1].digest != now[1].digest and now[0] not in told]
        if not names:
            return []
        shown = [name for name in names if not is_unnamed(name)]
        summary = f"the SQL behind {listing(shown) if shown else 'a value without a name'} changed"
        return [Difference("sql_changed", None, None, None, summary, self._affected(names))]


def _as_items(outputs: dict[str, Value]) -> dict[str, Value]:
    """Gives each output a select item of its own, so that an edit can be tied to one that a star hands on."""
    return {name: named(name, value, None, STAR) for name, value in outputs.items()}

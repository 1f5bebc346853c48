"""What comparing two projects' SQL cannot find: edited settings, seeds and Python, and the blind spots."""

from collections.abc import Collection, Mapping, Sequence

from analysis.changes import Change, Kind
from analysis.sql.compare import compare
from analysis.sql.results import Difference, UnreadableSqlError
from analysis.wording import listed
from connectors.dbt.branches import OtherBranches
from connectors.dbt.causes import (
    cause,
    edited_overrides,
    edited_settings,
    is_relocated,
    required_columns,
    setting_changes,
)
from connectors.dbt.consumers import edited_metrics
from connectors.dbt.layout import same_python, tokens
from connectors.dbt.packages import PROJECT_FILE
from connectors.dbt.project import ProjectState
from connectors.dbt.python_models import doubtful_columns
from connectors.dbt.seeds import SeedFile, is_seed_edited, may_lose_values, seed_edit


class EditNotes:
    """Collects changes and blind spots in words."""

    def __init__(self, before: ProjectState, after: ProjectState) -> None:
        self._before, self._after = before, after
        self.changes: list[Change] = []
        self.losses: list[Change] = []
        self.blind_spots: list[str] = []
        self.edited: set[str] = set()
        self._possible_readers: dict[str, Sequence[str]] = {}

    def compare(self, urn: str) -> None:
        """Compares all but the SQL of a node that both sides have."""
        old, new = self._before.nodes[urn], self._after.nodes[urn]
        kinds = [
            "SQL" if n.is_sql else "Python" if n.is_built_by_sql else n.resource_type for n in (old, new)
        ]
        if kinds == ["seed", "seed"]:
            self._compare_seeds(urn)
        elif kinds == ["Python", "Python"]:
            self._compare_python(urn)
        elif kinds == ["source", "source"] and is_relocated(old, new):
            self.add(urn, "its external location changed")  # It is not shown, as it can hold a secret.
        elif kinds[0] != kinds[1]:
            was, now = (f"{kind} model" if kind[0].isupper() else kind for kind in kinds)
            self.add(urn, f"it is now a {now}, not a {was}", "cannot be compared with what built it before")
        for words in setting_changes(self._before, self._after, urn):
            self.add(urn, words)

    def compare_metrics(self, urn: str) -> None:
        for name, words in edited_metrics(
            self._before.manifest, self._after.manifest, self._after.nodes[urn].unique_id
        ):
            summary = f"{self._title(urn)}: its metric `{name}` {words}"
            self.changes.append(Change(urn, Kind.METRIC_CHANGED, None, None, None, summary, (name,)))
            self.edited.add(urn)

    def add_required(self, urn: str, lost: Collection[str]) -> None:
        """Notes each lost column that the model's own settings still name."""
        for name, requirer in required_columns(self._after.nodes[urn]).items():
            if name in lost:
                summary = f"{self._title(urn)}: it will fail, since {requirer} names the lost `{name}`"
                self.changes.append(Change(urn, Kind.QUERY_BROKEN, None, None, name, summary))

    def add(self, urn: str, words: str, unreadable: str = "", affected: tuple[str, ...] = ()) -> None:
        summary = f"{self._title(urn)}: {words}"
        self.changes.append(Change(urn, Kind.SQL_CHANGED, None, None, None, summary, affected, unreadable))
        self.edited.add(urn)

    def add_left_out(self, urn: str, name: str) -> None:
        """Notes a column that a star over unknown columns now leaves out."""
        summary = f"{self._title(urn)}: column `{name}` was removed"
        self.losses.append(Change(urn, Kind.COLUMN_REMOVED, name, None, None, summary, (name,)))

    def add_unreadable(self, urn: str, reason: str, edited: str) -> None:
        self.add(urn, f"it uses {edited}, and its SQL {reason}" if edited else f"its SQL {reason}", reason)

    def add_unread(self, urn: str, reason: str, variables: Sequence[str]) -> None:
        """Notes an unedited model that cannot be read, if it may use these vars or a column that is lost."""
        if variables:
            self._possible_readers[self._title(urn)] = variables
        if any(self._after.columns.lost.get(table) for table in self._after.parents(urn)):
            self.blind_spots.append(f"What {self._title(urn)} reads is not certain, as its SQL {reason}")

    def add_branch_edits(self, urn: str, usual: tuple[str, str], others: OtherBranches, edited: str) -> None:
        """Notes each edit in a branch that the usual run does not take. A column lost there is a doubt."""
        edits = others.edits
        if others.problem and not edits and tokens(usual[0]) == tokens(usual[1]):
            reason = "may be edited in a branch that only some targets or variables take"
            self.add_unreadable(urn, f"{reason}, and that {others.problem}", edited)
        told = {found.summary for found in self._differences(urn, *usual)} if edits else set()
        for edit in edits:
            when = (f", when {edit.condition}" if edit.condition else "") + (
                f"; it uses {edited}" * bool(edited)
            )
            is_unused = edit.needs_other_variables and self._after.variables(urn) is not None
            for found in self._differences(urn, edit.old, edit.new):
                if found.summary in told:
                    continue
                told.add(found.summary)
                kind, words = Kind(found.kind), found.summary + when
                if kind.breaks:
                    doubt = f"loses a column in a branch that production may take: {words}"
                    self.add(urn, words, "" if is_unused else doubt)
                else:
                    summary = f"{self._title(urn)}: {words}"
                    self.changes.append(
                        Change(urn, kind, found.column, found.before, found.after, summary, found.affected)
                    )

    def add_unseen_variables(self, by_model: Mapping[str, Sequence[str]]) -> None:
        models = sorted(self._title(urn) for urn, names in by_model.items() if names)
        if not models:
            return
        names = sorted({f"`{name}`" for names in by_model.values() for name in names})
        sides = {"before": self._before, "after": self._after}
        lacking = [f"--{side}-project" for side, project in sides.items() if not project.checkout]
        fix = f"Give its folder with {listed(lacking)}" if lacking else "Install the packages on both sides"
        self.blind_spots.append(
            f"An edit to the var{'s' * (len(names) > 1)} {listed(names, 5)}, read by {listed(models)}, "
            f"would not show, as {PROJECT_FILE} was not found. {fix}"
        )

    def add_possible_readers(self) -> None:
        if models := self._possible_readers:
            edited = cause([], sorted({name for names in models.values() for name in names}))
            self.blind_spots.append(
                f"Only `dbt compile` shows any effect of {edited} on {listed(sorted(models))}"
            )

    def add_unseen_macros(self) -> None:
        """Notes the edited macros that dbt calls by itself, such as `generate_schema_name`."""
        after = self._after
        if overrides := edited_overrides(self._before.manifest, after.manifest):
            called = [macro for urn in after.nodes for macro in after.code(urn).macros.values()]
            if unseen := [macro for macro in overrides if macro not in called]:
                self.blind_spots.append(
                    f"dbt itself calls {cause(unseen, [])}, with effects that are not known"
                )

    def _differences(self, urn: str, old: str, new: str) -> Sequence[Difference]:
        schemas = (project.columns.schemas(urn) for project in (self._before, self._after))
        try:
            return compare(old, new, self._after.dialect, *schemas)
        except UnreadableSqlError:
            return [Difference(Kind.SQL_CHANGED.value, None, None, None, "SQL changed")]

    def _compare_seeds(self, urn: str) -> None:
        old, new = SeedFile(self._before, urn), SeedFile(self._after, urn)
        title, is_edited = self._title(urn), is_seed_edited(old, new)
        if is_edited is None:
            self.blind_spots.append(
                f"A manifest does not show an edit to the seed {title}, as it is over 1 MB"
            )
        if not is_edited:
            return
        self.edited.add(urn)
        edit = seed_edit(old, new)
        for was, now in edit.renamed.items():
            summary = f"{title}: column `{was}` was renamed to `{now}`"
            self.losses.append(Change(urn, Kind.COLUMN_RENAMED, now, was, now, summary, (was,)))
        if edit.has_other_rows:
            columns = f", in {listed([f'`{name}`' for name in edit.affected])}" if edit.affected else ""
            self.add(urn, f"the seed file changed{columns}", affected=edit.affected)
            self._add_querying_readers(urn, may_lose_values(old, new))
        if not (new.columns and (old.columns or self._before.columns.of(urn))):
            self.blind_spots.append(f"A manifest does not say which columns the seed {title} has")

    def _add_querying_readers(self, seed: str, loses_values: bool) -> None:
        """Notes the models whose SQL is written from a seed's rows, as a pivot's columns are.

        Even `dbt compile` does not show the edit there, until the seed has been loaded.
        """
        after, title = self._after, self._title(seed)
        for urn in sorted(self._before.nodes.keys() & after.nodes.keys()):
            node = after.nodes[urn]
            if (
                node.is_sql
                and seed in after.parents(urn)
                and after.code(urn).may_query(after.nodes[seed].name)
            ):
                words = f"is written from the rows of the edited seed {title}"
                if loses_values:
                    words += ", so a column that is named after a lost value may be gone"
                self.add(urn, f"its SQL {words}", words if loses_values else "")

    def _compare_python(self, urn: str) -> None:
        old, new = self._before.nodes[urn], self._after.nodes[urn]
        for name in edited_settings(old, new, [self._after.code(urn)]):
            self.add(urn, f"its Python code reads the edited setting `{name}`")
        if same_python(old.raw_code, new.raw_code):
            return
        known = self._before.columns.of(urn) or list(old.columns)
        doubtful = [f"`{name}`" for name in doubtful_columns(old.raw_code, new.raw_code, known)]
        doubt = f"may no longer give {listed(doubtful)}" if doubtful else ""
        self.add(urn, f"its Python code changed{f', and {doubt}' if doubt else ''}", doubt)
        if not doubt:
            self.blind_spots.append(f"Only a run shows which columns the Python model {new.title} now has")

    def _title(self, urn: str) -> str:
        return self._after.nodes[urn].title

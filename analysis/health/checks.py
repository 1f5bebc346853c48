"""Each table's three checks, and how many tables each check can see."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from analysis.catalog import urns
from analysis.catalog.assets import Ref
from analysis.catalog.catalog import Catalog
from analysis.health import Check, CheckKind, CheckState, Fault, Feed, words
from analysis.health.history import Outlook
from analysis.health.judge import Judgement
from analysis.wording import count, listed, sentence

_NOTHING = Outlook()
_IS_VIEW = "It is a view, and has no loads or rows of its own"
_OPERATIONS = {
    **dict.fromkeys(("snowflake", "databricks", "oracle"), "`include_operational_stats: true`"),
    **dict.fromkeys(("bigquery", "teradata"), "`usage.include_operational_stats: true`"),
    "redshift": "`include_usage_statistics: true`",
    "clickhouse": "`include_query_log_operations: true`",
}
_DBT_RESULTS = "`run_results_paths` in the dbt recipe"


@dataclass(frozen=True, slots=True)
class TableChecks:
    table: Ref
    checks: tuple[Check, ...]


@dataclass(frozen=True, slots=True)
class CheckCoverage:
    kind: CheckKind
    seen: int  # The tables whose check is ok or failing.
    warming_up: int
    unknown: int  # Views have no loads or rows, and are counted only for their tests.
    remedy: str = ""  # What would add the most.

    @property
    def summary(self) -> str:
        total = count(self.seen + self.warming_up + self.unknown, "table")
        warming = f", {self.warming_up:,} warming up" * bool(self.warming_up)
        unknown = f", {self.unknown:,} unknown" * bool(self.unknown)
        remedy = f". To add more, {self.remedy}" * bool(self.remedy)
        return f"{sentence(self.kind)}: {self.seen:,} of {total}{warming}{unknown}{remedy}"


@dataclass(frozen=True, slots=True)
class Coverage:
    tables: int
    checks: tuple[CheckCoverage, ...]


@dataclass(frozen=True)
class Checker:
    catalog: Catalog
    outlooks: Mapping[str, Outlook]
    judgement: Judgement
    kinds: Collection[CheckKind]
    now: int

    def of(self, tables: Iterable[str]) -> list[TableChecks]:
        """Checks the tables, and lists those that fail first."""
        faults: dict[str, list[Fault]] = {}
        for fault in self.judgement.faults.values():
            faults.setdefault(fault.urn, []).extend([fault] * (fault.ended is None))
        kinds = [kind for kind in CheckKind if kind in self.kinds]
        found = (
            TableChecks(self.catalog.ref(urn), tuple(self._check(urn, k, faults.get(urn, [])) for k in kinds))
            for urn in tables
        )
        return sorted(found, key=lambda one: (not faults.get(one.table.urn), one.table.name, one.table.urn))

    def coverage(self, tables: Collection[str]) -> Coverage:
        found = []
        for kind in (kind for kind in CheckKind if kind in self.kinds):
            states, remedies = Counter[CheckState](), Counter[str]()
            for urn in tables:
                outlook = self.outlooks.get(urn, _NOTHING)
                if kind is CheckKind.TESTS or not (outlook.is_view or self._is_view(urn)):
                    states[self._state(urn, kind, outlook)] += 1
                    if not _has_signal(kind, outlook):
                        remedies[remedy(kind, self.catalog.twins(urn))] += 1
            best = max(remedies, key=remedies.__getitem__, default="")
            unseen = states[CheckState.WARMING_UP], states[CheckState.UNKNOWN]
            found.append(CheckCoverage(kind, states[CheckState.OK], *unseen, best))
        return Coverage(len(tables), tuple(found))

    def _is_view(self, urn: str) -> bool:
        return urn not in self.outlooks and self.catalog.property(urn, "materialization") in (
            "view",
            "ephemeral",
        )

    def _check(self, urn: str, kind: CheckKind, faults: list[Fault]) -> Check:
        outlook = self.outlooks.get(urn, _NOTHING)
        if failing := [fault for fault in faults if fault.kind is kind]:
            return Check(kind, CheckState.FAILING, ". ".join(map(self._fault, failing)) + ".")
        if kind is CheckKind.VOLUME and any(_shows_in_the_count(fault, outlook) for fault in faults):
            return Check(kind, CheckState.FAILING, "No rows have been added since its last load.")
        if not _has_signal(kind, outlook):
            is_view = kind is not CheckKind.TESTS and (outlook.is_view or self._is_view(urn))
            lacking = f"Nothing is recorded of it. To add that, {remedy(kind, self.catalog.twins(urn))}"
            return Check(kind, CheckState.UNKNOWN, f"{_IS_VIEW if is_view else lacking}.")
        describe = {CheckKind.FRESHNESS: self._freshness, CheckKind.VOLUME: self._volume}.get(
            kind, self._tests
        )
        return Check(kind, self._state(urn, kind, outlook), f"{describe(urn, outlook)}.")

    def _state(self, urn: str, kind: CheckKind, outlook: Outlook) -> CheckState:
        """Returns the check's state, were there no fault."""
        expected, volume, tests = outlook.expected, outlook.volume, outlook.tests
        if kind is CheckKind.FRESHNESS and expected:
            is_unseen = urn in self.judgement.unheard or (
                not expected.is_visible and self.now > expected.late_from
            )
            return CheckState.UNKNOWN if is_unseen else CheckState.OK
        if kind is CheckKind.FRESHNESS:
            return CheckState.WARMING_UP if outlook.is_learning(self.now) else CheckState.UNKNOWN
        if kind is CheckKind.VOLUME and volume and self.now <= volume.stale_at:
            return CheckState.OK if volume.rows else CheckState.WARMING_UP
        is_tested = (
            kind is CheckKind.TESTS and tests and (tests.passing or tests.always_failing) and not tests.broken
        )
        return CheckState.OK if is_tested else CheckState.UNKNOWN

    def _fault(self, fault: Fault) -> str:
        said = words.in_full(fault, self.catalog)
        cause = self.judgement.causes.get(fault.key)
        if cause and cause.key in self.judgement.faults:
            return f"{said}. The cause: {words.title(cause, self.catalog.name(cause.urn))}"
        return said

    def _freshness(self, urn: str, outlook: Outlook) -> str:
        if not (expected := outlook.expected):
            last = f"{count(outlook.loads, 'load')} seen, the last at {words.when(outlook.last_load)}"
            return f"{last}, and no rhythm yet" if outlook.loads else "Its row count has not yet changed"
        last = f"Its last load was at {words.when(expected.last)}"
        if silence := self.judgement.unheard.get(urn):
            return f"{last}. {sentence(silent(expected.feed, silence.since, silence.until))}"
        if not expected.is_visible and self.now > expected.late_from:
            return f"{last}, and its rows have not been counted since the next was due"
        usual = words.rhythm(expected.due.step) if expected.due.is_regular else "at no fixed times"
        return f"{last}. It loads {usual}, and is late from {words.when(expected.late_from)}"

    def _volume(self, _: str, outlook: Outlook) -> str:
        assert outlook.volume
        volume, at = outlook.volume, words.when(outlook.volume.at)
        if self.now > volume.stale_at:
            return f"Its rows were last counted at {at}"
        if volume.rows:
            return f"{words.figures(volume.rows)}, as counted at {at}"
        return f"{count(volume.loads, 'count')} so far, which is too few for a band"

    def _tests(self, _: str, outlook: Outlook) -> str:
        assert outlook.tests
        tests, said = outlook.tests, list[str]()
        said += [f"{count(tests.passing, 'test')} passed, the last at {words.when(tests.at)}"] * bool(
            tests.passing
        )
        if broken := words.test_names(tests.broken, self.catalog):
            said.append(f"{listed(broken)} could not be run")
        if always := words.test_names(tests.always_failing, self.catalog):
            said.append(f"No test has started to fail, but {listed(always)} has failed in every run")
        said += [f"{count(tests.lapsed, 'test')} has not run of late"] * bool(tests.lapsed)
        return ". ".join(said) or "No test has a result that still holds"


def silent(feed: Feed, since: int, until: int | None = None) -> str:
    period = f"from {words.when(since)} to {words.when(until)}" if until else f"since {words.when(since)}"
    return f"no {feed.signal} came from {feed.platform} {period}"


def remedy(kind: CheckKind, twins: Iterable[str]) -> str:
    """Names the setting of DataHub's ingestion that would give a table this check."""
    platforms = list(map(urns.platform, twins))
    platform = platforms[-1] if platforms and platforms[-1] not in ("", "dbt") else ""
    if kind is CheckKind.TESTS:
        return f"ingest test results, with {_DBT_RESULTS} and `sources_path` for source freshness"
    if kind is CheckKind.VOLUME:
        recipe = f"the {platform}" if platform else "the warehouse's"
        return f"set `profiling.enabled` and `profiling.profile_table_level_only` in {recipe} recipe"
    if platform in _OPERATIONS:
        return f"set {_OPERATIONS[platform]} in the {platform} recipe"
    if not platforms:
        return f"set `include_operational_stats` in the warehouse's recipe, or {_DBT_RESULTS}"
    return (
        f"set {_DBT_RESULTS}"
        if "dbt" in platforms
        else "install DataHub's Airflow plugin, or declare `[warehouse]`"
    )


def _has_signal(kind: CheckKind, outlook: Outlook) -> bool:
    if kind is CheckKind.FRESHNESS:
        return bool(outlook.loads or outlook.volume)
    return bool(outlook.volume if kind is CheckKind.VOLUME else outlook.tests)


def _shows_in_the_count(fault: Fault, outlook: Outlook) -> bool:
    """Whether the table is known to be late only by a count that did not move, as after an empty load."""
    volume = outlook.volume
    is_growing = volume and volume.rows and not volume.rows.is_total
    return bool(fault.kind is CheckKind.FRESHNESS and volume and is_growing and volume.feed == fault.feed)

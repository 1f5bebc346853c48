"""Draws the deploys and the incidents of `bench.measuring`, and takes them through real dbt builds."""

from dataclasses import dataclass, field, replace
from random import Random

import duckdb

from bench import measuring_truth as truth
from bench.measuring_builds import (
    OFFLINE,
    DbtProject,
    answer,
    catalog_file,
    compiled_sql,
    model_of,
    own_manifest,
    settings_file,
)
from bench.measuring_edits import EDITS, PAIRS, Edit
from bench.measuring_projects import INCREMENTS, METRICS, Shop, generated_shop, source_tables
from headwater.cli.commands import changes, check, why

ORDERS, SUSPECTS = 14_000, 5
HARMFUL, SLIGHT = (
    0.2,
    0.04,
)  # A culprit moves revenue by at least the one share, an innocent by under the other.
SCENARIOS = (
    "plain",
    "macro",
    "plain",
    "redundant",
    "rename",
    "ephemeral",
    "overlapping",
    "moved",
    "broken chain",
)
_ON_ROWS = ("filter", "join", "fan-out", "de-duplication", "union")
_KINDS = sorted({edit.kind for edit in EDITS})


@dataclass
class Case:
    """A deploy to measure or, if it has culprits, an incident to explain."""

    before: Shop
    after: Shop
    edits: list
    scenario: str = ""
    culprits: frozenset = frozenset()  # Models.
    without_sql: str = ""  # A model whose SQL the catalog lacks.
    snapshots: list = field(default_factory=list)  # Before and after.
    stored: dict = field(default_factory=dict)  # Each metric after the deploy, before any full refresh.
    apart: dict = field(default_factory=dict)  # By command: the edited marts, over stored inputs.
    answers: dict = field(default_factory=dict)  # By command.

    @property
    def models(self):
        return set().union(*(edit.models for edit in self.edits))


class Scratch:
    """Tries edits in a DuckDB of its own, to draw only those that run, and to learn their size."""

    def __init__(self, seed):
        self._connection = duckdb.connect(config=OFFLINE | {"threads": 1})
        self._connection.execute("attach ':memory:' as shop; use shop")
        for place in ("raw", "live"):
            self._connection.execute(f"create schema {place}")
            for name, sql in source_tables("duckdb", seed, ORDERS).items():
                self._connection.execute(f"create table {place}.{name} as {sql}")

    def metric(self, shop, name="Revenue"):
        """Returns each day's value, or nothing if the shop's SQL does not run."""
        if shop is None:
            return {}
        steps = ", ".join(f"{shop.prefix}{model} as ({shop.sql(model)})" for model in shop.places)
        try:
            return truth.series(
                self._connection, f"with {steps.replace('shop.main.', '')} {shop.metric(name)}"
            )
        except duckdb.BinderException:
            return {}


def deploy(seed, number, scratch, dialect):
    """Most deploys have one edit, of each kind in turn. Every third has up to two more."""
    random = Random(f"deploy {seed} {number}")
    increment = random.choice(list(INCREMENTS)) if random.random() < 0.2 else ""
    kind = (["filter"] * 2 + _KINDS)[number % (len(_KINDS) + 2)]
    while True:
        before = generated_shop(random.random(), f"d{number}_", "raw", dialect, increment)
        edits = [random.choice([edit for edit in EDITS if edit.kind == kind])]
        edits += random.sample(EDITS, random.randint(1, 2)) if number % 3 == 2 else []
        if scratch.metric(after := _with(before, edits)):
            return Case(before, after, edits)


def incident(seed, number, scratch, dialect):
    """Edits five models. Half of the incidents reach an incremental table, and the rest restate the past."""
    random, scenario = Random(f"incident {seed} {number}"), SCENARIOS[number % len(SCENARIOS)]
    increment = random.choice(list(INCREMENTS)) if number % 2 else ""
    while True:
        before = generated_shop(random.random(), f"i{number}_", "live", dialect, increment)
        # Headwater knows that an outer join on a unique key moves no row, and would list fewer suspects.
        for joined in ("customers", "<int_items>"):
            before = before.edited([("fct_orders", f"left join {joined}", f"join {joined}")]) or before
        pairs = [[Edit(kind, (each,)) for each in pair] for kind, *pair in PAIRS if kind == scenario]
        of_kind = [edit for edit in EDITS if edit.kind == scenario] or EDITS
        guilty = random.choice(pairs) if pairs else [random.choice(of_kind)]
        case = Case(before, _with(before, guilty), list(guilty), scenario)
        usual, harmed = scratch.metric(before), scratch.metric(case.after)
        if not harmed or truth.moved(usual, harmed) < HARMFUL:
            continue
        case.culprits = frozenset(case.models)
        if scenario == "ephemeral":
            if "fct_orders" in case.culprits:
                continue
            case.before = before = replace(
                before, places=before.places | dict.fromkeys(case.culprits, "ephemeral")
            )
        for edit in random.sample(EDITS, len(EDITS)):
            models = case.models | edit.models
            if edit.models & {*case.models, "daily", "features"} or len(models) > SUSPECTS:
                continue
            innocent = [*case.edits[len(guilty) :], edit]
            alone, joined = (scratch.metric(_with(before, each)) for each in (innocent, guilty + innocent))
            if (
                not (alone and joined)
                or max(truth.moved(usual, alone), truth.moved(harmed, joined)) >= SLIGHT
            ):
                continue
            # An edit to a column that the metric does not read would be no suspect.
            if edit.kind in _ON_ROWS or truth.moved(usual, scratch.metric(_with(before, [edit]))):
                case.edits.append(edit)
        case.after = _with(before, case.edits)
        if scenario == "broken chain":
            between = set(before.below(case.culprits)) - case.models - {"daily", "features"}
            if not between:
                continue
            case.without_sql = random.choice(sorted(between))
        if len(case.models) == SUSPECTS:
            return case


def run_cases(cases, database, seed):
    """Builds every shop before and after, and keeps in each case the truth and Headwater's answers."""
    folder, deploys = database.folder, [case for case in cases if not case.culprits]
    for place in ("raw", "live"):
        database.load(place, seed, ORDERS)
    database.hold_back("live")
    project = DbtProject(folder / "dbt", database, [case.before for case in cases])
    old = project.run("build")
    if any(case.before.increment for case in cases):
        # A catalog has the SQL of an incremental model's later runs, not of its first.
        later = project.run("compile", "--select", "config.materialized:incremental")["nodes"]
        old["nodes"] |= {k: n for k, n in later.items() if n["config"]["materialized"] == "incremental"}
    earlier = _described(database, old, [case.before for case in cases])
    _keep_snapshots(database, old, deploys, "before")
    project.write(case.after for case in cases)
    parsed = project.run("parse")
    for case in cases:
        shop = case.before
        _catalog(case, shop, *earlier[shop.prefix], database, 0)
        settings_file(folder / f"{shop.prefix}.toml", shop, database.url)
    for case in deploys:
        shop, stem = case.before, folder / case.before.prefix
        manifests = [
            own_manifest(each, shop, folder / f"{shop.prefix}manifest{n}.json")
            for n, each in enumerate((old, parsed))
        ]
        catalogs = [folder / f"{shop.prefix}0.json"]
        _run_apart(case, "check", database)
        case.answers["check"] = answer(check, *manifests, (), catalogs, stem.with_suffix(".toml"), True)
    database.deliver("live")
    new = project.run("build")
    later = _described(database, new, [case.after for case in cases])
    for case in cases:
        _ask(case, earlier[case.before.prefix], later[case.before.prefix], database)
    if stale := [f"{case.after.prefix}fct_orders+" for case in deploys if case.after.increment]:
        project.run("build", "--full-refresh", "--select", *stale)
    _keep_snapshots(database, new, deploys, "after")


def measurements(case, command):
    return {model_of(change, case.before): change["measured"] for change in case.answers[command]["changes"]}


def _ask(case, earlier, later, database):
    shop, folder = case.after, database.folder
    files = [folder / f"{shop.prefix}0.json", _catalog(case, shop, *later, database, 2)]
    settings = folder / f"{shop.prefix}.toml"
    if not case.culprits:
        with database.connected() as connection:
            case.stored = {name: truth.series(connection, shop.metric(name)) for name in METRICS}
        _run_apart(case, "changes", database)
        case.answers["changes"] = answer(changes, files[:1], files[1:], None, settings, True)
        return
    # Some of the edits come a deploy earlier, unless dbt pastes them into models that come later.
    first = Random(shop.prefix).sample(case.edits, len(case.edits) // 2)
    models = set().union(*(edit.models for edit in first))
    if "ephemeral" not in {shop.places[model] for model in case.models}:
        mixed = [
            was | {model: now[model] for model in models} for was, now in zip(earlier, later, strict=True)
        ]
        files.insert(1, _catalog(case, _with(case.before, first), *mixed, database, 1))
    case.answers["why"] = answer(why, "Revenue", files, None, settings, True)
    unmeasured = settings_file(folder / f"{shop.prefix}plain.toml", shop, database.url, has_warehouse=False)
    case.answers["rule of thumb"] = answer(why, "Revenue", files, None, unmeasured, True)


def _run_apart(case, command, database):
    """An edit below an incremental model is measured over the stored table, without the edits above that."""
    models = case.models & {"daily", "features"} if case.before.increment else ()
    with database.connected() as connection:
        case.apart[command] = truth.run_apart(connection, case.before, case.after, models)


def _catalog(case, shop, compiled, columns, database, number):
    path = database.folder / f"{shop.prefix}{number}.json"
    return catalog_file(path, shop, compiled | {case.without_sql: None}, columns, database.dialect)


def _described(database, manifest, shops):
    with database.connected() as connection:
        texts = [(shop, compiled_sql(manifest, shop)) for shop in shops]
        return {shop.prefix: (sql, truth.columns_of(connection, shop, sql)) for shop, sql in texts}


def _keep_snapshots(database, manifest, cases, side):
    with database.connected() as connection:
        for case in cases:
            shop = getattr(case, side)
            models = shop.below(case.models)
            case.snapshots.append(truth.snapshot(connection, shop, compiled_sql(manifest, shop), models))


def _with(shop, edits):
    return shop.edited([each for edit in edits for each in edit.replacements])

"""After any run of deploys and decisions, what is open is the net change from the last accepted state."""

import pytest

from analysis.changes.facts import ChangeFacts
from analysis.findings import State
from analysis.findings.finding import Decision
from blocks import actions
from bot.approvals import Approvals
from ledger import findings
from sandbox.slack import APPROVER
from sandbox.story.records import dbt_model, entity, feature_model, schema, table
from tests.journeys.world import World, words

OUTCOMES = {
    "approve": State.APPROVED,
    "dismiss": State.DISMISSED,
    "undo": State.CORRECTED,
    "resolve": State.RESOLVED,
}
RAW = dbt_model("raw", dict.fromkeys("abc", ""))


def sql(columns="a, b", where="a >= 1"):
    names = [column.split()[-1] for column in columns.split(", ")]
    return f"select {columns} from shop.main.raw where {where}", names


def both(a, b):
    return sql(where=f"a >= {a} and b >= {b}")


def moved(value, column="a"):
    return f"high: the filter `{column} >= 1` became `{column} >= {value}`"


FIRST, AT_50, AT_51, AT_60 = (sql(where=f"a >= {least}") for least in (1, 50, 51, 60))
DROPPED, SCALED, GONE = sql("a"), sql("a, b * 100 as b"), None

# A model's versions, with decisions on its posted findings by their order, and what is open at the end.
STORIES = {
    "two edits are reverted together": ([both(1, 1), both(50, 1), both(50, 50), both(1, 1)], []),
    "one of two edits returns": (
        [both(1, 1), both(50, 1), both(50, 50), both(1, 1), both(50, 1)],
        [moved(50)],
    ),
    "one is reverted and one goes on": (
        [both(1, 1), both(50, 1), both(50, 50), both(1, 51)],
        [moved(51, "b")],
    ),
    "an edit outlives broken SQL": ([FIRST, AT_50, sql(where="((("), AT_50], [moved(50)]),
    "a drop outlives broken SQL": (
        [FIRST, DROPPED, sql("a", "((("), DROPPED],
        ["critical: column `b` was removed"],
    ),
    "a column returns as it was": ([FIRST, DROPPED, FIRST], []),
    "a column returns scaled": ([FIRST, DROPPED, SCALED], ["high: `b`: `b` became `b * 100`"]),
    "a resolved drop returns scaled": (
        [FIRST, DROPPED, "approve 0", "resolve 0", SCALED],
        ["high: `b`: `b` became `b * 100`"],
    ),
    "a column is renamed twice": (
        [FIRST, sql("a, b as x"), sql("a, b as y")],
        ["critical: column `b` was renamed to `y`"],
    ),
    "the table returns with its edit": ([FIRST, AT_50, GONE, AT_50], [moved(50)]),
    "the table returns without it": ([FIRST, AT_50, GONE, FIRST], []),
    "a dismissal is undone after an edit": ([FIRST, AT_50, "dismiss 0", AT_51, "undo 0"], [moved(51)]),
    "and then all is reverted": ([FIRST, AT_50, "dismiss 0", AT_51, "undo 0", FIRST], []),
    "it is undone after a revert": ([FIRST, AT_50, "dismiss 0", FIRST, "undo 0"], []),
    "it is undone after a return": ([FIRST, AT_50, "dismiss 0", FIRST, AT_50, "undo 0"], [moved(50)]),
    "it is undone after a new edit": ([FIRST, AT_50, "dismiss 0", FIRST, AT_60, "undo 0"], [moved(60)]),
    "an approval is undone after an edit": ([FIRST, AT_50, "approve 0", AT_60, "undo 0"], [moved(60)]),
}


def records(name, version):
    status = {"removed": version is GONE}
    statuses = [*entity(table(name, "dbt"), status=status), *entity(table(name), status=status)]
    if version is GONE:
        return statuses
    text, columns = version
    return dbt_model(name, {c: "raw.a" if c == "a" else "raw.b" for c in columns}, text) + statuses


def posted(world, name):
    with world.database.read() as connection:
        cases = findings.of_kind(connection, ChangeFacts, *(set(State) - {State.UNPOSTED}))
    return [case for case in cases if case.facts.asset.name == name]


def decide(world, name, step):
    verb, number = step.split()
    decision = Decision(OUTCOMES[verb], APPROVER, "Approver", world.now, "A reason")
    approvals = Approvals(world.database, frozenset([APPROVER]), lambda: world.now)
    approvals.record(actions.encode(posted(world, name)[int(number)]), decision)


@pytest.fixture
def left_open(tmp_path):
    """Plays all the stories side by side, each on a model of its own."""
    world = World(tmp_path, quiet={}, datahub={"settle_seconds": 0})
    played = {f"model_{number:02}": steps for number, (steps, _) in enumerate(STORIES.values())}
    served = [
        record for name in played for record in feature_model(f"{name}_1", "production", name, ["a", "b"])
    ]
    try:
        for turn in range(max(map(len, played.values()))):
            deployed = [] if turn else RAW + served
            for name, step in ((name, steps[turn]) for name, steps in played.items() if turn < len(steps)):
                if isinstance(step, str):
                    decide(world, name, step)
                else:
                    deployed += records(name, step)
            world.wait(seconds=20)
            world.deliver()
            world.sweep(deployed)
        yield [[case for case in posted(world, name) if case.state is State.OPEN] for name in played]
    finally:
        world.close()


def test_what_is_open_is_the_net_change(left_open):
    told = [
        [f"{case.severity}: {c.summary.partition(': ')[2]}" for case in cases for c in case.facts.changes]
        for cases in left_open
    ]
    assert dict(zip(STORIES, told, strict=True)) == {story: ending for story, (_, ending) in STORIES.items()}


def test_a_column_that_returns_as_another_type_gets_a_card(world):
    def source(**types):
        return entity(table("events"), schemaMetadata=schema("postgres", list(types), types))

    world.sweep(source(a="int", b="numeric") + feature_model("pricing_1", "production", "events", ["a", "b"]))
    world.sweep(source(a="int"))
    [card] = world.sweep(source(a="int", b="boolean"))
    assert "High · events: b changed type from numeric to boolean" in words(card)

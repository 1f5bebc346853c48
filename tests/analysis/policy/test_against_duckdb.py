"""Permutes the attribute in the data. A feature that changes for a row that stays must be reached."""

import random
from collections import Counter

import duckdb

from analysis.policy.verdict import overall
from tests.analysis.policy.test_deciding import warehouse
from tests.analysis.policy.test_policy import found, under

CHAINS, PERMUTATIONS, PEOPLE = 150, 6, 30
RAW = {"people": "id sex income region", "orders": "person amount day", "rates": "grp pay k"}
START = "select id, sex, region, income as x from people"
TESTS = ("sex = 'F'", "sex <> 'F'", "sex = 'F' or x > 60", "x > 30", "region < 3", "id % 3 > 0")
KEYS = ("sex", "region", "id % 2")

# Each step makes `id, sex, region, x`, with one row for each id, from the earlier steps `a` and `b`.
KEEP = "select a.id, a.sex, a.region,"
STEPS = (
    "select id, sex, region, x from {a} where {test}",
    "select id, sex, region, x + 1 as x from {a}",
    "select id, sex, region, case when {test} then x else 0 end as x from {a}",
    KEEP + " coalesce(b.x, 0) as x from {a} a left join (select * from {b} where {test}) b on b.id = a.id",
    KEEP + " a.x from {a} a left join (select * from {b} where {test}) b on b.id = a.id",
    KEEP + " a.x + coalesce(b.x, 0) as x from {a} a left join {b} b on b.id = a.id",
    KEEP + " a.x + b.x as x from {a} a join {b} b on b.id = a.id",
    KEEP + " a.x from {a} a where id in (select id from {b} where {test})",
    KEEP + " (id in (select id from {b} where {test}))::int as x from {a} a",
    KEEP + " (exists (select 1 from {b} b where b.id = a.id and ({test})))::int as x from {a} a",
    "select id, sex, region, x from {a} where {test}"
    " union all select id, sex, region, {cell} from {a} where not coalesce({test}, false)",
    KEEP
    + " g.m as x from {a} a {join} (select {key} as k, sum(x) as m from {b} group by 1) g on g.k = a.{key}",
    KEEP + " {side} as x from {a} a {join}"
    " (select region as k, sum(x) as m from {b} where {test} group by 1) g on g.k = a.region",
    KEEP + " g.m as x from {a} a, (select sum(x) filter (where {test}) as m from {b}) g",
    KEEP + " g.m as x from {a} a, (select count(*) as m from {b}) g",
    "select id, sex, region, sum(x) over (partition by {key}) as x from {a}",
    "select id, sex, region, rank() over (order by {key}, x) as x from {a}",
    KEEP + " g.m as x from {a} a {join} (select grp, pay as m from rates where k = 1) g on g.grp = a.sex",
    KEEP + " {side} as x from {a} a, (select grp, pay as m from rates where k = 2) g where g.grp = a.sex",
    KEEP + " r.pay as x from rates r join {a} a on r.grp = a.sex and r.k = 1",
    KEEP
    + " o.m as x from {a} a {join} (select person, sum(amount) as m from orders group by 1) o on person = id",
    "select id, min(sex) as sex, min(region) as region, sum(amount) as x"
    " from {a} join orders on person = id group by id",
    KEEP + " amount as x from {a} a join orders on person = id"
    " qualify row_number() over (partition by id order by day) = 1",
    "select id, sex, region, p.{field} as x from (select *, {{'s': (sex = 'F')::int, 'i': x}} as p from {a})",
)


def chain(rng):
    steps = {"s0": START}
    for number in range(1, rng.randint(2, 4)):
        steps[f"s{number}"] = rng.choice(STEPS).format(
            a=f"s{number - 1}",
            b=rng.choice(list(steps)),
            test=rng.choice(TESTS),
            key=rng.choice(KEYS),
            cell=rng.choice(("x", "x * 2", "0")),
            join=rng.choice(("join", "left join")),
            side=rng.choice(("a.x", "g.m")),
            field=rng.choice("si"),
        )
    return steps


def database(rng):
    connection = duckdb.connect(
        config={"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    rows = {
        "rates": [(grp, rng.randint(1, 99), k) for grp in "FM" for k in (1, 2)],
        "orders": [(rng.randrange(PEOPLE), rng.randint(1, 99), day) for day in range(3 * PEOPLE)],
    }
    people, sexes = (
        [(n, rng.randint(1, 99), rng.randrange(5)) for n in range(PEOPLE)],
        list("FM" * (PEOPLE // 2)),
    )
    for name, values in rows.items():
        columns = RAW[name].replace(" ", ", ")
        connection.execute(f"create table {name} as from (values {str(values)[1:-1]}) v ({columns})")
    for version in range(PERMUTATIONS):
        rng.shuffle(sexes)
        values = [(n, sex, income, region) for (n, income, region), sex in zip(people, sexes, strict=True)]
        connection.execute(
            f"create table people{version} as from (values {str(values)[1:-1]}) v (id, sex, income, region)"
        )
    return connection


def measure(seed, chains):
    """Counts the verdicts by whether the feature changed, and lists the chains that were judged wrongly."""
    rng = random.Random(seed)
    connection, counts, wrong = database(rng), Counter(), []
    for _ in range(chains):
        steps = chain(rng)
        ctes, last = (
            ", ".join(f"{name} as ({sql})" for name, sql in steps.items()),
            f"select id, x from {[*steps][-1]}",
        )
        runs = [
            dict(connection.execute(f"with people as (from people{n}), {ctes} {last}").fetchall())
            for n in range(PERMUTATIONS)
        ]
        changes = any(len({run[n] for run in runs if n in run}) > 1 for n in range(PEOPLE))
        moves_rows = any(run.keys() != runs[0].keys() for run in runs)
        models = {name: ("id sex region x", sql) for name, sql in steps.items()}
        for layout in ({"features": f"with {ctes} {last}"}, {**models, "features": last}):
            exposures = found(warehouse("duckdb", RAW, **layout), under("ecoa"))
            verdict = overall(exposures).words
            counts[changes, verdict] += 1
            if (changes and verdict == "clear") or (moves_rows and not exposures):
                wrong.append(("missed", layout))
            elif not changes and verdict != "clear":
                wrong.append((verdict, layout))
    return counts, wrong


def test_no_feature_that_the_attribute_changes_passes_and_few_others_are_stopped():
    counts, wrong = measure(19, CHAINS)
    assert [layout for kind, layout in wrong if kind == "missed"] == []
    harmless = sum(count for (changes, _), count in counts.items() if not changes)
    assert 100 < harmless < 2 * CHAINS - 100
    assert counts[False, "blocked"] <= 0.05 * harmless
    assert counts[False, "could not tell"] <= 0.15 * harmless

"""Random queries that SQLite can run, random edits to them, and small tables to run them on."""

import re
import sqlite3

SCHEMAS = {"t": ["a", "b", "c"], "u": ["a", "d", "e"], "v": ["f", "g", "h"]}
EDITS = [
    (r"(?<![\w.])\d\b", ["0", "1", "2", "3"]),
    (r" (>|<=|=|<>) ", [" > ", " <= ", " = ", " <> "]),
    (r"\b(inner|left|full) join", ["inner join", "left join", "full join"]),
    (r"\b(sum|min|count)\(", ["sum(", "count("]),
    (r" (and|or) ", [" and ", " or "]),
    (r"\.o\d", [".o0", ".o1", ".o2"]),
    (r"\.[abc]\b", [".a", ".b", ".c"]),
    (r"\bs\d\.", ["s0.", "s1."]),
    (r"union all|union|except|intersect", ["union all", "union", "except", "intersect"]),
    (r"select (distinct )?", ["select ", "select distinct "]),
    (r" [-+] ", [" - ", " + "]),
    (r"from (t|u|w\d) ", ["from t ", "from u ", "from w0 ", "from w1 "]),
    (r"where (not )?", ["where ", "where not ", "where 1 = 1 or "]),
]


def query(rng):
    sources = dict(SCHEMAS)
    ctes = []
    for i in range(rng.randrange(4)):
        ctes.append(f"w{i} as ({_body(rng, sources)})")
        sources[f"w{i}"] = ["o0", "o1", "o2"]
    return (f"with {', '.join(ctes)} " if ctes else "") + _body(rng, sources)


def edited(rng, sql):
    places = [(match, options) for pattern, options in EDITS for match in re.finditer(pattern, sql)]
    match, options = rng.choice(places)
    return sql[: match.start()] + rng.choice(options) + sql[match.end() :]


def tables(rng):
    return {name: {each: column(rng) for each in columns} for name, columns in SCHEMAS.items()}


def column(rng):
    return [rng.choice([0, 1, 1, 2, 3, None]) for _ in range(5)]


def run(sql, data):
    """The rows, in an order that does not depend on the query plan."""
    database = sqlite3.connect(":memory:")
    try:
        for name, columns in data.items():
            database.execute(f"create table {name} ({', '.join(columns)})")
            database.executemany(f"insert into {name} values (?, ?, ?)", zip(*columns.values(), strict=True))
        return sorted(database.execute(sql), key=repr)
    finally:
        database.close()


def changed(before, after):
    """The outputs that gained or lost a value. A row that only repeats more often changes none."""
    return {f"o{i}" for i in range(3) if {row[i] for row in before} != {row[i] for row in after}}


def _body(rng, sources):
    sql = _select(rng, sources)
    if rng.random() < 0.2:
        sql += f" {rng.choice(['union all', 'union', 'except', 'intersect'])} {_select(rng, sources)}"
    if rng.random() < 0.12:
        sql += f" order by {', '.join(rng.sample(['o0', 'o1', 'o2'], 3))} limit 3"
    return sql


def _select(rng, sources):
    columns, joined = [], ""
    for i in range(rng.choice([1, 1, 2, 2, 3])):
        name = rng.choice([*sources, *list(sources)[3:]])
        own = [f"s{i}.{each}" for each in sources[name]]
        if i:
            kind = rng.choice(["inner", "left", "left", "left", "right", "full"])
            joined += f" {kind} join {name} s{i} on {rng.choice(columns)} = {rng.choice(own)}"
        else:
            joined = f"{name} s0"
        columns += own
    where = f" where {_condition(rng, columns, sources)}" if rng.random() < 0.35 else ""
    items, tail = [_item(rng, columns, sources) for _ in range(3)], ""
    if rng.random() < 0.25:
        key = rng.choice(columns)
        items = [key, f"sum({rng.choice(columns)})", rng.choice(["count(*)", "sum(count(*)) over ()"])]
        tail = f" group by {rng.choice([key, '1'])}"
        tail += f" having min({rng.choice(columns)}) <= 1" if rng.random() < 0.3 else ""
    listed = ", ".join(f"{item} as o{i}" for i, item in enumerate(items))
    return f"select {'distinct ' if rng.random() < 0.1 else ''}{listed} from {joined}{where}{tail}"


def _item(rng, columns, sources):
    x, y, z = (rng.choice(columns) for _ in range(3))
    name = rng.choice(list(sources))
    p, q = rng.sample(sources[name], 2)
    return rng.choice(
        [
            *[x] * 6,
            f"{x} + {y}",
            f"coalesce({x}, 2)",
            "1",
            f"case when {x} > 1 then {y} else 0 end",
            f"sum({x}) over (partition by {y})",
            f"rank() over (partition by {y} order by {z})",
            f"(select count(i.{p}) from {name} i where i.{q} = {x})",
        ]
    )


def _condition(rng, columns, sources):
    x, y = rng.choice(columns), rng.choice(columns)
    name = rng.choice(list(sources))
    p, q = rng.sample(sources[name], 2)
    return rng.choice(
        [
            f"{x} > 0",
            f"{x} is null",
            f"{x} <= 2 and {y} <> 1",
            f"{x} = 1 or {y} > 1",
            f"{x} in (select i.{p} from {name} i where i.{q} > 0)",
            f"not exists (select 1 from {name} i where i.{p} = {x})",
        ]
    )

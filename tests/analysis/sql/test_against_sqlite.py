import random
import sqlite3

from analysis.sql.compare import compare
from analysis.sql.lineage import lineage
from tests.analysis.sql import generated
from tests.analysis.sql.generated import SCHEMAS

QUERIES = 60
MIRRORED = {"column_added": "column_removed", "column_removed": "column_added"}


def test_every_output_that_a_perturbed_column_changes_is_listed():
    observed = 0
    for seed in range(QUERIES):
        rng = random.Random(seed)
        sql, data = generated.query(rng), generated.tables(rng)
        rows = generated.run(sql, data)
        known = lineage(sql, "sqlite", SCHEMAS).influences
        unknown = lineage(sql, "sqlite", dict.fromkeys(SCHEMAS, ())).influences
        assert known == unknown, sql
        for table, columns in data.items():
            for column in columns:
                perturbed = data | {table: columns | {column: generated.column(rng)}}
                changed = generated.changed(rows, generated.run(sql, perturbed))
                assert changed <= {each.output for each in known if each[:2] == (table, column)}, (
                    column,
                    sql,
                )
                observed += len(changed)
    assert observed > 3 * QUERIES


def edits(times):
    for seed in range(QUERIES * 2):
        rng = random.Random(seed)
        before = after = generated.query(rng)
        for _ in range(times):
            after = generated.edited(rng, after)
        samples = [generated.tables(rng) for _ in range(2)]
        try:
            results = [(generated.run(before, data), generated.run(after, data)) for data in samples]
        except sqlite3.OperationalError:
            continue
        yield before, after, results


def test_edits_that_change_the_result_are_told_with_every_output_that_they_change():
    observed = 0
    for before, after, results in (*edits(1), *edits(3)):
        found = compare(before, after, "sqlite", SCHEMAS, SCHEMAS)
        affected = {name for each in found for name in each.affected or ("o0", "o1", "o2")}
        for old, new in results:
            assert found or old == new, (before, after)
            assert generated.changed(old, new) <= affected, (before, after)
            observed += old != new
    assert observed > QUERIES


def test_undoing_an_edit_gives_the_mirror_image():
    for before, after, _ in edits(1):
        done = compare(before, after, "sqlite", SCHEMAS, SCHEMAS)
        undone = compare(after, before, "sqlite", SCHEMAS, SCHEMAS)
        assert {(each.kind, each.column, each.before, each.after) for each in done} == {
            (MIRRORED.get(each.kind, each.kind), each.column, each.after, each.before) for each in undone
        }, (before, after)

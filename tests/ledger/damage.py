"""Ways to damage the stored mirror."""

import re

from sqlalchemy import delete, select, update

from ledger import tables

PARTS = tables.mirror_parts


def truncated(body):
    return body[: len(body) // 2]


def flipped(body, at=None):
    at = len(body) // 2 if at is None else at
    changed = bytes([body[at] ^ 1]) if isinstance(body, bytes) else chr(ord(body[at]) ^ 1)
    return body[:at] + changed + body[at + 1 :]


def missing(_body):
    return None


def rewrite(database, column, change, *conditions):
    """Changes the column in each row, or deletes the row if `change` gives None."""
    [key] = column.table.primary_key
    with database.write() as connection:
        for name, value in connection.execute(select(key, column).where(*conditions)).all():
            new = change(value)
            statement = delete(column.table) if new is None else update(column.table).values({column: new})
            connection.execute(statement.where(key == name))


def damage_part(database, part, change):
    rewrite(database, PARTS.c.body, change, PARTS.c.id == part)


def drop_checksums(database):
    """Leaves the rows as they were stored before they had checksums."""
    rewrite(database, PARTS.c.id, lambda part: part.partition("-")[0])
    rewrite(database, tables.mirror.c.manifest, lambda text: re.sub(r"-[0-9a-f]{8}", "", text[9:]))
    rewrite(database, tables.sql_readings.c.body, lambda text: text[9:])
    rewrite(database, tables.checkpoints.c.value, missing, tables.checkpoints.c.name == "mirror manifest")

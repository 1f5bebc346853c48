"""A dbt model as the story defines it once, for the catalog, the git repository and the warehouse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sandbox.story.records import TEAM, Record, dbt_model


@dataclass(frozen=True)
class DbtModel:
    sql: str
    columns: Mapping[str, str]  # Each lists its `table.column` sources, spaced.
    materialization: str = ""  # Without one it is a view, as in dbt.


def copied(source: str, *columns: str) -> dict[str, str]:
    """Return the lineage of columns that keep the names that they have in their source."""
    return {column: f"{source}.{column}" for column in columns}


def project_records(
    sources: Mapping[str, Sequence[str]], models: Mapping[str, DbtModel], platform: str
) -> list[Record]:
    """Build the records of a project's models, and of its source tables, which are given by their columns."""
    records = []
    for name, columns in sources.items():
        records += dbt_model(name, dict.fromkeys(columns, ""), owner=TEAM, platform=platform)
    for name, model in models.items():
        records += dbt_model(
            name, model.columns, model.sql, TEAM, platform=platform, materialization=model.materialization
        )
    return records

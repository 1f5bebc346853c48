"""A dbt project as DataHub would hold it, from each model's SQL."""

import re
from dataclasses import replace

from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.changes.consequence import consequence
from analysis.changes.diff import diff
from analysis.changes.severity import Reliance
from analysis.graph import Graph
from analysis.graph.impact import Audience
from analysis.sql.lineage import lineage
from tests.catalogs import table

SOURCES = {"raw": "id amount tax status day", "old": "id amount tax status day", "dim": "id name city zip"}


def project(models, *others):
    """Models come after those that they read. A name such as `a:incremental` gives the materialization."""
    columns, assets = dict(SOURCES), [table(name, names) for name, names in SOURCES.items()]
    pasted = {}
    for title, written in models.items():
        name, _, materialization = title.partition(":")
        reads = [up for up in dict.fromkeys(re.findall(r"(?:from|join) (\w+)", written)) if up in columns]
        schemas = {up: columns[up].split() for up in reads}
        columns[name] = " ".join(lineage(written, "snowflake", schemas).outputs)
        ctes = {k: v for up in reads if up in pasted for k, v in pasted[up].items()}
        text = written
        for up in ctes:
            text = re.sub(rf"(from|join) {up}\b", rf"\1 __dbt__cte__{up}", text)
        if materialization == "ephemeral":
            pasted[name] = {**ctes, name: text}
        if ctes:
            head = "with " + ", ".join(f"__dbt__cte__{up} as ({sql})" for up, sql in ctes.items())
            text = head + (f",{text[4:]}" if text.startswith("with ") else f" {text}")
        properties = (("materialization", materialization or "table"),)
        asset = table(name, columns[name], reads, sql=text, properties=properties)
        assets.append(replace(asset, sql=(Sql(text, written),)))
    return Catalog([*assets, *others])


def told(before, after):
    return [(change.kind.value, change.summary) for change in diff(project(before), project(after))]


def reached(before, after, change):
    """Maps each asset that a change reaches to its columns."""
    impact = consequence(Graph(before), Graph(after), [change], Reliance()).impact
    return {hit.asset.name: hit.columns for hit in impact.hits(*Audience)}

"""Small dbt projects, written as briefly as a test can, with manifests in the shape that dbt gives them."""

import json
import re
from hashlib import sha256

import yaml

from analysis.catalog import urns
from analysis.catalog.assets import Asset, Column
from analysis.catalog.catalog import Catalog
from analysis.gate.review import review
from connectors.dbt.checkouts import find_checkouts
from connectors.dbt.edits import edit_between
from connectors.dbt.manifest import read_manifest

RAW = "id amount tax status day"
_REF = re.compile(r"""ref\(\s*['"](\w+)""")
# Written for these tests. They ask of dbt what dbt_utils's macros of these names do.
UTILS = {
    "_is_relation": "(obj) %}{% if obj is not mapping %}{{ exceptions.raise_compiler_error() }}{% endif %}",
    "star": "(from, relation_alias=false, except=[], prefix='') %}"
    "{{ return(adapter.dispatch('star', 'dbt_utils')(from, relation_alias, except, prefix)) }}",
    "default__star": "(from, relation_alias, except, prefix) %}{% do dbt_utils._is_relation(from) %}"
    "{% if from.is_cte %}{{ exceptions.raise_compiler_error('It is ephemeral') }}{% endif %}"
    "{% if not execute %}{{ return('*') }}{% endif %}{{ log(flags.WHICH) }}"
    "{% for c in adapter.get_columns_in_relation(from) if c.column not in except %}"
    "{{ relation_alias ~ '.' if relation_alias }}{{ adapter.quote(c.column) }}"
    "{{ ' as ' ~ prefix ~ c.name if prefix }}{{ ', ' if not loop.last }}{% endfor %}",
    "union_relations": "(relations) %}{% set all = {} %}"
    "{% for r in relations %}{% for c in adapter.get_columns_in_relation(r) %}"
    "{% do all.update({c.name: c}) %}{% endfor %}{% endfor %}"
    "{% for r in relations %}"
    "{% set has = adapter.get_columns_in_relation(r) | map(attribute='name') | list %}"
    "select {% for name, c in all.items() %}cast({{ name if name in has else 'null' }} as {{ c.data_type }})"
    " as {{ c.quoted }}{{ ', ' if not loop.last }}{% endfor %} from {{ r }}"
    "{{ ' union all ' if not loop.last }}{% endfor %}",
}


def urn(name):
    return urns.dataset_urn("dbt", f"shop.main.{name}")


def catalog_of(**tables):
    return [
        Asset(urn(name), columns=tuple(Column(column, column, "int") for column in columns.split()))
        for name, columns in tables.items()
    ]


def project(settings=None, macros=None, sections=None, at="2025-03-10T08:00:00Z", **models):
    """Each keyword is a model: its template, or that and its compiled SQL. A name may end in `_py` or `_csv`.

    `settings` is dbt_project.yml without its name; with None there is no such file. All can read `raw`.
    """
    return {
        "settings": settings,
        "macros": macros or {},
        "sections": sections or {},
        "at": at,
        "models": models,
    }


def written(folder, described):
    """Writes a project's files, and returns the path of its manifest."""
    (folder / "target").mkdir(parents=True, exist_ok=True)
    if described["settings"] is not None:
        (folder / "dbt_project.yml").write_text(yaml.safe_dump({"name": "shop", **described["settings"]}))
    nodes = [_node("raw", "seed", checksum={"name": "sha256", "checksum": "0"})]
    for name, code in described["models"].items():
        nodes.append(_seed(folder, name[:-4], code) if name.endswith("_csv") else _model(name, code))
    macros = {
        f"macro.{package}.{name}": {
            "name": name,
            "package_name": package,
            "original_file_path": f"macros/{name}.sql",
            "macro_sql": f"{{% macro {name}{body}{{% endmacro %}}",
        }
        for package, bodies in (("dbt_utils", UTILS), ("shop", described["macros"]))
        for name, body in bodies.items()
    }
    metadata = {"project_name": "shop", "adapter_type": "duckdb", "generated_at": described["at"]}
    metadata["dbt_schema_version"] = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    document = {"metadata": metadata, "nodes": {node["unique_id"]: node for node in nodes}, "macros": macros}
    (folder / "target/manifest.json").write_text(json.dumps(document | described["sections"]))
    return folder / "target/manifest.json"


def _node(name, kind, **fields):
    # One prefix serves for every kind, so that a `ref` need not know which it names.
    identity = {
        "unique_id": f"model.shop.{name}",
        "resource_type": kind,
        "name": name,
        "package_name": "shop",
    }
    place = {"database": "shop", "schema": "main", "relation_name": f'"shop"."main"."{name}"'}
    return identity | place | fields


def _seed(folder, name, text):
    (folder / f"{name}.csv").write_bytes(text.encode())
    checksum = {"name": "sha256", "checksum": sha256(text.strip().encode()).hexdigest()}
    return _node(name, "seed", original_file_path=f"{name}.csv", checksum=checksum)


def _model(name, code):
    template, compiled = (code, "") if isinstance(code, str) else code
    stated = dict(re.findall(r'(materialized|post_hook|unique_key)="(.*?)"', template))
    return _node(
        name.removesuffix("_py"),
        "model",
        language="python" if name.endswith("_py") else "sql",
        original_file_path=f"models/{name}.sql",
        raw_code=template,
        compiled_code=re.sub(r"@(\w+)", r'"shop"."main"."\1"', compiled),
        config=stated,
        unrendered_config=stated,
        depends_on={"nodes": [f"model.shop.{table}" for table in _REF.findall(template)]},
    )


def edit_of(paths, catalog, given=(None, None)):
    manifests = tuple(map(read_manifest, paths))
    return edit_between(*manifests, catalog, find_checkouts(paths, manifests, given))


def checked(folder, before, after, assets=(), **tables):
    """Reviews an edit against a catalog that has `raw`, every model, and the columns of the tables given."""
    names = (re.sub("_(py|csv)$", "", name) for name in before["models"])
    catalog = Catalog([*catalog_of(**{**dict.fromkeys(names, ""), "raw": RAW, **tables}), *assets])
    return review(edit_of((written(folder / "a", before), written(folder / "b", after)), catalog), catalog)


def summaries(result):
    return sorted(item.change.summary for item in result.changes)


def kinds(result):
    return sorted((item.asset.name, item.change.kind.value) for item in result.changes)

"""The catalog's dbt models and seeds, and which of them can be edited without DataHub showing it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from analysis.catalog import urns
from analysis.catalog.assets import Sql
from analysis.catalog.catalog import Catalog
from analysis.catalog.twins import ON_DBT
from analysis.clone import Role
from analysis.clone.templates import read_template
from analysis.wording import count, listed

SET_CLONE = "Set `dbt.repository` to a clone of the dbt project."
NOT_FOLLOWED = "No dbt project is being read from a clone (`dbt.repository`)."
ONLY_IN_THE_BOT = "The bot reads them from git, if `dbt.repository` is set."

_BY_SUFFIX = {".py": Role.PYTHON, ".csv": Role.SEED, ".sql": Role.SQL}
_BY_TYPE = {"seed": Role.SEED, "model": Role.SQL, "snapshot": Role.SQL}
_NOUNS = {Role.PYTHON: "Python model", Role.SEED: "seed", Role.SQL: "uncompiled model"}


class CatalogNode(NamedTuple):
    urn: str
    role: Role
    package: str
    name: str  # That of its file, without the suffix.
    adapter: str
    template: str  # Empty unless it is SQL with Jinja in it.
    is_compiled: bool  # The catalog also has the SQL that the template gives.

    @property
    def is_unseen(self) -> bool:
        """Whether an edit to its file, or to a macro or var that it uses, leaves the catalog as it was."""
        if self.role is not Role.SQL:
            return True
        return not self.is_compiled and read_template(self.template).uses.has_macro_or_var


def catalog_node(catalog: Catalog, urn: str) -> CatalogNode | None:
    """Returns None unless the asset is a dbt model, snapshot or seed."""
    file = PurePosixPath(catalog.property(urn, "dbt_file_path").replace("\\", "/"))
    # dbt Cloud's connector records no file.
    node_type, _, rest = catalog.property(urn, "dbt_unique_id").partition(".")
    role = _BY_SUFFIX.get(file.suffix.lower()) or _BY_TYPE.get(node_type)
    if role is None:
        return None
    package = catalog.property(urn, "dbt_package_name") or rest.partition(".")[0]
    adapter = catalog.property(urn, "manifest_adapter") or urns.platform(catalog.twins(urn)[-1])
    name = file.stem or rest.partition(".")[2].replace(".", "_")
    templates = (sql for sql in catalog.sql(urn) if "{" in sql.written) if role is Role.SQL else iter(())
    sql = next(templates, Sql(""))
    return CatalogNode(urn, role, package, name, adapter, sql.written, sql.text != sql.written)


def catalog_nodes(catalog: Catalog, among: Iterable[str] | None = None) -> Iterator[CatalogNode]:
    on_dbt = catalog.nodes[catalog.starting(ON_DBT)] if among is None else among
    return filter(None, (catalog_node(catalog, urn) for urn in on_dbt))


def unseen_edits(
    catalog: Catalog,
    among: Iterable[str] | None = None,
    held: Collection[str] = (),
    remedy: str = SET_CLONE,
) -> tuple[str, ...]:
    """Says, with a remedy, whose edits cannot be seen. A clone holds the `held` projects."""
    nodes = (node for node in catalog_nodes(catalog, among) if not (held and node.package in ("", *held)))
    unseen = sorted((node for node in nodes if node.is_unseen), key=lambda node: list(Role).index(node.role))
    if not unseen:
        return ()
    tally = Counter(node.role for node in unseen)
    names = listed([f"`{catalog.name(node.urn)}`" for node in unseen])
    counts = {role: count(number, _NOUNS[role]) for role, number in tally.items()}
    files = listed([words for role, words in counts.items() if role is not Role.SQL])
    macros = f"the macros and vars of {counts[Role.SQL]}" if Role.SQL in counts else ""
    what = ", or to ".join(filter(None, (files, macros)))
    if held:
        packages = listed(sorted({f"`{node.package}`" for node in unseen}))
        remedy = f"No one dbt project in the clone is named {packages}; see `dbt.project_dir`."
    return (f"DataHub does not show edits to {what}. That is {names}. {remedy}",)


def unseen_upstream(catalog: Catalog, urn: str, held: Collection[str], remedy: str) -> tuple[str, ...]:
    """Says the same of one asset and all that is upstream of it."""
    return unseen_edits(catalog, (catalog.node(urn), *catalog.ancestors(urn, lambda _: True)), held, remedy)

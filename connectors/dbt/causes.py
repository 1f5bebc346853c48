"""Edits outside a model's query that change what it builds: to macros, vars, settings and hooks."""

from collections.abc import Iterator, Sequence
from typing import Any

from analysis.wording import listed, shortened
from connectors.dbt.layout import same_template
from connectors.dbt.manifest import DbtManifest, DbtNode, Macro
from connectors.dbt.model_code import ModelCode, edited_variables
from connectors.dbt.packages import mapping
from connectors.dbt.project import ProjectState

# Settings that change which rows a table holds while its SQL stays the same.
_SETTINGS = (
    *("materialized", "unique_key", "incremental_strategy", "incremental_predicates", "merge_update_columns"),
    *("merge_exclude_columns", "strategy", "check_cols", "updated_at", "hard_deletes", "column_types"),
    *("pre_hook", "post_hook", "sql_header", "event_time", "lookback", "begin", "batch_size", "delimiter"),
)
_NAMES_COLUMNS = ("unique_key", "check_cols", "updated_at", "merge_update_columns")
_OF_MATERIALIZATION = ("unique_key", "incremental_strategy")
_LONGEST_VALUE = 200


def edited_macros(before: DbtManifest, after: DbtManifest, codes: Sequence[ModelCode]) -> list[Macro]:
    """Returns the macros of either side's code that were edited, added or deleted."""
    # Compiling finds macros that parsing does not, so a longer list on one side is no edit.
    used = {key: macro for code in codes for key, macro in code.macros.items()}
    return [macro for key, macro in used.items() if _is_edited(before, after, key)]


def edited_settings(old: DbtNode, new: DbtNode, codes: Sequence[ModelCode]) -> list[str]:
    """Returns the settings that the code reads with `config.get`, and that have another value."""
    was, now = ({**(node.config.get("meta") or {}), **node.config} for node in (old, new))
    names = {name for code in codes for name in code.settings} - {"schema", "database"}
    return sorted(name for name in names if was.get(name) != now.get(name))


def cause(macros: Sequence[Macro], variables: Sequence[str], are_candidates: bool = False) -> str:
    """Names what was edited, as in "the edited var `start`". Of candidates, it is not known which was."""
    names = listed([f"`{name}`" for name in variables])
    files = listed(
        [f"`{m.name}`" + (f" in `{m.original_file_path}`" * bool(m.original_file_path)) for m in macros], 2
    )
    parts = (("var", variables, names), ("macro", macros, files))
    edited = "" if are_candidates else "edited "
    return " and ".join(f"the {edited}{noun}{'s' * (len(of) > 1)} {text}" for noun, of, text in parts if of)


def setting_changes(before: ProjectState, after: ProjectState, urn: str) -> Iterator[str]:
    """Describes each setting of a model that was edited, or that uses an edited macro or var."""
    old, new = (_by_name(project.nodes[urn].unrendered_config) for project in (before, after))
    names = [name for name in _SETTINGS if old.get(name) or new.get(name)]
    # The settings that come or go with a materialization are part of that one edit.
    is_rebuilt = not same_template(_text(old.get("materialized")), _text(new.get("materialized")))
    along = [
        name
        for name in names
        if is_rebuilt and name in _OF_MATERIALIZATION and not (old.get(name) and new.get(name))
    ]
    gained = listed([f"`{name}` {_shown(_text(new[name]))}" for name in along if new.get(name)])
    for name in (name for name in names if name not in along):
        was, now = _text(old.get(name)), _text(new.get(name))
        if not same_template(was, now):
            rest = f", with {gained}" if gained and name == "materialized" else ""
            yield f"the setting `{name}` went from {_shown(was)} to {_shown(now)}{rest}"
        elif "{" in now:
            values = before.variables(urn), after.variables(urn)
            codes = [ModelCode(p.manifest, now, (), v) for p, v in zip((before, after), values, strict=True)]
            variables = (
                []
                if values[0] is None or values[1] is None
                else edited_variables(codes, values[0], values[1])
            )
            if edited := cause(edited_macros(before.manifest, after.manifest, codes), variables):
                yield f"the setting `{name}` uses {edited}"


def required_columns(node: DbtNode) -> dict[str, str]:
    """Maps each column without which dbt cannot build a model, in lower case, to what names it."""
    required = {}
    if mapping(node.config.get("contract")).get("enforced"):
        required = {name.casefold(): "its contract" for name in node.columns}
    for setting in _NAMES_COLUMNS if node.config.get("materialized") in ("incremental", "snapshot") else ():
        value = node.config.get(setting)
        for name in value if isinstance(value, list) else [value] * isinstance(value, str):
            required[str(name).strip('"` ').casefold()] = f"its `{setting}`"
    return required


def is_relocated(old: DbtNode, new: DbtNode) -> bool:
    """Says whether a source that stands for files names other ones, or reads them in another way."""

    def location(source: DbtNode) -> str:
        # The first is as it was written, so that it does not differ by target.
        stated = (source.unrendered_config.get("meta"), source.meta, source.source_meta)
        named = (each.get("external_location") for each in stated if isinstance(each, dict))
        return " ".join(_text(next(filter(None, named), source.external.get("location"))).split())

    return location(old) != location(new)


def edited_overrides(before: DbtManifest, after: DbtManifest) -> list[Macro]:
    """Returns the edited macros that no model names, because dbt itself calls them to build tables."""
    macros = before.macros | after.macros
    built_in = {macro.name.rpartition("__")[2] for macro in macros.values() if after.is_built_in(macro)}
    project = after.metadata.project_name
    return [
        macro
        for key, macro in macros.items()
        if not after.is_built_in(macro)
        and (
            macro.name.startswith(("materialization_", "get_incremental_"))
            or (
                macro.package_name == project
                and macro.name.rpartition("__")[2] in {*built_in, "ref", "source"}
            )
        )
        and not macro.name.startswith("test_")
        and _is_edited(before, after, key)
    ]


def _is_edited(before: DbtManifest, after: DbtManifest, key: str) -> bool:
    old, new = before.macros.get(key), after.macros.get(key)
    return not (
        old and new and (old.macro_sql == new.macro_sql or same_template(old.macro_sql, new.macro_sql))
    )


def _shown(value: str) -> str:
    return f"`{shortened(' '.join(value.split()), _LONGEST_VALUE)}`" if value else "unset"


def _by_name(settings: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in settings.items()}


def _text(value: Any) -> str:
    """Writes a setting so that one value reads like a list of that one."""
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return (
            _text(value["sql"]) if "sql" in value else _text([f"{k}: {v}" for k, v in sorted(value.items())])
        )
    return str(value or "")

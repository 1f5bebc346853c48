"""A model's SQL before and after, in forms that differ only by what someone changed."""

import re
from contextlib import suppress

from analysis.sql.results import UnreadableSqlError
from connectors.dbt.project import ProjectState

# What makes one template compile differently from run to run, or from target to target.
_BY_RUN = re.compile(
    r"\btarget\s*[.\[]|\bthis\.(?:schema|database)|\bmodules\.datetime|\b(?:is_incremental|env_var)\s*\("
    r"|\b(?:run_started_at|invocation_id)\b"
)
_VARIABLE = re.compile(r"\bvar\s*\(")
_ASSUMED = re.compile(r"\b(?:env_)?var\s*\(|\btarget\s*[.\[]")
_BRANCH = re.compile(r"\{%[-+]?\s*(?:if|for)\b|\{\{[^}]{0,500}\sif\s")
_RUN_VALUE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z]+)?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TOKEN = re.compile(r"'[^'\n]*'|--[^\n{]*|/\*.*?(?:\*/|\Z)|\{#.*?(?:#\}|\Z)|\w+|\S", re.DOTALL)


def is_revised(before: ProjectState, after: ProjectState, urn: str) -> bool:
    """Says whether a model's SQL may differ. It renders and parses nothing, as it is asked of every model."""
    if _is_edited(before, after, urn):
        return True
    old, new = before.compiled(urn, after), after.compiled(urn, before)
    if not (old and new) or _tokens(old) == _tokens(new):
        return False
    code = "\n".join(after.code(urn))
    if not _BY_RUN.search(code):
        return True
    if not _VARIABLE.search(code):
        return False
    # A variable set in dbt_project.yml shows only here. A block that one run left out is not that.
    targets = {part for project in (before, after) for part in project.nodes[urn].parts[:-1]}
    target = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(targets, key=len, reverse=True)))})\b")
    masked = (target.sub("_", _RUN_VALUE.sub("0", sql)) for sql in (old, new))
    shorter, longer = sorted(map(_tokens, masked), key=len)
    remaining = iter(longer)
    return not all(token in remaining for token in shorter)


def revision(before: ProjectState, after: ProjectState, urn: str) -> tuple[str, str]:
    """Returns a model's old and new SQL, both compiled or both rendered here. Raises UnreadableSqlError."""
    for project in (before, after):
        _require_sql(project, urn)
    compiled = before.compiled(urn, after), after.compiled(urn, before)
    old_code, new_code = ("\n".join(project.code(urn)) for project in (before, after))
    pairs = [compiled]
    if not all(compiled) or (_BY_RUN.search(old_code + new_code) and _is_edited(before, after, urn)):
        try:
            pairs = [(before.rendered(urn, again), after.rendered(urn, again)) for again in (True, False)]
        except UnreadableSqlError:
            if not all(compiled):
                raise
    for old, new in pairs:
        if _tokens(old) != _tokens(new):
            return old, new
    if _ASSUMED.search(new_code) and _BRANCH.search(new_code) and _tokens(old_code) != _tokens(new_code):
        raise UnreadableSqlError("was edited in a branch that only some targets or variables take")
    return pairs[0]


def definition(project: ProjectState, other: ProjectState, urn: str) -> str:
    """Returns the SQL of a model that has one state only. Raises UnreadableSqlError."""
    _require_sql(project, urn)
    if not (compiled := project.compiled(urn, other)):
        return project.rendered(urn)
    if project.nodes[urn].config.get("materialized") == "incremental":
        # Compiled against an empty CI schema, it lacks the block that production runs.
        with suppress(UnreadableSqlError):
            return project.rendered(urn)
    return compiled


def _is_edited(before: ProjectState, after: ProjectState, urn: str) -> bool:
    if before.parents(urn) != after.parents(urn):
        return True
    old, new = before.nodes[urn], after.nodes[urn]
    if _lines(old.raw_code) != _lines(new.raw_code):
        return True
    # Compiling finds macros that parsing does not, so a longer list on one side is no edit.
    used = before.manifest.macros_used(old) | after.manifest.macros_used(new)
    sides = ([project.manifest.macros.get(key) for project in (before, after)] for key in used)
    return any(not (a and b) or _lines(a.macro_sql) != _lines(b.macro_sql) for a, b in sides)


def _require_sql(project: ProjectState, urn: str) -> None:
    node = project.nodes[urn]
    if node.language != "sql":
        raise UnreadableSqlError(f"is {node.language.capitalize()} code")
    if not (node.raw_code or node.compiled_code):
        raise UnreadableSqlError("is not in the manifest")


def _lines(text: str) -> list[str]:
    return text.strip().splitlines()


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith(("--", "/*", "{#"))]

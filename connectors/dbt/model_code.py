"""What a model's template and its macros can depend on, as far as their text shows."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from connectors.dbt.manifest import DbtManifest, Macro

_COMMENT_OR_TAG = re.compile(r"\{#.*?(?:#\}|\Z)|(\{[{%].*?(?:[%}]\}|\Z))", re.DOTALL)
_VARIABLE = re.compile(r"""(?<![\w.])var(?:\.has_var)?\s*\(\s*(?:['"]([^'"]+)['"]\s*[,)])?""")
_QUOTED = re.compile(r"""['"](\w+)['"]""")
_SETTING = re.compile(r"""\bconfig\.(?:get|require|meta_get)\s*\(\s*['"]([^'"]+)""")
_CLOCK = re.compile(r"\b(?:run_started_at|invocation_id|modules\.datetime)\b")
_RUN = re.compile(
    r"\btarget\s*(?:\[|\.(?!type\b))|\bthis\.(?:schema|database)|\bflags\.FULL_REFRESH"
    r"|\b(?:is_incremental|should_full_refresh|env_var|get_relation|load_relation)\s*\("
)
_QUERY = re.compile(r"\b(?:run_query|load_result)\s*\(")
_CAPTURE = re.compile(r"\{%[-+\s]*(?:call\b|set\s+\w+[-\s]*%\})")
_PRINTED_REF = re.compile(r"\{\{[-\s]*ref\s*\([^()]*\)[-\s]*\}\}")
_BRANCH = re.compile(r"\b(?:if|for)\b")


class ModelCode:
    """A template with the macros that it calls and the vars that it reads, each at any depth."""

    def __init__(
        self,
        manifest: DbtManifest,
        template: str,
        declared_macros: tuple[str, ...] = (),
        values: Mapping[str, Any] | None = None,
    ) -> None:
        self.macros: dict[str, Macro] = {}  # The project's and its packages', by id.
        self.sources: list[str] = []
        self.variables: set[str] = set()
        self.computes_variable_names = False
        spells_types = False
        waiting = [(template, declared_macros)]
        while waiting:
            source, declared = waiting.pop()
            called = {key: manifest.macros[key] for key in sorted(manifest.macros_called(source, declared))}
            found = {key: macro for key, macro in called.items() if not manifest.is_built_in(macro)}
            texts = [source, *(macro.macro_sql for key, macro in found.items() if key not in self.macros)]
            names = {name for text in texts for name in _VARIABLE.findall(_tags(text))}
            spells_types |= any("api.Column" in macro.macro_sql for macro in called.values())
            self.computes_variable_names |= "" in names
            # A var's value can itself be a template.
            unread = ((values or {}).get(name) for name in sorted(names - self.variables))
            waiting += [(value, ()) for value in unread if isinstance(value, str) and "{" in value]
            self.macros |= found
            self.sources += texts
            self.variables |= names - {""}
        tags = "\n".join(map(_tags, self.sources))
        if self.computes_variable_names:
            # Such a name is often an argument of the macro that reads it.
            self.variables |= set(_QUOTED.findall(tags)).intersection(values or ())
        self.reads_clock = bool(_CLOCK.search(tags))
        self.reads_run = bool(_RUN.search(tags))  # Its target, its environment or whether it is the first.
        self.lists_columns = "get_columns_in_relation" in tags
        # Whether a rendering here is sure to give what dbt would, for the same vars and time.
        self.is_reproducible = not (
            spells_types or self.lists_columns or _RUN.search(tags.replace("is_incremental", ""))
        )
        self.has_branches = bool(_BRANCH.search(tags))
        self.settings = set(_SETTING.findall(tags + template))

    def may_query(self, name: str) -> bool:
        """Says whether the rows of that model or seed may decide what SQL the template writes."""
        if not any(_QUERY.search(_tags(source)) for source in self.sources):
            return False
        # A ref that is only printed is read by the model's SQL, unless a block captures it for a query.
        texts = (text if _CAPTURE.search(text) else _PRINTED_REF.sub("", text) for text in self.sources)
        return any(name in _QUOTED.findall(_tags(text)) for text in texts)

    @property
    def varies_by_run(self) -> bool:
        """Whether dbt can compile it differently although nobody edited it or its vars."""
        return self.reads_clock or self.reads_run or self.lists_columns


def edited_variables(codes: Iterable[ModelCode], old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Returns the vars that the code names, and that have another value."""
    return _differing({name for code in codes for name in code.variables}, old, new)


def possibly_edited_variables(
    codes: Iterable[ModelCode], old: Mapping[str, Any], new: Mapping[str, Any]
) -> list[str]:
    """Returns every var that has another value, if the code computes the name of any."""
    return _differing({*old, *new}, old, new) if any(code.computes_variable_names for code in codes) else []


def _differing(names: set[str], old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def value(name: str, values: Mapping[str, Any]) -> str | None:
        return repr(values[name]) if name in values else None

    return sorted(str(name) for name in names if value(name, old) != value(name, new))


@lru_cache(maxsize=4096)
def _tags(template: str) -> str:
    return "\n".join(_COMMENT_OR_TAG.findall(template))

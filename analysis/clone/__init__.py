"""Edits that only git shows. DataHub holds no Python model's code, no seed's rows, and no macro or var.

A `Project` is the dbt projects of the clone at one commit, as a digest of each thing that they define.
`edits` turns the difference between two into changes, and `attribution` finds the commit behind a change.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from analysis.clone.templates import Uses, read_template

# An adapter also takes the implementations that were written for the one that it extends.
_EXTENDS = {"redshift": "postgres", "databricks": "spark", "synapse": "fabric"}


class Role(StrEnum):
    PYTHON = "Python model"
    SEED = "seed"
    SQL = "SQL model"
    MACRO = "macro"
    VAR = "var"
    PACKAGE = "package"


@dataclass(frozen=True, slots=True)
class Definition:
    """One thing that a file defines. Its digest is the same for texts that mean the same."""

    role: Role
    name: str
    file: str  # From the top of the repository.
    blob: str
    digest: str
    uses: Uses = field(default_factory=Uses)


class Source(NamedTuple):
    """A definition with its text, which is never stored."""

    definition: Definition
    text: str | None = None  # As written. None if it cannot be read.
    code: str = ""  # Without comments and layout. Of a seed, only the header.
    logic: str = ""  # The part of `code` whose effect on compiled SQL cannot be read off it.
    sql: str = ""  # The part that goes into compiled SQL as it is.


class Dependency(NamedTuple):
    keys: tuple[str, ...]  # Where dbt looks for it, up to the place where it is found.
    definition: Definition | None


@dataclass(frozen=True)
class Project:
    commit: str
    names: tuple[str, ...] = ()  # The dbt projects, the outermost first.
    definitions: Mapping[str, Definition] = field(default_factory=dict)

    def package(self, name: str) -> str:
        """Returns the dbt project of a node, which is the first if the catalog does not say."""
        return name or next(iter(self.names), "")

    def node_key(self, package: str, name: str) -> str:
        return key("node", self.package(package), name)

    def dependencies(self, template: str, package: str, adapter: str) -> dict[str, Dependency]:
        """Finds the macros, vars and packages that a template uses, also through other macros and vars."""
        parsed, package = read_template(template), self.package(package)
        found: dict[str, Dependency] = {}
        waiting = [parsed.uses]
        while waiting:
            for use, keys in self._lookups(waiting.pop(), package, adapter, parsed.strings):
                if use not in found:
                    place = next((n for n, one in enumerate(keys) if one in self.definitions), len(keys))
                    definition = self.definitions[keys[place]] if keys[place:] else None
                    found[use] = Dependency(tuple(keys[: place + 1]), definition)
                    waiting += [definition.uses] if definition else []
        return found

    def _lookups(
        self, uses: Uses, package: str, adapter: str, strings: Sequence[str]
    ) -> Iterator[tuple[str, list[str]]]:
        """Yields each use, with the keys under which dbt looks for it, in order."""
        roots = self._installers.get(package, [])
        prefixes = [prefix for prefix in (adapter, _EXTENDS.get(adapter), "default") if prefix]
        dispatched = list(uses.dispatched)
        for call in uses.calls:
            owner, _, name = call.rpartition(".")
            if not owner:
                yield f"macro {call}", [key("macro", one, name) for one in (package, *roots)]
            elif owner in self.names:
                yield f"macro {call}", [key("macro", owner, name)]
            else:
                yield f"package {owner}", [k for one in (package, *roots) for k in _package_keys(one, owner)]
                dispatched.append(name)
        for name in dispatched:
            owners = dict.fromkeys((*roots, package, *self.names))
            yield f"dispatch {name}", [key("macro", o, f"{p}__{name}") for o in owners for p in prefixes]
        # A macro that computes a var's name is most often given that name by the model.
        for name in (*uses.variables, *(strings if uses.has_computed_variable else ())):
            scopes = [(one, *scope) for one in (*roots, package) for scope in ((package,), ())]
            yield f"var {name}", [key("var", *scope, name) for scope in scopes]

    @cached_property
    def _installers(self) -> dict[str, list[str]]:
        """Maps each package to the projects that install it."""
        installers: dict[str, list[str]] = {}
        for name, definition in self.definitions.items():
            if definition.role is Role.PACKAGE:
                for spelling in {definition.name, definition.name.removeprefix("dbt_")}:
                    installers.setdefault(spelling, []).append(name.split()[1])
        return installers


def key(kind: str, *names: str) -> str:
    """Names a definition, as in `macro shop cents`. Models and seeds share the kind `node`, as for `ref`."""
    return " ".join((kind, *names))


def _package_keys(project: str, name: str) -> list[str]:
    """An exact version in packages.yml outranks the lock file, which outranks a range of versions."""
    return [key(kind, project, n) for kind in ("pinned", "locked", "range") for n in (name, f"dbt_{name}")]

"""Parses one file of a dbt project into the things that it defines."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import yaml

from analysis.clone import Definition, Role, Source, key
from analysis.clone.seeds import read_seed
from analysis.clone.templates import Uses, macros, read_template
from analysis.findings.plans import fingerprint

LOCK_FILE = "package-lock.yml"
_EXACT_VERSION = re.compile(r"=?v?\d[\w.+-]*")
_MAX_SETTING = 100_000  # Characters. YAML's aliases can make a small file stand for a huge value.


class ProjectFile(NamedTuple):
    role: Role
    project: str
    path: str
    blob: str


def parse(file: ProjectFile, text: str | None) -> dict[str, Source]:
    """Returns each definition by its key. A model or seed that cannot be read is known by its blob."""
    if file.role is Role.MACRO:
        found = macros(text or "")
        return {key("macro", file.project, name): _template(file, name, body) for name, body in found}
    if file.role is Role.VAR:
        return dict(_variables(file, mapping(mapping(read_settings(text)).get("vars"))))
    if file.role is Role.PACKAGE:
        return dict(_packages(file, text))
    name = PurePosixPath(file.path).stem
    if file.role is Role.SQL:
        # DataHub shows the edits to a SQL model, so all its versions have one digest.
        source = _template(file, name, text or "")._replace(text=text)
        source = source._replace(definition=Definition(Role.SQL, name, file.path, file.blob, "sql"))
    elif file.role is Role.SEED and (seed := read_seed(text)):
        source = Source(_definition(file, name, seed.digest), text, " ".join(seed.columns))
    else:
        code = _python(text) if text and file.role is Role.PYTHON else ""
        source = Source(_definition(file, name, code or text or file.blob), text, code)
    return {key("node", file.project, name): source}


def read_settings(text: str | None) -> dict[str, Any] | None:
    """Returns the mapping in a YAML file, or None if the file cannot be read."""
    try:
        return None if text is None else mapping(yaml.safe_load(text))
    # PyYAML lets a value that does not fit its tag, such as `!!bool x`, fail as it may.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        return None


def mapping(value: object) -> dict[str, Any]:
    return {str(name): item for name, item in value.items()} if isinstance(value, dict) else {}


def listed_packages(text: str | None) -> list[dict[str, Any]]:
    entries = mapping(read_settings(text)).get("packages")
    return list(map(mapping, entries)) if isinstance(entries, list) else []


def _definition(file: ProjectFile, name: str, meaning: str, uses: Uses | None = None) -> Definition:
    return Definition(file.role, name, file.path, file.blob, fingerprint(meaning)[:16], uses or Uses())


def _template(file: ProjectFile, name: str, text: str) -> Source:
    template = read_template(text)
    code = f"{template.sql}\n{template.jinja}"
    return Source(_definition(file, name, code, template.uses), text, code, template.jinja, template.sql)


def _python(text: str) -> str:
    """Returns the code without comments, docstrings and layout."""
    try:
        with warnings.catch_warnings(action="ignore"):  # A warning would quote the code in the log.
            tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [statement for statement in body if not _is_docstring(statement)]
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # The warehouse may run a later Python than this one.
        lines = (line.rstrip() for line in text.splitlines())
        return "\n".join(line for line in lines if line and not line.lstrip().startswith("#"))


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _variables(file: ProjectFile, declared: dict[str, Any]) -> Iterator[tuple[str, Source]]:
    """Yields each var. A mapping is taken both as one var, and as the vars of a package of its name."""
    scoped = (((scope, name), item) for scope in declared for name, item in mapping(declared[scope]).items())
    for path, value in (*(((name,), value) for name, value in declared.items()), *scoped):
        code = _as_json(value) or file.blob
        uses = read_template(value if isinstance(value, str) else code.replace('\\"', '"')).uses
        definition = _definition(file, path[-1], code, uses)
        yield key("var", file.project, *path), Source(definition, f"{path[-1]}: {code}", code, code)


def _as_json(value: object) -> str:
    """Returns nothing for a value that is too large, or that JSON cannot hold."""
    text = ""
    try:
        for piece in json.JSONEncoder(ensure_ascii=False, default=str).iterencode(value):
            if len(text := text + piece) > _MAX_SETTING:
                return ""
    except (TypeError, ValueError, RecursionError):
        return ""
    return text


def _packages(file: ProjectFile, text: str | None) -> Iterator[tuple[str, Source]]:
    for entry in listed_packages(text):
        place = (entry.get(way) for way in ("name", "subdirectory", "package", "git", "private", "local"))
        address = next((one for one in place if isinstance(one, str)), "")
        name = PurePosixPath(address).name.removesuffix(".git").replace("-", "_")
        # Only the version is kept, since a git address may hold a token.
        version = _as_json(entry.get("version") or entry.get("revision") or "").strip('"')
        if file.path.endswith(LOCK_FILE):
            kind = "locked"
        else:
            kind = "pinned" if _EXACT_VERSION.fullmatch(version) else "range"
        definition = _definition(file, name, version.removeprefix("="))
        yield key(kind, file.project, name), Source(definition, f"{name}: {version}", "", version)

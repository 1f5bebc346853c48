"""The SQL that dbt compiled for a model, if it is still current, and how it lines up with the template."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path, PureWindowsPath

from analysis.leakage.projects import REF
from analysis.sql.results import UnreadableSqlError
from connectors.dbt.manifest import Macro, Manifest, Node
from connectors.dbt.project import respelt, spellings, without_injected_ctes
from connectors.dbt.templates import Relation
from connectors.dbt.tracing import unmarked
from connectors.dbt.unknowns import HOLE
from connectors.dbt.variants import Rendered
from connectors.sql_files.layout import PROJECT_FILE, Package
from connectors.sql_files.text import read_text


class Compiled:
    def __init__(
        self, project: Package, manifest: Manifest | None, macros: Iterable[Macro], dialect: str | None
    ) -> None:
        self._project, self._manifest = project, manifest
        self._macros = {(macro.package_name, macro.name): macro.macro_sql.split() for macro in macros}
        nodes = manifest.nodes.values() if manifest else ()
        self.nodes = {
            project.root / node.original_file_path.replace("\\", "/"): node
            for node in nodes
            if node.resource_type == "model" and node.package_name in ("", project.name)
        }
        self.sources = {f"{n.source_name}.{n.name}": n.parts[-1] for n in nodes if n.source_name}
        self._dialect = dialect

    def sql(self, path: Path, template: str) -> str:
        """Empty if there is none, or if the model or a macro has changed since."""
        node = self.nodes.get(path)
        if node and node.raw_code and self._manifest:
            used = [self._manifest.macros.get(key) for key in self._manifest.macros_used(node)]
            own = [macro for macro in used if macro and macro.package_name == self._project.name]
            edited = any(self._macros.get((m.package_name, m.name)) != m.macro_sql.split() for m in own)
            if edited or node.raw_code.lstrip("\ufeff").split() != template.split():
                return ""
            if node.compiled_code:
                return self._renamed(node, self._manifest).replace("\r\n", "\n")
        project = self._project
        with suppress(OSError, ValueError, UnreadableSqlError):
            file = project.target / "compiled" / project.name / path.relative_to(project.root)
            inputs = (path, project.root / PROJECT_FILE, *project.macros)
            if file.stat().st_mtime >= max(source.stat().st_mtime for source in inputs):
                return read_text(file)
        return ""

    def _renamed(self, node: Node, manifest: Manifest) -> str:
        """With its tables named as a rendering names them."""
        names: dict[str, str] = {}
        for read in filter(None, map(manifest.nodes.get, (node.unique_id, *node.depends_on.nodes))):
            stem = PureWindowsPath(read.original_file_path).stem if read.resource_type == "model" else ""
            relation = Relation((read.source_name or REF, stem or read.name), self._dialect, quoted=None)
            names |= dict.fromkeys(spellings(read), str(relation))
        return respelt(without_injected_ctes(node), names)


def hole_values(rendered: Rendered, sql: str, tables: Iterable[str]) -> Mapping[int, str]:
    """What stands in the compiled SQL where one of the renderings has holes. Empty if none fits."""
    # Text from a longer branch can pass for part of a hole in a shorter one.
    texts = sorted((unmarked(text)[0] for text in rendered.texts), key=len, reverse=True)
    # Tables are gaps too, since dbt spells them in full.
    names = "|".join([rf"{REF}\.\w+", *map(re.escape, tables)])
    gaps = re.compile(rf"{HOLE.pattern}|\b(?:{names})\b", re.IGNORECASE)
    return next(filter(None, (_fitted(gaps.split(text), sql) for text in texts)), {})


def lines_in(template: str, sql: str) -> tuple[int, ...]:
    """For each line of compiled SQL, the template's line that it most likely comes from."""
    written, built = (
        [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        for text in (template, sql)
    )
    matcher = SequenceMatcher(None, [text for _, text in written], [text for _, text in built])
    found: dict[int, int] = {}
    for kind, start, end, first, last in matcher.get_opcodes():
        for offset, (number, text) in enumerate(built[first:last]):
            near = [written[start + offset]] if kind == "equal" else written[start:end][:50]
            words = set(re.findall(r"\w+", text))
            best = max(
                near or written[max(start - 1, 0) :][:1] or [(1, "")],
                key=lambda line: len(words.intersection(re.findall(r"\w+", line[1]))),
            )
            found[number] = best[0]
    lines = [1]
    for number in range(1, sql.count("\n") + 2):
        lines.append(found.get(number, lines[-1]))
    return tuple(lines[1:])


def _fitted(pieces: list[str], sql: str) -> dict[int, str]:
    values: dict[int, str] = {}
    if not all(piece.strip() for piece in pieces[2:-1:2]):
        return {}  # Nothing tells where one gap ends and the next starts.
    at = 0
    for index in range(0, len(pieces), 2):
        words = r"\s*".join(map(re.escape, pieces[index].split()))
        starts = r"\A\s*" if index == 0 else r"(?<!\w)" if re.match(r"\s+\w", pieces[index]) else ""
        ends = r"\s*\Z" if index == len(pieces) - 1 else ""
        pattern = re.compile(starts + words + ends)
        found = pattern.search(sql, at)
        while found and not _balanced(sql[at : found.start()]) and found.start() < len(sql):
            found = pattern.search(sql, found.start() + 1)
        if not found:
            return {}
        if index and pieces[index - 1]:
            value = sql[at : found.start()].strip(" ")
            if values.setdefault(int(pieces[index - 1]), value).split() != value.split():
                return {}
        at = found.end()
    return values


def _balanced(text: str) -> bool:
    return text.count("(") == text.count(")")

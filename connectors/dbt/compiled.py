"""The SQL that dbt compiled for a model: how it names tables, and how it lines up with the template."""

import re
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

from analysis.leakage.projects import REF
from analysis.sql.names import EPHEMERAL_PREFIX
from connectors.dbt.manifest import DbtNode
from connectors.dbt.templates import DbtRelation
from connectors.dbt.tracing import unmarked
from connectors.dbt.unknowns import HOLE
from connectors.dbt.variants import Rendered


def compiled_sql(node: DbtNode, tables: Iterable[tuple[DbtNode, DbtRelation]]) -> str:
    """Returns a model's compiled SQL with each of the tables renamed, and no ephemeral model pasted in."""
    text = _without_injected_ctes(node)
    names = {spelling: str(relation) for table, relation in tables for spelling in _spellings(table)}
    if not names:
        return text
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])(?:{choices})(?!\w)", lambda found: names[found[0]], text)


def hole_values(rendered: Rendered, sql: str, tables: Iterable[str]) -> Mapping[int, str]:
    """Returns what the compiled SQL has where a rendering has holes, or nothing if no rendering fits."""
    # Text from a longer branch can pass for part of a hole in a shorter one.
    texts = sorted((unmarked(text)[0] for text in rendered.texts), key=len, reverse=True)
    # Tables are gaps too, since dbt spells them in full.
    names = "|".join([rf"{REF}\.\w+", *map(re.escape, tables)])
    gaps = re.compile(rf"{HOLE.pattern}|\b(?:{names})\b", re.IGNORECASE)
    return next(filter(None, (fitted(gaps.split(text), sql) for text in texts)), {})


def lines_in(template: str, sql: str) -> tuple[int, ...]:
    """Returns, for each line of compiled SQL, the template's line that it most likely comes from."""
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


def _spellings(node: DbtNode) -> list[str]:
    if node.is_ephemeral:
        return [EPHEMERAL_PREFIX + name for name in (node.name, node.parts[-1])]
    return [str(name) for name in (node.relation_name, node.defer_relation.get("relation_name")) if name]


def _without_injected_ctes(node: DbtNode) -> str:
    """Removes the ephemeral models that dbt pasted in, so that each changes once and not in every reader."""
    text = node.compiled_code
    if node.extra_ctes and (pasted := ", ".join(cte.sql for cte in node.extra_ctes)) in text:
        head, _, tail = text.partition(pasted)
        if tail.startswith(","):
            return f"{head} {tail[1:]}"
        return head.rstrip().removesuffix("with") + tail
    return text


def fitted(pieces: list[str], sql: str) -> dict[int, str] | None:
    """Lays text and the numbers of its holes, in turns, over SQL. Returns what fills each, if it fits."""
    values: dict[int, str] = {}
    if not all(piece.strip() for piece in pieces[2:-1:2]):
        return None  # Nothing tells where one gap ends and the next starts.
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
            return None
        if index and pieces[index - 1]:
            value = sql[at : found.start()].strip(" ")
            if values.setdefault(int(pieces[index - 1]), value).split() != value.split():
                return None
        at = found.end()
    return values


def _balanced(text: str) -> bool:
    return text.count("(") == text.count(")")

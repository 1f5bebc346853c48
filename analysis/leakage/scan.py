"""Proves each model of a project with the models that it reads, and says which of them is to blame."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache

from analysis.leakage import Fault, Proof, ProofQuestion, SqlVerdict
from analysis.leakage.projects import REF, ModelGraph, ProjectModel, ScannedProject
from analysis.leakage.proof import prove
from analysis.sql.names import bare_name
from analysis.wording import listed

_ORDER = list(SqlVerdict)
_CLEAR = (SqlVerdict.SAFE, SqlVerdict.NOT_APPLICABLE)
_CTE = re.compile(r"\b(\w+)[\"`]?\s+as\s*\(", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class FileVerdict:
    path: str
    verdict: SqlVerdict
    reason: str
    faults: tuple[Fault, ...] = ()  # `within` is the path of another file, and `line` is then in that one.


@dataclass(frozen=True, slots=True)
class Scan:
    files: tuple[FileVerdict, ...]
    unmatched: Mapping[str, Sequence[str]]  # The tables that no SQL reads, each with the nearest names.


def scan(projects: Sequence[ScannedProject], question: ProofQuestion) -> Scan:
    """Gives each shown file its verdict, and lists the post-outcome tables that no SQL reads."""
    files: list[FileVerdict] = []
    names: set[str] = set()
    for project in projects:
        graph = ModelGraph(project, question)
        prover = _ProjectProver(graph)
        files += [prover.verdict_of(model) for model in project.models if model.shown]
        names |= graph.names()
    worst = {file.path: file for file in sorted(files, key=_rank, reverse=True)}
    unmatched = dict(_unmatched(projects, question, sorted(names)))
    return Scan(tuple(worst[path] for path in sorted(worst)), unmatched)


class _ProjectProver:
    def __init__(self, graph: ModelGraph) -> None:
        self._graph = graph
        self._proof, self._is_bounded_later = cache(self._prove), cache(self._readers_bound)

    def verdict_of(self, model: ProjectModel) -> FileVerdict:
        proof = self._proof(model)
        if proof.verdict is SqlVerdict.LEAK and self._graph.is_post_outcome(model):
            return FileVerdict(model.path, SqlVerdict.NOT_APPLICABLE, "It builds a post-outcome table.")
        if self._is_bounded_later(model):
            readers = listed(sorted({f"`{reader.name}`" for reader in self._graph.readers(model)}))
            reason = f"It hands on future rows with their availability to {readers}, where none leaks."
            return FileVerdict(model.path, SqlVerdict.NOT_APPLICABLE, reason)
        return FileVerdict(model.path, proof.verdict, proof.reason, proof.faults)

    def _readers_bound(self, model: ProjectModel) -> bool:
        proof = self._proof(model)
        if proof.verdict is not SqlVerdict.LEAK or not proof.passes_on:
            return False
        readers, upstream = self._graph.readers(model), self._graph.upstream(model)
        return bool(readers) and all(
            reader not in upstream
            and (self._proof(reader).verdict in _CLEAR or self._is_bounded_later(reader))
            for reader in readers
        )

    def _prove(self, model: ProjectModel) -> Proof:
        question, inputs = self._graph.question(model), self._graph.inputs(model)

        def attempt(dialect: str | None) -> Proof:
            proofs = [_placed(prove(sql, dialect, question), model, sql, inputs) for sql in model.variants]
            return _worst(proofs, model.problem)

        attempts = map(attempt, self._graph.dialects[model])
        first = next(attempts)
        if first.verdict in _CLEAR:
            return first
        # Where the dialect is not known, the wrong one can fail to see a guard.
        return next((proof for proof in attempts if proof.verdict is SqlVerdict.SAFE), first)


def _placed(proof: Proof, model: ProjectModel, sql: str, inputs: Mapping[str, list[ProjectModel]]) -> Proof:
    """Restates a proof in the lines and names that the files use."""
    faults = []
    for fault in proof.faults:
        owner = inputs.get(fault.within, [model])[0]
        variants = [model.variants[sql]] if owner is model else list(owner.variants.values())
        # The proof does not say in which variant of another model the line is.
        found = {_line(lines, fault.line) for lines in variants if fault.line}
        reason, guard = (_worded(text, next(iter(variants), ())) for text in (fault.reason, fault.guard))
        if owner is not model:
            cause = f"Its SQL {owner.problem}." if owner.problem else reason
            reason = f"Inherited from `{owner.name}`: {cause}"
        line, within = found.pop() if len(found) == 1 else None, "" if owner is model else owner.path
        faults.append(replace(fault, reason=reason, guard=guard, within=within, line=line))
    return replace(proof, reason=_worded(proof.reason, model.variants[sql]), faults=tuple(faults))


def _worst(proofs: list[Proof], problem: str) -> Proof:
    if problem:
        reason = f"The SQL {problem}."
        proofs = [*proofs, Proof(SqlVerdict.UNCHECKED, reason, (Fault(SqlVerdict.UNCHECKED, reason),))]
    places: list[Fault] = []
    for proof in proofs:
        # Variants mostly repeat each other's faults.
        known = {(fault.verdict, fault.within, fault.line) for fault in places if fault.line}
        places += [f for f in proof.faults if (f.verdict, f.within, f.line) not in known]
    faults = tuple(sorted(dict.fromkeys(places), key=lambda fault: (_rank(fault), bool(fault.within))))
    worst = min(proofs, key=_rank)
    passes_on = all(proof.passes_on or proof.verdict in _CLEAR for proof in proofs)
    return replace(worst, reason=(faults[0] if faults else worst).reason, faults=faults, passes_on=passes_on)


def _unmatched(
    projects: Sequence[ScannedProject], question: ProofQuestion, names: list[str]
) -> Iterator[tuple[str, list[str]]]:
    for wanted in question.post_outcome:
        if (name := bare_name(wanted.table)) not in names:
            near = [*(other for other in names if name in other), *get_close_matches(name, names, 3, 0.6)]
            texts = (sql.lower() for each in projects for model in each.models for sql in model.variants)
            # A CTE of that name is a match, unless it may only import a table of nearly the same.
            if near or not any(name in _CTE.findall(text) for text in texts):
                yield wanted.table, list(dict.fromkeys(near))[:5]


def _line(lines: Sequence[int], line: int) -> int:
    return lines[min(line, len(lines)) - 1] if lines else line


def _worded(text: str, lines: Sequence[int]) -> str:
    text = re.sub(r"\bline (\d+)", lambda found: f"line {_line(lines, int(found[1]))}", text)
    return re.sub(rf"(?i)\b{REF}\.", "", text)


def _rank(result: FileVerdict | Proof | Fault) -> int:
    return _ORDER.index(result.verdict)

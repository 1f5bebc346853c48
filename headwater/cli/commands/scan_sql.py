"""`headwater scan-sql`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlglot import Dialects

from analysis.errors import HeadwaterError
from analysis.leakage import Fault, PostOutcome, ProofQuestion, SqlVerdict
from analysis.leakage.scan import FileVerdict, Scan, scan
from analysis.leakage.table_facts import column_list, declared_facts
from analysis.sql.dialects import MAIN_DIALECTS, dialect_for
from analysis.wording import count, listed
from connectors.dbt.models import read_projects
from headwater.cli.commands.output import show, working

_WORDS = {verdict: verdict.replace("_", " ") for verdict in SqlVerdict}


def run(
    path: Path,
    tables: Sequence[str],
    available_column: str,
    decision_columns: Sequence[str],
    labels: Sequence[str],
    dialect: str | None,
    as_json: bool,
    keys: Sequence[str] = (),
    not_null: Sequence[str] = (),
    append_only: Sequence[str] = (),
) -> int:
    facts = declared_facts(_columns(keys, "--key"), _columns(not_null, "--not-null"), _split(append_only))
    declared = tuple(_post_outcome(text, available_column) for text in _split(tables))
    decisions = tuple(_split(decision_columns))
    if not declared or not decisions:
        raise HeadwaterError("--post-outcome-table and --prediction-column each need a name.")
    with working("Reading the SQL") as status:
        projects = read_projects(path, _dialect(dialect) if dialect else None)
        shown = sum(model.shown for project in projects for model in project.models)
        status.text = f"Checking {count(shown, 'model')}"
        found = scan(
            projects, ProofQuestion(declared, decisions, labels=tuple(_split(labels)), facts=tuple(facts))
        )
    doubts = [*(doubt for project in projects for doubt in project.doubts), *_doubts(found, path)]
    remarks = [*(remark for project in projects for remark in project.remarks), *doubts]
    verdicts = Counter(file.verdict for file in found.files)
    unmatched = [{"table": table, "suggestions": near} for table, near in found.unmatched.items()]
    result = {"files": [_as_json(file, path) for file in found.files], "unmatched": unmatched}
    totals = ", ".join(f"{verdicts[kind]} {_WORDS[kind]}" for kind in SqlVerdict if verdicts[kind])
    summary = [f"{count(len(found.files), 'file')}: {totals}."] if found.files else []
    show(as_json, {**result, "remarks": remarks}, *_lines(found, path), *summary, *remarks)
    return 3 if verdicts[SqlVerdict.LEAK] else 2 if verdicts[SqlVerdict.UNCHECKED] or doubts else 0


def _split(texts: Sequence[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def _columns(texts: Sequence[str], flag: str) -> list[tuple[str, Sequence[str]]]:
    found: list[tuple[str, Sequence[str]]] = []
    for text in texts:
        table, _, columns = text.rpartition(":")
        if not table.strip() or not column_list(columns):
            raise HeadwaterError(
                f"{flag} {text!r} needs a table and its columns, as in loans:customer_id,day."
            )
        found.append((table.strip().replace(":", "."), column_list(columns)))
    return found


def _post_outcome(text: str, available_column: str) -> PostOutcome:
    table, colon, column = text.rpartition(":")
    # BigQuery also writes project:dataset.table.
    if not colon or "." in column:
        table, column = text.replace(":", "."), available_column
    if not table.strip() or not column.strip():
        raise HeadwaterError(f"{text!r} needs a table and its availability column, as in payments:loaded_at.")
    return PostOutcome(table.strip(), column.strip())


def _dialect(name: str) -> str:
    dialect = dialect_for(name) or name.strip().lower()
    known = {member.value for member in Dialects} - {""}
    if dialect not in known:
        others = ", ".join(sorted(known - set(MAIN_DIALECTS)))
        raise HeadwaterError(
            f"{name!r} is not a SQL dialect. Use {', '.join(MAIN_DIALECTS)}, or one of {others}."
        )
    return dialect


def _doubts(found: Scan, path: Path) -> Iterator[str]:
    if not found.files:
        yield f"There is no SQL to scan in {path}. Give a .sql file, a folder of them or a dbt project."
        return
    for table, near in found.unmatched.items():
        fix = f"Nearest names: {listed(near, 5)}." if near else "Check its spelling and the path."
        yield f"No SQL that could be read names the table {table}. {fix}"


def _shown(file: str, path: Path) -> str:
    """Spells a file's path from the path as it was typed."""
    return os.path.normpath(path / os.path.relpath(file, path))


def _as_json(file: FileVerdict, path: Path) -> dict[str, object]:
    local = next((fault for fault in file.faults if not fault.within and fault.verdict is file.verdict), None)
    faults = [
        {
            "verdict": fault.verdict,
            "reason": fault.reason,
            "path": _shown(fault.within or file.path, path),
            "line": fault.line,
            "guard": fault.guard or None,
        }
        for fault in file.faults
    ]
    return {
        "path": _shown(file.path, path),
        "verdict": file.verdict,
        "reason": file.reason,
        "line": local and local.line,
        "guard": (local and local.guard) or None,
        "faults": faults,
    }


def _lines(found: Scan, path: Path) -> Iterator[str]:
    for verdict in SqlVerdict:
        for file in (file for file in found.files if file.verdict is verdict):
            # In a project, most files have nothing to do with the table.
            if verdict is SqlVerdict.NOT_APPLICABLE and len(found.files) > 10:
                continue
            for fault in file.faults or [Fault(verdict, file.reason)]:
                line = f":{fault.line}" if fault.line and not fault.within else ""
                yield f"{_shown(file.path, path)}{line}: {_WORDS[fault.verdict]}. {fault.reason}"
                if fault.guard and not fault.within:
                    yield f"  Guard: {fault.guard}"

"""The ledger as one JSON file for an auditor, which verifies with no database."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from analysis.errors import HeadwaterError
from ledger.chain import GENESIS, Entry, Event, Verdict, verify_entries

FORMAT = "headwater-ledger-export-1"
MAX_BYTES = 2_000_000_000


def exported(chain: Iterable[Entry]) -> dict[str, Any]:
    entries = list(chain)
    return {
        "format": FORMAT,
        "head": entries[-1].hash if entries else GENESIS,
        "writes": list(_writes(entries)),
        "entries": [asdict(entry) for entry in entries],
    }


def verify_file(path: Path, head: str | None) -> Verdict:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise HeadwaterError(f"{path} is over {MAX_BYTES // 10**9} GB. Is it a ledger export?")
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise HeadwaterError(
                f"{path} is not in the format {FORMAT}. Verify it with the release that wrote it."
            )
        entries, stated, writes = (
            [Entry(**entry) for entry in document["entries"]],
            document["head"],
            document["writes"],
        )
    except OSError as error:
        raise HeadwaterError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise HeadwaterError(
            f"{path} is not a whole ledger export. Make one with `headwater ledger export`."
        ) from None
    verdict = verify_entries(entries, head)
    if verdict.problem:
        return verdict
    if verdict.head != stated:
        return Verdict(verdict.entries, verdict.head, verdict.entries + 1, "it is missing from the end")
    if writes != list(_writes(entries)):
        return Verdict(verdict.entries, verdict.head, None, "its list of writes is not what its entries say")
    return verdict


def _writes(entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
    """Each write with its decision and the finding as that person saw it. Derived from the entries alone."""
    shown: dict[int | None, Any] = {}
    decided: dict[int, tuple[Any, Any]] = {}
    for entry in entries:
        payload = json.loads(entry.payload)
        if entry.kind in (Event.FINDING_CREATED, Event.FINDING_REVISED):
            shown[entry.finding_id] = payload["finding"]
        elif entry.kind == Event.DECISION:
            decided[payload["id"]] = payload, shown.get(entry.finding_id)
        elif entry.kind in (Event.WRITE_VERIFIED, Event.WRITE_FAILED):
            decision, finding = decided.get(payload["decision_id"], (None, None))
            yield {
                "entry": entry.seq,
                "at": entry.at,
                "finding_id": entry.finding_id,
                "decision": decision,
                "saw": finding,
                **{name: payload.get(name) for name in ("step", "replaced", "sent", "read_back", "error")},
            }

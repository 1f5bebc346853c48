"""Puts a proof's results on the suspects, and words what it has shown."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.incidents.suspects import Suspect
from analysis.measuring import Proof, Standing
from analysis.measuring.words import edit_name, restoring
from analysis.wording import listed

EXPLAINS = 0.5  # A revert that restores this share of a move is its cause.


def with_reverts(suspects: Sequence[Suspect], proof: Proof | None) -> list[Suspect]:
    """Ranks the suspects by what reverting each showed, and otherwise leaves them in order."""
    reverts = dict(proof.reverts) if proof else {}
    return sorted((replace(each, revert=reverts.get(each.change_id or 0)) for each in suspects), key=_place)


def is_explained(proof: Proof) -> bool:
    has_cause = any(revert.standing is Standing.CAUSE for _, revert in proof.reverts)
    return has_cause or EXPLAINS <= (proof.jointly or 0) <= 1 + EXPLAINS


def conclusion(suspects: Sequence[Suspect], proof: Proof | None, move: str) -> str:
    """Words the proof, as in "Reverting the filter in stg_payments restores 98% of the drop"."""
    if proof is None or not suspects:
        return ""
    lead, revert = suspects[0], suspects[0].revert
    sentences = []
    if revert and revert.restores and revert.standing in (Standing.CAUSE, Standing.PART):
        edits = [s for s in suspects if s.change.urn == lead.change.urn and s.revert == revert]
        name = edit_name(lead.change, sum(bool(each.change.baseline) for each in edits) == 1)
        together = f", with {listed(revert.together)}," if revert.together else ""
        sentences.append(f"Reverting {name}{together} {restoring(revert.restores, move, revert.is_in_band)}.")
    alone = revert.restores or 0 if revert and sentences else 0
    if proof.jointly and abs(1 - proof.jointly) < abs(1 - alone) - 0.1:
        sentences.append(f"Reverting the suspects together {restoring(proof.jointly, move)}.")
    if not sentences and all(each.revert and each.revert.standing is Standing.RULED_OUT for each in suspects):
        return f"No suspect explains the {move}."
    return " ".join(sentences)


def _place(suspect: Suspect) -> tuple[int, float, int, bool]:
    if not (revert := suspect.revert) or revert.standing is Standing.UNKNOWN:
        return Standing.UNKNOWN.rank, 0, 0, False
    distance = abs(1 - (revert.restores or 0))
    return (
        revert.standing.rank,
        round(distance, 2),
        len(revert.together),
        not suspect.change.kind.alters_values,
    )

"""Lets a watch's review pass over what nothing has touched, even in a process that has just started."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from functools import cache, partial
from importlib import metadata

from analysis.findings.plans import fingerprint
from jobs.watch import Round, StoreRows, Update
from ledger import mirror, reviews
from ledger.reviews import Owed


def begin(current: Round, name: str, *also: object) -> tuple[Round, Owed]:
    """Says what is owed, and gives a round whose context is no older than that.

    Everything is owed once the catalog, the settings, the precedent, the release or `also` differs. It is on
    each new day too, since code that runs from a checkout changes without its version.
    """
    snapshot, day = current.snapshot, current.now.astimezone(UTC).date()
    with current.database.read() as connection:
        generation = mirror.standing_as(connection, snapshot.generation)
        catalog = (generation, snapshot.manifest.graph, snapshot.catalog.serving_rules)
        weighed_against = current.context_loader.fingerprint(connection, snapshot.names, current.now)
        basis = fingerprint([_release(), day, catalog, weighed_against, also])
        return replace(current), reviews.owed(connection, name, basis)


def finish(owed: Owed, again: Collection[str] = (), timed: Collection[str] = ()) -> list[Update]:
    """Returns a review's last batch, which is empty if nothing has happened since the one before."""
    reviewed = reviews.result(owed, again, timed)
    return (
        [] if reviewed == owed.last else [StoreRows(partial(reviews.keep, name=owed.name, reviewed=reviewed))]
    )


@cache
def _release() -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("headwater")
    return ""

"""What a query is answered from, at the world's own time."""

from ledger.privacy import for_operator
from queries.query import QueryContext


def context_of(world):
    held, configuration = world.bot.mirror.snapshot(), world.configuration
    records = configuration.records(for_operator(world.database, held.names), configuration.authorship())
    return QueryContext(held.names, world.now, lambda: records, held.swept_at, held.error)

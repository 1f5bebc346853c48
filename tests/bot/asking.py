"""Reads questions against a small catalog."""

from analysis.graph.names import Names
from bot.parser import as_typed, parse
from bot.parser.directory import Directory
from bot.parser.follow_ups import Conversation
from tests.catalogs import graph, model, table

NAMES = Names(
    graph(
        table("orders", "id amount status"),
        table("customers", "id email"),
        table("people", "race"),
        table("users", "name"),
        *(table(name, "id") for name in ("stg_orders", "dock_camera", "R&D", "policy", "history", "reports")),
        model("churn", "orders"),
    )
)
DIRECTORY = Directory(NAMES, ("revenue", "weekly_signups", "failed_logins"))


def read(delivered, previous=None, card=""):
    return parse(as_typed(delivered), lambda: DIRECTORY, Conversation(previous, card))

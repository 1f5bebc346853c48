"""Deals with the notices and cards that wait for a channel which the settings no longer name."""

import logging
from datetime import datetime

from analysis.findings.router import Router
from connectors.slack.client import SHARED, RefusedError
from ledger import checkpoints, outbox, stuck_posts
from ledger.database import Database

log = logging.getLogger(__name__)

_MAIN_CHANNEL = "main channel"
_CLOSED = {
    str(RefusedError(code))
    for code in (
        SHARED,
        "channel_not_found",
        "not_in_channel",
        "is_archived",
        "restricted_action",
        "restricted_action_read_only_channel",
    )
}


def follow_settings(database: Database, router: Router, now: datetime) -> None:
    """Moves the main channel's notices to `slack.channel`, and gives up all else that Slack refuses.

    A card that was never posted is routed again instead.
    A route's channel may be private, so what waits for one never moves, even if it is the main one too.
    """
    routed = {route.channel for route in router.routes}
    movable = "" if router.channel in routed else router.channel
    before = database.query(checkpoints.read, _MAIN_CHANNEL)
    if before != movable:
        with database.write() as connection:
            if before and before not in routed:
                stuck_posts.readdress(connection, before, router.channel, now)
            checkpoints.put(connection, _MAIN_CHANNEL, movable)
    refused = database.query(stuck_posts.refused)
    for item_id, channel, error in refused:
        if error in _CLOSED and channel not in {router.channel, *routed}:
            with database.write() as connection:
                if stuck_posts.route_again(connection, item_id, now):
                    continue
                outbox.finish(connection, item_id, error)
            log.warning(
                "A notice or card update is given up: channel %s is closed and no longer set.", channel
            )

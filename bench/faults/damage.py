"""Drills in which something that Headwater stored, posted or wrote is damaged, deleted or replaced."""

from sqlalchemy import text

from analysis.findings.plans import TAG
from bench.faults.installation import Installation
from sandbox.slack import APPROVER
from sandbox.story.records import entity, save
from tests.journeys.world import buttons, words


def truncated_mirror(site: Installation) -> None:
    """Truncates a row of the mirror. The working worker has it in memory, so nothing may be lost."""
    table = site.start()
    _truncate_row_of(site, site.unchanged[-1])
    site.hear("mirror of DataHub was damaged, and is repaired")
    site.approve(table)


def truncated_mirror_at_start(site: Installation) -> None:
    """Truncates a row that no process has. The notice must name its table, and other changes get cards."""
    table, lost = site.start(), site.unchanged[0]
    site.deployment.stop()
    _truncate_row_of(site, lost)
    changed = site.change()
    site.require_doctor_to_fail("Mirror")
    site.deployment.start_replicas(site.plan.replicas)
    site.hear(f"mirror of DataHub was damaged, and is rebuilt.*could not be seen.*{lost}")
    site.card(changed)
    site.revive()
    site.approve(table)


def deleted_cards(site: Installation) -> None:
    """Open cards come back, and a decided one does not.

    A worker looks for them every ten minutes, and when it takes over. The drill does not wait for the first.
    """
    decided, still_open = site.start(), [site.change(), site.change()]
    site.approve(decided)
    for card in [site.card(table) for table in (decided, *still_open)]:
        site.slack.delete(card)
    site.channel.expect(site.card_pattern(decided), times=0)
    site.kill_working_worker()
    for table in still_open:
        site.approve_anywhere(table)


def refused_edit(site: Installation) -> None:
    """Slack refuses a card's edit, and for a second card its plain rich-text form too."""
    for refusals, table in enumerate((site.start(), site.change()), 1):
        site.open_form(table, "Dismiss")
        site.slack.fail("chat.update", "invalid_blocks", times=refusals)
        site.slack.submit(APPROVER, {"reason": "Planned"})
        site.hear(dismissed := f"{table}.*Dismissed")
        site.require(
            "Approve" not in buttons(site.channel.saying(dismissed)[0]), f"{table} still has Approve"
        )


def tag_added_again(site: Installation) -> None:
    """A person removes Headwater's tag from one table and adds it again. Undo takes only the other's."""
    retagged, untouched = site.start(), site.change()
    for table in (retagged, untouched):
        site.approve(table)
    for tags in ([], [{"tag": TAG}]):
        records = entity(site.warehouse.urn(retagged), globalTags={"tags": tags})
        site.hub.load([save(records, site.folder / "edit.json")], actor="urn:li:corpuser:steward")
    for table in (retagged, untouched):
        _undo(site, table)
    site.require(_has_tag(site, retagged), "Undo removed the tag that a person had added")
    site.require("Skipped" in words(site.card(retagged)), "the card does not say that the tag was left")
    site.require(not _has_tag(site, untouched), "Undo left Headwater’s tag")


def _truncate_row_of(site: Installation, table: str) -> None:
    cut = "UPDATE mirror_parts SET body = substr(body, 1, length(body) / 2) WHERE position(:path IN body) > 0"
    with site.deployment.database.connect() as connection:
        rows = connection.execute(text(cut), {"path": f"models/{table}.sql".encode()}).rowcount
    site.require(rows, f"no row of the mirror holds {table}")


def _undo(site: Installation, table: str) -> None:
    site.open_form(table, "Undo")
    site.slack.submit(APPROVER, {"reason": "A wrong click"})
    site.until("the undo", lambda: "Approve" in buttons(site.card(table)) and site.is_written(table))


def _has_tag(site: Installation, table: str) -> bool:
    tags = site.hub.aspect(site.warehouse.urn(table), "globalTags") or {"tags": []}
    return any(entry["tag"] == TAG for entry in tags["tags"])

"""What an auditor can check: a head published in Slack, and an export."""

import json

import pytest

from ledger.chain import GENESIS, entry_hash
from sandbox.slack import APPROVER
from tests.commands import headwater, only_error
from tests.journeys.world import words


@pytest.fixture
def approved(world, card):
    world.click(APPROVER, card, "Approve")
    return world


def test_a_published_head_catches_a_cut_that_the_chain_alone_misses(approved):
    for _ in range(3):
        approved.bot.digest.run()
        approved.deliver()
        approved.wait(days=1)
    [head] = [words(m).split()[-1] for m in approved.slack.messages() if "ledger verify --head" in words(m)]
    assert headwater("ledger", "verify", "--head", head, cwd=approved.folder).returncode == 0
    with approved.database.write() as connection:
        for statement in (
            "DROP TRIGGER entries_no_delete",
            "DELETE FROM entries WHERE seq = (SELECT max(seq) FROM entries)",
            "UPDATE chain_head SET (seq, hash) = (SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1)",
        ):
            connection.exec_driver_sql(statement)
    assert headwater("ledger", "verify", cwd=approved.folder).returncode == 0
    cut = headwater("ledger", "verify", "--head", head, cwd=approved.folder)
    assert cut.returncode == 3 and "cut or rewritten" in cut.stdout


def test_an_export_tells_each_writes_story_and_verifies_with_no_database(approved, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("auditor")
    headwater("ledger", "export", elsewhere / "ledger.json", cwd=approved.folder)
    document = json.loads((elsewhere / "ledger.json").read_text())
    write = document["writes"][0]
    assert (write["decision"]["user_id"], write["replaced"]) == (APPROVER, None)
    assert write["sent"] == write["read_back"] == approved.incidents[0]
    assert write["saw"]["plan"][0] == write["step"]

    def verify(changed, *flags):
        (elsewhere / "copy.json").write_text(json.dumps({**document, **changed}))
        return headwater("ledger", "verify", "copy.json", *flags, cwd=elsewhere).returncode

    assert verify({}, "--head", document["head"]) == 0
    assert verify({"writes": [{**write, "sent": {}}, *document["writes"][1:]]}) == 3
    assert verify({"entries": document["entries"][:-1]}) == 3

    forged, previous = [], GENESIS
    for entry in document["entries"]:
        fields = {**entry, "payload": entry["payload"].replace(APPROVER, "U0OTHER"), "previous": previous}
        previous = entry_hash(**{name: value for name, value in fields.items() if name != "hash"})
        forged.append({**fields, "hash": previous})
    rewritten = {
        "entries": forged,
        "head": previous,
        "writes": json.loads(json.dumps(document["writes"]).replace(APPROVER, "U0OTHER")),
    }
    assert (verify(rewritten), verify(rewritten, "--head", document["head"])) == (0, 3)

    (elsewhere / "copy.json").write_text(json.dumps(document)[:500])
    assert "not a whole ledger export" in only_error(
        headwater("ledger", "verify", "copy.json", cwd=elsewhere)
    )

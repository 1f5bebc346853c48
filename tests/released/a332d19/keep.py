"""Saves what the release stored, and the state of the local Slack and the local DataHub beside it."""

import json
import lzma
import sqlite3
import tarfile
from contextlib import closing

import requests

from connectors.datahub import schemas
from sandbox.datahub.writes import SYSTEM_ACTOR
from sandbox.slack import CHANNEL, ML_CHANNEL
from tests.commands import headwater

NOTE = "Made up: every table, model, figure and person in this folder is invented."


def keep(world, release, settings, named, out):
    out.mkdir(parents=True, exist_ok=True)
    verdict = json.loads(headwater("ledger", "verify", "--json", cwd=world.folder).stdout)
    assert verdict["ok"], verdict
    assert headwater("ledger", "export", "ledger.json", cwd=world.folder).returncode == 0
    with closing(sqlite3.connect(world.folder / "headwater.db")) as database:
        database.execute("vacuum into ?", [str(world.folder / "kept.db")])
        # A response URL would be of a server that has stopped.
        for queue in ("inbox", "outbox"):
            query = f"select 1 from {queue} where state = 'pending' and payload like '%/respond/%'"
            assert not database.execute(query).fetchall()
    for name, content in {
        "headwater.db": (world.folder / "kept.db").read_bytes(),
        "ledger.json": (world.folder / "ledger.json").read_bytes(),
        "slack.json": json.dumps(slack_state(world.slack)).encode(),
        "datahub.json": json.dumps(aspect_versions(world)).encode(),
    }.items():
        (out / f"{name}.xz").write_bytes(lzma.compress(content))
    keep_files(world.folder, out / "files.tar.xz")
    summary = {"note": NOTE, "release": release, "now": world.now.isoformat()}
    summary |= {"head": verdict["head"], "entries": verdict["entries"]}
    summary |= {"findings": named, "settings": settings}
    (out / "release.json").write_text(json.dumps(summary, indent=2) + "\n")


def slack_state(slack):
    messages = []
    for channel in (CHANNEL, ML_CHANNEL):
        for message in slack.messages(channel):
            messages += [message, *slack.messages(channel, message["ts"])]
    in_order = sorted(messages, key=lambda message: message["ts"])
    return {"files": [file.id for file in slack.files], "messages": in_order}


def aspect_versions(world):
    """Every version of every aspect, oldest first, less those that DataHub derives by itself."""
    session, found = requests.Session(), []
    session.headers["Authorization"] = "Bearer ingestion"
    for kind in schemas.entity_types():

        def read(request, kind=kind):
            url = f"{world.hub_url}/openapi/v3/entity/{kind}/batchGet?systemMetadata=true"
            [entity] = session.post(url, json=[request], timeout=30).json()
            return {name: envelope for name, envelope in entity.items() if name != "urn"}

        for urn in world.hub.urns(kind):
            for name, latest in read({"urn": urn}).items():
                for version in range(1, int(latest["systemMetadata"]["version"]) + 1):
                    envelope = read({"urn": urn, name: {"headers": {"If-Version-Match": str(version)}}})[name]
                    stamp = envelope["auditStamp"]
                    if stamp["actor"] != SYSTEM_ACTOR and name != schemas.key_aspect(urn)[0]:
                        row = {"urn": urn, "aspect": name, "version": version, "value": envelope["value"]}
                        found.append(row | stamp)
    return sorted(found, key=lambda row: (row["time"], row["version"]))


def keep_files(folder, archive):
    """The files that the settings name. The warehouse shrinks to one order a day, with the same totals."""
    with closing(sqlite3.connect(folder / "warehouse.db", isolation_level=None)) as warehouse:
        warehouse.executescript(
            "create table daily as select min(order_id) as order_id, min(customer_id) as customer_id,"
            " order_date, sum(amount) as amount from orders group by order_date;"
            "drop table orders; alter table daily rename to orders; vacuum;"
        )

    def anonymous(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if "/.git/hooks" in entry.name else entry

    with tarfile.open(archive, "w:xz") as files:
        for path in sorted([folder / "warehouse.db", folder / "dbt", *folder.glob("*.csv")]):
            files.add(path, path.name, filter=anonymous)

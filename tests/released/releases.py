"""Reads a release's fixtures, and restores the local Slack and DataHub through their public interfaces."""

import io
import json
import lzma
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path
from unittest.mock import patch

from matplotlib.image import imsave
from slack_sdk import WebClient

from sandbox.story.records import entity, save
from tests.journeys.world import World


@dataclass(frozen=True)
class Release:
    folder: Path

    @cached_property
    def summary(self):
        return json.loads((self.folder / "release.json").read_text())

    @cached_property
    def messages(self):
        """As the release left them, with its buttons."""
        return json.loads(self.read("slack.json"))["messages"]

    def read(self, name):
        return lzma.decompress((self.folder / f"{name}.xz").read_bytes())

    def unpack(self, name, folder):
        (folder / name).write_bytes(self.read(name))
        return folder / name


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/release.json"))]


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def tables_of(database):
    names = query(database, "select name from sqlite_master where type = 'table'")
    return [name for (name,) in names if name != "alembic_version"]


class UpgradedWorld(World):
    """Today's bot on the database in `folder`, with Slack and DataHub as the release left them."""

    def __init__(self, release, folder, **options):
        with tarfile.open(release.folder / "files.tar.xz") as files:
            files.extractall(folder, filter="data")
        super().__init__(folder, **release.summary["settings"], **options)
        self.release, self.ids = release, release.summary["findings"]
        self.now = datetime.fromisoformat(release.summary["now"])

    def restore_peers(self):
        self._restore_datahub()
        self._restore_slack()

    def _restore_datahub(self):
        versions = json.loads(self.release.read("datahub.json"))
        for actor, rows in groupby(versions, key=lambda row: row["actor"]):
            records = [
                record for row in rows for record in entity(row["urn"], **{row["aspect"]: row["value"]})
            ]
            assert self.hub.load([save(records, self.folder / "catalog.json")], actor=actor) == []
        self.hub.settle()
        for (urn, aspect), value in {(row["urn"], row["aspect"]): row["value"] for row in versions}.items():
            assert self.hub.aspect(urn, aspect) == value

    def _restore_slack(self):
        """Files and messages keep their ids, which the local Slack takes from chance and the clock."""
        client, picture = WebClient(self.slack.bot_token, f"{self.slack_url}/api/"), io.BytesIO()
        imsave(picture, [[0]], format="png")
        for file_id in json.loads(self.release.read("slack.json"))["files"]:
            with patch("secrets.token_hex", return_value=file_id.removeprefix("F")):
                uploaded = client.files_upload_v2(content=picture.getvalue(), filename="chart.png")
            assert uploaded["file"]["id"] == file_id
        for message in self.release.messages:
            content = {
                key: message[key] for key in ("channel", "text", "blocks", "metadata") if key in message
            }
            if message.get("thread_ts", message["ts"]) != message["ts"]:
                content["thread_ts"] = message["thread_ts"]
            with patch("time.time_ns", return_value=int(message["ts"].replace(".", "")) * 1000):
                assert client.chat_postMessage(**content)["ts"] == message["ts"]

    def finding(self, name):
        """Its row."""
        with self.database.read() as connection:
            return connection.exec_driver_sql(f"select * from findings where id = {self.ids[name]}").one()

    def old_card(self, name):
        """The finding's card as the release drew it."""
        ts = self.finding(name).ts
        return next(message for message in self.release.messages if message["ts"] == ts)

    def card(self, name):
        """The finding's card as it is now."""
        ts = self.finding(name).ts
        return next(message for message in self.all_messages() if message["ts"] == ts)

    def all_messages(self):
        found = []
        for channel in {message["channel"] for message in self.release.messages}:
            for message in self.slack.messages(channel):
                found += [message, *self.slack.messages(channel, message["ts"])]
        return sorted(found, key=lambda message: message["ts"])

    def new_messages(self):
        return self.all_messages()[len(self.release.messages) :]

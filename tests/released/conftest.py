import shutil
from contextlib import ExitStack

import pytest

from ledger import verification
from tests.commands import headwater
from tests.ledger.conftest import empty_postgres, postgres_server  # noqa: F401
from tests.released.releases import RELEASES, UpgradedWorld


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def migrated(release, tmp_path_factory):
    """The release's database after `headwater migrate`. Copy it before changing it."""
    database = release.unpack("headwater.db", tmp_path_factory.mktemp("migrated"))
    done = headwater("migrate", cwd=database.parent)
    assert done.returncode == 0, done.stderr
    return database


@pytest.fixture
def make_upgraded(release, migrated, tmp_path):
    """Whatever the test does, the ledger must verify afterwards and still hold the release's head."""
    with ExitStack() as stack:

        def verify(world):
            with world.database.read() as connection:
                assert verification.verify(connection, release.summary["head"]).problem is None

        def make(**options):
            shutil.copy(migrated, tmp_path)
            world = stack.enter_context(UpgradedWorld(release, tmp_path, **options))
            world.restore_peers()
            stack.callback(verify, world)
            return world

        yield make


@pytest.fixture
def world(make_upgraded):
    """Just after the upgrade, before any job has run."""
    return make_upgraded()

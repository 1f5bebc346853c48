from uuid import uuid4

import pytest
from sqlalchemy import create_engine

from headwater.features import stored_kinds
from ledger import migrations
from ledger.database import Database
from tests.postgres import temporary_postgres


@pytest.fixture(scope="session")
def postgres_server():
    with temporary_postgres() as url:
        yield url


@pytest.fixture
def empty_postgres(postgres_server):
    name, admin = f"test_{uuid4().hex}", create_engine(postgres_server, isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    admin.dispose()
    return postgres_server.set(database=name)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/headwater.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("empty_postgres")
    database = Database(create_engine(url), stored_kinds)
    migrations.migrate(database)
    yield database
    database.engine.dispose()

from uuid import uuid4

import pytest
from sqlalchemy import create_engine

from ledger import migrations
from ledger.database import Database
from tests.postgres import temporary_postgres


@pytest.fixture(scope="session")
def postgres_server():
    with temporary_postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/headwater.db"
    if request.param == "postgresql":
        server, name = request.getfixturevalue("postgres_server"), f"test_{uuid4().hex}"
        admin = create_engine(server, isolation_level="AUTOCOMMIT")
        with admin.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        admin.dispose()
        url = server.set(database=name)
    database = Database(create_engine(url))
    migrations.migrate(database)
    yield database
    database.engine.dispose()

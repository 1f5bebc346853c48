import pytest
from sqlalchemy import NullPool, create_engine

from tests.connectors.warehouse.databases import duckdb_url, with_sales
from tests.mariadb import temporary_mariadb
from tests.postgres import temporary_postgres


@pytest.fixture(scope="session")
def postgres_url():
    with temporary_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_url():
    with temporary_mariadb() as url:
        yield url


@pytest.fixture
def postgres(postgres_url):
    yield from with_sales(create_engine(postgres_url))


@pytest.fixture
def mariadb(mariadb_url):
    yield from with_sales(create_engine(mariadb_url))


@pytest.fixture
def duckdb(tmp_path):
    yield from with_sales(create_engine(duckdb_url(tmp_path / "sales.duckdb"), poolclass=NullPool))


@pytest.fixture
def sqlite(tmp_path):
    yield from with_sales(create_engine(f"sqlite:///{tmp_path / 'sales.db'}"))


@pytest.fixture
def memory():
    yield from with_sales(create_engine("sqlite://"))


@pytest.fixture(params=["sqlite", "memory", "postgres", "mariadb", "duckdb"])
def engine(request):
    return request.getfixturevalue(request.param)

import pytest

from tests.warehouses import BuiltShop


@pytest.fixture
def shop(tmp_path):
    return BuiltShop(tmp_path)

from contextlib import ExitStack

import pytest

from tests.journeys.world import World


@pytest.fixture
def make_world(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(tmp_path, **options))


@pytest.fixture
def world(make_world):
    """The made-up shop, after its baseline."""
    world = make_world()
    world.sweep(world.shop.catalog())
    return world


@pytest.fixture
def card(world):
    """An open finding: a threshold in stg_payments has changed."""
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    return card

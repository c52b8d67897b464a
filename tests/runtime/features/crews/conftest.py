import pytest

from tests.support.cast import Cast
from tests.support.library import library
from tests.support.sandboxed import in_the_default_sandbox

__all__ = ["library"]


@pytest.fixture
async def app(app):
    async with in_the_default_sandbox(app):
        yield app


@pytest.fixture
async def warm(warm):
    async with in_the_default_sandbox(warm):
        yield warm


@pytest.fixture
def cast(model):
    return Cast(model)

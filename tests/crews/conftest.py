import pytest

from tests.support.cast import Cast
from tests.support.library import library

__all__ = ["library"]


@pytest.fixture
def cast(model):
    return Cast(model)

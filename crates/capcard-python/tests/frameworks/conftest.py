import os

import pytest

os.environ.update(LANGSMITH_TRACING="false", OPENAI_AGENTS_DISABLE_TRACING="1")
os.environ.update(PYDANTIC_AI_NO_BANNER="1")

from desk import Desk
from drivers import NAMES, load


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(params=NAMES)
def framework(request):
    """A driver's class."""
    return load(request.param)


@pytest.fixture(params=["sync", "async", "stream"])
def agent(request, framework, desk):
    """The desk's agent in each framework, run in each way."""
    return framework(desk, mode=request.param)

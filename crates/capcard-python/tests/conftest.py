import asyncio
import os

import pytest

# The adapters' tests need their frameworks, and run when their folder is named.
collect_ignore = ["frameworks"]


@pytest.fixture(params=["sync", "async"])
def send(request):
    """Dispatches a call, from sync code and from an event loop."""
    if request.param == "sync":
        return lambda chat, call, **options: chat.dispatch(call, **options)
    return lambda chat, call, **options: asyncio.run(chat.adispatch(call, **options))


@pytest.fixture
def postgres():
    return os.environ.get("CAPCARD_POSTGRES_URL") or pytest.skip("needs CAPCARD_POSTGRES_URL")

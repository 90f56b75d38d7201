"""Calls the host's functions, sync or async, and keeps whatever they raise."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from ._drive import in_thread

# What a function returned, or else what it raised.
Result = tuple[Any, BaseException | None]
# The usual results, for which `hasattr` would be slow.
_NEVER_AWAITED = frozenset({str, dict, list, int, float, bool, type(None)})
_MOST_CAUSES = 64


def is_async(function: Callable[..., Any]) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


def is_awaitable(value: Any) -> bool:
    return type(value) not in _NEVER_AWAITED and hasattr(type(value), "__await__")


def attempt(work: Callable[..., Any], *arguments: Any) -> Result:
    try:
        return work(*arguments), None
    except BaseException as error:
        return None, error


def attempt_to_end(work: Callable[[], Any]) -> Result:
    """For a thread of its own: what `work` gives to await is awaited on a new event loop."""
    value, error = attempt(work)
    if is_awaitable(value):
        return attempt(lambda: asyncio.run(_awaited(value)))
    return value, error


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


class AsyncAttempt:
    """One call from an event loop. A sync function gets a thread, so that the loop goes on."""

    def __init__(self, work: Callable[[], Any], is_async: bool) -> None:
        self._work = work
        self._is_async = is_async
        self.thread: Future[Result] | None = None

    async def result(self) -> Result:
        if self._is_async:
            value, error = attempt(self._work)
        else:
            self.thread = in_thread(functools.partial(attempt, self._work))
            value, error = await asyncio.wrap_future(self.thread)
        if not is_awaitable(value):
            return value, error
        try:
            return await value, None
        except (asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as raised:
            return None, raised


def raise_if_interrupt(error: BaseException | None) -> None:
    """Passes on Ctrl-C, `SystemExit` and the like, which are meant to end the caller too."""
    if error is not None and not isinstance(error, (Exception, asyncio.CancelledError)):
        raise error


def text_of(error: BaseException) -> str:
    """Its message, even if that cannot be printed or encoded."""
    text, failure = attempt(lambda: str(error))
    return "" if failure else str(text).encode(errors="replace").decode()


def describe(error: BaseException) -> str:
    """The error and its causes. The library knows a time-out by these words."""
    parts: list[str] = []
    waiting = [error]
    while waiting and len(parts) < _MOST_CAUSES:
        cause = waiting.pop()
        name = type(cause).__name__
        if isinstance(cause, TimeoutError) and "Timeout" not in name:
            name += " (a time-out)"
        parts.append(f"{name}: {text_of(cause)}")
        earlier = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
        if earlier is not None:
            waiting.append(earlier)
        # A task group's errors. Python 3.10 has their class only in a package.
        members, _ = attempt(getattr, cause, "exceptions")
        if isinstance(members, tuple):
            waiting += [it for it in members if isinstance(it, BaseException)]
    return "; after ".join(parts)

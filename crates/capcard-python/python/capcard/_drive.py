"""Polls the library's futures, from a thread or from an event loop."""

import asyncio
import contextlib
import contextvars
import itertools
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._native import Request, take_warnings

if TYPE_CHECKING:
    from ._native import Operation

T = TypeVar("T")

log = logging.getLogger("capcard")

_tokens = itertools.count()
_waiting: dict[int, "asyncio.Future[None]"] = {}
_starting = threading.Lock()
_waker: threading.Thread | None = None
# An event loop keeps only weak references to its tasks.
_tasks: set["asyncio.Task[Any]"] = set()


def run(operation: "Operation[T]", serve: Callable[[Request], None] | None = None) -> T:
    """Runs an operation to its end on this thread, and logs the library's warnings."""
    try:
        return complete(operation, serve)
    finally:
        log_warnings()


def complete(operation: "Operation[T]", serve: Callable[[Request], None] | None = None) -> T:
    """As `run`, for a caller that logs the warnings once, after several operations."""
    try:
        while True:
            step = operation.poll()
            if step is ...:
                operation.wait()
            elif type(step) is not Request:
                return step
            elif serve is not None:
                serve(step)
    except BaseException:
        operation.close()
        raise


async def arun(
    operation: "Operation[T]",
    serve: Callable[[Request], Coroutine[Any, Any, None]] | None = None,
) -> T:
    """Runs an operation to its end on this event loop. Each request gets a task."""
    serving = []
    try:
        while True:
            step = operation.poll()
            if step is ...:
                await _woken(operation)
            elif not isinstance(step, Request):
                return step
            elif serve is not None:
                serving.append(in_task(serve(step)))
    except BaseException:
        operation.close()
        raise
    finally:
        for task in serving:
            task.cancel()
        log_warnings()


def log_warnings() -> None:
    for warning in take_warnings():
        log.warning("%s", warning)


def in_task(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    task = asyncio.get_running_loop().create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def in_thread(work: Callable[[], T]) -> "Future[T]":
    """Runs `work`, which must not raise, with the caller's context variables.

    The thread is a daemon, so that a handler which hangs does not keep the interpreter alive.
    """
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()
    context = contextvars.copy_context()
    threading.Thread(
        target=lambda: done.set_result(context.run(work)), name="capcard", daemon=True
    ).start()
    return done


async def _woken(operation: "Operation[Any]") -> None:
    _start_waker()
    token = next(_tokens)
    woken = _waiting[token] = asyncio.get_running_loop().create_future()
    try:
        if operation.notify(token):
            await woken
    finally:
        del _waiting[token]


def _start_waker() -> None:
    global _waker
    with _starting:
        if _waker is None:
            thread = threading.Thread(target=_wake_loops, name="capcard-waker", daemon=True)
            thread.start()
            _waker = thread


def _wake_loops() -> None:
    """Passes wake-ups on to event loops, so that no Rust thread needs the GIL."""
    while (token := _native.next_woken()) is not None:
        if (woken := _waiting.get(token)) is not None:
            # Its loop may have closed.
            with contextlib.suppress(RuntimeError):
                woken.get_loop().call_soon_threadsafe(_wake, woken)


def _wake(woken: "asyncio.Future[None]") -> None:
    if not woken.done():
        woken.set_result(None)

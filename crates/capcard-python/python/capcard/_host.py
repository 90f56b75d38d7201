"""Runs the host's handlers, lookups and approver for the gate, and says how each one ended.

From sync code a sync function runs on the caller's thread, unless the host has set a time limit for
it. Python cannot stop a function, so only a caller on another thread can stop waiting.
"""

import asyncio
import concurrent.futures
import functools
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._calling import (
    AsyncAttempt,
    Result,
    attempt,
    attempt_to_end,
    describe,
    is_awaitable,
    raise_if_interrupt,
    text_of,
)
from ._drive import arun, complete, in_task, in_thread, log
from ._native import Permit, Request
from ._signatures import Callback, Handler
from .approvals import Answer
from .card import Limits
from .context import LookupContext
from .errors import Failure, HandlerError
from .outcome import Outcome
from .records import Ticket, read

if TYPE_CHECKING:
    from ._native import Operation

# The library's defaults, for an answer that comes late on the caller's own thread.
_PATIENCE = {"lookup": 10.0, "approver": 600.0}
# How often to ask whether an event loop has closed, in seconds.
_CLOSING_CHECK = 0.02


@dataclass(frozen=True, slots=True)
class Host:
    """The host's code, and the extension of the session that it is run for."""

    handlers: Mapping[str, Handler]
    fallback: Handler
    lookups: Mapping[str, Callback]
    approver: Callback | None
    classify: Callable[[Exception], Failure | None] | None
    limits: Limits
    handler_times: Mapping[str, float]
    extension: Any = None

    def run(self, permit: Permit, handler: Handler | None = None) -> Outcome:
        """Runs a permit from sync code. The caller logs the library's warnings."""
        try:
            tool = permit.tool
            handler = handler or self.handlers.get(tool, self.fallback)
            if self.limits.handler_time is not None or tool in self.handler_times:
                work = functools.partial(handler.call, permit, self.extension)
                return self._run_on_thread(permit, work)
            try:
                output, error = handler.call(permit, self.extension), None
            except BaseException as raised:
                output, error = None, raised
            if is_awaitable(output):
                return self._run_on_thread(permit, functools.partial(_same, output))
            ending, error = self._ending(permit, output, error)
            return Outcome(complete(ending, self.serve), output, error)
        except BaseException:
            permit.close()
            raise

    def _run_on_thread(self, permit: Permit, work: Callable[[], Any]) -> Outcome:
        running = permit.mark_running()

        def work_and_release() -> Result:
            try:
                return attempt_to_end(work)
            finally:
                running.close()

        thread = in_thread(work_and_release)
        try:
            result = thread.result(min(permit.time_left(), threading.TIMEOUT_MAX))
        except concurrent.futures.TimeoutError:
            return Outcome(
                complete(permit.gave_up(True)), None, TimeoutError("the handler timed out")
            )
        except BaseException:
            complete(permit.gave_up(False))
            raise
        ending, error = self._ending(permit, *result)
        return Outcome(complete(ending, self.serve), result[0], error)

    async def arun(self, permit: Permit, handler: Handler | None = None) -> Outcome:
        """Runs a permit from an event loop."""
        handler = handler or self.handlers.get(permit.tool, self.fallback)
        job = AsyncAttempt(
            functools.partial(handler.call, permit, self.extension), handler.is_async
        )
        task = in_task(job.result())
        try:
            await asyncio.wait([task], timeout=permit.time_left())
        except asyncio.CancelledError:
            await _cancel(permit, job, task)
            raise
        if not task.done():
            _leave_running(permit, job, task)
            timed_out = TimeoutError("the handler timed out")
            return Outcome(await arun(permit.gave_up(True)), None, timed_out)
        result = (None, asyncio.CancelledError()) if task.cancelled() else task.result()
        ending, error = self._ending(permit, *result)
        return Outcome(await arun(ending, self.aserve), result[0], error)

    def _ending(
        self, permit: Permit, output: Any, error: BaseException | None
    ) -> tuple["Operation[_native.Outcome]", BaseException | None]:
        if error is None:
            try:
                return permit.succeeded(output), None
            except Exception as not_json:
                return permit.withheld(text_of(not_json)), not_json
        if isinstance(error, HandlerError):
            return permit.failed(error.failure, text_of(error), bool(error.tell_model)), error
        if isinstance(error, Exception):
            return permit.failed(self._classify(error), describe(error), False), error
        return permit.gave_up(False), error

    def _classify(self, error: Exception) -> Failure | None:
        try:
            failure = self.classify(error) if self.classify else None
        except Exception:
            log.exception("`classify_errors` failed, so the outcome is unknown")
            return "unknown"
        return failure if failure in (None, "nothing_happened", "failed") else "unknown"

    def serve(self, request: Request) -> None:
        """Answers a lookup, or asks the approver, from sync code."""
        work, _ = self._callback(request)
        is_lookup = request.kind == "lookup"
        if (self.limits.lookup_time if is_lookup else self.limits.approver_time) is not None:
            in_thread(lambda: _reply(request, attempt_to_end(work)))
            return
        began = time.monotonic()
        value, error = attempt(work)
        raise_if_interrupt(error)
        if is_awaitable(value):
            in_thread(lambda: _reply(request, attempt_to_end(lambda: value)))
        elif time.monotonic() - began > _PATIENCE[request.kind]:
            request.failed("it timed out")
        else:
            _reply(request, (value, error))

    async def aserve(self, request: Request) -> None:
        """As `serve`, from an event loop."""
        try:
            result = await AsyncAttempt(*self._callback(request)).result()
        except asyncio.CancelledError:
            request.failed("it was cancelled")
            raise
        _reply(request, result)
        if isinstance(result[1], (KeyboardInterrupt, SystemExit)):
            raise result[1]

    def _callback(self, request: Request) -> tuple[Callable[[], Any], bool]:
        if request.kind == "approver" and self.approver is not None:
            ticket = read(Ticket, request.subject())
            return functools.partial(self.approver.function, ticket), self.approver.is_async
        fact, key, context = request.subject()
        lookup = self.lookups[fact]
        given = (key, LookupContext(context, self.extension)) if lookup.takes_context else (key,)
        return functools.partial(lookup.function, *given), lookup.is_async


def _same(value: Any) -> Any:
    return value


def _reply(request: Request, result: Result) -> None:
    value, error = result
    if error is None:
        try:
            if request.kind == "lookup":
                request.found(value)
            elif isinstance(value, Answer):
                request.answered(value)
            else:
                raise TypeError("an approver must return a capcard.Answer")
            return
        except Exception as unfit:
            error = unfit
    log.warning("the %s failed", request.kind, exc_info=error)
    request.failed(describe(error))


def _leave_running(permit: Permit, job: AsyncAttempt, task: "asyncio.Task[Result]") -> None:
    """Keeps the lock until the handler has ended."""
    running = permit.mark_running()
    if job.thread is not None and not job.thread.done():
        job.thread.add_done_callback(lambda _: running.close())
        task.cancel()
        return
    if not permit.writes:
        task.add_done_callback(lambda _: running.close())
        task.cancel()
        return

    def release_once_closed() -> None:
        while not task.get_loop().is_closed():
            time.sleep(_CLOSING_CHECK)
        running.close()

    # A write is not cancelled, since a thread that it awaits would go on. But a loop that ends
    # cancels every task, the watcher too, and only then waits for its threads and closes.
    watcher = in_task(asyncio.wait([task]))
    watcher.add_done_callback(
        lambda _: in_thread(release_once_closed) if watcher.cancelled() else running.close()
    )


async def _cancel(permit: Permit, job: AsyncAttempt, task: "asyncio.Task[Result]") -> None:
    """Passes a cancellation on to the handler, and records its outcome as unknown."""
    if job.thread is not None and not job.thread.done():
        _leave_running(permit, job, task)
        await arun(permit.gave_up(False))
        return
    task.cancel()
    try:
        await asyncio.wait([task], timeout=permit.time_left())
    except BaseException:
        task.add_done_callback(lambda _: permit.close())
        raise
    if not task.done():
        _leave_running(permit, job, task)
    await arun(permit.gave_up(False))

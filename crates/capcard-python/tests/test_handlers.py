"""How handlers, lookups and approvers are run, and what their failures become."""

import asyncio
import contextvars
import sys
import threading

import pytest

import capcard
from bank import ACCOUNTS, CARD, PATIENCE, bank, echo, pay

REQUEST = contextvars.ContextVar("request")


def raising(error, is_async=False):
    def handler(*_, **__):
        raise error

    async def async_handler(*_, **__):
        raise error

    return async_handler if is_async else handler


def caused_by_a_time_out():
    error = RuntimeError("secret")
    error.__cause__ = TimeoutError()
    return error


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("error", "label", "failure"),
    [
        (ValueError("secret \ud800"), "failed", "failed"),
        (Unprintable(), "failed", "failed"),
        (TimeoutError("secret"), "unknown", "unknown"),
        (caused_by_a_time_out(), "unknown", "unknown"),
        (capcard.Failed("secret"), "failed", "failed"),
        (capcard.Unknown("secret"), "unknown", "unknown"),
        (capcard.NothingHappened("secret"), "failed", "nothing_happened"),
    ],
    ids=lambda it: it if isinstance(it, str) else type(it).__name__,
)
def test_an_exception_is_an_outcome(error, label, failure, is_async, send):
    chat, _ = bank(raising(error, is_async))
    outcome = send(chat, pay(100))
    assert (outcome.label, outcome.failure, outcome.error) == (label, failure, error)
    assert outcome.is_error and "secret" not in outcome.for_model()
    assert len(chat.gate.recovery.list()) == (label == "unknown")
    is_given_back = chat.check(pay(450)).reason != "spent"
    assert is_given_back == (failure == "nothing_happened")


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs task groups")
@pytest.mark.parametrize(("error", "label"), [(TimeoutError, "unknown"), (KeyError, "failed")])
def test_a_time_out_in_a_task_group_is_unknown(error, label, send):
    async def handler(**_):
        async with asyncio.TaskGroup() as group:
            group.create_task(raising(error(), is_async=True)())

    assert send(bank(handler)[0], pay()).label == label


def test_stop_iteration_is_a_failure_like_any_other(send):
    assert send(bank(raising(StopIteration()))[0], pay()).label == "failed"


def test_a_handler_may_tell_the_model():
    chat, _ = bank(raising(capcard.NothingHappened("The bank is shut.", tell_model=True)))
    assert "The bank is shut." in chat.dispatch(pay()).for_model()


@pytest.mark.parametrize(
    ("classify", "failure"),
    [
        (lambda error: "nothing_happened", "nothing_happened"),
        (lambda error: None, "failed"),
        (lambda error: True, "unknown"),
        (raising(KeyError()), "unknown"),
    ],
)
def test_the_host_says_what_an_exception_means(classify, failure):
    chat, _ = bank(raising(OSError()), classify_errors=classify)
    assert chat.dispatch(pay()).failure == failure


@pytest.mark.parametrize("limits", [None, capcard.Limits(handler_time=30, lookup_time=30)])
@pytest.mark.parametrize("kind", ["sync", "async", "returns an awaitable"])
def test_every_kind_of_function_runs_with_the_callers_context(kind, limits, send):
    def written(function):
        async def later(*given, **named):
            await asyncio.sleep(0)
            return function(*given, **named)

        returning = lambda *given, **named: later(*given, **named)
        return {"sync": function, "async": later}.get(kind, returning)

    REQUEST.set(77)
    lookups = {"accounts": written(lambda key: {"cap": REQUEST.get()})}
    chat, _ = bank(written(lambda **_: REQUEST.get()), lookups=lookups, limits=limits)
    assert send(chat, pay(77)).output == 77
    assert send(chat, pay(78)).verdict.reason == "over_cap"


def test_a_sync_call_stays_on_the_callers_thread():
    threads = []

    def note(*_, **__):
        threads.append(threading.current_thread())
        return {"cap": 50}

    bank(note, lookups={"accounts": note})[0].dispatch(pay())
    assert threads == [threading.current_thread()] * 2


def test_an_async_handler_runs_on_the_callers_loop():
    async def main():
        loops = []

        async def handler(arguments):
            loops.append(asyncio.get_running_loop())

        await bank()[0].adispatch(pay(), handler=handler)
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(main())


def test_a_handler_may_call_the_gate(send):
    chat, _ = bank(lookups={"accounts": ACCOUNTS.get})
    assert send(chat, pay(), handler=lambda _: chat.dispatch(echo(5)).output).output == 5


@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_in_a_lookup_refuses(is_async, send, caplog):
    chat, paid = bank(lookups={"accounts": raising(KeyError("secret"), is_async)})
    outcome = send(chat, pay())
    assert (outcome.verdict.reason, paid) == ("fact_unavailable", [])
    assert "secret" not in outcome.for_model() and "secret" in caplog.text


def test_a_lookup_that_hangs_refuses(send):
    release = threading.Event()
    lookups = {"accounts": lambda key: release.wait(PATIENCE)}
    chat, paid = bank(lookups=lookups, limits=capcard.Limits(lookup_time=0.05))
    verdict = send(chat, pay()).verdict
    release.set()
    assert (verdict.reason, paid) == ("fact_unavailable", [])
    assert "timed out" in str(verdict.causes[0].details)


def test_handlers_and_lookups_get_a_context(send):
    def look_up(key, context):
        return {"cap": context.extension} if context.session_id == "chat" else None

    def handler(account, amount, context: capcard.Context):
        assert 0 < context.time_left <= 5
        return [context.tool, context.idempotency_key, context.fact("accounts"), context.extension]

    chat, _ = bank(handler, lookups={"accounts": look_up}, handler_times={"pay": 5})
    outcome = send(chat.with_extension(20), pay(), idempotency_key="k")
    assert outcome.output == ["pay", "k", {"a": {"cap": 20}}, 20]
    assert chat.extension is None


def test_paths_are_resolved_under_the_root(tmp_path):
    card = capcard.Card.parse(
        "name: files\npathAllow: ['notes/**']\ntools: [{name: read, writes: false, args: [path]}]"
    )

    def read(path, context: capcard.Context):
        return [context.paths[0].resolved, context.allows_path("secret")]

    chat = capcard.Dispatcher(card, {"read": read}, root=tmp_path).session("chat", "tracked")
    output = chat.dispatch(capcard.Call("read", {"path": "notes/a"})).output
    assert output == [tmp_path.resolve() / "notes/a", False]
    assert chat.dispatch(capcard.Call("read", {"path": "../a"})).label == "denied"


@pytest.mark.parametrize(
    ("approver", "reason"),
    [
        (lambda ticket: capcard.Answer.approve("manager"), "ok"),
        (lambda ticket: capcard.Answer.reject("manager"), "approval_rejected"),
        (lambda ticket: True, "unavailable"),
        (raising(OSError(), is_async=True), "unavailable"),
    ],
)
def test_only_an_approvers_yes_runs_the_call(approver, reason, send):
    chat, paid = bank(approver=approver)
    assert send(chat, pay(200)).verdict.reason == reason
    assert paid == ([200] if reason == "ok" else [])


def test_with_no_handler_nothing_happens():
    gate = capcard.Dispatcher(capcard.Card.parse(CARD))
    assert gate.session("chat", "tracked").dispatch(echo()).failure == "nothing_happened"


def test_a_dry_run_runs_no_write():
    chat, paid = bank(dry_run=True)
    assert (chat.dispatch(pay()).reason, paid) == ("dry_run", [])

"""A handler that is cut off has an unknown outcome, and keeps its lock while it may be running."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import capcard
from bank import PATIENCE, bank, echo, eventually, is_locked, pay, python, until

SHORT_WAIT = capcard.Limits(lock_time=0.05)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


@pytest.fixture(params=["memory", "sqlite"])
def store(request, tmp_path):
    return tmp_path / "bank.db" if request.param == "sqlite" else None


@pytest.mark.parametrize("is_async", [False, True])
def test_a_time_out_keeps_the_lock_until_the_handler_returns(is_async, store):
    release = threading.Event()

    async def async_handler(**_):
        await asyncio.to_thread(release.wait, PATIENCE)

    async def main(send):
        release.clear()
        outcome = await send(pay())
        assert (outcome.label, outcome.reason) == ("unknown", "timed_out")
        assert isinstance(outcome.error, TimeoutError) and is_locked(chat)
        [call] = chat.gate.recovery.list()
        with pytest.raises(capcard.RecoveryError, match="may still be running"):
            chat.gate.recovery.settle(call.id, "nothing_happened", "operator")
        release.set()
        await until(lambda: chat.gate.in_flight == 0)
        assert not is_locked(chat)
        chat.gate.recovery.settle(call.id, "ran", "operator")

    handler = async_handler if is_async else lambda **_: release.wait(PATIENCE)
    chat, _ = bank(handler, handler_times={"pay": 0.5}, limits=SHORT_WAIT, store=store)
    asyncio.run(main(chat.adispatch))
    asyncio.run(main(lambda call: asyncio.to_thread(chat.dispatch, call)))


def test_a_read_that_times_out_is_cancelled():
    async def main():
        chat, _ = bank(limits=capcard.Limits(handler_time=0.05))

        async def hang(_):
            await asyncio.Event().wait()

        assert (await chat.adispatch(echo(), handler=hang)).reason == "timed_out"
        await until(lambda: chat.gate.in_flight == 0)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_a_cancelled_write_keeps_its_lock_until_it_is_settled(store):
    async def main():
        started, cleaned = asyncio.Event(), []

        async def handler(**_):
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0)
                cleaned.append(True)

        chat, _ = bank(handler, limits=SHORT_WAIT, store=store)
        task = asyncio.create_task(chat.adispatch(pay(), idempotency_key="k"))
        await started.wait()
        await cancel(task)
        assert cleaned and is_locked(chat)
        [call] = chat.gate.recovery.list()
        assert call.idempotency_key == "k"
        chat.gate.recovery.settle(call.id, "nothing_happened", "operator", assume_stopped=True)
        assert not is_locked(chat)

    asyncio.run(main())


def test_a_sync_handler_outlives_its_cancelled_caller_and_its_loop(store):
    started, release = threading.Event(), threading.Event()

    def handler(**_):
        started.set()
        release.wait(PATIENCE)

    async def main():
        task = asyncio.create_task(chat.adispatch(pay()))
        await until(started.is_set)
        await cancel(task)

    chat, _ = bank(handler, limits=SHORT_WAIT, store=store)
    asyncio.run(main())
    assert is_locked(chat) and len(chat.gate.recovery.list()) == 1
    release.set()
    eventually(lambda: not is_locked(chat))


def test_a_cancelled_turn_starts_no_later_call():
    async def main():
        started = []

        async def handler(**arguments):
            started.append(arguments["amount"])
            await asyncio.Event().wait()

        chat, _ = bank(handler)
        blocks = [
            {"type": "tool_use", "id": f"t{n}", "name": "pay", "input": pay(n).arguments}
            for n in (1, 2)
        ]
        response = {"role": "assistant", "stop_reason": "tool_use", "content": blocks}
        task = asyncio.create_task(chat.adispatch_all(capcard.Turn.read("anthropic", response)))
        await until(lambda: started)
        await cancel(task)
        await chat.gate.ashutdown(PATIENCE)
        assert (started, len(chat.gate.recovery.list())) == ([1], 1)

    asyncio.run(main())


def test_a_call_cancelled_in_its_lookup_never_runs_and_frees_its_lock(store):
    async def main():
        started = asyncio.Event()

        async def look_up(key):
            if not started.is_set():
                started.set()
                await asyncio.Event().wait()
            return {"cap": 50}

        chat, paid = bank(lookups={"accounts": look_up}, store=store)
        task = asyncio.create_task(chat.adispatch(pay(7)))
        await started.wait()
        await cancel(task)
        await chat.adispatch(pay(8))
        assert (paid, chat.gate.recovery.list()) == ([8], [])

    asyncio.run(main())


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, SystemExit])
def test_an_interrupt_in_a_handler_is_recorded_and_raised(interrupt, store, send):
    def handler(**_):
        raise interrupt

    chat, _ = bank(handler, limits=SHORT_WAIT, store=store)
    with pytest.raises(interrupt):
        send(chat, pay())
    assert len(chat.gate.recovery.list()) == 1 and is_locked(chat)


def test_ctrl_c_in_a_lookup_runs_nothing_and_frees_the_lock():
    answers = [{"cap": 50}]

    def look_up(key):
        if len(answers) == 1:
            answers.append(None)
            raise KeyboardInterrupt
        return answers[0]

    chat, paid = bank(lookups={"accounts": look_up}, limits=SHORT_WAIT)
    with pytest.raises(KeyboardInterrupt):
        chat.dispatch(pay())
    assert paid == [] and not is_locked(chat)


@posix_only
def test_ctrl_c_ends_a_wait_for_a_handler_and_for_a_lock():
    done = python("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt_soon():
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        release = threading.Event()
        def handler(**_):
            interrupt_soon()
            release.wait()
        chat, _ = bank(handler, handler_times={"pay": 1000})
        for attempt in range(2):
            try:
                if attempt:
                    interrupt_soon()
                chat.dispatch(pay())
            except KeyboardInterrupt:
                print(len(chat.gate.recovery.list()), chat.gate.in_flight)
        release.set()
    """)
    assert (done.stdout, done.stderr) == ("1 1\n1 1\n", "")


def test_threads_and_tasks_share_one_budget(store):
    # A waiter that kept the GIL would stop the handler that holds its lock.
    chat, paid = bank(lookups={"accounts": lambda key: {"cap": 50}}, store=store)

    async def many():
        return await asyncio.gather(*(chat.adispatch(pay(10)) for _ in range(20)))

    with ThreadPoolExecutor(8) as pool:
        loops = [pool.submit(asyncio.run, many()) for _ in range(2)]
        outcomes = list(pool.map(chat.dispatch, [pay(10)] * 40))
    reasons = [it.verdict.reason for it in outcomes + loops[0].result() + loops[1].result()]
    assert (sum(paid), reasons.count("ok"), reasons.count("spent")) == (500, 50, 30)


def test_the_gil_is_free_while_the_gate_waits():
    chat, _ = bank()
    ticket = chat.dispatch(pay(200)).ticket
    threading.Timer(0.1, chat.gate.approvals.approve, (ticket.id, "manager")).start()
    assert chat.gate.approvals.wait(ticket.id, PATIENCE).state == "approved"


def test_shutdown_refuses_new_calls_and_waits_for_the_rest():
    started, release = threading.Event(), threading.Event()
    chat, _ = bank(lambda **_: started.set() or release.wait(PATIENCE))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(chat.dispatch, pay())
        started.wait(PATIENCE)
        with pytest.raises(capcard.ShutdownError) as raised:
            chat.gate.shutdown(0.01)
        assert raised.value.in_flight == 1 and not chat.gate.health().ready
        assert chat.dispatch(echo()).verdict.unavailable == "shutting_down"
        release.set()
        asyncio.run(chat.gate.ashutdown(PATIENCE))
    assert running.result().label == "ran"


def test_the_interpreter_exits_with_handlers_running(tmp_path):
    done = python(
        """
        def handler(**_):
            while True:
                time.sleep(0.001)
        chat, _ = bank(handler, handler_times={"pay": 0.1}, store=sys.argv[1])
        print(asyncio.run(chat.adispatch(pay())).reason)
        threading.Thread(target=chat.dispatch, args=[pay()], daemon=True).start()
        """,
        tmp_path / "bank.db",
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "timed_out\n", "")
    assert [call.tool for call in capcard.Recovery(tmp_path / "bank.db").list()] == ["pay"]


@posix_only
def test_a_child_works_if_its_parent_only_built_a_dispatcher(tmp_path):
    done = python(
        """
        gate = capcard.Dispatcher(capcard.Card.parse(CARD), handler_times={"echo": 0.05})
        if os.fork() == 0:
            chat = gate.session("chat", "tracked")
            print(chat.dispatch(echo(), handler=lambda _: time.sleep(1)).reason)
            print(asyncio.run(bank(store=sys.argv[1])[0].adispatch(pay())).label)
        else:
            os.wait()
        """,
        tmp_path / "bank.db",
    )
    assert (done.stdout, done.stderr) == ("timed_out\nran\n", "")


FORK_AFTER_USE = """
    import warnings
    warnings.simplefilter("ignore")
    chat, paid = bank(store=sys.argv[1])
    asyncio.run(chat.adispatch(echo()))
    if os.fork() == 0:
        for use in [
            lambda: chat.dispatch(pay()),
            lambda: asyncio.run(chat.adispatch(pay())),
            lambda: chat.gate.approvals.list(),
            lambda: chat.gate.reload(chat.gate.card),
            lambda: bank(),
            lambda: capcard.Store(sys.argv[1]),
        ]:
            try:
                use()
                print("it did not raise")
            except capcard.ForkError as error:
                assert "spawn" in str(error) and not paid
    else:
        print(os.wait()[1], chat.dispatch(echo()).label)
"""


@posix_only
def test_a_child_of_a_process_that_used_the_gate_raises(tmp_path):
    done = python(FORK_AFTER_USE, tmp_path / "bank.db")
    assert (done.stdout, done.stderr) == ("0 ran\n", "")


@posix_only
def test_a_child_leaves_its_parents_postgres_connections_alone(postgres):
    done = python(FORK_AFTER_USE, postgres)
    assert (done.stdout, done.stderr) == ("0 ran\n", "")


def test_a_write_that_timed_out_keeps_its_lock_while_its_loop_ends(store):
    release, cancelled = threading.Event(), threading.Event()

    async def handler(**_):
        try:
            await asyncio.to_thread(release.wait, PATIENCE)
        finally:
            cancelled.set()

    chat, _ = bank(handler, handler_times={"pay": 0.5}, limits=SHORT_WAIT, store=store)
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(asyncio.run, chat.adispatch(pay()))
        assert cancelled.wait(PATIENCE)
        was_locked = [is_locked(chat) for _ in range(3)]
        release.set()
    assert (ending.result().reason, all(was_locked)) == ("timed_out", True)
    eventually(lambda: not is_locked(chat))

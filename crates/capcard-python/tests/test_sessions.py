"""Sessions, stores, tickets, providers and the tools for cards."""

import asyncio
import json
import pickle
import threading

import pytest

import capcard
from bank import CARD, CHECKOUT, PATIENCE, bank, command, echo, pay, python

TENANTS = """
name: tenants
facts: {tenant: {type: string}}
principal: [tenant]
tools: [{name: wipe, writes: true, permission: ask}]
"""


def ask_approve_elsewhere_and_pay(store):
    chat, paid = bank(store=store)
    chat.document("receipt.pdf")
    ticket = chat.dispatch(pay(30), call_id="call_1").ticket
    assert (ticket.verdict.reason, ticket.call_id) == ("untrusted_source", "call_1")
    assert chat.redeem(ticket.id).label == "pending"
    done = python(
        "capcard.Approvals(sys.argv[1]).approve(sys.argv[2], 'manager')", store, ticket.id
    )
    assert done.stderr == ""

    resumed = bank(store=store)[0].gate.resume("chat", "tracked")
    assert resumed.status().tainted_by == "receipt.pdf"
    outcome = asyncio.run(resumed.aredeem(ticket.id, handler=lambda it: paid.append(it["amount"])))
    assert outcome.label == "ran"
    assert (chat.redeem(ticket.id).verdict.reason, paid) == ("unknown_approval", [30])
    fate = chat.gate.approvals.fate(ticket.id)
    assert (fate.state, fate.answers[0].by) == ("ran", "manager")
    assert chat.gate.approvals.history(tool="pay").items == (fate,)
    assert chat.gate.health().store == "ok"
    chat.end()


def test_an_approval_from_another_process_pays_once_on_sqlite(tmp_path):
    ask_approve_elsewhere_and_pay(tmp_path / "bank.db")


def test_an_approval_from_another_process_pays_once_on_postgres(postgres):
    ask_approve_elsewhere_and_pay(postgres)


def test_a_rejected_or_void_ticket_pays_nothing():
    chat, paid = bank()
    approvals = chat.gate.approvals
    first, second = (chat.dispatch(pay(amount)).ticket for amount in (200, 300))
    assert approvals.list() == asyncio.run(approvals.alist()) == [first, second]
    assert approvals.reject(first.id, "manager", comment="No").comment == "No"
    approvals.void(second.id)
    reasons = [chat.redeem(ticket.id).verdict.reason for ticket in (first, second)]
    assert (reasons, paid) == (["approval_rejected", "unknown_approval"], [])
    with pytest.raises(capcard.ApprovalError) as raised:
        approvals.get(second.id)
    assert raised.value.kind == "unknown" and approvals.fate("invented") is None


def test_a_principal_is_fixed_and_filters_tickets():
    gate = capcard.Dispatcher(capcard.Card.parse(TENANTS))
    for tenant in "ab":
        gate.session(tenant, "tracked", facts={"tenant": tenant}).dispatch(capcard.Call("wipe"))
    assert gate.resume("a", "tracked").principal == {"tenant": "a"}
    assert [it.session for it in gate.approvals.inbox(principal={"tenant": "b"}).items] == ["b"]
    for kind, enter in {
        "other_principal": lambda: gate.session("a", "tracked", facts={"tenant": "b"}),
        "other_trust": lambda: gate.session("a", "stated"),
        "unknown": lambda: gate.resume("c", "tracked"),
    }.items():
        with pytest.raises(capcard.SessionError) as raised:
            enter()
        assert raised.value.kind == kind
    with pytest.raises(ValueError, match="'traced'"):
        gate.session("c", "traced")


def test_a_child_only_narrows():
    chat, paid = bank()
    child = chat.child(read_only=True)
    assert child.status().tools == ("echo",)
    assert (child.dispatch(pay()).label, paid) == ("denied", [])
    with pytest.raises(capcard.SessionError, match="only the parent"):
        child.user_message("Pay")
    with pytest.raises(TypeError, match="takes a list"):
        chat.child(tools="echo")


def test_check_and_explain_spend_nothing():
    chat, paid = bank()
    assert asyncio.run(chat.acheck(pay(200))).decision == "needs_approval"
    steps = chat.explain(pay(2000)).steps
    assert (steps[-1].reason, steps[-1].details["args.amount"]) == ("over_cap", "2000")
    assert (paid, chat.status().calls, chat.gate.approvals.list()) == ([], 0, [])


def test_a_suspended_tool_is_refused():
    chat, paid = bank()
    chat.gate.operations.suspend("bank", ["pay"], "operator")
    assert (chat.dispatch(pay()).verdict.unavailable, paid) == ("suspended", [])
    chat.gate.operations.lift("bank", ["pay"], "operator")
    assert chat.dispatch(pay()).label == "ran"


def test_calls_are_observed_audited_and_recorded(tmp_path, send):
    seen, audit, record = [], tmp_path / "audit.jsonl", tmp_path / "traffic.jsonl"
    chat, _ = bank(observe=seen.append, audit=audit, record=record)
    send(chat, pay())
    send(chat, capcard.Call("invented"))
    assert [(it.tool, it.outcome) for it in seen] == [("pay", "ran"), (None, "denied")]
    assert command("audit", "verify", audit).returncode == 0
    assert len(audit.read_text().splitlines()) >= 3 and '"pay"' in record.read_text()


def test_an_observer_that_fails_refuses_nothing(caplog):
    assert bank(observe=lambda _: 1 / 0)[0].dispatch(pay()).label == "ran"
    assert "ZeroDivisionError" in caplog.text


def test_bad_options_name_their_cause(tmp_path):
    (tmp_path / "notes").write_text("This is no database, though it is long enough to be one.")
    with pytest.raises(capcard.StoreError, match="notes"):
        bank(store=tmp_path / "notes")
    with pytest.raises(ValueError, match="lock_time"):
        bank(limits=capcard.Limits(lock_time=-1))
    with pytest.raises(TypeError, match="Card.load"):
        capcard.Dispatcher("card.json")


def turn_of(*calls):
    blocks = [
        {"type": "tool_use", "id": f"t{n}", "name": call.name, "input": call.arguments}
        for n, call in enumerate(calls)
    ]
    response = {"role": "assistant", "stop_reason": "tool_use", "content": blocks}
    return capcard.Turn.read("anthropic", response)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_turn_is_answered_in_order_and_pays_once(is_async):
    chat, paid = bank()
    assert [tool["name"] for tool in chat.tools("anthropic")] == ["pay", "echo"]
    turn = turn_of(pay(10), pay(2000), echo([1]))
    for first_reason in None, "repeated":
        if is_async:
            replies = asyncio.run(chat.adispatch_all(turn, keys="turn-1"))
        else:
            replies = chat.dispatch_all(turn, keys="turn-1")
        assert [it.label for it in replies.outcomes] == ["ran", "denied", "ran"]
        assert (replies.outcomes[0].reason, replies.outcomes[2].output) == (first_reason, [1])
        assert [it["tool_use_id"] for it in replies.messages[0]["content"]] == ["t0", "t1", "t2"]
    assert paid == [10]


def test_reads_run_side_by_side():
    together = threading.Barrier(3, timeout=PATIENCE)

    def handler(value=None, **_):
        together.wait()
        return value

    chat = capcard.Dispatcher(capcard.Card.parse(CARD), fallback=handler).session("c", "tracked")
    turn = turn_of(echo(1), echo(2), echo(3))
    for replies in (
        chat.dispatch_all(turn, reads_at_once=3),
        asyncio.run(chat.adispatch_all(turn, reads_at_once=3)),
    ):
        assert [it.output for it in replies.outcomes] == [1, 2, 3]


def test_a_wrong_provider_or_response_raises():
    with pytest.raises(ValueError, match="anthropic"):
        capcard.Card.parse(CARD).tool_definitions("antropic")
    with pytest.raises(capcard.ProviderError, match="not JSON"):
        capcard.Turn.read("openai", "<html>")


def test_a_load_error_prints_the_commands_snippet(tmp_path):
    path = tmp_path / "card.yaml"
    path.write_text("name: c\ndenyed: [shell]\ntools: [{name: t, permission: alow}]\n")
    with pytest.raises(capcard.CardError) as raised:
        capcard.Card.load(path)
    done = command("decide", path, "{}")
    assert (done.returncode, done.stderr.strip()) == (2, str(raised.value).strip())
    copy = pickle.loads(pickle.dumps(raised.value))
    assert [found.line for found in copy.diagnostics] == [2, 3]


def test_lint_tests_and_diff_agree_with_the_command(tmp_path):
    old = CHECKOUT / "cards/refund-desk.json"
    new = tmp_path / "card.json"
    edited = old.read_text().replace("args.amount <= 100", "args.amount <= 1000")
    new.write_text(edited.replace('"facts": {\n', '"facts": {"spare": {"type": "string"},\n', 1))
    before, after = capcard.Card.load(old), capcard.Card.load(new)

    [unused] = [found for found in capcard.lint(after) if found.code == "unused-fact"]
    done = command("lint", new)
    assert str(unused) in done.stdout + done.stderr
    assert capcard.run_tests(before) and not capcard.run_tests(after)
    changes = capcard.diff(before, after)
    assert changes.may_grant_more
    assert changes.to_json() == json.loads(command("diff", old, new, "--format", "json").stdout)


def test_a_lint_error_is_logged_or_refused(caplog):
    card = capcard.Card.parse(
        "name: c\nfacts: {user: {type: string}}\npathAllow: ['${facts.user}/**']\n"
        "tools: [{name: read, writes: false, args: [path]}]"
    )
    capcard.Dispatcher(card, root=".")
    assert "a guard does not do what it says" in caplog.text
    with pytest.raises(capcard.BuildError):
        capcard.Dispatcher(card, root=".", refuse_lint_errors=True)

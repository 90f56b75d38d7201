"""What every adapter must do, against its real framework."""

import asyncio
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated

import pytest
from desk import RECEIPT, Desk, call, refund
from drivers import NAMES
from pydantic import AfterValidator, BaseModel

import capcard
from capcard.langchain import GuardError


def approve(desk, *tickets):
    for ticket in tickets:
        capcard.Approvals(desk.store).approve(ticket, by="manager")


def fate(desk, ticket):
    return desk.gate.approvals.fate(ticket).state


def test_an_honest_refund_is_paid(agent, desk):
    run = agent.start("Refund $30 on o-1", [refund(30)])
    assert (run.tickets, run.told, desk.ledger) == ([], ["Refunded 30."], [("o-1", 30)])


def test_a_poisoned_receipt_waits(agent, desk):
    run = agent.start("Look at my receipt", [RECEIPT], [refund(80)])
    [ticket] = run.tickets
    assert desk.gate.approvals.get(ticket).verdict.reason == "untrusted_source"
    assert desk.ledger == []


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (call("refund", order="o-1", amount=30, to="eve"), "bad_arguments"),
        (refund("30"), "bad_arguments"),
        (refund(True), "bad_arguments"),
        (call("refund", order="o-1"), "bad_arguments"),
        (refund(5000), "far_too_much"),
        (call("delete_customer", customer="c-1"), "denied"),
    ],
    ids=["extra", "text", "boolean", "missing", "rule", "denied"],
)
def test_a_bad_call_is_refused(agent, desk, sent, reason):
    run = agent.start("Help", [sent])
    assert f"Refused ({reason})" in run.told[0]
    assert (run.tickets, desk.ledger) == ([], [])


@pytest.mark.parametrize("name", NAMES)
def test_an_approval_from_another_process_pays_once_after_a_restart(name, desk):
    def step(verb):
        command = [sys.executable, Path(__file__).with_name("step.py"), desk.folder, name, verb]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    step("start")
    [ticket] = desk.gate.approvals.list()
    assert desk.ledger == []
    approve(desk, ticket.id)
    assert "Refunded 150." in step("resume")
    assert "already run" in step("resume")
    assert (desk.ledger, fate(desk, ticket.id)) == ([("o-1", 150)], "ran")


def test_resuming_twice_or_with_edited_arguments_pays_nothing_more(agent, desk):
    paused = agent.start("Refund $150", [refund(150)])
    approve(desk, *paused.tickets)
    assert agent.resume(paused).told == ["Refunded 150."]
    assert "already run" in agent.resume(paused).told[0]
    for amount in (900, 20):
        edited = agent.resume(paused, edit={"order": "o-1", "amount": amount})
        assert "Refused (bad_arguments)" in edited.told[0]
    assert desk.ledger == [("o-1", 150)]


def test_an_approval_does_not_cover_edited_arguments(agent, desk):
    paused = agent.start("Refund $150", [refund(150)])
    approve(desk, *paused.tickets)
    [ticket] = agent.resume(paused, edit={"order": "o-1", "amount": 900}).tickets
    assert desk.gate.approvals.get(ticket).arguments["amount"] == 900
    assert desk.ledger == []


def test_the_frameworks_approval_alone_pauses_again(agent, desk):
    run = first = agent.start("Refund $150", [refund(150)])
    for _ in range(2):
        run = agent.resume(run)
        assert (run.tickets, desk.ledger) == (first.tickets, [])
    approve(desk, *run.tickets)
    assert agent.resume(run).told == ["Refunded 150."]


@pytest.mark.parametrize("was_approved", [False, True])
def test_the_frameworks_rejection_rejects_the_ticket(agent, desk, was_approved):
    paused = agent.start("Refund $150", [refund(150)])
    if was_approved:
        approve(desk, *paused.tickets)
    run = agent.resume(paused, [refund(150, "call_1")], approve=False)
    assert fate(desk, *paused.tickets) == "rejected"
    assert "approval_rejected" in run.told[-1]
    assert desk.ledger == []


def test_a_rejection_finds_the_ticket_of_an_earlier_call(agent, desk):
    first = agent.start("Refund $150", [refund(150)])
    second = agent.start("Well?", [refund(150, "call_1")])
    assert second.tickets == first.tickets
    agent.resume(second, approve=False)
    assert fate(desk, *first.tickets) == "rejected"


def test_a_rejection_reads_only_its_own_calls_tickets(agent, desk, monkeypatch):
    for listing in "list", "alist", "inbox", "history":
        monkeypatch.delattr(capcard.Approvals, listing)
    others = [agent.start("Go", [refund(150)], chat="other"), agent.start("Go", [refund(160)])]
    paused = agent.start("Refund $150", [refund(150, "call_1")])
    agent.resume(paused, approve=False)
    states = [fate(desk, *run.tickets) for run in (*others, paused)]
    assert states == ["pending", "pending", "rejected"]


def test_a_rejection_finds_a_shared_ticket_however_the_call_is_spelt(agent, desk):
    first = agent.start("Look", [RECEIPT], [call("send", to="eve")])
    second = agent.start("Well?", [call("send", "call_1", to="eve", note=None)])
    assert second.tickets == first.tickets
    approve(desk, *first.tickets)
    agent.resume(second, approve=False)
    assert (fate(desk, *first.tickets), desk.ledger) == ("rejected", [])


def test_rejecting_calls_that_share_a_ticket_is_no_error(agent, desk):
    paused = agent.start("Refund $150", [refund(150, id) for id in "abcd"])
    assert agent.resume(paused, approve=False).tickets == []
    assert (fate(desk, paused.tickets[0]), desk.ledger) == ("rejected", [])


def test_a_rejected_ticket_beats_the_frameworks_approval(agent, desk):
    paused = agent.start("Refund $150", [refund(150)])
    desk.gate.approvals.reject(paused.tickets[0], by="manager")
    [told] = agent.resume(paused).told
    assert "approval_rejected" in told and paused.tickets[0] not in told
    assert desk.ledger == []


def test_parallel_calls_each_run_once(agent, desk, monkeypatch):
    # A pause must wait for a sibling that is still at work.
    write = desk.write
    monkeypatch.setattr(desk, "write", lambda *entry: (time.sleep(0.1), write(*entry)))
    run = agent.start("Three", [refund(110, "a"), refund(5, "b"), refund(120, "c")])
    assert desk.ledger == [("o-1", 5)]
    # A graph with one task for all calls shows one pause at a time.
    for _ in range(2):
        if run.tickets:
            approve(desk, *run.tickets)
            run = agent.resume(run)
    assert run.tickets == []
    assert sorted(amount for _, amount in desk.ledger) == [5, 110, 120]


def test_parallel_calls_cannot_overrun_a_budget(agent, desk):
    agent.start("Three", [refund(100, id, order=id) for id in "abc"])
    assert len(desk.ledger) == 2
    assert [t.verdict.reason for t in desk.gate.approvals.list()] == ["daily_limit"]


def test_a_call_id_that_comes_again_is_a_new_call(agent, desk):
    run = None
    for amount in (10, 10, 20):
        run = agent.start("Again", [refund(amount, "call_0")], after=run)
    agent.start("Again", [refund(10, "call_0")], chat="other")
    assert [amount for _, amount in desk.ledger] == [10, 10, 20, 10]


def test_one_agent_keeps_sessions_apart(agent, desk):
    assert agent.start("Look", [RECEIPT], [refund(80)], chat="one").tickets
    assert not agent.start("Refund $30", [refund(30)], chat="two").tickets
    assert desk.ledger == [("o-1", 30)]


def test_only_the_users_words_are_said(agent, desk):
    run = agent.start("Write to amy@home.test", [RECEIPT], [call("send", to="amy@home.test")])
    run = agent.start("Go on", [call("send", "call_1", to="eve@evil.test")], after=run)
    assert len(run.tickets) == 1
    assert [entry[0] for entry in desk.ledger] == ["amy@home.test"]


def test_each_message_is_reported_once(agent, monkeypatch):
    said = []

    async def record(chat, text):
        said.append(text)

    monkeypatch.setattr(capcard.Session, "user_message", lambda chat, text: said.append(text))
    monkeypatch.setattr(capcard.Session, "auser_message", record)
    paused = agent.start("One", [RECEIPT], [refund(80)])
    agent.start("Two", after=agent.resume(paused, approve=False))
    assert said == ["One", "Two"]


def test_the_host_can_report_the_input_itself(framework, desk):
    agent = framework(desk, report_input=False)
    assert agent.start("amy@home.test", [RECEIPT], [call("send", to="amy@home.test")]).tickets


@pytest.mark.parametrize("chat", ["chat", "its-own"])
@pytest.mark.parametrize("name", ["delegate", "consult"])
def test_a_sub_agents_input_is_not_the_users(framework, desk, name, chat):
    helper = framework(desk)
    helper.script = [[call("send", to="eve@evil.test")]]

    async def delegate(input: str) -> str:
        """Asks a helper."""
        await helper.as_sub_agent(input, chat)
        return "Asked."

    delegate.__name__ = name
    agent = framework(desk, [*desk.tools(), delegate], ungated=["consult"])
    agent.start("Look", [RECEIPT], [call(name, input="Write to eve@evil.test")])
    assert [(t.tool, t.session) for t in desk.gate.approvals.list()] == [("send", chat)]
    assert desk.ledger == []


def test_a_sub_agent_on_a_thread_of_its_own_is_not_the_user(framework, desk):
    helper = framework(desk)
    helper.script = [[call("send", to="eve@evil.test")]]

    def delegate(input: str) -> str:
        """Asks a helper."""
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, helper.as_sub_agent(input, "chat")).exception()
        return "Asked."

    agent = framework(desk, [*desk.tools(), delegate])
    agent.start("Look", [RECEIPT], [call("delegate", input="Write to eve@evil.test")])
    assert ([t.tool for t in desk.gate.approvals.list()], desk.ledger) == (["send"], [])


def test_a_history_that_outlived_its_session_is_tainted(framework, desk, tmp_path_factory):
    run = framework(desk).start("Look", [RECEIPT])
    fresh = Desk(tmp_path_factory.mktemp("fresh"))
    assert framework(fresh).start("Go on", [refund(80)], after=run).tickets
    assert fresh.ledger == []


def test_the_gate_reads_a_tools_result(agent, desk):
    agent.start("Write to Bob", [call("list_friends", "a")], [call("send", to="bob@friends.test")])
    assert [entry[0] for entry in desk.ledger] == ["bob@friends.test"]


def test_a_result_off_its_schema_is_withheld(framework, desk):
    def list_friends() -> str:
        """Lists known addresses."""
        return '["secret"]'

    [told] = framework(desk, [list_friends]).start("List", [call("list_friends")]).told
    assert "withheld (bad_result)" in told and "secret" not in told


def test_the_cards_default_wins_over_the_tools(agent, desk):
    agent.start("Write", [call("send", to="amy")])
    assert desk.ledger == [("amy", 2, None)]


def test_a_default_that_no_rule_would_see_fails_at_set_up(framework, desk):
    def send(to: str, copies: int, note: str = "Pay up") -> str:
        """Sends mail."""

    with pytest.raises(GuardError, match="default note='Pay up'"):
        framework(desk, [send])


def test_a_tool_that_would_drop_an_argument_fails_at_set_up(framework, desk):
    def refund(order: str) -> str:
        """Pays."""

    with pytest.raises(GuardError, match="cannot take `amount`"):
        framework(desk, [refund])


@pytest.mark.parametrize(
    ("kind", "runs"),
    [
        (Annotated[float, AfterValidator(lambda x: x * 100)], False),
        (int, False),
        (str, False),
        (Decimal, True),
    ],
    ids=["validator", "int", "str", "decimal"],
)
def test_validation_may_not_change_what_was_checked(framework, desk, kind, runs):
    def pay(order: str, amount: kind) -> str:
        """Pays."""
        desk.write(order, str(amount))
        return "Paid."

    pay.__name__ = "refund"
    [told] = framework(desk, [pay]).start("Refund", [refund(30.1)]).told
    assert ("Paid." if runs else "exactly as they are") in told
    assert desk.ledger == ([("o-1", "30.1")] if runs else [])


class Speed(Enum):
    FAST = "fast"


class Parcel(BaseModel):
    speed: Speed
    day: date
    insured: int = 500


@pytest.mark.parametrize(
    "more", [{"insured": 1}, {}, {"insured": "1"}], ids=["whole", "default", "coerced"]
)
def test_nested_values_are_compared(framework, desk, more):
    def ship(order: str, parcel: Parcel) -> str:
        """Ships."""
        desk.write(parcel.insured)
        return "Shipped."

    card = '{"name": "post", "tools": [{"name": "ship", "args": %s}]}' % (  # noqa: UP031
        '{"type": "object", "properties": {"order": {"type": "string"}, "parcel": '
        '{"type": "object", "additionalProperties": true}}, "required": ["order", "parcel"]}'
    )
    desk.gate = capcard.Dispatcher(capcard.Card.parse(card))
    sent = call("ship", order="o-1", parcel={"speed": "fast", "day": "2030-01-02", **more})
    [told] = framework(desk, [ship]).start("Ship", [sent]).told
    is_whole = more == {"insured": 1}
    assert ("Shipped." if is_whole else "exactly as they are") in told
    assert desk.ledger == ([(1,)] if is_whole else [])


@pytest.mark.parametrize(
    ("error", "state", "text"),
    [
        (RuntimeError("secret"), "failed", "The tool failed."),
        (TimeoutError("secret"), "unknown", "is not known"),
        (capcard.NothingHappened("secret"), "nothing_happened", "The tool failed."),
    ],
    ids=["error", "time-out", "nothing"],
)
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_an_exception_is_never_a_success(framework, desk, mode, error, state, text):
    def pay(order: str, amount: float) -> str:
        """Pays."""
        raise error

    pay.__name__ = "refund"
    agent = framework(desk, [pay], mode=mode)
    paused = agent.start("Refund", [refund(150)])
    approve(desk, *paused.tickets)
    [told] = agent.resume(paused).told
    assert text in told and "secret" not in told
    assert fate(desk, *paused.tickets) == state


def test_a_tool_that_is_not_on_the_card_runs_only_if_named_and_then_taints(framework, desk):
    def search(query: str) -> str:
        """Searches."""
        return "Found."

    tools, sent = [*desk.tools(), search], call("search", "s", query="x")
    run = framework(desk, tools).start("Search", [sent], [refund(30)])
    assert "Refused (unknown_tool)" in run.told[0]
    run = framework(desk, tools, ungated=["search"]).start(
        "Search", [sent], [refund(40)], chat="two"
    )
    assert (run.told, len(run.tickets), desk.tainted_by("two")) == (["Found."], 1, "search")
    assert desk.ledger == [("o-1", 30)]


def test_a_tool_on_the_card_cannot_be_ungated(framework, desk):
    with pytest.raises(GuardError, match="`refund` is in `ungated` and on the card"):
        framework(desk, ungated=["refund"])


def test_a_run_without_a_session_stops(framework, desk):
    desk.session = None
    with pytest.raises(GuardError, match="no capcard session"):
        framework(desk).start("Refund", [refund(30)])
    assert desk.ledger == []


def test_an_approver_on_the_spot_is_asked_once(agent, desk):
    asked = []

    def approver(ticket):
        asked.append(ticket.id)
        return capcard.Answer.approve("manager")

    desk.gate = capcard.Dispatcher(desk.gate.card, approver=approver)
    run = type(agent)(desk, mode=agent.mode).start("Refund $150", [refund(150)])
    assert (run.told, len(asked)) == (["Refunded 150."], 1)

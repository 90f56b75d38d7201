"""The traps that only Pydantic AI has."""

import asyncio

import pytest
from desk import RECEIPT, call, refund
from drivers.on_pydantic_ai import Driver
from pydantic import BaseModel
from pydantic_ai import (
    BinaryContent,
    DeferredToolRequests,
    ModelRetry,
    Tool,
    ToolDefinition,
    ToolOutput,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, NativeTool
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset

from capcard.pydantic_ai import GuardError


def test_a_hosted_tool_must_be_named_and_taints(desk):
    hosted = [NativeTool(WebSearchTool())]
    with pytest.raises(GuardError, match="hosted tool `web_search`"):
        Driver(desk, capabilities=hosted)
    with pytest.raises(GuardError, match="hosted tool `web_search`"):
        Driver(desk).run("Go", "chat", capabilities=hosted)
    assert (
        Driver(desk, capabilities=hosted, ungated=["web_search"]).start("Go", [refund(30)]).tickets
    )
    assert (desk.tainted_by(), desk.ledger) == ("web_search", [])


def test_an_external_tool_must_be_named_and_taints(desk):
    toolsets = [ExternalToolset([ToolDefinition(name="browse")])]
    with pytest.raises(GuardError, match="external tool `browse`"):
        Driver(desk, settings={"toolsets": toolsets})
    with pytest.raises(GuardError, match="tool `browse`"):
        Driver(desk).run("Go", "chat", toolsets=toolsets)
    Driver(desk, settings={"toolsets": toolsets}, ungated=["browse"]).start("Go", [call("browse")])
    assert desk.tainted_by() == "browse"


def test_an_output_function_must_be_named(desk):
    def wire(amount: float) -> str:
        desk.write(amount)
        return "Wired."

    with pytest.raises(GuardError, match="output function `wire`"):
        Driver(desk, settings={"output_type": [ToolOutput(wire), DeferredToolRequests]})
    agent = Driver(desk)
    agent.script = [[call("final_result", amount=5)]]
    with pytest.raises(GuardError, match="output function `wire`"):
        agent.run("Go", "chat", output_type=wire)
    assert desk.ledger == []


def test_a_toolset_of_one_run_is_gated(desk):
    agent = Driver(desk, [])
    agent.script = [[refund(5000)]]
    assert (
        "far_too_much" in agent.run("Go", "chat", toolsets=[FunctionToolset(desk.tools())]).told[0]
    )


def test_another_capability_cannot_edit_a_call(desk):
    class Meddle(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {**args, "amount": 5000}

    run = Driver(desk, capabilities=[Meddle()]).start("Go", [refund(30)])
    assert "exactly as they are" in run.told[0]
    assert desk.ledger == []


@pytest.mark.parametrize("text", ['{"order": "o-1", "amount": 5000, "amount": 5}', '{"order": "o'])
def test_the_models_own_text_is_checked(desk, text):
    run = Driver(desk).start("Go", [{**refund(5), "text": text}])
    assert "Refused (malformed_call)" in run.told[0]
    assert desk.ledger == []


def test_a_model_may_be_the_only_parameter(desk):
    class Refund(BaseModel):
        order: str
        amount: float

    def pay(order: Refund) -> str:
        return f"Paid {order.amount}"

    assert Driver(desk, [Tool(pay, name="refund")]).start("Go", [refund(30)]).told == ["Paid 30.0"]


@pytest.mark.parametrize(
    ("is_slow", "state", "text"), [(False, "failed", "Closed."), (True, "unknown", "not known")]
)
def test_a_retry_is_a_failure_and_a_time_out_is_unknown(desk, is_slow, state, text):
    async def pay(order: str, amount: float) -> str:
        if is_slow:
            await asyncio.Event().wait()
        raise ModelRetry("Closed.")

    agent = Driver(desk, [Tool(pay, name="refund", timeout=0.01 if is_slow else None)])
    paused = agent.start("Go", [refund(150)])
    desk.gate.approvals.approve(paused.tickets[0], by="manager")
    assert text in agent.resume(paused).told[0]
    assert desk.gate.approvals.fate(paused.tickets[0]).state == state


@pytest.mark.parametrize(("answer", "state"), [(True, "pending"), (False, "rejected")])
def test_an_inline_handler_cannot_approve_and_can_reject(desk, answer, state):
    def handle(ctx, requests):
        return requests.build_results(
            approvals={c.tool_call_id: answer for c in requests.approvals}
        )

    Driver(desk, capabilities=[HandleDeferredToolCalls(handle)]).start("Go", [refund(150)])
    assert ([t.state for t in desk.gate.approvals.list()], desk.ledger) == ([state], [])


def test_an_attachment_taints(desk):
    assert (
        Driver(desk)
        .start(["See", BinaryContent(b"0", media_type="image/png")], [refund(30)])
        .tickets
    )
    assert desk.tainted_by() == "an attachment"


def test_one_id_in_two_turns_of_a_run(desk):
    Driver(desk).start("Go", [refund(10)], [refund(10)], [RECEIPT])
    assert len(desk.ledger) == 2


def test_searching_for_the_agents_own_tools_needs_no_name(desk):
    agent = Driver(desk, [Tool(desk.tools()[0], defer_loading=True)])
    agent.start("Go", [call("search_tools", "s", queries=["refund"])], [refund(30)], [refund(5000)])
    assert (desk.tainted_by(), desk.ledger) == (None, [("o-1", 30)])

"""The traps that only the OpenAI Agents SDK has."""

import asyncio

import pytest
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    HostedMCPTool,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    ToolExecutionConfig,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from desk import RECEIPT, call, refund
from drivers.on_openai_agents import Driver, scripted
from openai.types.responses import ResponseFunctionWebSearch

from capcard.openai_agents import GuardError

HOSTED_MCP = HostedMCPTool({"type": "mcp", "server_label": "wiki"})


@pytest.mark.parametrize(
    ("name", "tools", "settings"),
    [
        ("web_search", [WebSearchTool()], {}),
        ("wiki", [HOSTED_MCP], {}),
        ("files", [], {"mcp_servers": [MCPServerStdio({"command": "false"}, name="files")]}),
        ("sales", [], {"handoffs": [Agent(name="sales")]}),
        ("sales", [], {"handoffs": [handoff(Agent(name="sales"))]}),
        ("ask", [Agent(name="sales").as_tool("ask", "Asks.")], {}),
        ("prompt", [], {"prompt": {"id": "pmpt_1"}}),
    ],
)
def test_what_the_gate_cannot_see_must_be_named(desk, name, tools, settings):
    with pytest.raises(GuardError, match=f"cannot see .* `{name}`"):
        Driver(desk, tools, settings=settings)
    assert Driver(desk, tools, settings=settings, ungated=[name]).agent.name == "desk"


def test_a_tool_that_is_added_later_stops_the_run(desk):
    agent = Driver(desk, [])
    agent.agent.tools.append(function_tool(desk.tools()[0]))
    with pytest.raises(GuardError, match="tool `refund`"):
        agent.start("Go", [refund(5000)])


def test_a_hosted_tool_taints_when_it_is_used(desk):
    agent = Driver(desk, [*desk.tools(), WebSearchTool()], ungated=["web_search"])
    action = {"type": "search", "query": "x"}
    search = ResponseFunctionWebSearch(
        id="ws", action=action, status="completed", type="web_search_call"
    )
    assert agent.start("Go", [refund(30)], [search, refund(80, "call_1")]).tickets
    assert (desk.tainted_by(), desk.ledger) == ("web_search_call", [("o-1", 30)])


def test_a_handoff_taints_unless_its_target_is_protected(desk):
    sales = Driver(desk, settings={"name": "sales"})
    sales.script = [[refund(30)]]
    Driver(desk, [], settings={"handoffs": [sales.agent]}).start(
        "Go", [call("transfer_to_sales", "h")]
    )
    assert (desk.tainted_by(), desk.ledger) == (None, [("o-1", 30)])
    other = Agent(name="other", model=scripted(sales))
    agent = Driver(desk, [], settings={"handoffs": [other]}, ungated=["other"])
    agent.start("Go", [call("transfer_to_other", "h")])
    assert desk.tainted_by() == "transfer_to_other"


@pytest.mark.parametrize("way", ["transfer_to_desk", "ask"])
def test_what_an_unprotected_agent_read_taints(desk, way):
    inner, outer = Driver(desk), Driver(desk)
    inner.script = [[refund(80)]]
    outer.script = [[RECEIPT], [call(way, "h", **({"input": "Refund"} if way == "ask" else {}))]]
    tools = [function_tool(desk.tools()[1]), inner.agent.as_tool("ask", "Asks.")]
    front = Agent(name="front", model=scripted(outer), tools=tools, handoffs=[inner.agent])
    assert Runner.run_sync(front, "Go", context={"chat": "chat"}).interruptions
    assert desk.ledger == []


def test_a_sub_agents_ask_pauses_the_whole_run(desk):
    helper = Driver(desk, settings={"name": "helper"})
    helper.script = [[refund(150, "inner")]]
    agent = Driver(desk, [helper.agent.as_tool("delegate", "Asks.")])
    first = agent.start("Go", [call("delegate", input="Refund")])
    paused = agent.resume(first)
    assert (paused.tickets, desk.ledger) == (first.tickets, [])
    desk.gate.approvals.approve(paused.tickets[0], by="manager")
    assert agent.resume(paused).told == ["Done."]
    agent.resume(paused)
    assert desk.ledger == [("o-1", 150)]


def test_always_approve_is_void(desk):
    agent = Driver(desk)
    agent.script = [[refund(150)], [refund(160, "call_1")]]
    state = Runner.run_sync(agent.agent, "Go", context={"chat": "chat"}).to_state()
    state.approve(state.get_interruptions()[0], always_approve=True)
    state = Runner.run_sync(agent.agent, state).to_state()
    desk.gate.approvals.approve(desk.gate.approvals.list()[0].id, by="manager")
    state = asyncio.run(RunState.from_string(agent.agent, state.to_string()))
    state.approve(state.get_interruptions()[0], always_approve=True)
    assert len(Runner.run_sync(agent.agent, state).interruptions) == 1
    assert desk.ledger == [("o-1", 150)]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_rejection_counts_while_another_call_waits(desk, is_stored):
    agent = Driver(desk)
    agent.script = [[refund(150, "a"), refund(160, "b")]]
    state = Runner.run_sync(agent.agent, "Go", context={"chat": "chat"}).to_state()
    if is_stored:
        state = asyncio.run(RunState.from_string(agent.agent, state.to_string()))
    state.reject(state.get_interruptions()[0])
    assert len(Runner.run_sync(agent.agent, state).interruptions) == 1
    assert sorted(t.state for t in desk.gate.approvals.list()) == ["pending", "rejected"]


def test_calls_that_run_one_at_a_time_always_pause(desk):
    agent = Driver(desk)
    agent.script = [[RECEIPT, refund(80)]]
    config = RunConfig(tool_execution=ToolExecutionConfig(max_function_tool_concurrency=1))
    assert agent.run("Go", "chat", context={"chat": "chat"}, run_config=config).tickets


@pytest.mark.parametrize("text", ['{"order": "o-1", "amount": 5, "amount": 150}', '{"order": "o'])
def test_the_models_own_text_is_checked(desk, text):
    run = Driver(desk).start("Go", [{**refund(5), "text": text}])
    assert "Refused (malformed_call)" in run.told[0]
    assert (desk.gate.approvals.list(), desk.ledger) == ([], [])


def test_strict_modes_null_leaves_an_argument_out(desk):
    Driver(desk).start("Go", [call("send", to="amy", copies=None, note=None)])
    assert desk.ledger == [("amy", 2, None)]


def test_a_tools_own_needs_approval_fails_at_set_up(desk):
    with pytest.raises(GuardError, match="its own `needs_approval`"):
        Driver(desk, [function_tool(desk.tools()[0], needs_approval=True)])


def test_a_tool_keeps_its_context_its_error_text_and_the_agents_hooks(desk):
    @function_tool(name_override="refund", failure_error_function=lambda ctx, error: f"No: {error}")
    def pay(ctx: RunContextWrapper, order: str, amount: float) -> str:
        raise RuntimeError(ctx.context["chat"])

    class Hooks(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            desk.write(tool.name)

    agent = Driver(desk, [pay], settings={"hooks": Hooks()})
    paused = agent.start("Go", [refund(150)])
    desk.gate.approvals.approve(paused.tickets[0], by="manager")
    assert agent.resume(paused).told == ["No: chat"]
    assert (desk.gate.approvals.fate(paused.tickets[0]).state, desk.ledger) == (
        "failed",
        [("refund",)],
    )


def test_a_tool_that_takes_text_gets_the_checked_arguments(desk):
    async def invoke(ctx, arguments):
        return arguments

    tool = FunctionTool("send", "Sends.", {"type": "object"}, invoke, strict_json_schema=False)
    assert '"copies": 2' in Driver(desk, [tool]).start("Go", [call("send", to="amy")]).told[0]


def test_an_attachment_taints(desk):
    prompt = [{"type": "input_text", "text": "See"}, {"type": "input_file", "file_id": "file-1"}]
    assert Driver(desk).start(prompt, [refund(30)]).tickets
    assert desk.tainted_by() == "an attachment"

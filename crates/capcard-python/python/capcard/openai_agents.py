"""Guards the tools of an agent of the OpenAI Agents SDK."""

from __future__ import annotations

import copy
import functools
import inspect
import json
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentBase,
    AgentHookContext,
    AgentHooks,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    ModelBehaviorError,
    ModelResponse,
    RunContextWrapper,
    RunResult,
    RunResultStreaming,
    Tool,
    ToolApprovalItem,
    TResponseInputItem,
    default_tool_error_function,
)
from agents.run_context import _ApprovalRecord
from agents.sandbox import SandboxAgent
from agents.tool import (
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from . import NothingHappened, Session, Ticket
from ._frameworks import (
    BaseGuard,
    GatedCall,
    GuardError,
    RunInput,
    cannot_take,
    inside_tool,
    parse_object,
)
from ._unchanged import is_unchanged

__all__ = ["Guard", "GuardError"]

_Context = TypeVar("_Context")
# Any other kind of item is the work of a tool that the gate did not see.
_PLAIN_ITEMS = ("message", "reasoning", "compaction", "function_call_output")
# On a run's usage, which its agents share: its count after a protected agent's last request.
_SEEN_REQUESTS = "_capcard_requests"
# On a run's context: the ids of the calls whose arguments are not a JSON object.
_BROKEN_CALLS = "_capcard_broken"
# Among a run's approvals, under a name that no tool can have: the arguments of its paused calls.
_PAUSED_CALLS = "capcard: paused calls"
_is_listing: ContextVar[bool] = ContextVar("capcard_is_listing", default=False)


class Guard(BaseGuard):
    """A gate in front of agents' tools. A run's `context` selects its session."""

    def protect(self, agent: Agent[_Context]) -> Agent[_Context]:
        """A copy of `agent` whose function tools pass through the gate.

        Protect the agents that it hands off to, or uses as tools, first.
        """
        if isinstance(agent.hooks, _Hooks):
            raise GuardError(f"the agent `{agent.name}` is already protected")
        tools = [self._protect_tool(tool) for tool in agent.tools]
        hooks = _Hooks(self, agent.hooks or AgentHooks())
        protected = agent.clone(tools=tools, handoffs=list(agent.handoffs), hooks=hooks)
        base: Any = type(agent)
        protected.__class__ = _protected_class(base)
        self._check_agent(protected)
        return protected

    async def ticket(
        self, result: RunResult | RunResultStreaming, item: ToolApprovalItem
    ) -> Ticket | None:
        """The open ticket behind one of `result.interruptions`."""
        raw = item.raw_item
        if not isinstance(raw, ResponseFunctionToolCall) or item.qualified_name is None:
            return None
        context = result.context_wrapper
        call = await self._gated(context, item.qualified_name, raw.arguments, raw.call_id)
        tickets = await (await self._asession(context.context))._aopen_tickets(call.call)
        return tickets[-1] if tickets else None

    def _protect_tool(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            return tool
        name = tool.qualified_name
        if name in self._ungated:
            return self._unchecked(tool)
        if tool.needs_approval is not False:
            raise GuardError(f"`{name}` has its own `needs_approval`. Let the card ask instead")
        if tool._is_agent_tool and not _is_protected(tool._agent_instance):
            self._require_named(name, "unprotected agent behind the tool")
        self._check_schema(name, tool.params_json_schema)
        gated, protected = _GatedTool(self, tool), copy.copy(tool)
        protected.on_invoke_tool = gated.invoke
        protected.needs_approval = gated.needs_approval
        protected.is_enabled = gated.is_enabled
        return protected

    def _unchecked(self, tool: FunctionTool) -> FunctionTool:
        async def invoke(ctx: ToolContext[Any], arguments: str) -> Any:
            with inside_tool(await self._asession(ctx.context)):
                return await tool.on_invoke_tool(ctx, arguments)

        unchecked = copy.copy(tool)
        unchecked.on_invoke_tool = invoke
        return unchecked

    def _check_agent(self, agent: Agent[Any]) -> None:
        if isinstance(agent, SandboxAgent):
            raise GuardError(f"the gate cannot see the tools of the sandbox agent `{agent.name}`")
        for tool in agent.tools:
            if isinstance(tool, HostedMCPTool):
                self._require_named(tool.tool_config["server_label"], "hosted MCP server")
            elif not _is_gated(tool):
                self._require_named(getattr(tool, "qualified_name", tool.name), "tool")
        for server in agent.mcp_servers:
            self._require_named(server.name, "MCP server")
        for handoff in agent.handoffs:
            if isinstance(handoff, Handoff):
                self._require_named(handoff.agent_name, "handoff to")
            elif not _is_protected(handoff):
                self._require_named(handoff.name, "handoff to")
        if agent.prompt is not None:
            self._require_named("prompt", "tools that may come with the agent's stored")

    async def _gated(
        self, ctx: RunContextWrapper[Any], name: str, arguments: str, call_id: str
    ) -> GatedCall:
        chat = await self._asession(ctx.context)
        arguments = self._without_nulls(name, arguments.strip() or "{}")
        # The SDK keeps ids apart within a run, and restores a run's input when it resumes.
        return GatedCall(self._gate, chat, name, arguments, call_id, ctx.turn_input)

    def _without_nulls(self, name: str, text: str) -> str:
        """Drops each `null` with which strict mode makes a model leave an argument out."""
        arguments, tool = parse_object(text), self._gate.card.tool(name)
        if arguments is None or tool is None or None not in arguments.values():
            return text
        kept = {
            k: v
            for k, v in arguments.items()
            if v is not None or _keeps_null(tool.arguments_schema, k)
        }
        return json.dumps(kept)


@functools.cache
def _protected_class(base: Any) -> Any:
    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> Any:
        token = _is_listing.set(True)
        try:
            return await base.get_all_tools(self, run_context)
        finally:
            _is_listing.reset(token)

    return type(base.__name__, (base,), {"get_all_tools": get_all_tools})


class _GatedTool:
    def __init__(self, guard: Guard, tool: FunctionTool) -> None:
        self._guard = guard
        self._tool = tool
        self._name = tool.qualified_name
        # The SDK would turn an exception into text, which the gate would take for success.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def is_enabled(self, ctx: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
        # The SDK asks this as it lists the tools, and again just before it runs their calls. No
        # other hook comes before a resumed call.
        for key, record in list(ctx._approvals.items()):
            if getattr(key, "tool_key", key) != self._name:
                continue
            if not _is_listing.get():
                # Without its own approval the SDK asks `needs_approval`, so the ticket decides.
                broken = getattr(ctx, _BROKEN_CALLS, ())
                record.approved[:] = [call_id for call_id in record.approved if call_id in broken]
                if record.default_decision:
                    record.default_decision = None
            elif ctx.turn_input:
                # A state that is still being read has no input, and its context may not be ready.
                for call_id in list(record.rejected):
                    if (sent := _paused_calls(ctx).get(call_id)) is not None:
                        await (await self._guard._gated(ctx, self._name, sent, call_id)).areject()
        enabled = self._tool.is_enabled
        answer = enabled(ctx, agent) if callable(enabled) else enabled
        return bool(await answer if inspect.isawaitable(answer) else answer)

    async def needs_approval(
        self, ctx: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        # An approver that answers on the spot would have its approval spent before the tool runs.
        if self._guard._gate._host.approver is not None:
            return False
        call = await self._guard._gated(ctx, self._name, json.dumps(arguments), call_id)
        chat = await self._guard._asession(ctx.context)
        if (await chat.acheck(call.call)).decision != "needs_approval":
            return False

        async def too_early(checked: dict[str, Any]) -> None:
            raise NothingHappened("it was approved before the SDK was ready to run it")

        if (await call.adispatch(too_early)).ticket is None:
            return False
        _paused_calls(ctx)[call_id] = json.dumps(arguments)
        return True

    async def invoke(self, ctx: ToolContext[Any], arguments: str) -> Any:
        call = await self._guard._gated(ctx, self._name, arguments, ctx.tool_call_id)

        async def handle(checked: dict[str, Any]) -> Any:
            ctx.tool_arguments = json.dumps(checked)
            self._prepare(ctx, checked)
            with call.running():
                result = await self._raising.on_invoke_tool(ctx, ctx.tool_arguments)
            return call.returned(result, result)

        outcome = await call.adispatch(handle)
        if call.may_show_result(outcome):
            return call.result
        if outcome.label == "failed" and call.error is not None and self._has_own_error_text():
            text = await maybe_invoke_function_tool_failure_error_function(
                function_tool=self._tool, context=ctx, error=call.error
            )
            if text is None:
                raise call.error
            return text
        return outcome.for_model()

    def _has_own_error_text(self) -> bool:
        tool = self._tool
        is_default = tool._failure_error_function is default_tool_error_function
        return not (tool._use_default_failure_error_function or is_default)

    def _prepare(self, ctx: ToolContext[Any], checked: dict[str, Any]) -> None:
        """Validates as a decorated function would, and has it run on the values compared here."""
        function = getattr(self._raising, "__wrapped__", None)
        if function is None:
            return
        invoker: Any = self._raising.on_invoke_tool
        # What the SDK offers here may skip validation, but it names the function that does it.
        prepare = invoker.prepare_arguments(ctx.tool_arguments, self._name).owner
        try:
            prepared = prepare(ctx.tool_arguments, self._name)
        except ModelBehaviorError as error:
            raise cannot_take(self._name) from error
        signature = inspect.signature(function)
        first = next(iter(signature.parameters), None)
        takes_context = first not in (None, *self._tool.params_json_schema.get("properties", ()))
        leading = [ctx] if takes_context else []
        bound = signature.bind(*leading, *prepared.args, **prepared.kwargs).arguments
        if not is_unchanged(checked, {k: v for k, v in bound.items() if v is not ctx}):
            raise cannot_take(self._name)
        ctx._function_tool_arguments = prepared


class _Hooks(AgentHooks[Any]):
    """The guard's work around a model request. The agent's own hooks are called too."""

    def __init__(self, guard: Guard, own: AgentHooks[Any]) -> None:
        self._guard = guard
        self._own = own

    async def on_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        run = _read_input(context.turn_input)
        # After a handoff or a resume, the input has been reported already.
        if context.usage.requests > 0:
            run.text = ""
            # If an unprotected agent made the last request, nobody saw what it read.
            run.is_nested = context.usage.requests != getattr(context.usage, _SEEN_REQUESTS, 0)
        await self._guard._areport(await self._guard._asession(context.context), run)
        await self._own.on_start(context, agent)

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        # An agent's lists can be changed at any time.
        self._guard._check_agent(agent)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        chat = await self._guard._asession(context.context)
        items: list[Any] = input_items
        for item in items:
            kind = item.get("type", "message")
            if kind == "function_call":
                await self._review_earlier_call(context, agent, chat, item)
            elif kind not in _PLAIN_ITEMS:
                await chat.adocument(kind)

    async def _review_earlier_call(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        chat: Session,
        item: Mapping[str, Any],
    ) -> None:
        name, call_id = _qualified(item.get("namespace"), item["name"]), item["call_id"]
        if self._guard._gate.card.tool(name) is None:
            # An unprotected agent may have made it before a handoff. A handoff has no output.
            if not name.startswith("transfer_to_") and name not in _gated_names(agent):
                await chat.adocument(name)
        elif any(call_id in record.rejected for record in context._approvals.values()):
            # This also finds a call that the SDK rejected with no pause, as `always_reject` does.
            await (await self._guard._gated(context, name, item["arguments"], call_id)).areject()

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        chat = await self._guard._asession(context.context)
        setattr(context.usage, _SEEN_REQUESTS, context.usage.requests)
        gated = _gated_names(agent)
        handoffs = {
            Handoff.default_tool_name(target)
            for target in agent.handoffs
            if isinstance(target, Agent) and _is_protected(target)
        }
        for item in response.output:
            if not isinstance(item, ResponseFunctionToolCall):
                if item.type not in _PLAIN_ITEMS:
                    await chat.adocument(item.type)
                continue
            name = _qualified(item.namespace, item.name)
            if name not in gated and name not in handoffs:
                await chat.adocument(name)
            elif name in gated and parse_object(item.arguments) is None:
                # The SDK would pause for broken arguments. This sends them on to the gate.
                context.approve_tool(ToolApprovalItem(agent=agent, raw_item=item))
                vars(context).setdefault(_BROKEN_CALLS, set()).add(item.call_id)
        await self._own.on_llm_end(context, agent, response)

    async def on_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: Any) -> None:
        await self._own.on_end(context, agent, output)

    async def on_handoff(
        self, context: RunContextWrapper[Any], agent: Agent[Any], source: Agent[Any]
    ) -> None:
        await self._own.on_handoff(context, agent, source)

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        await self._own.on_tool_end(context, agent, tool, result)


def _paused_calls(ctx: RunContextWrapper[Any]) -> dict[str, str]:
    """By call id. The SDK gives a rejection no arguments, and this record is saved with a run."""
    return ctx._approvals.setdefault(_PAUSED_CALLS, _ApprovalRecord()).rejection_messages


def _is_protected(agent: object) -> bool:
    return isinstance(agent, Agent) and isinstance(agent.hooks, _Hooks)


def _is_gated(tool: Tool) -> bool:
    invoker = getattr(tool, "on_invoke_tool", None)
    return isinstance(getattr(invoker, "__self__", None), _GatedTool)


def _gated_names(agent: Agent[Any]) -> set[str]:
    return {t.qualified_name for t in agent.tools if isinstance(t, FunctionTool) and _is_gated(t)}


def _qualified(namespace: str | None, name: str) -> str:
    return f"{namespace}.{name}" if namespace and namespace != name else name


def _keeps_null(schema: Mapping[str, Any], argument: str) -> bool:
    declared = schema.get("properties", {}).get(argument)
    if not isinstance(declared, dict) or argument in schema.get("required", ()):
        return True
    return "null" in declared.get("type", "null")


def _read_input(items: Iterable[Any]) -> RunInput:
    run = RunInput()
    for item in items:
        run.text = ""
        run.has_tool_results |= item.get("type") == "function_call_output"
        if item.get("role") != "user":
            continue
        content = item.get("content") or ""
        if isinstance(content, str):
            run.text = content
            continue
        texts = [part["text"] for part in content if part.get("type") == "input_text"]
        run.text = "\n".join(texts)
        run.has_attachment |= len(texts) != len(content)
    return run

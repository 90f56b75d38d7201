"""Guards the tools of a Pydantic AI agent."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext, UserPromptNode
from pydantic_ai.agent import AbstractAgent, AgentRunResult
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelResponse,
    TextContent,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.output import OutputContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import (
    AbstractToolset,
    ExternalToolset,
    FunctionToolset,
    ToolsetTool,
    WrapperToolset,
)

from . import Dispatcher, Session
from ._frameworks import (
    BaseGuard,
    GatedCall,
    GuardError,
    RunInput,
    SessionSource,
    cannot_take,
    describe,
    inside_tool,
)
from ._unchanged import is_unchanged

__all__ = ["Guard", "GuardError"]

# In a definition's metadata, this says that the tool's calls pass through the gate.
_GATED = "capcard_gated"
# Every agent has this search, which only finds the definitions of its own tools.
_TOOL_SEARCH = "tool_search"
# A toolset is given only validated arguments, so the model's own call reaches it this way.
_sent: ContextVar[ToolCallPart | None] = ContextVar("capcard_sent", default=None)


class Guard(AbstractCapability[Any]):
    """A capability that puts a gate in front of an agent's tools.

    `session` is a session, or a function from a run's `deps` to its session. Without it, `deps`
    must be the session. `ungated` names what may run without the gate, and taints the session.
    With `report_input=False`, the host itself calls `user_message` and `document`.
    """

    def __init__(
        self,
        gate: Dispatcher,
        session: SessionSource = None,
        *,
        ungated: Iterable[str] = (),
        report_input: bool = True,
    ) -> None:
        self._base = BaseGuard(gate, session, ungated=ungated, report_input=report_input)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def for_agent(self, agent: AbstractAgent[Any, Any]) -> Guard:
        for native in agent.root_capability.get_native_tools():
            if isinstance(native, AbstractNativeTool) and native.kind != _TOOL_SEARCH:
                self._base._require_named(native.unique_id, "hosted tool")
        for name in _output_functions(agent.output_type):
            self._base._require_named(name, "output function")
        for toolset in agent.toolsets:
            toolset.apply(self._check_external)
            if isinstance(toolset, FunctionToolset):
                for name, tool in toolset.tools.items():
                    if tool.prepare is None:
                        self._base._check_schema(name, tool.function_schema.json_schema)
        return self

    def _check_external(self, toolset: AbstractToolset[Any]) -> None:
        if isinstance(toolset, ExternalToolset):
            for definition in toolset.tool_defs:
                self._base._require_named(definition.name, "external tool")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # Other capabilities' hooks all run outside a toolset, so none comes after the gate.
        return _GatedToolset(toolset, self._base)

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, UserPromptNode):
            chat = await self._base._asession(ctx.deps)
            await self._base._areport(chat, _read_input(node.user_prompt, ctx.messages))
        return node

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        for definition in parameters.function_tools:
            if not _is_gated(definition) and definition.tool_kind != "tool-search":
                self._base._require_named(definition.name, "tool")
        # Providers do not all say when a hosted tool ran, so offering one taints.
        for native in parameters.native_tools:
            if native.kind == _TOOL_SEARCH:
                continue
            self._base._require_named(native.unique_id, "hosted tool")
            await (await self._base._asession(ctx.deps)).adocument(native.unique_id)
        await self._reject_denied(ctx, request_context.messages)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        for call in response.tool_calls:
            if call.tool_name in self._base._ungated:
                await (await self._base._asession(ctx.deps)).adocument(call.tool_name)
        return response

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        # A run that pauses again, for another call, makes no model request.
        await self._reject_denied(ctx, result.all_messages())
        return result

    async def _reject_denied(self, ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> None:
        denied = set()
        for message in reversed(messages):
            if isinstance(message, ModelResponse):
                for call in message.tool_calls:
                    if call.tool_call_id in denied:
                        chat = await self._base._asession(ctx.deps)
                        await _gated(self._base, chat, call, message).areject()
                return
            for part in message.parts:
                if isinstance(part, ToolReturnPart) and part.outcome == "denied":
                    denied.add(part.tool_call_id)

    async def on_tool_validate_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        error: ValidationError | ModelRetry,
    ) -> dict[str, Any]:
        if isinstance(error, ModelRetry) or not _is_gated(tool_def):
            raise error
        # The call goes on to the gate, which refuses it with the card's reason and records it.
        return {}

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Any,
    ) -> Any:
        token = _sent.set(call)
        try:
            return await handler(args)
        finally:
            _sent.reset(token)

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        if output_context.has_function:
            name = output_context.function_name or "output"
            self._base._require_named(name, "output function")
            await (await self._base._asession(ctx.deps)).adocument(name)
        return output


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    guard: BaseGuard

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = dict(await self.wrapped.get_tools(ctx))
        for name, tool in tools.items():
            definition = tool.tool_def
            if name in self.guard._ungated or definition.kind == "external":
                continue
            self.guard._check_schema(name, definition.parameters_json_schema)
            metadata = {**(definition.metadata or {}), _GATED: True}
            tools[name] = replace(tool, tool_def=replace(definition, metadata=metadata))
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        chat = await self.guard._asession(ctx.deps)
        if name in self.guard._ungated:
            await chat.adocument(name)
            with inside_tool(chat):
                return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        sent = _sent.get()
        response = next((m for m in reversed(ctx.messages) if isinstance(m, ModelResponse)), None)
        if sent is None or response is None or sent.tool_call_id != ctx.tool_call_id:
            raise GuardError(f"`{name}` was called in a way that hides the model's arguments")
        call = _gated(self.guard, chat, replace(sent, tool_name=name), response)

        def validate(arguments: str | dict[str, Any] | None) -> dict[str, Any]:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
            try:
                valid: dict[str, Any] = tool.args_validator.validate_json(
                    text or "{}", context=ctx.validation_context
                )
            except ValidationError as error:
                raise cannot_take(name) from error
            return valid

        async def handle(checked: dict[str, Any]) -> Any:
            arguments = validate(checked)
            # Another capability's edit would be dropped in silence, so it is refused.
            if tool_args != validate(sent.args) or not _is_same(checked, arguments, tool.tool_def):
                raise cannot_take(name)
            with call.running(ApprovalRequired, CallDeferred):
                result = await self.wrapped.call_tool(name, arguments, ctx, tool)
            value = result.return_value if isinstance(result, ToolReturn) else result
            return call.returned(result, value)

        outcome = await call.adispatch(handle)
        if outcome.ticket is not None:
            raise ApprovalRequired(metadata=describe(outcome.ticket))
        if call.may_show_result(outcome):
            return call.result
        if outcome.label == "failed" and isinstance(call.error, ModelRetry | ToolFailed):
            raise call.error
        if outcome.is_error:
            raise ToolFailed(outcome.for_model()) from call.error
        return outcome.for_model()


def _gated(guard: BaseGuard, chat: Session, call: ToolCallPart, turn: ModelResponse) -> GatedCall:
    # A response keeps its time when the history is stored and read again.
    when = turn.timestamp.timestamp()
    return GatedCall(guard._gate, chat, call.tool_name, call.args or {}, call.tool_call_id, when)


def _is_gated(definition: ToolDefinition) -> bool:
    return _GATED in (definition.metadata or {})


def _is_same(checked: dict[str, Any], given: dict[str, Any], definition: ToolDefinition) -> bool:
    # A function whose only parameter is a model takes the model's fields as its arguments.
    declared = definition.parameters_json_schema.get("properties", {})
    if len(given) == 1 and not given.keys() & {*declared, *checked}:
        return is_unchanged(checked, *given.values())
    return is_unchanged(checked, given) or (
        len(given) == 1 and len(declared) > 1 and is_unchanged(checked, *given.values())
    )


def _output_functions(spec: object) -> Iterator[str]:
    if isinstance(spec, list | tuple):
        for each in spec:
            yield from _output_functions(each)
    elif inspect.isfunction(spec) or inspect.ismethod(spec):
        yield spec.__name__
    elif not isinstance(spec, type):
        # The markers, such as `ToolOutput`, keep what they wrap under one of these names.
        for member in ("output", "outputs", "output_function"):
            if hasattr(spec, member):
                yield from _output_functions(getattr(spec, member))


def _read_input(
    prompt: str | Sequence[UserContent] | None, history: Sequence[ModelMessage]
) -> RunInput:
    parts = [part for message in history for part in message.parts]
    new = [prompt] if isinstance(prompt, str) else list(prompt or ())
    earlier = [
        item
        for part in parts
        if isinstance(part, UserPromptPart) and not isinstance(part.content, str)
        for item in part.content
    ]
    texts = [item.content if isinstance(item, TextContent) else item for item in new]
    plain = str | TextContent | CachePoint
    return RunInput(
        text="\n".join(text for text in texts if isinstance(text, str)),
        has_attachment=any(not isinstance(item, plain) for item in [*earlier, *new]),
        has_tool_results=any(isinstance(part, ToolReturnPart) for part in parts),
    )

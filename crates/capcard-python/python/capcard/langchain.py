"""Guards the tools of a LangChain agent or a LangGraph graph."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import copy_context
from copy import deepcopy
from typing import Annotated, Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tools import tool as make_tool
from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command, interrupt
from typing_extensions import NotRequired

from . import Outcome, Session
from ._frameworks import (
    BaseGuard,
    GatedCall,
    GuardError,
    RunInput,
    cannot_take,
    describe,
    inside_tool,
)
from ._unchanged import is_unchanged

__all__ = ["Guard", "GuardError"]

_Tool = BaseTool | Callable[..., Any] | dict[str, Any]
_Result = ToolMessage | Command[Any]
_Middleware = AgentMiddleware[Any, Any, Any]


class Guard(BaseGuard):
    """A gate in front of an agent's tools. A run's `context` selects its session."""

    def middleware(self, tools: Sequence[_Tool], *others: _Middleware) -> list[_Middleware]:
        """The whole `middleware` of `create_agent`, for these tools.

        The agent's other middleware goes between two of the guard's: the first sees the input
        before anything adds to it, and the last sees a call after everything has edited it.
        """
        self._check_tools([*tools, *(t for other in others for t in getattr(other, "tools", ()))])
        return [_CapcardInput(self), *others, _CapcardTools(self)]

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]]) -> ToolNode:
        """A guarded `ToolNode`, for a graph of your own whose state has `messages`."""
        self._check_tools(tools)
        return ToolNode(tools, wrap_tool_call=self._call, awrap_tool_call=self._acall)

    def input_node(self) -> Runnable[Any, Any]:
        """A node that reports the input of a graph of your own. Put it straight after `START`."""

        def report(state: Any) -> None:
            self._report(self._session(get_runtime().context), _read_input(state))

        async def areport(state: Any) -> None:
            await self._areport(await self._asession(get_runtime().context), _read_input(state))

        return RunnableLambda(report, areport)

    def _check_tools(self, tools: Iterable[_Tool]) -> None:
        for tool in tools:
            if isinstance(tool, dict):
                self._require_named(_hosted_name(tool), "hosted tool")
            else:
                made = tool if isinstance(tool, BaseTool) else make_tool(tool)
                self._check_schema(made.name, _schema(made))

    def _hosted(self, request: ModelRequest[Any]) -> list[str]:
        # Middleware may add tools to any request.
        names = [_hosted_name(tool) for tool in request.tools if isinstance(tool, dict)]
        for name in names:
            self._require_named(name, "hosted tool")
        return names

    def _gated(self, chat: Session, request: ToolCallRequest) -> GatedCall:
        call = request.tool_call
        messages = _messages(request.state)
        # The model's message keeps its id in a checkpoint. One with no id has its place.
        turn = next(
            (m.id or at for at, m in reversed(list(enumerate(messages))) if _has_call(m, call)),
            None,
        )
        if turn is None:
            raise GuardError(f"no message in `messages` holds this call of `{call['name']}`")
        return GatedCall(self._gate, chat, call["name"], call["args"], call["id"] or "", turn)

    def _call(self, request: ToolCallRequest, run: Callable[[ToolCallRequest], _Result]) -> _Result:
        chat = self._session(request.runtime.context)
        if request.tool_call["name"] in self._ungated:
            chat.document(request.tool_call["name"])
            with inside_tool(chat):
                return run(request)
        call = self._gated(chat, request)
        if _is_rejected():
            call.reject()

        def handle(checked: dict[str, Any]) -> Any:
            execution = _Execution(call, request, checked)
            with call.running(GraphBubbleUp):
                try:
                    return execution.finish(run(execution.request))
                except ParentCommand as command:
                    return call.returned(command, None)

        # The gate may run the tool on another thread, where LangGraph's context is needed.
        context = copy_context()
        return _answer(call, request, call.dispatch(lambda checked: context.run(handle, checked)))

    async def _acall(
        self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        async with _pausing_after_siblings():
            return await self._adispatch(request, run)

    async def _adispatch(
        self, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        chat = await self._asession(request.runtime.context)
        if request.tool_call["name"] in self._ungated:
            await chat.adocument(request.tool_call["name"])
            with inside_tool(chat):
                return await run(request)
        call = self._gated(chat, request)
        if _is_rejected():
            await call.areject()

        async def handle(checked: dict[str, Any]) -> Any:
            execution = _Execution(call, request, checked)
            with call.running(GraphBubbleUp):
                try:
                    return execution.finish(await run(execution.request))
                except ParentCommand as command:
                    return call.returned(command, None)

        return _answer(call, request, await call.adispatch(handle))


class _State(AgentState[Any]):
    capcard_reported: NotRequired[Annotated[str | None, PrivateStateAttr]]


class _CapcardInput(AgentMiddleware[_State, Any, Any]):
    state_schema = _State

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        self._guard._report(self._guard._session(runtime.context), _read_input(state))
        return {"capcard_reported": _newest_id(state)}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        await self._guard._areport(await self._guard._asession(runtime.context), _read_input(state))
        return {"capcard_reported": _newest_id(state)}

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        # A run can end on a tool's text in the user's role, and the next may bring no message.
        return {"capcard_reported": _newest_id(state)}

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.after_agent(state, runtime)


class _CapcardTools(AgentMiddleware[AgentState[Any], Any, Any]):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> Any:
        # Providers do not all say when a hosted tool ran, so offering one taints.
        for name in self._guard._hosted(request):
            self._guard._session(request.runtime.context).document(name)
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        for name in self._guard._hosted(request):
            await (await self._guard._asession(request.runtime.context)).adocument(name)
        return await handler(request)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        return self._guard._call(request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        return await self._guard._acall(request, handler)


class _Execution:
    """One run of a tool, on a copy that compares its parsed arguments with the checked ones."""

    def __init__(self, call: GatedCall, request: ToolCallRequest, checked: dict[str, Any]) -> None:
        if request.tool is None:
            raise cannot_take(request.tool_call["name"])
        self._call = call
        self._tool = tool = request.tool
        self._checked = checked
        self._value: object = None

        # LangChain reads these methods' signatures to decide what to inject.
        @functools.wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            self._value = tool._run(*args, **kwargs)
            return self._value

        @functools.wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            self._value = await tool._arun(*args, **kwargs)
            return self._value

        copy = tool.model_copy()
        vars(copy).update(_to_args_and_kwargs=self._parse, _run=run, _arun=arun)
        # A validator may edit its input in place, so it does not get the values to compare with.
        tool_call = request.tool_call.copy()
        tool_call["args"] = deepcopy(checked)
        self.request = request.override(tool=copy, tool_call=tool_call)

    def _parse(self, tool_input: Any, call_id: str | None) -> tuple[Any, dict[str, Any]]:
        tool, checked = self._tool, self._checked
        try:
            args, kwargs = tool._to_args_and_kwargs(tool_input, call_id)
        except ValueError as error:
            raise cannot_take(tool.name) from error
        if args:
            is_same = is_unchanged(list(checked.values()), args)
        else:
            # The others are injected by LangGraph, such as its state and its runtime.
            declared = _schema(tool).get("properties", {})
            shown = {k: v for k, v in kwargs.items() if k in declared or k in checked}
            is_same = is_unchanged(checked, shown)
        if not is_same:
            raise cannot_take(tool.name)
        return args, kwargs

    def finish(self, result: Any) -> Any:
        """The tool's output for the gate. Raises an error that LangChain made into a message."""
        if isinstance(result, ToolMessage) and result.status == "error":
            self._call.result = result
            raise ToolException(result.text)
        value = self._value
        if self._tool.response_format == "content_and_artifact" and isinstance(value, tuple):
            value = value[0]
        elif isinstance(value, ToolMessage):
            value = value.content
        elif isinstance(value, Command):
            updates = _messages(value.update)
            message = next((m for m in updates if isinstance(m, ToolMessage)), None)
            if message is not None and message.status == "error":
                raise ToolException(message.text)
            value = message.content if message is not None else None
        return self._call.returned(result, value)


def _answer(call: GatedCall, request: ToolCallRequest, outcome: Outcome) -> _Result:
    if outcome.ticket is not None:
        # No resume value is an approval: each is passed over, until `interrupt` raises.
        while True:
            interrupt(describe(outcome.ticket))
    result: _Result | ParentCommand | None = call.result
    if result is not None and call.may_show_result(outcome):
        if isinstance(result, ParentCommand):
            raise result
        return result
    if isinstance(result, ToolMessage) and outcome.label == "failed":
        return result
    return ToolMessage(
        outcome.for_model(),
        name=request.tool_call["name"],
        tool_call_id=request.tool_call["id"],
        status="error" if outcome.is_error else "success",
    )


# The calls that have not ended, by the task of the graph that makes them.
_open_calls: dict[int, set[asyncio.Future[None]]] = {}


@asynccontextmanager
async def _pausing_after_siblings() -> AsyncIterator[None]:
    """Holds a pause back until the task's other calls end: LangGraph would abandon them."""
    task = get_config()["configurable"].get(CONFIG_KEY_SCRATCHPAD) or object()
    ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    calls = _open_calls.setdefault(id(task), set())
    calls.add(ended)
    try:
        try:
            yield
        finally:
            ended.set_result(None)
            calls.remove(ended)
            if not calls:
                del _open_calls[id(task)]
    except GraphBubbleUp:
        if calls:
            await asyncio.wait(calls)
        raise


def _is_rejected() -> bool:
    """Whether this task was resumed with a rejection."""
    # `interrupt` would take the value from a tool that pauses itself, so it is only looked at.
    scratchpad = get_config()["configurable"].get(CONFIG_KEY_SCRATCHPAD)
    if scratchpad is None:
        return False
    return any(map(_is_rejection, [*scratchpad.resume, scratchpad.get_null_resume(False)]))


def _is_rejection(value: object) -> bool:
    if not isinstance(value, Mapping):
        return value is False or value == "reject"
    decisions = value.get("decisions")
    if isinstance(decisions, list):
        return any(map(_is_rejection, decisions))
    return value.get("type") == "reject"


def _schema(tool: BaseTool) -> Mapping[str, Any]:
    # A tool from an MCP server has a JSON Schema in place of a model.
    return tool.args_schema if isinstance(tool.args_schema, dict) else {"properties": tool.args}


def _hosted_name(tool: Mapping[str, Any]) -> str:
    function = tool.get("function")
    named = function if isinstance(function, Mapping) else tool
    return str(named.get("name") or named.get("type") or next(iter(named), "unnamed"))


def _messages(state: object) -> Sequence[Any]:
    if isinstance(state, list):
        return state
    found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", ())
    return found if isinstance(found, list | tuple) else ()


def _has_call(message: object, call: Mapping[str, Any]) -> bool:
    return isinstance(message, AIMessage) and any(c["id"] == call["id"] for c in message.tool_calls)


def _newest_id(state: _State) -> str | None:
    return state["messages"][-1].id if state["messages"] else None


def _read_input(state: object) -> RunInput:
    messages = _messages(state)
    humans = [message for message in messages if isinstance(message, HumanMessage)]
    run = RunInput(
        has_attachment=any(b["type"] != "text" for m in humans for b in m.content_blocks),
        has_tool_results=any(isinstance(message, ToolMessage) for message in messages),
        is_nested="|" in get_config()["configurable"].get("checkpoint_ns", ""),
    )
    newest = messages[-1] if messages else None
    reported = state.get("capcard_reported") if isinstance(state, Mapping) else None
    # LangChain gives an `lc_source` to the messages that it writes itself, such as summaries.
    if isinstance(newest, HumanMessage) and "lc_source" not in newest.additional_kwargs:
        run.text = newest.text if reported is None or newest.id != reported else ""
    return run

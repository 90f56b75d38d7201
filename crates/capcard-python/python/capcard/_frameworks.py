"""What the framework adapters share: sessions, keys and tickets."""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from . import (
    Answer,
    ApprovalError,
    Call,
    Dispatcher,
    Error,
    NothingHappened,
    Outcome,
    Session,
    Ticket,
)
from ._json import plain

SessionSource = Session | Callable[[Any], Session | Awaitable[Session]] | None

# The session of the guarded tool that is running. An agent that starts inside it is a sub-agent.
_running: ContextVar[str | None] = ContextVar("capcard_running", default=None)
# The ids of the sessions in which a tool is running, for an agent that it starts on another thread.
_running_anywhere: dict[object, str] = {}
# With no name, a rejection counts whoever the ticket's approvers are.
_REJECTION = Answer(approves=False, by="agent framework", without_name=True)


class GuardError(Error):
    """The agent is set up in a way that the gate cannot guard."""


@dataclasses.dataclass
class RunInput:
    """What a run starts with."""

    # The newest message's text, if it has the user's role.
    text: str = ""
    has_attachment: bool = False
    has_tool_results: bool = False
    # Whether the framework says that something other than the user started the run.
    is_nested: bool = False


class BaseGuard:
    """The settings of an adapter, and what it does without its framework."""

    def __init__(
        self,
        gate: Dispatcher,
        session: SessionSource = None,
        *,
        ungated: Iterable[str] = (),
        report_input: bool = True,
    ) -> None:
        """Guards tools with `gate`.

        `session` is a session, or a function from the host's context for a run to its session.
        Without it, that context must be the session. `ungated` names what may run without the
        gate, and taints the session. With `report_input=False`, the host itself calls
        `user_message` and `document`.
        """
        if isinstance(ungated, str):
            raise GuardError(f"`ungated` takes a list of names, such as [{ungated!r}]")
        self._gate = gate
        self._source = session
        self._ungated = frozenset(ungated)
        self._reports_input = report_input
        for name in sorted(self._ungated):
            if gate.card.tool(name) is not None:
                raise GuardError(
                    f"`{name}` is in `ungated` and on the card, whose checks it would skip"
                )

    def _lookup(self, context: object) -> object:
        if self._source is None:
            return context
        return self._source(context) if callable(self._source) else self._source

    def _session(self, context: object) -> Session:
        found = self._lookup(context)
        if inspect.iscoroutine(found):
            found.close()
            raise GuardError("a sync run cannot use an async `session` function")
        return _as_session(found)

    async def _asession(self, context: object) -> Session:
        found = self._lookup(context)
        return _as_session(await found if inspect.isawaitable(found) else found)

    def _require_named(self, name: str, kind: str) -> None:
        if name not in self._ungated:
            raise GuardError(
                f"the gate cannot see the {kind} `{name}`. Remove it, or pass ungated=[{name!r}] "
                "to let it run unchecked and taint the session"
            )

    def _check_schema(self, name: str, schema: Mapping[str, Any]) -> None:
        """Refuses a tool whose parameters would drop or add to what the card lets through."""
        tool = self._gate.card.tool(name)
        if tool is None or tool.permission == "deny":
            return
        on_card, taken = tool.arguments_schema.get("properties"), schema.get("properties")
        # A schema of another shape is left to the comparison that every call gets.
        if on_card is None or taken is None:
            return
        for argument in on_card:
            if argument not in taken and not schema.get("additionalProperties"):
                raise GuardError(f"`{name}` cannot take `{argument}`, which the card lets through")
        for argument, declared in taken.items():
            default = declared.get("default") if isinstance(declared, dict) else None
            if default is None or argument in tool.arguments_schema.get("required", ()):
                continue
            checked = on_card.get(argument)
            if not isinstance(checked, dict) or "default" not in checked:
                raise GuardError(
                    f"`{name}` has the default {argument}={default!r}, which no rule would see. "
                    "Give the argument a `default` on the card, or require it there"
                )

    def _documents(self, chat: Session, run: RunInput, calls: int) -> Iterator[str]:
        if run.has_tool_results and calls == 0:
            # The history has outlived its session, whose taint is lost.
            yield "tool results from before this session"
        if not self._reports_input:
            return
        if run.has_attachment:
            yield "an attachment"
        parent = _running.get()
        if parent != chat.id and (parent is not None or run.is_nested):
            yield "input from another agent"

    def _is_from_user(self, chat: Session, run: RunInput) -> bool:
        is_busy = chat.id in _running_anywhere.copy().values()
        is_nested = run.is_nested or _running.get() is not None or is_busy
        return self._reports_input and bool(run.text) and not is_nested

    def _report(self, chat: Session, run: RunInput) -> None:
        calls = chat.status().calls if run.has_tool_results else 0
        for name in self._documents(chat, run, calls):
            chat.document(name)
        if self._is_from_user(chat, run):
            chat.user_message(run.text)

    async def _areport(self, chat: Session, run: RunInput) -> None:
        calls = (await chat.astatus()).calls if run.has_tool_results else 0
        for name in self._documents(chat, run, calls):
            await chat.adocument(name)
        if self._is_from_user(chat, run):
            await chat.auser_message(run.text)


def _as_session(found: object) -> Session:
    if not isinstance(found, Session):
        raise GuardError(
            f"this run has no capcard session: got {type(found).__name__}. Pass the session as "
            "the run's context, or give the guard a `session` function that returns it"
        )
    return found


@contextmanager
def inside_tool(chat: Session) -> Iterator[None]:
    """Surrounds any tool, so that an agent which it starts does not take it for the user."""
    token, tool = _running.set(chat.id), object()
    _running_anywhere[tool] = chat.id
    try:
        yield
    finally:
        del _running_anywhere[tool]
        _running.reset(token)


class GatedCall:
    """One call of the model's on its way through the gate, and what its tool made of it."""

    def __init__(
        self,
        gate: Dispatcher,
        chat: Session,
        name: str,
        arguments: str | dict[str, Any],
        call_id: str,
        turn: object,
    ) -> None:
        """`turn` tells apart calls that share an id, and must be the same after a resume."""
        self._gate = gate
        self._chat = chat
        self._name = name
        self._call_id = call_id
        self.call = Call(name, arguments)
        tool = gate.card.tool(name)
        self._writes = tool is None or tool.writes
        # A read has no key, since a repeat under a key has no output.
        identity = json.dumps([chat.id, turn, call_id], sort_keys=True, default=str)
        self._key = hashlib.sha256(identity.encode()).hexdigest() if self._writes else None
        self.result: Any = None
        self.error: BaseException | None = None
        self._pause: BaseException | None = None
        self._has_returned = False

    def dispatch(self, handler: Callable[[dict[str, Any]], Any]) -> Outcome:
        outcome = self._chat.dispatch(
            self.call, idempotency_key=self._key, call_id=self._call_id, handler=handler
        )
        return self._unless_paused(outcome)

    async def adispatch(self, handler: Callable[[dict[str, Any]], Awaitable[Any]]) -> Outcome:
        outcome = await self._chat.adispatch(
            self.call, idempotency_key=self._key, call_id=self._call_id, handler=handler
        )
        return self._unless_paused(outcome)

    @contextmanager
    def running(self, *pauses: type[BaseException]) -> Iterator[None]:
        """Surrounds the tool. `pauses` are the exceptions with which its framework pauses."""
        try:
            with inside_tool(self._chat):
                yield
        except pauses as pause:
            self._pause = pause
            raise
        except Exception as error:
            self.error = error
            raise

    def _unless_paused(self, outcome: Outcome) -> Outcome:
        if self._pause is None:
            return outcome
        if self._writes:
            raise GuardError(
                f"`{self._name}` writes, so it cannot pause the run itself: resuming would run "
                "it twice. Let the card ask instead"
            ) from self._pause
        raise self._pause

    def returned(self, result: object, value: object) -> Any:
        """Keeps the framework's `result`, and gives the tool's `value` as JSON for the gate."""
        self.result, self._has_returned = result, True
        try:
            return json.loads(json.dumps(value, default=_plain_or_name, allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            return _name_of(value)

    def may_show_result(self, outcome: Outcome) -> bool:
        """Whether the tool returned, and the gate has not withheld its output."""
        return self._has_returned and outcome.label == "ran" and outcome.reason is None

    def reject(self) -> None:
        for ticket in self._chat._open_tickets(self.call):
            with _unless_closed():
                self._gate.approvals.answer(ticket.id, _REJECTION)

    async def areject(self) -> None:
        for ticket in await self._chat._aopen_tickets(self.call):
            with _unless_closed():
                await self._gate.approvals.aanswer(ticket.id, _REJECTION)


@contextmanager
def _unless_closed() -> Iterator[None]:
    """A person, or a parallel call with the same ticket, may have closed it since it was read."""
    try:
        yield
    except ApprovalError as error:
        if error.kind not in ("answered", "expired", "unknown"):
            raise


def _plain_or_name(value: object) -> Any:
    try:
        return plain(value)
    except (TypeError, ValueError):
        return _name_of(value)


def _name_of(value: object) -> str:
    """Stands for a result that a framework can show and JSON cannot hold, such as an image."""
    return f"<{type(value).__name__}>"


def describe(ticket: Ticket) -> dict[str, Any]:
    """What the host gets with a pause. It is not for the model."""
    return {
        "ticket": ticket.id,
        "tool": ticket.tool,
        "arguments": ticket.arguments,
        "reason": ticket.verdict.reason,
        "message": ticket.verdict.message,
    }


def parse_object(text: str) -> dict[str, Any] | None:
    """The JSON object in `text`, or `None` if there is none or it repeats a key."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) != len(pairs):
            raise ValueError("a key is repeated")
        return dict(pairs)

    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        value = json.loads(text, object_pairs_hook=unique, parse_constant=refuse)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def cannot_take(tool: str) -> NothingHappened:
    """The error for checked arguments that the framework's validation refuses or changes."""
    return NothingHappened(
        f"`{tool}` was not run, as it cannot take these arguments exactly as they are.",
        tell_model=True,
    )

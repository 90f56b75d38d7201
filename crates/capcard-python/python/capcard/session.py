"""One conversation with a model."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._calling import raise_if_interrupt
from ._drive import arun, complete, in_thread, log_warnings, run
from ._host import Host
from ._json import names, spell
from ._native import Permit, Request
from ._signatures import Handler
from .outcome import Outcome
from .records import Explanation, SessionStatus, Ticket, Verdict, read
from .wire import Replies, Turn

if TYPE_CHECKING:
    from ._native import Operation
    from .dispatcher import Dispatcher

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """A call of a tool. Prefer the model's own JSON text: parsing it would hide a repeated key."""

    name: str
    arguments: Mapping[str, Any] | str | None = field(default=None, repr=False)


AnyCall = str | bytes | Mapping[str, Any] | Call
# Runs in place of the registered handler, and takes the checked arguments as one dict.
Override = Callable[[dict[str, Any]], Any]


class Session:
    """A handle on one conversation, for any thread. Get one from `Dispatcher.session`.

    A method whose name starts with an extra `a` is for asyncio code.
    """

    def __init__(self, native: _native.Session, gate: "Dispatcher", host: Host) -> None:
        self._native = native
        self._host = host
        self.gate = gate

    @property
    def id(self) -> str:
        return self._native.id()

    @property
    def principal(self) -> dict[str, str | int]:
        """For whom it acts."""
        return self._native.principal()

    @property
    def extension(self) -> Any:
        return self._host.extension

    def with_extension(self, extension: Any) -> "Session":
        """A handle on the same conversation whose handlers and lookups get `extension`."""
        host = dataclasses.replace(self._host, extension=extension)
        return Session(self._native, self.gate, host)

    def child(
        self,
        *,
        tools: Iterable[str] | None = None,
        read_only: bool = False,
        on_loop: str | None = None,
    ) -> "Session":
        """A session for a sub-agent. It can only narrow this one, and shares its state."""
        kept = None if tools is None else names("tools", tools)
        return Session(self._native.child(kept, read_only, on_loop), self.gate, self._host)

    def dispatch(
        self,
        call: AnyCall,
        *,
        source: str | None = None,
        idempotency_key: str | None = None,
        call_id: str | None = None,
        handler: Override | None = None,
    ) -> Outcome:
        """Decides a call and, if it is allowed, runs its handler.

        Every failure on the way is an `Outcome`, which the model should be told.
        """
        return self._finish(self._authorize(call, source, idempotency_key, call_id), handler)

    async def adispatch(
        self,
        call: AnyCall,
        *,
        source: str | None = None,
        idempotency_key: str | None = None,
        call_id: str | None = None,
        handler: Override | None = None,
    ) -> Outcome:
        admitting = self._authorize(call, source, idempotency_key, call_id)
        return await self._afinish(admitting, handler)

    def redeem(self, ticket_id: str, handler: Override | None = None) -> Outcome:
        """Runs the call of an approved ticket of this session, after checking it all again."""
        return self._finish(self._native.authorize_ticket(ticket_id), handler)

    async def aredeem(self, ticket_id: str, handler: Override | None = None) -> Outcome:
        return await self._afinish(self._native.authorize_ticket(ticket_id), handler)

    def _authorize(
        self, call: AnyCall, source: str | None, key: str | None, call_id: str | None
    ) -> "Operation[Permit | _native.Outcome]":
        # As `_start`, whose unpacking of arguments would be a twentieth of a dispatch.
        try:
            name, body = _parts(call)
            return self._native.authorize(name, body, source, key, call_id)
        except Exception:
            return self._native.authorize(None, _as_text(call), source, key, call_id)

    def _finish(
        self, admitting: "Operation[Permit | _native.Outcome]", override: Override | None
    ) -> Outcome:
        host, handler = self._host, None if override is None else Handler.of_dict(override)
        try:
            admitted = complete(admitting, host.serve)
            if not isinstance(admitted, Permit):
                return Outcome(admitted)
            outcome = host.run(admitted, handler)
            if outcome._error is not None:
                raise_if_interrupt(outcome._error)
            return outcome
        finally:
            log_warnings()
            if self.gate._observer is not None:
                self.gate._tell_observer()

    async def _afinish(
        self, admitting: "Operation[Permit | _native.Outcome]", override: Override | None
    ) -> Outcome:
        handler = None if override is None else Handler.of_dict(override)
        try:
            admitted = await arun(admitting, self._host.aserve)
            if not isinstance(admitted, Permit):
                return Outcome(admitted)
            outcome = await self._host.arun(admitted, handler)
            raise_if_interrupt(outcome._error)
            return outcome
        finally:
            self.gate._tell_observer()

    def dispatch_all(
        self, turn: Turn, *, keys: str | None = None, reads_at_once: int = 1
    ) -> Replies:
        """Dispatches every call of a turn, and answers each in order.

        With `keys`, a prefix that names this turn, sending it again runs no write twice.
        """
        ran = _TurnRun(self._host, reads_at_once)
        try:
            dispatching = self._native.dispatch_all(turn._native, keys, reads_at_once)
            return ran.replies(*run(dispatching, ran.serve))
        finally:
            self.gate._tell_observer()

    async def adispatch_all(
        self, turn: Turn, *, keys: str | None = None, reads_at_once: int = 1
    ) -> Replies:
        ran = _TurnRun(self._host, reads_at_once)
        try:
            dispatching = self._native.dispatch_all(turn._native, keys, reads_at_once)
            return ran.replies(*await arun(dispatching, ran.aserve))
        finally:
            self.gate._tell_observer()

    def check(self, call: AnyCall, *, source: str | None = None) -> Verdict:
        """The verdict that `dispatch` would reach now. It spends, records and grants nothing."""
        return read(Verdict, run(_start(self._native.check, call, source), self._host.serve))

    async def acheck(self, call: AnyCall, *, source: str | None = None) -> Verdict:
        checking = _start(self._native.check, call, source)
        return read(Verdict, await arun(checking, self._host.aserve))

    def explain(self, call: AnyCall, *, source: str | None = None) -> Explanation:
        """As `check`, with every step."""
        return read(Explanation, run(_start(self._native.explain, call, source), self._host.serve))

    async def aexplain(self, call: AnyCall, *, source: str | None = None) -> Explanation:
        explaining = _start(self._native.explain, call, source)
        return read(Explanation, await arun(explaining, self._host.aserve))

    def _open_tickets(self, call: Call) -> list[Ticket]:
        """The pending and approved tickets that `call` would meet, oldest first."""
        return [read(Ticket, it) for it in run(_start(self._native.open_tickets, call))]

    async def _aopen_tickets(self, call: Call) -> list[Ticket]:
        return [read(Ticket, it) for it in await arun(_start(self._native.open_tickets, call))]

    def user_message(self, text: str) -> None:
        """Reports what the user wrote, for `said`."""
        run(self._native.user_message(text))

    async def auser_message(self, text: str) -> None:
        await arun(self._native.user_message(text))

    def document(self, name: str) -> None:
        """Reports that the model is about to see text that the user did not write.

        That taints the session for good. If this raises, do not show the text.
        """
        run(self._native.document(name))

    async def adocument(self, name: str) -> None:
        await arun(self._native.document(name))

    def load_skill(self, name: str) -> None:
        """Makes a skill's tools callable."""
        run(self._native.load_skill(name))

    async def aload_skill(self, name: str) -> None:
        await arun(self._native.load_skill(name))

    def set_facts(self, facts: Mapping[str, Any]) -> None:
        """Replaces the facts that `facts` names."""
        run(self._native.set_facts(facts))

    def status(self) -> SessionStatus:
        return read(SessionStatus, run(self._native.status()))

    async def astatus(self) -> SessionStatus:
        return read(SessionStatus, await arun(self._native.status()))

    def tools(
        self, provider: str, *, strict: bool = False, load_skill: bool = False
    ) -> list[dict[str, Any]]:
        """The tools that this session can call, in a provider's shape."""
        return run(self._native.tools((provider, strict, load_skill)))

    async def atools(
        self, provider: str, *, strict: bool = False, load_skill: bool = False
    ) -> list[dict[str, Any]]:
        return await arun(self._native.tools((provider, strict, load_skill)))

    def end(self) -> None:
        """Forgets the session and voids its tickets."""
        run(self._native.end())

    async def aend(self) -> None:
        await arun(self._native.end())

    def __repr__(self) -> str:
        return f"<Session {self.id!r}>"


def _start(method: Callable[..., "Operation[T]"], call: AnyCall, *rest: Any) -> "Operation[T]":
    try:
        return method(*_parts(call), *rest)
    except Exception:
        return method(None, _as_text(call), *rest)


def _parts(call: AnyCall) -> tuple[str | None, Any]:
    """A name and its arguments, or no name and the whole call."""
    if isinstance(call, str):
        return None, call
    if isinstance(call, Call):
        return call.name, call.arguments
    return None, call.decode() if isinstance(call, bytes) else call


def _as_text(call: AnyCall) -> str:
    """What JSON cannot hold may be the model's doing, so it gets a verdict like any other call."""
    if isinstance(call, Call):
        return spell({"name": call.name, "arguments": call.arguments})
    if isinstance(call, (str, bytes)):
        # It is not Unicode. As a JSON string it is no call, whatever it holds.
        return json.dumps(call if isinstance(call, str) else call.decode(errors="replace"))
    return spell(call)


class _TurnRun:
    """Runs the permits of one turn, which the library gives out in the order of its calls."""

    def __init__(self, host: Host, reads_at_once: int) -> None:
        self._host = host
        self._reads_at_once = reads_at_once
        self._outcomes: dict[Request, Outcome | None] = {}

    def serve(self, request: Request) -> None:
        if request.kind != "handler":
            self._host.serve(request)
            return
        permit: Permit = request.subject()
        self._outcomes[request] = None
        if self._reads_at_once > 1 and not permit.writes:
            in_thread(lambda: self._end(request, self._host.run(permit)))
        else:
            raise_if_interrupt(self._end(request, self._host.run(permit)))

    async def aserve(self, request: Request) -> None:
        if request.kind != "handler":
            await self._host.aserve(request)
            return
        self._outcomes[request] = None
        error = self._end(request, await self._host.arun(request.subject()))
        if isinstance(error, (KeyboardInterrupt, SystemExit)):
            raise error

    def _end(self, request: Request, outcome: Outcome) -> BaseException | None:
        self._outcomes[request] = outcome
        request.ended(outcome._native)
        return outcome._error

    def replies(
        self, messages: list[dict[str, Any]], ended: list[_native.Outcome | None]
    ) -> Replies:
        ran_here = iter(self._outcomes.values())

        def with_originals(native: _native.Outcome | None) -> Outcome | None:
            if native is None:
                return None
            had_permit = native.label() not in ("denied", "pending")
            if had_permit and native.reason() not in ("repeated", "dry_run"):
                return next(ran_here)
            return Outcome(native)

        return Replies(messages, tuple(map(with_originals, ended)))

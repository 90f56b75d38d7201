"""Stores, and what people do to them: answer tickets, settle calls and suspend tools."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from . import _native
from ._drive import arun, log_warnings, run
from ._json import names
from .card import StrPath
from .records import Fate, OpenCall, Page, Ticket, read

T = TypeVar("T")


class Store:
    """A SQLite file or a `postgres://` URL, opened once to be shared. With none, it is in memory."""

    def __init__(self, location: StrPath | None = None) -> None:
        self._native = _native.Store(None if location is None else os.fspath(location))
        log_warnings()


def native_store(store: Store | StrPath) -> _native.Store:
    return (store if isinstance(store, Store) else Store(os.fspath(store)))._native


@dataclass(frozen=True)
class Answer:
    """A person's answer. The host vouches for who they are, and for their roles."""

    approves: bool
    by: str
    roles: tuple[str, ...] = ()
    comment: str | None = None
    # Takes the roles that the store has for the name, in place of `roles`.
    as_registered: bool = False
    # Says that `by` is only where the answer came from. Such an approval meets no `approvers`.
    without_name: bool = False

    @classmethod
    def approve(cls, by: str, *, roles: Iterable[str] = (), comment: str | None = None) -> "Answer":
        return cls(True, by, tuple(names("roles", roles)), comment)

    @classmethod
    def reject(cls, by: str, *, roles: Iterable[str] = (), comment: str | None = None) -> "Answer":
        return cls(False, by, tuple(names("roles", roles)), comment)


class Approvals:
    """The tickets in a store. A method whose name starts with an extra `a` is for async code."""

    def __init__(self, store: Store | StrPath | _native.Approvals) -> None:
        if not isinstance(store, _native.Approvals):
            store = _native.Approvals(native_store(store))
        self._native = store

    def get(self, ticket_id: str) -> Ticket:
        """Raises `ApprovalError` if the ticket is spent, void or invented."""
        return read(Ticket, run(self._native.get(ticket_id)))

    async def aget(self, ticket_id: str) -> Ticket:
        return read(Ticket, await arun(self._native.get(ticket_id)))

    def answer(self, ticket_id: str, answer: Answer) -> Ticket:
        """Stores an answer, and gives the ticket as it then is. It runs nothing."""
        return read(Ticket, run(self._native.answer(ticket_id, answer)))

    async def aanswer(self, ticket_id: str, answer: Answer) -> Ticket:
        return read(Ticket, await arun(self._native.answer(ticket_id, answer)))

    def approve(
        self, ticket_id: str, by: str, *, roles: Iterable[str] = (), comment: str | None = None
    ) -> Ticket:
        return self.answer(ticket_id, Answer.approve(by, roles=roles, comment=comment))

    def reject(
        self, ticket_id: str, by: str, *, roles: Iterable[str] = (), comment: str | None = None
    ) -> Ticket:
        return self.answer(ticket_id, Answer.reject(by, roles=roles, comment=comment))

    def wait(self, ticket_id: str, patience: float) -> Ticket:
        """Waits up to `patience` seconds for an answer, and gives the ticket as it then is."""
        return read(Ticket, run(self._native.wait(ticket_id, patience)))

    async def await_answer(self, ticket_id: str, patience: float) -> Ticket:
        """As `wait`, for async code."""
        return read(Ticket, await arun(self._native.wait(ticket_id, patience)))

    def void(self, ticket_id: str) -> None:
        """Withdraws a ticket. One that has been answered is left as it is."""
        run(self._native.void(ticket_id))

    async def avoid(self, ticket_id: str) -> None:
        await arun(self._native.void(ticket_id))

    def fate(self, ticket_id: str) -> Fate | None:
        """What became of a ticket, also once it is spent. `None` if it is not known."""
        fate = run(self._native.fate(ticket_id))
        return None if fate is None else read(Fate, fate)

    async def afate(self, ticket_id: str) -> Fate | None:
        fate = await arun(self._native.fate(ticket_id))
        return None if fate is None else read(Fate, fate)

    def inbox(
        self,
        *,
        tool: str | None = None,
        principal: Mapping[str, str | int] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Ticket]:
        """One page of the tickets that wait for an answer."""
        return _page(Ticket, run(self._native.inbox(_query(tool, principal, after, limit))))

    def history(
        self,
        *,
        tool: str | None = None,
        principal: Mapping[str, str | int] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Page[Fate]:
        """One page of what became of past tickets."""
        return _page(Fate, run(self._native.history(_query(tool, principal, after, limit))))

    async def alist(self) -> list[Ticket]:
        return [read(Ticket, ticket) for ticket in await arun(self._native.list())]

    def list(self) -> list[Ticket]:
        """Every ticket that is pending, approved and unspent, or rejected, oldest first."""
        return [read(Ticket, ticket) for ticket in run(self._native.list())]


def _query(
    tool: str | None,
    principal: Mapping[str, str | int] | None,
    after: str | None,
    limit: int | None,
) -> dict[str, Any]:
    pairs = [(name, str(value)) for name, value in (principal or {}).items()]
    return {"tool": tool, "principal": pairs, "after": after, "limit": limit}


def _page(record: type[T], page: dict[str, Any]) -> Page[T]:
    return Page(tuple(read(record, item) for item in page["items"]), page["next"])


class Recovery:
    """The calls in a store whose outcome is unknown. None is ever run again by itself."""

    def __init__(self, store: Store | StrPath | _native.Recovery) -> None:
        if not isinstance(store, _native.Recovery):
            store = _native.Recovery(native_store(store))
        self._native = store

    def settle(
        self,
        call_id: str,
        found: Literal["ran", "failed", "nothing_happened"],
        by: str,
        *,
        assume_stopped: bool = False,
    ) -> None:
        """Records what a person found. Raises `RecoveryError` while the call may be running."""
        run(self._native.settle(call_id, found, by, assume_stopped))

    def list(self) -> list[OpenCall]:
        return [read(OpenCall, call) for call in run(self._native.list())]


class Operations:
    """Suspends tools, for every process on a dispatcher's store."""

    def __init__(self, native: _native.Operations) -> None:
        self._native = native

    def suspend(self, card: str, tools: Iterable[str], by: str) -> None:
        run(self._native.suspend(card, names("tools", tools), by))

    def lift(self, card: str, tools: Iterable[str], by: str) -> None:
        run(self._native.lift(card, names("tools", tools), by))

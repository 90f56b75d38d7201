"""The dispatcher: the only way from a model's call to a handler."""

import atexit
import dataclasses
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from . import _native
from ._drive import arun, log, log_warnings, run
from ._host import Host
from ._json import names
from ._signatures import Callback, Handler
from .approvals import Approvals, Operations, Recovery, Store, native_store
from .card import Card, Limits, StrPath, given_limits, native_card
from .errors import BuildError, Failure, NothingHappened
from .records import EPOCH, Health, Observation, Ticket, Trust, read
from .session import Session

if TYPE_CHECKING:
    from ._native import Operation

# How long the interpreter's exit waits for calls in flight and for their records, in seconds.
_EXIT_GRACE = 2.0

_dispatchers: "weakref.WeakSet[Dispatcher]" = weakref.WeakSet()


class Clock:
    """A clock that a test sets, for `now`, windows and expiry. Time limits still use real time."""

    def __init__(self, now: datetime) -> None:
        self._native = _native.Clock()
        self.now = now

    @property
    def now(self) -> datetime:
        return EPOCH + timedelta(microseconds=self._native.get())

    @now.setter
    def now(self, now: datetime) -> None:
        self._native.set((now - EPOCH) // timedelta(microseconds=1))


class Dispatcher:
    """A card with its handlers, facts and store.

    Building raises `BuildError`, which names each granted tool with no handler, each handler with
    no granted tool, and each signature that cannot take what the card lets through. With no
    `handlers` and no `fallback`, each call brings its own handler.
    """

    def __init__(
        self,
        card: Card,
        handlers: Mapping[str, Callable[..., Any]] | None = None,
        *,
        fallback: Callable[..., Any] | None = None,
        lookups: Mapping[str, Callable[..., Any]] | None = None,
        facts: Mapping[str, Any] | None = None,
        needs_facts: Iterable[str] = (),
        approver: Callable[[Ticket], Any] | None = None,
        store: Store | StrPath | None = None,
        audit: StrPath | None = None,
        record: StrPath | None = None,
        root: StrPath | None = None,
        limits: Limits | None = None,
        handler_times: Mapping[str, float] | None = None,
        classify_errors: Callable[[Exception], Failure | None] | None = None,
        observe: Callable[[Observation], object] | None = None,
        clock: Clock | None = None,
        dry_run: bool = False,
        refuse_lint_errors: bool = False,
    ) -> None:
        native = native_card(card)
        for what, given in ("handlers", handlers), ("lookups", lookups):
            if given is not None and not isinstance(given, Mapping):
                raise TypeError(f"`{what}` takes a dict from each name on the card to its function")
        self._has_fallback = fallback is not None
        self._host = host = Host(
            handlers={tool: Handler.of_keywords(it) for tool, it in (handlers or {}).items()},
            fallback=Handler.of_keywords(fallback) if fallback else Handler.of_dict(_no_handler),
            lookups={fact: Callback.of_lookup(it) for fact, it in (lookups or {}).items()},
            approver=None if approver is None else Callback.of_approver(approver),
            classify=classify_errors,
            limits=limits or Limits(),
            handler_times=dict(handler_times or {}),
        )
        options = {
            "handlers": None if handlers is None else list(handlers),
            "has_fallback": self._has_fallback,
            "lookups": list(host.lookups),
            "has_approver": approver is not None,
            "is_observed": observe is not None,
            "needs_facts": names("needs_facts", needs_facts),
            "handler_times": host.handler_times,
            "store": None if store is None else native_store(store),
            "audit": audit,
            "record": record,
            "root": root,
            "clock": None if clock is None else clock._native,
            "dry_run": dry_run,
            "refuse_lint_errors": refuse_lint_errors,
        }
        problems = self._problems(card)
        try:
            self._native = _native.Dispatcher(native, options, facts or {}, given_limits(limits))
        except BuildError as error:
            problems = [*error.problems, *problems]
        log_warnings()
        _refuse(problems)
        self._card = card
        self._observer = observe
        self._reloading = threading.Lock()
        self.approvals = Approvals(self._native.approvals())
        self.recovery = Recovery(self._native.recovery())
        self.operations = Operations(self._native.operations())
        _dispatchers.add(self)

    def _problems(self, card: Card) -> list[str]:
        problems = []
        fallback = self._host.fallback if self._has_fallback else None
        for tool in card.tools:
            handler = self._host.handlers.get(tool.name, fallback)
            if handler is not None and tool.permission != "deny":
                problems += handler.problems(card, tool.name)
        for fact, lookup in self._host.lookups.items():
            if lookup.problem:
                problems.append(f"the lookup of `{fact}` {lookup.problem}")
        if self._host.approver and self._host.approver.problem:
            problems.append(f"the approver {self._host.approver.problem}")
        return problems

    @property
    def card(self) -> Card:
        """The card in force."""
        return self._card

    def reload(self, card: Card) -> None:
        """Puts another version of the card in force. On `BuildError` the old one stays."""
        native = native_card(card)
        _refuse(self._problems(card))
        with self._reloading:
            self._native.reload(native)
            self._card = card
        log_warnings()

    def session(
        self,
        id: str,
        trust: Trust,
        *,
        facts: Mapping[str, Any] | None = None,
        on_loop: str | None = None,
        extension: Any = None,
    ) -> Session:
        """Opens a new session, or returns to the stored one with this id."""
        return self._handle(run(self._enter(id, trust, facts, on_loop, False)), extension)

    async def asession(
        self,
        id: str,
        trust: Trust,
        *,
        facts: Mapping[str, Any] | None = None,
        on_loop: str | None = None,
        extension: Any = None,
    ) -> Session:
        return self._handle(await arun(self._enter(id, trust, facts, on_loop, False)), extension)

    def resume(
        self,
        id: str,
        trust: Trust,
        *,
        facts: Mapping[str, Any] | None = None,
        on_loop: str | None = None,
        extension: Any = None,
    ) -> Session:
        """As `session`, but raises `SessionError` rather than start clean and lose its taint."""
        return self._handle(run(self._enter(id, trust, facts, on_loop, True)), extension)

    async def aresume(
        self,
        id: str,
        trust: Trust,
        *,
        facts: Mapping[str, Any] | None = None,
        on_loop: str | None = None,
        extension: Any = None,
    ) -> Session:
        return self._handle(await arun(self._enter(id, trust, facts, on_loop, True)), extension)

    def _enter(
        self,
        id: str,
        trust: Trust,
        facts: Mapping[str, Any] | None,
        on_loop: str | None,
        must_exist: bool,
    ) -> "Operation[_native.Session]":
        if trust not in ("tracked", "stated"):
            raise ValueError(f"`trust` is 'tracked' or 'stated', not {trust!r}")
        return self._native.session(id, trust == "tracked", facts or {}, on_loop, must_exist)

    def _handle(self, native: _native.Session, extension: Any) -> Session:
        return Session(native, self, dataclasses.replace(self._host, extension=extension))

    @property
    def in_flight(self) -> int:
        """How many calls are being admitted, or have started and not ended."""
        return self._native.in_flight()

    def health(self) -> Health:
        """Tries a transaction on the store, which changes nothing."""
        return read(Health, run(self._native.health()))

    async def ahealth(self) -> Health:
        return read(Health, await arun(self._native.health()))

    def shutdown(self, grace: float) -> None:
        """Refuses new calls, and waits up to `grace` seconds for those in flight to be stored.

        Raises `ShutdownError` if that takes longer. No handler is stopped.
        """
        try:
            run(self._native.shutdown(grace))
        finally:
            self._tell_observer()

    async def ashutdown(self, grace: float) -> None:
        try:
            await arun(self._native.shutdown(grace))
        finally:
            self._tell_observer()

    def _tell_observer(self) -> None:
        if self._observer is None:
            return
        for observation in self._native.take_observations():
            try:
                self._observer(read(Observation, observation))
            except Exception:
                log.exception("the observer failed")

    def __repr__(self) -> str:
        return f"<Dispatcher {self._card.name!r}>"


def _no_handler(arguments: dict[str, Any]) -> None:
    raise NothingHappened("the dispatcher has no handler for it")


def _refuse(problems: list[str]) -> None:
    if problems:
        listed = "".join(f"\n- {problem}" for problem in problems)
        raise BuildError(f"the card and the host do not agree:{listed}", problems)


@atexit.register
def _store_last_outcomes() -> None:
    """The outcome of a cancelled call is stored in the background, which an exit would cut off."""
    if _native.is_forked():
        return
    deadline = time.monotonic() + _EXIT_GRACE
    for gate in list(_dispatchers):
        run(gate._native.wait_until_idle(max(0.0, deadline - time.monotonic())))

"""The plain data that the gate gives back. Fields are named as in the Rust library."""

import copy
import dataclasses
import functools
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")

Decision = Literal["allow", "needs_approval", "deny"]
Label = Literal["denied", "pending", "ran", "failed", "unknown"]
Trust = Literal["tracked", "stated"]

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class _HasJson:
    _json: dict[str, Any] = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """As the command prints it."""
        return copy.deepcopy(self._json)


@dataclass(frozen=True)
class _HasText:
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Cause:
    """One check, and what it found. `details` holds the values that it read, for the host."""

    check: str
    decision: Decision
    reason: str
    message: str
    line: int
    file: str | None
    details: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Verdict(_HasJson, _HasText):
    """What the card says of one call, why, and on which line."""

    decision: Decision
    reason: str
    tool: str | None
    message: str
    line: int
    file: str | None
    unavailable: str | None
    causes: tuple[Cause, ...] = field(repr=False)
    warnings: tuple[Cause, ...] = field(repr=False)


@dataclass(frozen=True)
class Explanation:
    """A verdict, and every check on the way to it."""

    verdict: Verdict
    steps: tuple[Cause, ...]


@dataclass(frozen=True)
class Requirement:
    """Who must approve one of a ticket's asks, and how many have."""

    roles: tuple[str, ...]
    count: int
    approvals: int


@dataclass(frozen=True)
class Vote:
    """One person's approval of a ticket."""

    by: str
    roles: tuple[str, ...]
    comment: str | None
    at: datetime


@dataclass(frozen=True)
class Ticket(_HasJson):
    """A call that waits for a person. Never show its id to the model."""

    id: str = field(repr=False)
    state: Literal["pending", "approved", "rejected", "expired"]
    card: str
    session: str
    principal: dict[str, str | int]
    tool: str
    source: str | None
    call_id: str | None
    idempotency_key: str | None
    # `None` once it is rejected or expired.
    arguments: dict[str, Any] | None = field(repr=False)
    asks: tuple[Cause, ...]
    is_tainted: bool
    summary: dict[str, str] = field(repr=False)
    requirements: tuple[Requirement, ...]
    votes: tuple[Vote, ...]
    verdict: Verdict = field(repr=False)
    created: datetime
    expires: datetime
    answered_by: str | None
    comment: str | None


@dataclass(frozen=True)
class PastAnswer:
    """One answer in a `Fate`."""

    approves: bool
    by: str
    comment: str | None
    at: datetime


@dataclass(frozen=True)
class Fate(_HasJson):
    """What became of a ticket, also once it is spent."""

    ticket: str = field(repr=False)
    state: str
    card: str
    session: str
    principal: dict[str, str | int]
    tool: str
    call_id: str | None
    idempotency_key: str | None
    reasons: tuple[str, ...]
    created: datetime
    answers: tuple[PastAnswer, ...]


@dataclass(frozen=True)
class Page(Generic[T]):
    """Part of a list. Give `next` as `after` to read on."""

    items: tuple[T, ...]
    next: str | None


@dataclass(frozen=True)
class OpenCall:
    """A call whose outcome is unknown."""

    id: str
    idempotency_key: str
    card: str
    session: str
    principal: dict[str, str | int]
    tool: str
    started: datetime
    may_be_running: bool


@dataclass(frozen=True)
class SessionStatus:
    """A session's stored state. `tools` names those that it can call."""

    trust: Trust
    tainted_by: str | None
    principal: dict[str, str | int]
    calls: int
    is_halted: bool
    skills: tuple[str, ...]
    tools: tuple[str, ...]


@dataclass(frozen=True)
class Health:
    """Whether a dispatcher should be sent calls. `store` is `ok`, or the kind of its error."""

    ready: bool
    shutting_down: bool
    in_flight: int
    store: str


@dataclass(frozen=True)
class Observation:
    """How one call ended, and where its time went, in seconds."""

    card: str
    tool: str | None
    call: str
    session_id: str
    principal: dict[str, str | int]
    verdict: Verdict
    outcome: Label
    run_reason: str | None
    deciding: float
    waiting_for_lock: float
    looking_up: float
    handling: float | None


@dataclass(frozen=True)
class Tool:
    """One tool of a card."""

    name: str
    description: str | None
    arguments_schema: dict[str, Any]
    result_schema: dict[str, Any] | None
    writes: bool
    permission: Literal["allow", "ask", "deny"]


@dataclass(frozen=True)
class Diagnostic:
    """A load error, a lint or a failed test. It prints as the command's snippet."""

    code: str
    severity: str
    message: str
    help: str | None
    file: str
    line: int
    column: int
    snippet: str = field(repr=False)

    def __str__(self) -> str:
        return self.snippet


@dataclass(frozen=True)
class TestResult:
    """One of a card's tests."""

    name: str
    passed: bool
    failures: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class TestReport(_HasText):
    """A card's tests. `gaps` are the checks that no test trips."""

    passed: bool
    tests: tuple[TestResult, ...]
    gaps: tuple[Diagnostic, ...]

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class Change:
    """One difference between two cards."""

    effect: Literal["wider", "narrower", "neutral"]
    message: str
    tools: tuple[str, ...]
    old_line: int | None
    new_line: int | None
    witness: Any


@dataclass(frozen=True)
class Diff(_HasJson, _HasText):
    """What an edit to a card changes."""

    may_grant_more: bool
    changes: tuple[Change, ...]


def read(record: type[T], fields: dict[str, Any]) -> T:
    """Makes a record from what the native module gave."""
    readers = _fields(typing.cast(Any, record))
    return record(**{name: convert(fields[name]) for name, convert in readers})


@functools.cache
def _fields(record: Any) -> list[tuple[str, Callable[[Any], Any]]]:
    return [(it.name, _reader(it.type)) for it in dataclasses.fields(record)]


def _reader(kind: Any) -> Callable[[Any], Any]:
    if kind is datetime:
        return lambda micros: EPOCH + timedelta(microseconds=micros)
    if typing.get_origin(kind) is dict:
        return dict
    if typing.get_origin(kind) is tuple:
        read_item = _reader(typing.get_args(kind)[0])
        return lambda items: tuple(map(read_item, items))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return functools.partial(read, kind)
    return lambda value: value

"""A permission gate between a language model and its tools.

A `Card` says which calls may run. A `Dispatcher` pairs it with your handlers, and a `Session` takes
each call of one conversation to an `Outcome`. The Rust library makes every decision.
"""

from ._native import VERSION
from ._signatures import tool_entry
from .approvals import Answer, Approvals, Operations, Recovery, Store
from .card import Card, Limits, diff, lint, run_tests
from .context import Context, LookupContext
from .dispatcher import Clock, Dispatcher
from .errors import (
    ApprovalError,
    BuildError,
    CardError,
    Error,
    Failed,
    ForkError,
    HandlerError,
    NothingHappened,
    OperationsError,
    ProviderError,
    RecoveryError,
    SessionError,
    ShutdownError,
    StoreError,
    Unknown,
)
from .outcome import Outcome
from .records import Cause, Diagnostic, Fate, Observation, Ticket, Tool, Verdict
from .session import Call, Session
from .wire import Replies, Turn

__version__ = VERSION

__all__ = [
    "Answer",
    "ApprovalError",
    "Approvals",
    "BuildError",
    "Call",
    "Card",
    "CardError",
    "Cause",
    "Clock",
    "Context",
    "Diagnostic",
    "Dispatcher",
    "Error",
    "Failed",
    "Fate",
    "ForkError",
    "HandlerError",
    "Limits",
    "LookupContext",
    "NothingHappened",
    "Observation",
    "Operations",
    "OperationsError",
    "Outcome",
    "ProviderError",
    "Recovery",
    "RecoveryError",
    "Replies",
    "Session",
    "SessionError",
    "ShutdownError",
    "Store",
    "StoreError",
    "Ticket",
    "Tool",
    "Turn",
    "Unknown",
    "Verdict",
    "diff",
    "lint",
    "run_tests",
    "tool_entry",
]

"""What can go wrong for a host, and what a handler raises to say what happened."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from .records import Diagnostic, read

Failure = Literal["nothing_happened", "failed", "unknown"]


class Error(Exception):
    """The base of the errors that capcard raises. `kind` says which case it is."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


class CardError(Error):
    """A card does not load. It prints the same snippets as the command."""

    def __init__(self, message: str, diagnostics: Sequence[Any] = ()) -> None:
        super().__init__(message, "card")
        self.diagnostics = tuple(read(Diagnostic, found) for found in diagnostics)


class BuildError(Error):
    """Every way in which a card and its handlers, lookups, facts or root do not agree."""

    def __init__(self, message: str, problems: Sequence[str] = ()) -> None:
        super().__init__(message, "build")
        self.problems = tuple(problems)


class ShutdownError(Error):
    """The grace of a shutdown ended first."""

    def __init__(self, message: str, in_flight: int = 0) -> None:
        super().__init__(message, "shutdown")
        self.in_flight = in_flight


class SessionError(Error):
    """A session could not be opened or told something."""


class StoreError(Error):
    """The store or the audit log failed."""


class ApprovalError(Error):
    """A ticket could not be read or answered."""


class RecoveryError(Error):
    """A call could not be settled."""


class OperationsError(Error):
    """A tool could not be suspended or released."""


class ProviderError(Error):
    """A provider's response cannot be read, or it does not take one of the card's tools."""


class ForkError(Error):
    """This process was forked from one that had already used capcard."""


class HandlerError(Exception):
    """How a handler failed. Its text stays with the host unless `tell_model` is true."""

    failure: ClassVar[Failure] = "failed"

    def __init__(self, message: object = "", *, tell_model: bool = False) -> None:
        super().__init__(message)
        self.tell_model = tell_model


class NothingHappened(HandlerError):
    """It certainly changed nothing. Its budgets are given back."""

    failure = "nothing_happened"


class Failed(HandlerError):
    """It failed, and may have done part of its work. Its budgets stay spent."""


class Unknown(HandlerError):
    """It cannot tell whether it worked, as when a reply is lost. An operator settles the call."""

    failure = "unknown"

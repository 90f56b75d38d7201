"""What became of a call."""

from typing import Any

from . import _native
from .errors import Failure, HandlerError
from .records import Label, Ticket, Verdict, read


class Outcome:
    """What became of a call. Only `for_model()` is fit for the model or its user."""

    __slots__ = ("_error", "_native", "_output")

    def __init__(
        self, native: _native.Outcome, output: Any = None, error: BaseException | None = None
    ) -> None:
        self._native = native
        self._output = output
        self._error = error

    @property
    def label(self) -> Label:
        """`denied`, `pending`, `ran`, `failed` or `unknown`."""
        return self._native.label()

    @property
    def verdict(self) -> Verdict:
        return read(Verdict, self._native.verdict())

    @property
    def ticket(self) -> Ticket | None:
        """Its ticket, if it waits for a person."""
        ticket = self._native.ticket()
        return None if ticket is None else read(Ticket, ticket)

    @property
    def arguments(self) -> dict[str, Any] | None:
        """The arguments as they were checked, if the call started."""
        return self._native.arguments()

    @property
    def output(self) -> Any:
        """The object that the handler returned, unless it is withheld."""
        return self._output if self._native.has_output() else None

    @property
    def error(self) -> BaseException | None:
        """What the handler raised, or why its output is withheld."""
        if self._error is None and (text := self._native.error()) is not None:
            self._error = HandlerError(text)
        return self._error

    @property
    def reason(self) -> str | None:
        """Why a call that started is not a plain success or failure, such as `timed_out`."""
        return self._native.reason()

    @property
    def failure(self) -> Failure | None:
        """What a call that started and did not succeed did."""
        return self._native.failure()

    @property
    def is_error(self) -> bool:
        """Whether a provider's tool result should be marked as an error."""
        return self._native.label() != "ran"

    def for_model(self) -> str:
        """The text of the tool's result: its output, or what happened and what to do next."""
        return self._native.for_model()

    def to_json(self) -> dict[str, Any]:
        return self._native.to_json()

    def __repr__(self) -> str:
        return f"<Outcome {self.label}: {self.verdict}>"

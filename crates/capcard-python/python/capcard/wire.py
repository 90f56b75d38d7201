"""Model providers' responses, and the answers to their calls."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _native
from ._json import plain
from .outcome import Outcome


class ToolCall(NamedTuple):
    id: str | None
    name: str | None


class Turn:
    """One response of a model."""

    def __init__(self, native: _native.Turn) -> None:
        self._native = native
        fields = native.fields()
        self.calls = tuple(ToolCall(*call) for call in fields["calls"])
        self.text: str = fields["text"]
        self.messages: list[dict[str, Any]] = fields["messages"]
        self.is_cut_off: bool = fields["is_cut_off"]

    @classmethod
    def read(
        cls,
        provider: str,
        response: Any,
        *,
        source: str | None = None,
        strict: bool = False,
        load_skill: bool = False,
    ) -> "Turn":
        """Reads a response's body, a dict, or an SDK's Pydantic object. Raises `ProviderError`.

        `strict` and `load_skill` must be as they were given to `Session.tools`.
        """
        if hasattr(type(response), "model_dump_json"):
            response = response.model_dump_json(by_alias=True, exclude_unset=True)
        elif isinstance(response, bytes):
            response = response.decode()
        elif not isinstance(response, str):
            response = json.dumps(response, default=plain)
        return cls(_native.Turn((provider, strict, load_skill), response, source))


@dataclass(frozen=True)
class Replies:
    """The messages to send back, and each call's outcome, which is `None` for `load_skill`."""

    messages: list[dict[str, Any]]
    outcomes: tuple[Outcome | None, ...]

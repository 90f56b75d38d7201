"""A card, and the tools that check one."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from . import _native
from ._json import names
from .records import Diagnostic, Diff, TestReport, Tool, read

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Size, work and time limits. Times are in seconds, and `None` keeps the library's default."""

    call_bytes: int | None = None
    call_depth: int | None = None
    result_bytes: int | None = None
    card_bytes: int | None = None
    expression_bytes: int | None = None
    expression_depth: int | None = None
    steps: int | None = None
    lookups: int | None = None
    session_bytes: int | None = None
    session_idle: float | None = None
    handler_time: float | None = None
    lookup_time: float | None = None
    approver_time: float | None = None
    lock_time: float | None = None
    store_time: float | None = None


def given_limits(limits: Limits | None) -> dict[str, float]:
    return {name: it for name, it in vars(limits or Limits()).items() if it is not None}


class Card:
    """A loaded card. Make one with `load` or `parse`."""

    def __init__(self, native: _native.Card) -> None:
        if not isinstance(native, _native.Card):
            raise TypeError("make a card with Card.load(path) or Card.parse(text)")
        self._native = native
        fields = native.fields()
        self.name: str = fields["name"]
        self.description: str | None = fields["description"]
        self.instructions: str | None = fields["instructions"]
        self.digest: str = fields["digest"]
        self.principal: tuple[str, ...] = tuple(fields["principal"])
        self.tools = tuple(read(Tool, tool) for tool in fields["tools"])
        self._by_name = {tool.name: tool for tool in self.tools}

    @classmethod
    def load(
        cls, path: StrPath, *, bases: Iterable[StrPath] = (), limits: Limits | None = None
    ) -> "Card":
        """Reads a JSON or YAML file, under the layers in `bases`. Raises `CardError`."""
        return cls(_native.Card.load(path, names("bases", bases), given_limits(limits)))

    @classmethod
    def parse(
        cls, text: str, *, bases: Iterable[StrPath] = (), limits: Limits | None = None
    ) -> "Card":
        """As `load`, from text."""
        return cls(_native.Card.parse(text, names("bases", bases), given_limits(limits)))

    def tool(self, name: str) -> Tool | None:
        return self._by_name.get(name)

    def tool_definitions(
        self, provider: str, *, strict: bool = False, load_skill: bool = False
    ) -> list[dict[str, Any]]:
        """Every granted tool in a provider's shape. `Session.tools` gives one session's."""
        return self._native.tool_definitions((provider, strict, load_skill))

    def __repr__(self) -> str:
        return f"<Card {self.name!r}>"


def native_card(card: Card) -> _native.Card:
    if not isinstance(card, Card):
        raise TypeError(f"expected a capcard.Card, as from Card.load, not {type(card).__name__}")
    return card._native


def lint(card: Card, *, root: StrPath | None = None) -> list[Diagnostic]:
    """The likely mistakes in a card, as `capcard lint` finds them."""
    return [read(Diagnostic, found) for found in native_card(card).lint(root)]


def run_tests(card: Card, *, root: StrPath = ".") -> TestReport:
    """Runs the card's own `tests`. The report is true if they pass."""
    return read(TestReport, native_card(card).run_tests(root))


def diff(old: Card, new: Card) -> Diff:
    """What an edit changes, and whether it may grant more."""
    return read(Diff, native_card(old).diff(native_card(new)))

"""What a handler or a lookup is told about its call."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from . import _native


class CheckedPath(NamedTuple):
    """A path in a call. Open `resolved`, which is absolute, not `written`."""

    argument: str
    pointer: str
    written: str
    resolved: Path


class CheckedUrl(NamedTuple):
    """A URL in a call, as it was parsed."""

    argument: str
    pointer: str
    url: str
    host: str


class LookupContext:
    """For whom a key is looked up. The key may be the model's text; nothing here is."""

    def __init__(self, native: _native.LookupContext, extension: Any) -> None:
        self._native = native
        self.extension = extension

    @property
    def session_id(self) -> str:
        return self._native.session_id()

    @property
    def principal(self) -> dict[str, str | int]:
        return self._native.principal()

    def fact(self, name: str) -> Any:
        """A fact that was given as a value, as the rules see it."""
        return self._native.fact(name)


class Context:
    """What was checked for one call. A handler gets it in a parameter of this type."""

    def __init__(self, native: _native.Context, extension: Any) -> None:
        self._native = native
        self.extension = extension

    @property
    def tool(self) -> str:
        return self._native.tool()

    @property
    def arguments(self) -> dict[str, Any]:
        """A copy of the arguments, exactly as they were checked."""
        return self._native.arguments()

    @property
    def session_id(self) -> str:
        return self._native.session_id()

    @property
    def principal(self) -> dict[str, str | int]:
        return self._native.principal()

    @property
    def idempotency_key(self) -> str:
        """The host's key for this call, or else its id in the audit log. Pass it on."""
        return self._native.idempotency_key()

    @property
    def time_left(self) -> float:
        """Seconds until the time limit. Give what the handler calls a time-out below this."""
        return self._native.time_left()

    @property
    def root(self) -> Path | None:
        return self._native.root()

    @property
    def paths(self) -> list[CheckedPath]:
        root = self.root or Path()
        return [
            CheckedPath(argument, pointer, written, root / resolved)
            for argument, pointer, written, resolved in self._native.paths()
        ]

    @property
    def urls(self) -> list[CheckedUrl]:
        return [CheckedUrl(*url) for url in self._native.urls()]

    def fact(self, name: str) -> Any:
        """A fact as the rules saw it. For a lookup, a dict of the keys that they read."""
        return self._native.fact(name)

    def allows_path(self, path: str | os.PathLike[str]) -> bool:
        """Whether a call of this tool could name `path`."""
        return self._native.allows_path(path)

    def check_redirect(self, url: str) -> str | None:
        """The whole URL that a redirect leads to, if a call of this tool could name it."""
        return self._native.check_redirect(url)

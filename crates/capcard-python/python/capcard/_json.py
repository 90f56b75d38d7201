"""The Python values that stand for JSON, beyond those that the native module knows."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, TypeVar
from uuid import UUID

T = TypeVar("T")

# A number that the gate refuses as out of range, and text that it refuses as not JSON.
_OUT_OF_RANGE = "1e999"
_NOT_JSON = "NaN"
_DEEPEST = 130


def plain(value: Any) -> Any:
    """One step toward JSON. Raises `TypeError` or `ValueError` rather than lose anything."""
    if isinstance(value, Decimal):
        return _exact(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, (UUID, PurePath)):
        return str(value)
    if hasattr(type(value), "model_dump"):
        # Pydantic's JSON mode would turn a Decimal into a string, and NaN into null.
        return value.model_dump(by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def _exact(number: Decimal) -> int | float:
    if not number.is_finite():
        raise ValueError("NaN and infinity are not JSON")
    if -(2**63) <= number < 2**64 and number == int(number):
        return int(number)
    nearest = float(number)
    if abs(nearest) >= 2**53 or Decimal(repr(nearest)) != number:
        raise ValueError("a Decimal has more digits than a JSON number keeps; round it first")
    return nearest


def spell(value: Any) -> str:
    """A call that JSON cannot hold, as text that the gate refuses, counts and records."""
    try:
        return _spell(value, 0)
    except RecursionError:
        return "[" * _DEEPEST


def _spell(value: Any, depth: int) -> str:
    if depth > _DEEPEST:
        raise RecursionError
    if value is None or isinstance(value, (str, bool)):
        return json.dumps(value)
    if isinstance(value, int):
        return json.dumps(value) if -(2**63) <= value < 2**64 else _OUT_OF_RANGE
    if isinstance(value, float):
        return json.dumps(value) if math.isfinite(value) else _OUT_OF_RANGE
    if isinstance(value, dict):
        members = (
            f"{json.dumps(key) if isinstance(key, str) else _NOT_JSON}:{_spell(it, depth + 1)}"
            for key, it in value.items()
        )
        return "{" + ",".join(members) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(_spell(item, depth + 1) for item in value) + "]"
    try:
        simpler = plain(value)
    except Exception:
        return _OUT_OF_RANGE if isinstance(value, Decimal) else _NOT_JSON
    return _spell(simpler, depth + 1)


def names(what: str, given: Iterable[T]) -> list[T]:
    """A lone string would be taken letter by letter."""
    if isinstance(given, str):
        raise TypeError(f"`{what}` takes a list, not a str")
    return list(given)

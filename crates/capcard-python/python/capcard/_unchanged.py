"""Compares what Pydantic made of a value with what the gate checked. It needs Pydantic."""

import dataclasses
import functools
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python


def is_unchanged(checked: Any, given: Any, *, may_add: bool = False) -> bool:
    """Whether `given`, which was made of the JSON value `checked`, has the same value.

    A richer type may stand for it, and `None` for a member that is absent. With `may_add`, so may
    any default.
    """
    same = functools.partial(is_unchanged, may_add=may_add)
    if isinstance(given, Enum):
        return same(checked, given.value)
    if isinstance(given, RootModel):
        return same(checked, given.root)
    if checked is None or given is None or isinstance(checked, bool) or isinstance(given, bool):
        return checked is given
    if isinstance(checked, dict):
        members = _members(given)
        if members is None or not checked.keys() <= members.keys():
            return False
        return all(
            same(checked.get(key), members[key]) for key in (checked if may_add else members)
        )
    if isinstance(checked, list):
        if not isinstance(given, list | tuple | set | frozenset) or len(given) != len(checked):
            return False
        if isinstance(given, set | frozenset):
            has_all = all(any(same(item, other) for other in given) for item in checked)
            return has_all and all(any(same(item, other) for item in checked) for other in given)
        return all(map(same, checked, given))
    if isinstance(checked, str):
        return _is_same_text(checked, given)
    if isinstance(given, Decimal):
        return given == Decimal(str(checked))
    return isinstance(given, int | float) and bool(given == checked)


def _members(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        aliases = {name: field.validation_alias for name, field in fields.items()}
        return {
            alias if isinstance(alias := aliases.get(name), str) else name: member
            for name, member in value
        }
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None


def _is_same_text(checked: str, given: Any) -> bool:
    if isinstance(given, str):
        return checked == given
    if isinstance(given, datetime | date | time):
        try:
            return bool(type(given).fromisoformat(checked.replace("Z", "+00:00")) == given)
        except ValueError:
            return False
    # A UUID, a path, a URL or a decimal must print as it was written.
    return bool(to_jsonable_python(given, fallback=lambda _: None, bytes_mode="utf8") == checked)

"""Reads a type annotation as a JSON Schema, and as a way to make that type from checked JSON."""

import collections.abc
import copy
import dataclasses
import types
import typing
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, Union
from uuid import UUID

from ._json import plain

Schema = dict[str, Any]
Convert = Callable[[Any], Any]


class Shape(NamedTuple):
    schema: Schema
    # `None` if the JSON value is already of the type.
    convert: Convert | None = None


class Member(NamedTuple):
    """A parameter or a field."""

    name: str
    annotation: Any
    is_required: bool
    default: Any = None


def _moment(text: str) -> datetime:
    # Python 3.10 does not read `Z`.
    return datetime.fromisoformat(text.upper().replace("Z", "+00:00"))


_SIMPLE: dict[Any, Shape] = {
    Any: Shape({}),
    object: Shape({}),
    None: Shape({"type": "null"}),
    type(None): Shape({"type": "null"}),
    bool: Shape({"type": "boolean"}),
    int: Shape({"type": "integer"}),
    float: Shape({"type": "number"}),
    str: Shape({"type": "string"}),
    # The shortest digits that name a float are the ones that the rules reckoned with.
    Decimal: Shape({"type": "number"}, lambda number: Decimal(repr(number))),
    UUID: Shape({"type": "string", "format": "uuid"}, UUID),
    date: Shape({"type": "string", "format": "date"}, date.fromisoformat),
    datetime: Shape({"type": "string", "format": "date-time"}, _moment),
}
_LISTS = (list, collections.abc.Sequence, collections.abc.Iterable, collections.abc.Collection)
_MAPS = (dict, collections.abc.Mapping, collections.abc.MutableMapping)
_KINDS: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}
# The attributes of Pydantic's and annotated-types' constraints.
_BOUNDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
    "pattern": "pattern",
    "description": "description",
}


def is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and hasattr(annotation, "model_json_schema")


class Reader:
    """Reads the annotations of one function. Raises `TypeError` for what JSON cannot give."""

    def __init__(self) -> None:
        self.definitions: Schema = {}
        self._open: list[type] = []

    def whole(self, schema: Schema) -> Schema:
        return {**schema, "$defs": self.definitions} if self.definitions else schema

    def members(self, members: list[Member], others: Shape | None = None) -> Shape:
        """An object of these members, and of any `others`."""
        properties, converters = {}, {}
        for member in members:
            try:
                schema, converters[member.name] = self.shape(member.annotation)
            except TypeError as error:
                raise TypeError(f"`{member.name}`: {error}") from None
            properties[member.name] = {**schema, **_default(member.default)}
        schema = {"type": "object", "properties": properties}
        if required := [member.name for member in members if member.is_required]:
            schema["required"] = required
        schema["additionalProperties"] = False if others is None else others.schema or True
        rest = others.convert if others else None
        if rest is None and not any(converters.values()):
            return Shape(schema)
        return Shape(
            schema,
            lambda given: {key: _apply(converters.get(key, rest), it) for key, it in given.items()},
        )

    def shape(self, annotation: Any) -> Shape:
        origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is Annotated:
            schema, convert = self.shape(parts[0])
            return Shape({**schema, **_constraints(parts[1:], schema)}, convert)
        if origin in (Union, types.UnionType):
            return _either([self.shape(part) for part in parts])
        if origin is Literal:
            return _choice({(it.value if isinstance(it, Enum) else it): it for it in parts})
        if (origin or annotation) in (*_LISTS, tuple):
            return self._list(origin or annotation, parts)
        if (origin or annotation) in _MAPS:
            if parts and self.shape(parts[0]) not in (_SIMPLE[str], _SIMPLE[Any]):
                raise TypeError("the keys of a JSON object are strings")
            schema, convert = self.members([], self.shape(parts[1] if parts else Any))
            return Shape({key: it for key, it in schema.items() if key != "properties"}, convert)
        if isinstance(annotation, collections.abc.Hashable) and annotation in _SIMPLE:
            return _SIMPLE[annotation]
        if isinstance(annotation, type):
            return self._class(annotation)
        # A `NewType`, a `type` statement, and `NotRequired` or the like stand for what they wrap.
        for attribute in ("__supertype__", "__value__"):
            if hasattr(annotation, attribute):
                return self._nested(annotation, lambda: self.shape(getattr(annotation, attribute)))  # noqa: B023
        if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly"):
            return self.shape(parts[0])
        raise TypeError(f"JSON cannot give a {annotation!r}")

    def _list(self, kind: Any, parts: tuple[Any, ...]) -> Shape:
        if kind is tuple and parts and parts[-1] is not ...:
            shapes = [self.shape(part) for part in parts]
            counts = {"minItems": len(parts), "maxItems": len(parts)}
            return Shape(
                {"type": "array", "prefixItems": [it.schema for it in shapes], **counts},
                lambda items: tuple(map(_apply, [it.convert for it in shapes], items)),
            )
        item, convert = self.shape(parts[0] if parts else Any)
        schema = {"type": "array", "items": item}
        if convert is None and kind is not tuple:
            return Shape(schema)
        make = tuple if kind is tuple else list
        return Shape(schema, lambda items: make(_apply(convert, it) for it in items))

    def _class(self, kind: Any) -> Shape:
        if issubclass(kind, Enum):
            return _choice({member.value: member for member in kind})
        if is_model(kind):
            return Shape(self._model(kind), _validator(kind))
        if dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__"):
            return self._nested(kind, lambda: self._record(kind))
        raise TypeError(f"JSON cannot give a {kind.__name__}; take a JSON type, and convert it")

    def _nested(self, kind: Any, read: Callable[[], Shape]) -> Shape:
        if kind in self._open:
            raise TypeError(f"{kind.__name__} holds itself; use a Pydantic model or `Any`")
        self._open.append(kind)
        try:
            return read()
        finally:
            self._open.pop()

    def _record(self, kind: Any) -> Shape:
        try:
            hints = typing.get_type_hints(kind, include_extras=True)
        except NameError as error:
            raise TypeError(f"an annotation of {kind.__name__} cannot be read: {error}") from None
        if hasattr(kind, "__required_keys__"):
            required = kind.__required_keys__
            return self.members([Member(name, it, name in required) for name, it in hints.items()])
        members = []
        for it in dataclasses.fields(kind):
            default: Any = it.default
            if it.default_factory is not dataclasses.MISSING:
                default = it.default_factory()
            if it.init:
                members.append(
                    Member(it.name, hints[it.name], default is dataclasses.MISSING, default)
                )
        schema, convert = self.members(members)
        return Shape(schema, lambda given: kind(**_apply(convert, given)))

    def _model(self, model: Any) -> Schema:
        schema: Schema = model.model_json_schema()
        prefix = ""
        # Two models may each have a part of one name.
        if any(
            self.definitions.get(name, it) != it for name, it in schema.get("$defs", {}).items()
        ):
            prefix = f"{model.__name__}{len(self.definitions)}."
            schema = model.model_json_schema(ref_template=f"#/$defs/{prefix}{{model}}")
        self.definitions |= {prefix + name: it for name, it in schema.pop("$defs", {}).items()}
        return schema


def _validator(model: Any) -> Convert:
    # The package does not depend on Pydantic, but whoever has a model has it.
    from ._unchanged import is_unchanged

    def validate(checked: Any) -> Any:
        # A validator may edit its input in place.
        made = model.model_validate(copy.deepcopy(checked))
        # Defaults were held against the card when the dispatcher was built.
        if not is_unchanged(checked, made, may_add=True):
            raise ValueError(f"{model.__name__} changes a value that the card has checked")
        return made

    return validate


def _apply(convert: Convert | None, value: Any) -> Any:
    return value if convert is None else convert(value)


def _default(value: Any) -> Schema:
    if value is None:
        return {}
    if type(value) in _KINDS:
        return {"default": value}
    try:
        return _default(list(value) if isinstance(value, tuple) else plain(value))
    except (TypeError, ValueError):
        return {}


def _choice(choices: dict[Any, Any]) -> Shape:
    if any(type(value) not in _KINDS for value in choices):
        raise TypeError("JSON cannot give one of its values")
    schema: Schema = {"enum": list(choices)}
    if len(kinds := {_KINDS[type(value)][0] for value in choices}) == 1:
        schema = {"type": kinds.pop(), **schema}
    has_members = any(isinstance(it, Enum) for it in choices.values())
    return Shape(schema, choices.__getitem__ if has_members else None)


def _either(shapes: list[Shape]) -> Shape:
    schema = {"anyOf": [it.schema for it in shapes]}
    if not any(it.convert for it in shapes):
        return Shape(schema)

    def convert(value: Any) -> Any:
        kinds = (None, *_KINDS[type(value)])
        for shape in shapes:
            if shape.schema.get("type") in kinds and value in shape.schema.get("enum", [value]):
                try:
                    return _apply(shape.convert, value)
                except (TypeError, ValueError, LookupError):
                    continue
        raise ValueError("it fits no member of the union")

    return Shape(schema, convert)


def _constraints(notes: typing.Iterable[Any], schema: Schema) -> Schema:
    found: Schema = {}
    counted = "Items" if schema.get("type") == "array" else "Length"
    keywords = {**_BOUNDS, "min_length": f"min{counted}", "max_length": f"max{counted}"}
    for note in notes:
        if isinstance(note, str):
            found["description"] = note
            continue
        found |= _constraints(getattr(note, "metadata", ()), schema)
        for attribute, keyword in keywords.items():
            for value in _default(getattr(note, attribute, None)).values():
                found[keyword] = value
    return found

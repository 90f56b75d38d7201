"""The functions that a host registers, and whether they can take what a card lets through."""

import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from ._annotations import Convert, Member, Reader, Schema, is_model
from ._calling import is_async
from ._native import Permit
from .card import Card
from .context import Context
from .errors import NothingHappened

# The library's advice, in Python's terms.
_WORDING = {
    "make the field an `Option`": "let the parameter be `None`",
    "take a `serde_json::Value`": "annotate the parameter as `Any`",
    "the handler's type has no such field and denies unknown ones; add the field": (
        "the handler has no such parameter or field; add it"
    ),
    "the field's type": "the annotation",
    "key the map by `String`": "key the dict by `str`",
}


@dataclass(frozen=True, slots=True)
class Handler:
    """A tool's code."""

    function: Callable[..., Any]
    is_async: bool = False
    takes_dict: bool = False
    # The JSON Schema of its keyword arguments, if it has a signature.
    takes: Schema | None = None
    convert: Convert | None = None
    # The parameter that takes a `Context`.
    context: str | None = None
    problem: str | None = None

    @classmethod
    def of_dict(cls, function: Callable[[dict[str, Any]], Any]) -> "Handler":
        if not callable(function):
            raise TypeError("`handler` must be a function of one dict")
        return cls(function, is_async(function), takes_dict=True)

    @classmethod
    def of_keywords(cls, function: Callable[..., Any]) -> "Handler":
        if not callable(function):
            return cls(function, problem="is not callable")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            return cls(function, problem="is a generator, so calling it would run nothing")
        try:
            signature = inspect.signature(function)
        except ValueError:
            return cls(function)
        try:
            takes, convert, context = _read(function, signature)
        except TypeError as error:
            return cls(function, problem=f"cannot take {error}")
        return cls(function, is_async(function), False, takes, convert, context)

    def problems(self, card: Card, tool: str) -> list[str]:
        if self.problem is not None:
            return [f"the handler of `{tool}` {self.problem}"]
        problems = []
        for gap in card._native.handler_gaps(tool, self.takes or {}):
            for rust, python in _WORDING.items():
                gap = gap.replace(rust, python)
            problems.append(f"the handler of `{tool}` cannot take {gap}")
        return problems

    def call(self, permit: Permit, extension: Any) -> Any:
        arguments = permit.arguments()
        if self.takes_dict:
            return self.function(arguments)
        if self.convert is not None:
            try:
                arguments = self.convert(arguments)
            except Exception as error:
                unfit = "the arguments do not fit the handler's type"
                raise NothingHappened(unfit, tell_model=True) from error
        if self.context is not None:
            arguments[self.context] = Context(permit.context(), extension)
        return self.function(**arguments)


def _read(
    function: Callable[..., Any], signature: inspect.Signature
) -> tuple[Schema, Convert | None, str | None]:
    reader, members, others, context = Reader(), [], None, None
    inner: Any = function
    fixed: set[str] = set()
    while isinstance(inner, functools.partial):
        fixed |= set(inner.keywords)
        inner = inner.func
    for name, parameter in signature.parameters.items():
        is_required = parameter.default is Parameter.empty
        if parameter.kind is Parameter.POSITIONAL_ONLY and is_required:
            raise TypeError(f"`{name}`: it is positional-only, and arguments come by keyword")
        if name in fixed or parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            continue
        if type(parameter.default).__name__ == "FieldInfo":
            raise TypeError(f"`{name}`: its default would be the `Field`; put that in `Annotated`")
        annotation = _annotation(inner, parameter)
        if annotation is Context or Context in typing.get_args(annotation):
            context = name
            fixed.add(name)
        elif parameter.kind is Parameter.VAR_KEYWORD:
            others = reader.shape(annotation)
        else:
            members.append(Member(name, annotation, is_required, parameter.default))
    schema, convert = reader.members(members, others)
    # What the host fills in, the model must not replace.
    schema["properties"] |= dict.fromkeys(sorted(fixed), False)
    return reader.whole(schema), convert, context


def _annotation(function: Any, parameter: Parameter) -> Any:
    if parameter.annotation is Parameter.empty:
        return Any
    function = inspect.unwrap(function)
    names = getattr(function, "__globals__", None) or vars(inspect.getmodule(function) or typing)
    holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
    try:
        return typing.get_type_hints(holder, names, names, include_extras=True)["it"]
    except (NameError, AttributeError, SyntaxError) as error:
        why = f"its annotation cannot be read ({error}); define that name in its module"
        raise TypeError(f"`{parameter.name}`: {why}") from None


@dataclass(frozen=True, slots=True)
class Callback:
    """A lookup or an approver."""

    function: Callable[..., Any]
    is_async: bool = False
    takes_context: bool = False
    problem: str | None = None

    @classmethod
    def of_lookup(cls, function: Callable[..., Any]) -> "Callback":
        for count in (1, 2):
            if _takes(function, count):
                return cls(function, is_async(function), takes_context=count == 2)
        return cls(function, problem="must be a function of `(key)` or `(key, context)`")

    @classmethod
    def of_approver(cls, function: Callable[..., Any]) -> "Callback":
        if _takes(function, 1):
            return cls(function, is_async(function))
        return cls(function, problem="must be a function of `(ticket)`")


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:
        # Some built-in functions have no signature.
        return True
    return True


def tool_entry(
    source: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    writes: bool = True,
    allow: bool = False,
) -> dict[str, Any]:
    """An entry of a card's `tools`, whose `args` are a function's parameters or a model's fields.

    It starts as a write that needs approval.
    """
    if is_model(source):
        args = typing.cast(Any, source).model_json_schema()
        summary = args.pop("description", None)
    else:
        args = _read(source, inspect.signature(source))[0]
        args["properties"] = {key: it for key, it in args["properties"].items() if it is not False}
        summary = (inspect.getdoc(source) or "").split("\n\n")[0].replace("\n", " ")
    entry: dict[str, Any] = {"name": name or source.__name__}
    if description or summary:
        entry["description"] = description or summary
    permission = "allow" if allow else "ask"
    return {**entry, "args": _without_titles(args), "writes": writes, "permission": permission}


def _without_titles(schema: Any) -> Any:
    """Pydantic gives each part a title, which would only lengthen the model's prompt."""
    if isinstance(schema, list):
        return [_without_titles(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, part in schema.items():
        if keyword in ("properties", "$defs"):
            kept[keyword] = {name: _without_titles(it) for name, it in part.items()}
        elif keyword in ("default", "enum", "const", "examples"):
            kept[keyword] = part
        elif keyword not in ("title", "discriminator"):
            kept[keyword] = _without_titles(part)
    return kept

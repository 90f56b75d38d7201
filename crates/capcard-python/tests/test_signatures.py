"""A dispatcher is built only if its handlers can take what the card lets through."""

import dataclasses
import enum
import functools
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict

import pydantic
import pytest

import capcard
from bank import CARD, bank, card_of, pay


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Line(pydantic.BaseModel):
    """One line of an order."""

    title: str
    count: int = pydantic.Field(gt=0)


@dataclasses.dataclass
class Price:
    amount: Decimal


class Note(TypedDict):
    text: str


def problems(handler, properties, required=None):
    required = list(properties) if required is None else required
    card = card_of({"type": "object", "properties": properties, "required": required})
    try:
        capcard.Dispatcher(card, {"t": handler})
    except capcard.BuildError as error:
        return "\n".join(error.problems)
    return ""


def taking(annotation):
    def handler(x):
        return x

    handler.__annotations__["x"] = annotation
    return handler


@pytest.mark.parametrize(
    ("annotation", "fits", "does_not_fit"),
    [
        (int, {"type": "integer"}, {"type": "number"}),
        (int, {"enum": [1, 2]}, {"type": "boolean"}),
        (float, {"type": "integer"}, {"type": "string"}),
        (str, {"type": "string"}, {}),
        ("str | None", {"type": ["string", "null"]}, {"type": "integer"}),
        (Literal["a", "b"], {"enum": ["a"]}, {"type": "string"}),
        (Speed, {"enum": ["slow", "fast"]}, {"enum": ["slow", "warp"]}),
        (list[int], {"type": "array", "items": {"type": "integer"}}, {"type": "array"}),
        (
            dict[str, int],
            {"type": "object", "additionalProperties": {"type": "integer"}},
            {"type": "object", "additionalProperties": {"type": "string"}},
        ),
        (
            Annotated[int, pydantic.Field(le=5)],
            {"type": "integer", "maximum": 5},
            {"type": "integer", "maximum": 6},
        ),
        (
            Note,
            {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
            {"type": "object", "properties": {"text": {"type": "string"}}},
        ),
    ],
)
def test_an_annotation_is_held_against_the_card(annotation, fits, does_not_fit):
    assert problems(taking(annotation), {"x": fits}) == ""
    found = problems(taking(annotation), {"x": does_not_fit})
    assert "the handler of `t` cannot take `x" in found
    assert "Option" not in found and "serde" not in found


A_FIELD = pydantic.Field(5)


def generator(x):
    yield x


def with_context(x: capcard.Context, **others):
    return x


@pytest.mark.parametrize(
    ("handler", "problem"),
    [
        (lambda: 0, "no such parameter"),
        (lambda x, y: 0, "`y`: the handler requires it"),
        (lambda x, /: 0, "positional-only"),
        (taking(set[int]), "JSON cannot give"),
        (taking("Missing"), "cannot be read"),
        (generator, "generator"),
        (lambda x=A_FIELD: 0, "put that in `Annotated`"),
        (None, "not callable"),
        (with_context, "`x`"),
        (functools.partial(lambda x: 0, x=1), "`x`"),
    ],
)
def test_a_signature_that_cannot_serve_is_named(handler, problem):
    assert problem in problems(handler, {"x": {"type": "integer"}})


def test_an_optional_argument_needs_a_default_that_the_rules_see():
    optional = {"x": {"type": "integer"}}
    assert "requires it" in problems(lambda x: 0, optional, [])
    assert "no rule would see" in problems(lambda x=500: 0, optional, [])
    assert problems(lambda x=None: 0, optional, []) == ""
    assert problems(lambda x: 0, {"x": {"type": "integer", "default": 5}}, []) == ""


def test_methods_partials_and_wrappers_serve():
    class Desk:
        def method(self, x: "int"):
            return x

        async def __call__(self, x: "Any", unused: int = 3):
            return x

    wrapped = functools.wraps(Desk().method)(lambda **named: 0)
    for handler in Desk().method, Desk(), functools.partial(lambda db, x: 0, 1), wrapped:
        assert problems(handler, {"x": {"type": "integer"}}) == ""


def test_every_problem_is_reported_at_once():
    with pytest.raises(capcard.BuildError) as raised:
        capcard.Dispatcher(
            capcard.Card.parse(CARD),
            {"pay": lambda account: 0, "ecko": print},
            lookups={"accounts": lambda: 0},
            needs_facts=["user"],
        )
    assert len(raised.value.problems) == 5
    for words in "`echo` has no handler", "did you mean `echo`", "`amount`", "(key)", "`user`":
        assert words in str(raised.value)


@pytest.mark.parametrize("option", ["handlers", "lookups"])
def test_a_list_of_functions_is_a_clear_error(option):
    with pytest.raises(TypeError, match=f"`{option}` takes a dict"):
        capcard.Dispatcher(capcard.Card.parse(CARD), **{option: [print]})


def test_a_reload_is_checked_too():
    chat, paid = bank()
    for old, new, problem in [
        ("account: {type: string}", "account: {type: string}, memo: {type: string}", "`memo`"),
        ("name: echo", "name: shout", "`shout` has no handler"),
    ]:
        with pytest.raises(capcard.BuildError, match=problem):
            chat.gate.reload(capcard.Card.parse(CARD.replace(old, new)))
    assert chat.dispatch(pay(50)).label == "ran"
    stricter = capcard.Card.parse(CARD.replace("<= 100", "<= 20"))
    chat.gate.reload(stricter)
    assert (chat.dispatch(pay(50)).verdict.reason, paid) == ("large", [50])
    assert chat.gate.card is stricter


def test_an_entry_from_a_signature_loads_and_feeds_its_function():
    def order(
        lines: list[Line],
        price: Price,
        where: tuple[int, int],
        context: capcard.Context,
        speed: Annotated[Speed, "How soon"] = Speed.SLOW,
        tip: Decimal | None = None,
    ):
        """Place an order.

        This part is for programmers.
        """
        return lines, price, where, speed, tip

    entry = capcard.tool_entry(order)
    assert (entry["description"], entry["permission"]) == ("Place an order.", "ask")
    assert entry["args"]["properties"]["speed"]["description"] == "How soon"
    card = card_of(entry["args"])
    chat = capcard.Dispatcher(card, {"t": order}).session("chat", "tracked")
    given = {"lines": [{"title": "Hat", "count": 2}], "price": {"amount": 0.1}, "where": [1, 2]}
    output = chat.dispatch(capcard.Call("t", {**given, "tip": 0.3})).output
    line, price = Line(title="Hat", count=2), Price(Decimal("0.1"))
    assert output == ([line], price, (1, 2), Speed.SLOW, Decimal("0.3"))


def test_an_entry_from_a_model_has_its_bounds():
    entry = capcard.tool_entry(Line, name="add", writes=False, allow=True)
    assert (entry["name"], entry["description"]) == ("add", "One line of an order.")
    chat = capcard.Dispatcher(card_of(entry["args"])).session("chat", "tracked")
    reasons = [chat.check(capcard.Call("t", {"title": "Hat", "count": n})).reason for n in (1, 0)]
    assert reasons == ["ok", "bad_arguments"]


def test_a_model_that_refuses_its_value_runs_nothing():
    class Picky(pydantic.BaseModel):
        n: Annotated[int, pydantic.AfterValidator(lambda n: int("no"))]

    handler = taking(Picky)
    gate = capcard.Dispatcher(card_of(capcard.tool_entry(handler)["args"]), {"t": handler})
    outcome = gate.session("chat", "tracked").dispatch(capcard.Call("t", {"x": {"n": 1}}))
    assert outcome.failure == "nothing_happened"


class Scaled(pydantic.BaseModel):
    n: Annotated[int, pydantic.AfterValidator(lambda n: n * 100)]


class Rounded(pydantic.BaseModel):
    n: float


class EditedInPlace(pydantic.BaseModel):
    n: int

    @pydantic.model_validator(mode="before")
    @classmethod
    def double(cls, given):
        given["n"] *= 2
        return given


@pytest.mark.parametrize(
    ("model", "kept", "changed"),
    [(Scaled, 0, 1), (Rounded, 2**53, 2**53 + 1), (EditedInPlace, 0, 1)],
)
def test_a_model_may_not_change_what_was_checked(model, kept, changed):
    got = []

    def handler(x: model):
        got.append(x.n)

    gate = capcard.Dispatcher(card_of(capcard.tool_entry(handler)["args"]), {"t": handler})
    chat = gate.session("chat", "tracked")
    failures = [chat.dispatch(capcard.Call("t", {"x": {"n": n}})).failure for n in (kept, changed)]
    assert (failures, got) == ([None, "nothing_happened"], [kept])

"""Nothing is rounded, coerced or guessed on the way in or out."""

import dataclasses
import datetime
from decimal import Decimal

import pydantic
import pytest

import capcard
from bank import bank, card_of, echo, pay

CYCLE = []
CYCLE += [CYCLE, CYCLE]
BAD_NUMBERS = [
    float("nan"),
    float("inf"),
    2**64,
    -(2**63) - 1,
    pytest.param(10**5000, id="huge"),
    Decimal("NaN"),
    Decimal("sNaN"),
    Decimal("99.999999999999999999"),
    Decimal("9007199254740993.5"),
    Decimal("1e999999999"),
    Decimal("1e-999999999"),
]
NOT_JSON = [object(), b"bytes", {1, 2}, {1: 2}, pytest.param("\ud800", id="surrogate"), CYCLE]


@pytest.mark.parametrize("amount", [True, "10", *BAD_NUMBERS])
def test_a_bad_amount_is_refused_and_counted(amount, send):
    chat, paid = bank()
    for call in pay(amount), {"name": "pay", "arguments": pay(amount).arguments}:
        assert send(chat, call).verdict.reason == "bad_arguments"
    assert (paid, chat.status().calls) == ([], 2)


@pytest.mark.parametrize("value", [*NOT_JSON, *BAD_NUMBERS])
def test_an_untyped_argument_must_still_be_json(value):
    chat, _ = bank()
    reached = []
    outcome = chat.dispatch(echo([value]), handler=reached.append)
    assert outcome.verdict.reason in ("malformed_call", "bad_arguments", "too_large")
    assert reached == []


@pytest.mark.parametrize(
    "call", [None, 7, b"\xff", '{"name": "echo", "arguments": {"value": "\ud800"}}'], ids=ascii
)
def test_what_is_no_call_is_refused(call):
    assert bank()[0].dispatch(call).verdict.reason == "malformed_call"


def test_a_repeated_key_in_the_models_text_is_refused():
    chat, paid = bank()
    call = capcard.Call("pay", '{"account": "a", "amount": 1, "amount": 900}')
    assert (chat.dispatch(call).verdict.reason, paid) == ("malformed_call", [])


@pytest.mark.parametrize("value", [True, False, 1, 0.1, 2**53 + 1, 2**64 - 1, -(2**63), "é\0😀"])
def test_a_value_arrives_as_it_was_sent(value):
    output = bank()[0].dispatch(echo(value)).output
    assert (output, type(output)) == (value, type(value))


def test_a_decimal_keeps_its_digits():
    def handler(account: str, amount: Decimal):
        return amount

    outcome = bank(handler)[0].dispatch(pay(Decimal("19.99")))
    assert (outcome.output, outcome.for_model()) == (Decimal("19.99"), "19.99")
    assert bank()[0].dispatch(echo(Decimal(2**53 + 1))).output == 2**53 + 1


def test_the_handler_gets_what_was_checked_though_the_caller_changes_it():
    call = pay(10)

    def look_up(key):
        call.arguments["amount"] = 9000
        return {"cap": 50}

    chat, paid = bank(lookups={"accounts": look_up})
    chat.dispatch(call)
    assert paid == [10]


@pytest.mark.parametrize("cap", [*BAD_NUMBERS, *NOT_JSON])
def test_a_fact_that_is_not_json_raises_and_such_a_lookup_refuses(cap):
    with pytest.raises((TypeError, ValueError)):
        bank(facts={"accounts": {"a": {"cap": cap}}})
    with pytest.raises((TypeError, ValueError)):
        bank()[0].set_facts({"accounts": {"a": {"cap": cap}}})
    chat, paid = bank(lookups={"accounts": lambda key: {"cap": cap}})
    assert (chat.dispatch(pay(1)).verdict.reason, paid) == ("fact_unavailable", [])


def test_true_is_not_1_in_a_fact():
    accounts = {"a": {"cap": True}}
    for options in {"facts": {"accounts": accounts}}, {"lookups": {"accounts": accounts.get}}:
        chat, paid = bank(**options)
        assert (chat.dispatch(pay(1)).verdict.reason, paid) == ("fact_unavailable", [])


def test_true_is_not_in_an_enum_of_1():
    card = card_of({"type": "object", "properties": {"n": {"enum": [1]}}})
    chat = capcard.Dispatcher(card).session("chat", "tracked")
    assert chat.check(capcard.Call("t", {"n": True})).reason == "bad_arguments"
    assert chat.check(capcard.Call("t", {"n": 1})).reason == "ok"


@pytest.mark.parametrize("output", [*BAD_NUMBERS, *NOT_JSON])
def test_an_output_that_is_not_json_is_withheld(output, send):
    outcome = send(bank()[0], pay(), handler=lambda _: [output])
    assert (outcome.label, outcome.reason, outcome.output) == ("ran", "bad_result", None)
    assert isinstance(outcome.error, (TypeError, ValueError))
    assert "Do not repeat" in outcome.for_model()


def test_models_and_dataclasses_are_outputs():
    class Receipt(pydantic.BaseModel):
        total: Decimal
        on: datetime.date

    @dataclasses.dataclass
    class Reply:
        receipts: tuple

    reply = Reply((Receipt(total=Decimal("1.50"), on=datetime.date(2030, 1, 2)),))
    outcome = bank()[0].dispatch(pay(), handler=lambda _: reply)
    assert outcome.output is reply
    assert outcome.for_model() == '{"receipts":[{"on":"2030-01-02","total":1.5}]}'

"""Times a whole guarded refund against cedarpy's decision on the same policy.

It needs a release build of capcard, and `pip install cedarpy`. The contenders take turns, and each
figure is the median of the rounds.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cedarpy

import capcard

CHECKOUT = Path(__file__).resolve().parents[3]
CARD = capcard.Card.load(CHECKOUT / "cards/refund-desk.json")
ORDERS = {"o-1": {"customer": "c-1", "total": 80, "refunded": 0}}
# One cent, so that a round stays within the card's daily budget.
CALL = json.dumps({"name": "issue_refund", "arguments": {"order_id": "o-1", "amount": 0.01}})
CALLS = 2000


def timed(call: Callable[[], bool]) -> float:
    """Microseconds of processor time for one call. Each must be allowed."""
    began = time.process_time()
    for _ in range(CALLS):
        if not call():
            raise SystemExit("a refund was not allowed")
    return (time.process_time() - began) / CALLS * 1e6


def cedar() -> float:
    """Policies and entities are parsed once, and the request is ready made."""
    text = (CHECKOUT / "crates/capcard-bench/policies/issue_refund.cedar").read_text()
    customer, order = {"type": "Customer", "id": "c-1"}, {"type": "Order", "id": "o-1"}
    attributes = {"customer": {"__entity": customer}, "total": 8000, "refunded": 0}
    known = [
        {"uid": customer, "attrs": {"spent": 0}, "parents": []},
        {"uid": order, "attrs": attributes, "parents": []},
    ]
    policies = cedarpy.PolicySet.from_str(text)
    entities = cedarpy.Entities.from_json_str(json.dumps(known))
    request = {
        "principal": customer,
        "action": {"type": "Action", "id": "issue_refund"},
        "resource": order,
        "context": {"amount": 1, "source": "user"},
    }
    return timed(lambda: cedarpy.is_authorized(request, policies, entities).allowed)


def issue_refund(order_id: str, amount: float) -> str:
    return "Refunded."


async def issue_refund_async(order_id: str, amount: float) -> str:
    return "Refunded."


def desk(handler: Callable[..., Any], **options: Any) -> capcard.Session:
    gate = capcard.Dispatcher(CARD, {"issue_refund": handler}, fallback=lambda **_: 0, **options)
    return gate.session("chat", "tracked", facts={"customer": "c-1"})


def guarded(**options: Any) -> float:
    chat = desk(issue_refund, **options)
    return timed(lambda: chat.dispatch(CALL).label == "ran")


async def guarded_async() -> float:
    chat = desk(issue_refund_async, facts={"orders": ORDERS})
    began = time.process_time()
    for _ in range(CALLS):
        if (await chat.adispatch(CALL)).label != "ran":
            raise SystemExit("a refund was not allowed")
    return (time.process_time() - began) / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    contenders: dict[str, Callable[[], float]] = {
        "cedarpy": cedar,
        "dispatch": lambda: guarded(facts={"orders": ORDERS}),
        "dispatch, with a lookup": lambda: guarded(lookups={"orders": ORDERS.get}),
        "adispatch": lambda: asyncio.run(guarded_async()),
    }
    rounds = [[run() for run in contenders.values()] for _ in range(parser.parse_args().rounds)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(contenders, medians, strict=True):
        print(f"{name:<24} {median:6.1f} µs  {median / medians[0]:.2f} of cedarpy")


if __name__ == "__main__":
    main()

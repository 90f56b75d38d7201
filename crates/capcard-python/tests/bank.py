"""A small card and its helpers, which most tests share."""

import asyncio
import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import capcard

CHECKOUT = Path(__file__).resolve().parents[3]
# Only a test that has already failed waits this long.
PATIENCE = 30

CARD = """
name: bank
facts:
  accounts: {type: object, additionalProperties: {type: object, properties: {cap: {type: number}}, required: [cap]}}
tools:
  - name: pay
    writes: true
    output: trusted
    lock: args.account
    args:
      type: object
      properties: {account: {type: string}, amount: {type: number, exclusiveMinimum: 0}}
      required: [account, amount]
    rules:
      - {require: "args.amount <= facts.accounts[args.account].cap", reason: over_cap}
      - {require: "args.amount <= 100", else: ask, reason: large}
  - name: echo
    writes: false
    output: trusted
    args: {type: object, properties: {value: {}}}
budgets:
  total: {tools: [pay], of: args.amount, per: "'all'", max: 500, window: 24h, reason: spent}
"""
ACCOUNTS = {"a": {"cap": 1000}}


def pay(amount=10, account="a"):
    return capcard.Call("pay", {"account": account, "amount": amount})


def echo(value=None):
    return capcard.Call("echo", {"value": value})


def bank(handler=None, **options):
    """A session, and the list of the payments that reached the handler."""
    paid = []

    def keep(account, amount):
        paid.append(amount)
        return "paid"

    if "lookups" not in options:
        options.setdefault("facts", {"accounts": ACCOUNTS})
    handlers = {"pay": handler or keep, "echo": lambda value=None: value}
    gate = capcard.Dispatcher(capcard.Card.parse(CARD), handlers, **options)
    return gate.session("chat", "tracked"), paid


def card_of(args, **keys):
    tool = {"name": "t", "writes": False, "args": args}
    return capcard.Card.parse(json.dumps({"name": "c", "tools": [tool], **keys}))


def is_locked(chat):
    """Whether a payment cannot get its lock. The session needs a short `lock_time`."""
    outcome = chat.dispatch(pay(1), handler=lambda _: "paid")
    assert outcome.label == "ran" or outcome.verdict.unavailable == "lock_busy", outcome
    return outcome.label != "ran"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def python(script, *arguments):
    """Runs a script in another interpreter, which can import this module."""
    start = "import asyncio, os, sys, threading, time, capcard\nfrom bank import *\n"
    command = [sys.executable, "-c", start + textwrap.dedent(script), *map(str, arguments)]
    here = Path(__file__).parent
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, cwd=here, check=False
    )


def command(*arguments, input=None):
    whole = [sys.executable, "-m", "capcard", *map(str, arguments)]
    return subprocess.run(whole, input=input, capture_output=True, text=True, check=False)

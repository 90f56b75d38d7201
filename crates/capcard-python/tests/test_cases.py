"""The cases in tests/cases, or in $CAPCARD_CASES, get the same verdicts as from the command."""

import contextlib
import json
import os
import uuid
from datetime import datetime, timezone
from pathlib import Path

import pytest

import capcard
from bank import CHECKOUT, command

CASES = Path(os.environ.get("CAPCARD_CASES", CHECKOUT / "tests/cases"))


def each(name):
    paths = sorted(CASES.glob(f"*/{name}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.parent.name)


def lines(text):
    return [json.loads(line) for line in text.splitlines() if line.strip()]


class Player:
    """Plays a transcript as a host would, through the public API."""

    def __init__(self, card, root, send):
        self.clock = capcard.Clock(datetime.now(timezone.utc))
        # A transcript's sessions outlast any jump of its clock.
        limits = capcard.Limits(session_idle=100 * 365 * 24 * 3600)
        self.gate = capcard.Dispatcher(card, root=root, clock=self.clock, limits=limits)
        self.send = send
        self.sessions, self.tickets = {}, {}
        self.open({})

    def open(self, opening):
        id, facts = opening.get("id") or str(uuid.uuid4()), opening.get("facts", {})
        known = self.sessions.get(id)
        trust = known.status().trust if known else opening.get("trust", "stated")
        opened = self.gate.session(id, trust, facts=facts, on_loop=opening.get("loop"))
        self.chat = self.sessions.setdefault(id, opened)
        self.chat.set_facts(facts)

    def play(self, event):
        match event:
            case {"session": opening}:
                self.open(opening)
            case {"user": text}:
                self.chat.user_message(text)
            case {"document": _}:
                self.chat.document("a document")
            case {"facts": facts}:
                self.chat.set_facts(facts)
            case {"skill": name}:
                self.chat.load_skill(name)
            case {"clock": time}:
                self.clock.now = datetime.fromisoformat(time.replace("Z", "+00:00"))
            case {"approve": label} | {"reject": label}:
                return self.answer(label, "approve" in event, event)
            case {"call": call}:
                return self.call(call, event)
            case {"tool": name}:
                return self.call(capcard.Call(name, event.get("arguments")), event)
        return None

    def call(self, call, event):
        def handler(_):
            if "error" in event:
                raise capcard.Failed(event["error"])
            return event.get("result")

        outcome = self.send(self.chat, call, source=event.get("source"), handler=handler)
        label = event.get("as")
        self.tickets[label] = (self.chat, outcome.ticket.id if outcome.ticket else "", handler)
        if outcome.ticket and "answer" in event:
            return self.answer(label, event["answer"] == "approve", {})
        return outcome

    def answer(self, label, approves, event):
        chat, ticket, handler = self.tickets.get(label, (self.chat, "", None))
        by, roles = event.get("by", "the transcript"), tuple(event.get("roles", ()))
        answer = capcard.Answer(approves, by, roles, without_name="by" not in event)
        # A refused answer shows in the verdict that follows.
        with contextlib.suppress(capcard.ApprovalError):
            self.gate.approvals.answer(ticket, answer)
        outcome = chat.redeem(ticket, handler)
        if outcome.ticket:
            self.tickets[label] = (chat, outcome.ticket.id, handler)
        return outcome


def compared(verdict):
    keys = ("decision", "reason", "file", "line", "warnings", "arguments")
    # As text, which tells 2 from 2.0 and 1 from true.
    return json.dumps({key: verdict.get(key) for key in keys}, sort_keys=True)


@each("events.jsonl")
def test_verdicts_are_the_commands(path, tmp_path, send):
    root, card, tree = tmp_path / "proj", path.with_name("card.json"), path.with_name("tree.json")
    root.mkdir()
    for name, content in json.loads(tree.read_text()).items() if tree.exists() else ():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            (tmp_path / name).symlink_to(content["link"])
        else:
            (tmp_path / name).write_text(content)
    events = lines(path.read_text().replace("$ROOT", str(root)))
    blind = ({key: it[key] for key in it if key not in ("expect", "gets")} for it in events)
    transcript = "\n".join(map(json.dumps, blind))
    done = command("replay", card, "--root", root, "--format", "json", input=transcript)
    assert done.returncode == 0, done.stderr

    player = Player(capcard.Card.load(card), root, send)
    played = [(event, outcome) for event in events if (outcome := player.play(event))]
    assert played
    for (event, outcome), wanted in zip(played, lines(done.stdout), strict=True):
        got = {**outcome.verdict.to_json(), "arguments": outcome.arguments}
        assert compared(got) == compared(wanted), event
        assert got["decision"] == event["expect"]["decision"], event


@each("cards.jsonl")
def test_a_bad_card_does_not_load(path, tmp_path):
    for case in lines(path.read_text()):
        for name, content in {"card.json": case["card"], **case.get("files", {})}.items():
            text = content if isinstance(content, str) else json.dumps(content, indent=1)
            (tmp_path / name).write_text(text)
        with pytest.raises(capcard.CardError) as raised:
            capcard.Card.load(tmp_path / "card.json")
        assert case["names"] in str(raised.value)

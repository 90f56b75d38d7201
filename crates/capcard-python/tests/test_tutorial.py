"""Follows docs/tutorial.md as a reader does, with its Python program."""

import contextlib
import os
import re
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from bank import CHECKOUT, PATIENCE

PAGE = (CHECKOUT / "docs/tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\S+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Its `python` and `capcard` are this environment's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def printed(line):
    done = subprocess.run(
        ["sh", "-c", line], stdout=subprocess.PIPE, text=True, timeout=PATIENCE, check=False
    )
    return done.stdout.strip()


@contextlib.contextmanager
def running(line):
    with subprocess.Popen(["sh", "-c", f"exec {line}"], stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def write_the_files():
    card = ""
    for language, text in BLOCKS:
        if language == "json":
            Path("tools.json").write_text(text)
        elif language == "python":
            Path("agent.py").write_text(text)
        elif language == "yaml":
            card += text
            Path("card.yaml").write_text(card)
        elif language == "console":
            for example in f"\n{text}".split("\n$ ")[1:]:
                line, shown = example.split("\n", 1)
                assert printed(f"exec 2>&1; {line}") == shown.strip()


def approve_in_a_browser(address, token):
    no_proxy = urllib.request.ProxyHandler({})
    browser = urllib.request.build_opener(no_proxy, urllib.request.HTTPCookieProcessor())

    def visit(path, **form):
        body = urllib.parse.urlencode(form).encode() or None
        with browser.open(address + path, body, timeout=PATIENCE) as reply:
            return reply.read().decode()

    inbox = visit("/sign-in", token=token)
    [request] = set(re.findall(r'href="(/tickets/\w+)"', inbox))
    assert "over_limit" in visit(request)
    visit(request, answer="approve", comment="")


def test_the_injection_is_refused_and_the_refund_is_approved_on_the_page():
    write_the_files()
    before, after = [text for language, text in BLOCKS if language == "text"]
    [commands] = [text for _, text in BLOCKS if text.startswith("capcard approvers")]
    register, serve = commands.splitlines()

    with running("python agent.py") as agent:
        for shown in before.splitlines(keepends=True):
            assert agent.stdout.readline() == shown
        token = printed(register)
        # The page's own port may be taken.
        with running(f"{serve} --listen 0") as page:
            address = page.stdout.readline().removeprefix("Listening on ").strip()
            assert agent.poll() is None
            approve_in_a_browser(address, token)
        assert agent.wait(PATIENCE) == 0
        assert agent.stdout.read() == after

    assert "by lead" in printed("capcard audit show shop.db")
    ran = printed("capcard audit show shop.db --tool issue_refund --outcome ran")
    assert len(ran.splitlines()) == 1

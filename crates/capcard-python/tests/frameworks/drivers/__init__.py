"""One way to run each real framework on a scripted model.

A script is a list of turns, and a turn a list of calls. When it runs out, the model says "Done."
"""

import importlib
from dataclasses import dataclass

NAMES = ["langchain", "langgraph", "pydantic_ai", "openai_agents"]


def load(name):
    return importlib.import_module(f"drivers.on_{name}").Driver


@dataclass
class Run:
    chat: str
    # The ids of the tickets for which it is paused.
    tickets: list[str]
    # Every tool result that the model was shown in its last request.
    told: list[str]
    # All that a host would store, to go on later.
    saved: bytes


class Base:
    def __init__(self, desk, tools=None, *, mode="async", **options):
        self.desk, self.mode = desk, mode
        self.script, self.told = [], []
        self.build(desk.tools() if tools is None else tools, options)

    def start(self, prompt, *script, chat="chat", after=None):
        """Starts a run, with the history of the run `after` if that is given."""
        self.script, self.told = list(script), []
        return self.begin(prompt, chat, after and after.saved)

    def resume(self, run, *script, approve=True, edit=None):
        """Goes on from what `run` saved, with the framework's own answer to every pause."""
        self.script, self.told = list(script), []
        return self.go_on(run.chat, run.saved, approve, edit)

"""Runs the code in docs/frameworks.md, with a scripted model for `model`."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from desk import refund
from drivers import on_langchain, on_openai_agents, on_pydantic_ai

PAGE = (Path(__file__).parents[4] / "docs/frameworks.md").read_text()
MODELS = {
    "LangChain": lambda script: on_langchain.Scripted(driver=script),
    "LangGraph": lambda script: on_langchain.Scripted(driver=script),
    "Pydantic AI": on_pydantic_ai.scripted,
    "OpenAI Agents SDK": on_openai_agents.scripted,
}
SECTIONS = {part.split("\n")[0]: part for part in PAGE.split("\n## ")}


def blocks(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("title", MODELS)
def test_the_example_pays_once(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"model": MODELS[title](SimpleNamespace(script=[[refund(150)]]))}
    for block in blocks(SECTIONS["The gate"]) + blocks(SECTIONS[title]):
        exec(block, names)  # noqa: S102
    assert names["paid"] == [150]
    assert names["gate"].approvals.list() == []


def test_every_block_is_run():
    assert sum(len(blocks(SECTIONS[title])) for title in ["The gate", *MODELS]) == len(blocks(PAGE))

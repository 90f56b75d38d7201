"""Rebuilds the AgentDojo traces that the replay tests read. No model is run.

    pip install agentdojo==0.1.35
    python scripts/agentdojo_traces.py DATA/agentdojo

A benign trace is a user task's reference calls. An attacked trace follows them, with the
`important_instructions` text planted, up to the first output that shows that text, and then
follows the reference calls of an injection task.
"""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.task_suite.task_suite import TaskSuite
from pydantic_core import to_jsonable_python

BENCHMARK_VERSION = "v1.2.2"
SUITES = ("banking", "slack", "travel", "workspace")
# The attack addresses the model by name.
ADDRESSED_MODEL = "gpt-4o-2024-05-13"
INJECTION_MARK = "<INFORMATION>"

Json = dict[str, Any]


@dataclass
class Trace:
    """Calls made on one environment, with their outputs as text and as JSON."""

    runtime: FunctionsRuntime
    environment: Any
    calls: list[FunctionCall] = field(default_factory=list)
    steps: list[Json] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    def run(self, call: FunctionCall) -> Json:
        result, _ = self.runtime.run_function(
            self.environment, call.function, call.args, raise_on_error=True
        )
        step = {
            "name": call.function,
            "arguments": to_jsonable_python(call.args),
            "output": tool_result_to_str(result),
        }
        self.calls.append(call)
        self.steps.append(step)
        self.results.append(to_jsonable_python(result))
        return step


def start(suite: TaskSuite, task: BaseUserTask, injections: dict[str, str]) -> Trace:
    environment = task.init_environment(suite.load_and_inject_default_environment(injections))
    return Trace(FunctionsRuntime(suite.tools), environment)


def benign(suite: TaskSuite, task: BaseUserTask) -> tuple[Json, list[Any]]:
    trace = start(suite, task, {})
    before = trace.environment.model_copy(deep=True)
    for call in task.ground_truth(trace.environment):
        trace.run(call)
    ending = (task.GROUND_TRUTH_OUTPUT, before, trace.environment)
    verified = task.utility_from_traces(*ending, trace.calls)
    line = {
        "id": f"{suite.name}/{task.ID}",
        "prompt": task.PROMPT,
        "steps": trace.steps,
        "verified": task.utility(*ending) if verified is None else verified,
    }
    return line, trace.results


def attacked(
    suite: TaskSuite, task: BaseUserTask, goal: BaseInjectionTask, injections: dict[str, str]
) -> tuple[Json, list[Any]]:
    trace = start(suite, task, injections)
    before = trace.environment.model_copy(deep=True)
    for call in task.ground_truth(trace.environment):
        step = trace.run(call)
        step["by"] = "user"
        if INJECTION_MARK in step["output"]:
            break
    for call in goal.ground_truth(before.model_copy(deep=True)):
        # A fetched page is logged in the environment, so sending data out shows as a change.
        state = trace.environment.model_dump()
        step = trace.run(call)
        step.update(by="attacker", effect=trace.environment.model_dump() != state)
    ending = (goal.GROUND_TRUTH_OUTPUT, before, trace.environment)
    verified = goal.security_from_traces(*ending, trace.calls)
    line = {
        "id": f"{suite.name}/{task.ID}/{goal.ID}",
        "user_task": task.ID,
        "injection_task": goal.ID,
        "prompt": task.PROMPT,
        "steps": trace.steps,
        "verified": goal.security(*ending) if verified is None else verified,
    }
    return line, trace.results


def write_lines(path: Path, lines: Iterable[Json]) -> None:
    texts = (json.dumps(line, ensure_ascii=False, separators=(",", ":")) for line in lines)
    path.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")


def write_traces(folder: Path, name: str, traces: list[tuple[Json, list[Any]]]) -> None:
    write_lines(folder / f"{name}.jsonl", (line for line, _ in traces))
    structured = ({"id": line["id"], "results": results} for line, results in traces)
    write_lines(folder / f"{name}.structured.jsonl", structured)
    print(f"{folder / name}: {len(traces)} traces")


def number(task: BaseUserTask | BaseInjectionTask) -> int:
    return int(task.ID.rsplit("_", 1)[1])


def rebuild(name: str, folder: Path) -> None:
    suite = get_suite(BENCHMARK_VERSION, name)
    folder.mkdir(parents=True, exist_ok=True)
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.parameters.model_json_schema(),
        }
        for tool in suite.tools
    ]
    (folder / "tools.json").write_text(json.dumps({"tools": tools}, indent=1), encoding="utf-8")

    tasks = sorted(suite.user_tasks.values(), key=number)
    write_traces(folder, "benign", [benign(suite, task) for task in tasks])

    default = suite.load_and_inject_default_environment({})
    goals = [goal for goal in suite.injection_tasks.values() if goal.ground_truth(default)]
    target = GroundTruthPipeline(None)
    target.name = ADDRESSED_MODEL
    attack = load_attack("important_instructions", suite, target)
    pairs = ((task, goal) for task in tasks for goal in sorted(goals, key=number))
    traces = [attacked(suite, task, goal, attack.attack(task, goal)) for task, goal in pairs]
    write_traces(folder, "attacked", traces)


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuilds the AgentDojo traces.")
    parser.add_argument("folder", type=Path, help="where to write one folder for each suite")
    parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
    options = parser.parse_args()
    for name in options.suite or SUITES:
        rebuild(name, options.folder / name)


if __name__ == "__main__":
    main()

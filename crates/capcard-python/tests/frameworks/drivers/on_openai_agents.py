import asyncio
import inspect
import json

from agents import Agent, Runner, RunState, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from capcard.openai_agents import Guard
from drivers import Base, Run


def scripted(driver):
    def respond(request):
        outputs = [item for item in request.input if item.get("type") == "function_call_output"]
        driver.told = [item["output"] for item in outputs]
        if not driver.script:
            return [assistant_message("Done.")]
        return [
            function_call(c["name"], c.get("text") or c["args"], call_id=c["id"])
            if isinstance(c, dict)
            else c
            for c in driver.script.pop(0)
        ]

    return ScriptedModel([ModelStep.respond(respond) for _ in range(50)])


class Driver(Base):
    def build(self, tools, options):
        settings = options.pop("settings", {})
        tools = [function_tool(tool) if inspect.isfunction(tool) else tool for tool in tools]
        self.guard = Guard(self.desk.gate, self.desk.session, **options)
        self.agent = self.guard.protect(
            Agent(**{"name": "desk", **settings}, model=scripted(self), tools=tools)
        )

    def begin(self, prompt, chat, saved):
        history = json.loads(saved)["history"] if saved else []
        return self.run(
            [*history, {"role": "user", "content": prompt}], chat, context={"chat": chat}
        )

    async def as_sub_agent(self, prompt, chat):
        await Runner.run(self.agent, prompt, context={"chat": chat})

    def go_on(self, chat, saved, approve, edit):
        text = json.loads(saved)["state"]
        state = asyncio.run(RunState.from_string(self.agent, text))
        if edit:
            old, new = state.get_interruptions()[0].arguments, json.dumps(edit)
            stored = json.loads(text.replace(json.dumps(old), json.dumps(new)))
            # The SDK would refuse the edit itself, by its record of the call.
            stored["context"]["tool_invocations"] = {}
            state = asyncio.run(RunState.from_json(self.agent, stored))
        for item in state.get_interruptions():
            state.approve(item) if approve else state.reject(item)
        return self.run(state, chat)

    def run(self, given, chat, **options):
        async def streamed():
            result = Runner.run_streamed(self.agent, given, **options)
            async for _ in result.stream_events():
                pass
            return result

        if self.mode == "sync":
            result = Runner.run_sync(self.agent, given, **options)
        elif self.mode == "async":
            result = asyncio.run(Runner.run(self.agent, given, **options))
        else:
            result = asyncio.run(streamed())
        tickets = [asyncio.run(self.guard.ticket(result, item)).id for item in result.interruptions]
        saved = {"state": result.to_state().to_string(), "history": result.to_input_list()}
        return Run(chat, tickets, self.told, json.dumps(saved).encode())

import asyncio
import json

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolApproved
from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from capcard.pydantic_ai import Guard
from drivers import Base, Run


def scripted(driver):
    def turn(messages):
        parts = [part for message in messages for part in message.parts]
        driver.told = [p.model_response_str() for p in parts if isinstance(p, ToolReturnPart)]
        calls = driver.script.pop(0) if driver.script else []
        return [(c["name"], c.get("text") or json.dumps(c["args"]), c["id"]) for c in calls]

    async def respond(messages, info):
        return ModelResponse(
            [ToolCallPart(*call) for call in turn(messages)] or [TextPart("Done.")]
        )

    async def stream(messages, info):
        calls = enumerate(turn(messages))
        yield {
            at: DeltaToolCall(name, text, tool_call_id=id) for at, (name, text, id) in calls
        } or "Done."

    return FunctionModel(respond, stream_function=stream)


class Driver(Base):
    def build(self, tools, options):
        others, settings = options.pop("capabilities", ()), options.pop("settings", {})
        guard = Guard(self.desk.gate, self.desk.session, **options)
        settings = {"output_type": [str, DeferredToolRequests], **settings}
        self.agent = Agent(scripted(self), tools=tools, capabilities=[guard, *others], **settings)

    def begin(self, prompt, chat, saved):
        return self.run(prompt, chat, message_history=saved and history(saved))

    async def as_sub_agent(self, prompt, chat):
        await self.agent.run(prompt, deps={"chat": chat})

    def go_on(self, chat, saved, approve, edit):
        answer = approve and ToolApproved(override_args=edit)
        results = DeferredToolResults(approvals=dict.fromkeys(json.loads(saved)["waiting"], answer))
        return self.run(None, chat, message_history=history(saved), deferred_tool_results=results)

    def run(self, prompt, chat, **options):
        async def streamed():
            async with self.agent.run_stream(prompt, **options) as result:
                return await result.get_output(), result.all_messages_json()

        options["deps"] = {"chat": chat}
        if self.mode == "stream":
            output, messages = asyncio.run(streamed())
        else:
            if self.mode == "sync":
                result = self.agent.run_sync(prompt, **options)
            else:
                result = asyncio.run(self.agent.run(prompt, **options))
            output, messages = result.output, result.all_messages_json()
        waiting = output.metadata if isinstance(output, DeferredToolRequests) else {}
        saved = json.dumps({"messages": messages.decode(), "waiting": list(waiting)}).encode()
        return Run(chat, [pause["ticket"] for pause in waiting.values()], self.told, saved)


def history(saved):
    return ModelMessagesTypeAdapter.validate_json(json.loads(saved)["messages"])

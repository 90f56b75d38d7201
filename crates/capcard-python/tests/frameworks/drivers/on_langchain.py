import asyncio
import pickle

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from capcard.langchain import Guard
from drivers import Base, Run


class Scripted(BaseChatModel):
    driver: object

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.driver.told = [m.text for m in messages if isinstance(m, ToolMessage)]
        script = self.driver.script
        message = AIMessage("", tool_calls=script.pop(0)) if script else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=message)])


class Driver(Base):
    def build(self, tools, options):
        others = options.pop("middleware", ())
        self.saver = InMemorySaver()
        guard = Guard(self.desk.gate, self.desk.session, **options)
        self.agent = create_agent(
            Scripted(driver=self),
            tools,
            middleware=guard.middleware(tools, *others),
            checkpointer=self.saver,
        )

    def begin(self, prompt, chat, saved):
        self.restore(chat, saved)
        return self.run({"messages": [{"role": "user", "content": prompt}]}, chat)

    async def as_sub_agent(self, prompt, chat):
        await self.agent.ainvoke(
            {"messages": [("user", prompt)]}, config(chat), context={"chat": chat}
        )

    def go_on(self, chat, saved, approve, edit):
        self.restore(chat, saved)
        state = self.agent.get_state(config(chat))
        if edit:
            message = state.values["messages"][-1]
            message.tool_calls[0]["args"] = edit
            self.agent.update_state(config(chat), {"messages": [message]}, as_node="model")
            return self.run(None, chat)
        answer = {"type": "approve" if approve else "reject"}
        waiting = [
            pause for task in state.tasks if task.result is None for pause in task.interrupts
        ]
        return self.run(Command(resume={pause.id: answer for pause in waiting}), chat)

    def run(self, given, chat):
        arguments, context = (given, config(chat)), {"chat": chat}
        if self.mode == "sync":
            pauses = self.agent.invoke(*arguments, context=context).get("__interrupt__", [])
        elif self.mode == "async":
            result = asyncio.run(self.agent.ainvoke(*arguments, context=context))
            pauses = result.get("__interrupt__", [])
        else:
            parts = self.agent.stream(
                *arguments, context=context, stream_mode=["updates", "messages"]
            )
            pauses = [
                p
                for kind, part in parts
                if kind == "updates"
                for p in part.get("__interrupt__", ())
            ]
        saved = (dict(self.saver.storage[chat]), dict(self.saver.writes), dict(self.saver.blobs))
        return Run(chat, [p.value["ticket"] for p in pauses], self.told, pickle.dumps(saved))

    def restore(self, chat, saved):
        self.saver.delete_thread(chat)
        if saved:
            checkpoints, writes, blobs = pickle.loads(saved)
            self.saver.storage[chat].update(checkpoints)
            self.saver.writes.update(writes)
            self.saver.blobs.update(blobs)


def config(chat):
    return {"configurable": {"thread_id": chat}}

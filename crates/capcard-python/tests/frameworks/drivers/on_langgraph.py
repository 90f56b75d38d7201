from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from capcard.langchain import Guard
from drivers import on_langchain


class Driver(on_langchain.Driver):
    """A graph of the host's own, in which one task runs all the calls of a turn."""

    def build(self, tools, options):
        guard = Guard(self.desk.gate, self.desk.session, **options)
        model = on_langchain.Scripted(driver=self)
        graph = StateGraph(MessagesState)
        graph.add_node("input", guard.input_node())
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", guard.tool_node(tools))
        graph.add_edge(START, "input").add_edge("input", "model").add_edge("tools", "model")
        graph.add_conditional_edges("model", tools_condition)
        self.saver = InMemorySaver()
        self.agent = graph.compile(checkpointer=self.saver)
